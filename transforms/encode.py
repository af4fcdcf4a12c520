"""Encoding each part into a scratch file of framed records, or reusing the one that an earlier run made."""

import json
import os
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from typing import Any, NamedTuple

import google_crc32c

from ..records import framing, storage
from ..records.errors import BadRow, ShardwrightError
from ..records.storage_cloud import THREADS
from ..records.text import printable
from . import progress
from .job import Job
from .order import Part
from .record import Looks, RecordMaker, merge_looks, record_settings
from .rows import Row, file_places, refs_of
from .scratch import digest
from .sources import files
from .sources.base import Ref
from .steps import Stage, each
from .survey import load_survey, vanished

CRASHES = "crashes"  # in scratch: the images that took a worker down, and how
_PREFETCH_BYTES = 32_000_000
_REPORT_SECONDS = 0.2
Loaded = dict[int, tuple[Ref, bytes]]


class Receipt(NamedTuple):
    """Published last, so its presence means that the part was finished."""

    data: str  # the file's name in scratch
    crc: int
    lengths: list[int]  # of its frames
    rejects: list[tuple[int, str, str]]  # the row's place among those encoded, the file, the reason
    looks: Looks


class Encoded(NamedTuple):
    """The totals of a part: all that goes on through the graph."""

    survey: str
    split: str
    number: int
    receipt: str
    records: int
    bytes: int
    rejected: int
    missing: int
    class_counts: dict[str, Counter[int]]
    looks: Looks


def load_receipt(job: Job, name: str) -> Receipt:
    if (saved := job.scratch.load(name)) is None:
        raise vanished(job)
    return Receipt(*saved)


def rejects_name(survey: str, split: str, number: int) -> str:
    return f"rejects/{survey}-{split}-{number}"


def _load(refs: Sequence[tuple[int, Ref]]) -> Loaded:
    try:
        return {place: (ref, files.read(ref)) for place, ref in refs}
    except FileNotFoundError as error:  # it was there when rows were checked, so this says nothing about the row
        raise ShardwrightError(
            f"{printable(error.filename)} vanished during the build. Run the command again."
        ) from None


def load_all(wanted: Sequence[list[tuple[int, Ref]]]) -> Iterator[Loaded]:
    """Each row's files, in order. Remote ones are fetched ahead, on threads."""
    if not any(storage.is_remote(ref.path) for refs in wanted for _, ref in refs):
        yield from map(_load, wanted)
        return
    ahead: deque[tuple[Future[Loaded], int]] = deque()
    held = 0
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            for refs in wanted:
                size = sum(ref.length for _, ref in refs)
                while ahead and (held + size > _PREFETCH_BYTES or len(ahead) >= 2 * THREADS):
                    future, freed = ahead.popleft()
                    held -= freed
                    yield future.result()
                ahead.append((pool.submit(_load, refs), size))
                held += size
            while ahead:
                yield ahead.popleft()[0].result()
        finally:
            pool.shutdown(cancel_futures=True)


def _is_intact(job: Job, receipt: Receipt) -> bool:
    try:
        return reduce(google_crc32c.extend, storage.blocks(job.scratch.path(receipt.data)), 0) == receipt.crc
    except FileNotFoundError:
        return False


def _encode(job: Job, maker: RecordMaker, rows: Sequence[Row], refs: Sequence[list[tuple[int, Ref]]]) -> Receipt:
    crashes, settings = job.scratch.load(CRASHES) or {}, record_settings(job)

    def before_decoding(ref: Ref) -> None:
        key = f"{settings}+{ref.version}+{ref.offset} {ref.name}"  # the launcher shows what follows the space
        if key in crashes:
            raise BadRow(f"decoding it crashed a worker ({crashes[key]})")
        progress.working_on(key)

    name = f"parts/{os.urandom(12).hex()}"  # overlapping attempts never share a file
    receipt, crc = Receipt(name, 0, [], [], {}), 0
    reported, counts = time.monotonic(), Counter[str]()
    with storage.create(job.scratch.path(name)) as file:
        for place, (row, loaded) in enumerate(zip(rows, load_all(refs), strict=True)):
            first = refs[place][0][1] if loaded else None
            try:
                payload, looks = maker.make(row.cells, loaded, before_decoding)
            except BadRow as error:
                receipt.rejects.append((place, getattr(error, "file", "") or (first.name if first else ""), str(error)))
                counts["rejects"] += 1
            else:
                frame = framing.frame(payload)
                file.write(frame)
                crc = google_crc32c.extend(crc, frame)
                receipt.lengths.append(len(frame))
                merge_looks(receipt.looks, looks)
                counts["records"] += 1
                counts["bytes"] += len(frame)
            if time.monotonic() - reported > _REPORT_SECONDS or place == len(rows) - 1:
                progress.count(rows=counts["records"] + counts["rejects"], **counts)
                reported, counts = time.monotonic(), Counter()
    progress.working_on("")
    return receipt._replace(crc=crc)


def _content(row: Row, refs: Sequence[tuple[int, Ref]]) -> list[Any]:
    """What decides a row's record. Its line is left out, so that mending one line of a manifest redoes one part."""
    content = list(row.cells)
    for place, ref in refs:
        if ref.spilled:  # where in scratch makes no difference
            content[place] = [ref.name, ref.version]
    return content


def encode_part(job: Job, part: Part) -> Iterator[Encoded]:
    if (survey := load_survey(job, part.survey)) is None:
        return
    maker, places = RecordMaker(job, survey.columns(job)), file_places(job)
    rows = [row for row in part.rows if not row.problem]
    refs = [refs_of(row.cells, places) for row in rows]
    ids = [maker.label_ids(row.cells) for row in rows]
    name = "receipts/" + digest(
        json.dumps([record_settings(job), list(map(_content, rows, refs)), ids], sort_keys=True).encode()
    )
    saved = job.scratch.load(name)
    if saved and _is_intact(job, receipt := Receipt(*saved)):
        progress.count(
            rows=len(rows),
            reused=len(rows),
            records=len(receipt.lengths),
            rejects=len(receipt.rejects),
            bytes=sum(receipt.lengths),
        )
    else:
        receipt = _encode(job, maker, rows, refs)
        job.scratch.save(name, receipt)
    bad = [row for row in part.rows if row.problem]
    progress.count(rows=len(bad), rejects=len(bad))
    bad += [rows[place]._replace(file=file, problem=reason) for place, file, reason in receipt.rejects]
    if bad:
        job.scratch.save(
            rejects_name(*part[:3]),
            [(row.missing, row.source, row.position, row.split, row.file, row.problem) for row in bad],
        )
    failed = {place for place, _, _ in receipt.rejects}
    counts = {name: Counter[int]() for name in survey.classes}
    for place, by_column in enumerate(ids):
        for column, found in by_column.items() if place not in failed else ():
            for label in set(found):
                counts[column][label] += 1
    missing = sum(row.missing for row in bad)
    yield Encoded(*part[:3], name, len(receipt.lengths), sum(receipt.lengths), len(bad), missing, counts, receipt.looks)


class EncodeParts(Stage):
    """Decodes, resizes and encodes each part's rows into scratch, and gives each part's totals."""

    def expand(self, parts: Any) -> Any:
        return parts | "Encode" >> each(encode_part, self.job)
