"""An export from start to finish: look at every record, say what will be lost, write, and mark the output whole."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from ...common import storage
from ...common.errors import ShardwrightError, UsageError, storage_failure
from ...common.messages import Message
from ...common.text import printable, quoted, some_of
from ...reader import shards
from ...reader.pinned import PinnedVersion
from ...records import export, versions
from ...records.export import DESCRIPTION, Export, find_export
from ...records.manifest import Manifest
from ...records.schema import ColumnEntry
from ...transforms.core import names
from ..events import Progress, Watcher
from ..locking import alone_in, refuse_windows
from ..result import BuildResult
from ..runners.child import Report, call_in_child
from ..runners.local import usable_workers
from ..runners.processes import Processes
from . import inspection
from .coco import CocoWriter
from .folders import FoldersWriter
from .items import Run, read_items
from .parquet import ParquetWriter
from .webdataset import WebDatasetWriter
from .writer import Writer
from .yolo import YoloWriter

WRITERS: dict[str, type[Writer]] = {
    "folders": FoldersWriter,
    "coco": CocoWriter,
    "yolo": YoloWriter,
    "parquet": ParquetWriter,
    "webdataset": WebDatasetWriter,
}
_WORK = ".unfinished"
_RUN_BYTES, _MOST_RECORDS_IN_A_RUN = 48_000_000, 10_000
_FEWEST_RECORDS_FOR_WORKERS = 1000  # Starting processes takes longer than exporting fewer.
Map = Callable[[Callable[[Run], Any], Sequence[Run]], Iterator[Any]]


def run_export(
    source: str | os.PathLike[str], output: str | os.PathLike[str], to: str, watcher: Watcher
) -> BuildResult:
    refuse_windows()
    if to not in WRITERS:
        raise UsageError(f"the format is {quoted(to)}, but it must be one of {some_of(WRITERS)}.")
    if not os.fspath(output):
        raise UsageError("the output needs a name.")
    source, folder = storage.absolute(source), storage.absolute(output)
    try:
        found = versions.require(source)
        dataset = found.manifest
        _check_fits(dataset, to)
        with alone_in(folder):
            earlier = _earlier_export(folder, dataset, to)
            if not (earlier and earlier.finished):
                _export(PinnedVersion(found), dataset, folder, to, watcher)
            storage.delete_folder(storage.join(folder, _WORK))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise storage_failure(error) from error
    return BuildResult(
        folder,
        {name: split.records for name, split in dataset.splits.items()},
        up_to_date=bool(earlier and earlier.finished),
        notes=tuple(note.plain(for_python=True) for note in watcher.notes),
    )


def _check_fits(dataset: Manifest, to: str) -> None:
    if dataset.schema[0].is_whole_record:
        raise UsageError("`reshard` copied these records without a schema. First import them with `shardwright build`.")
    if WRITERS[to].needs_boxes and not dataset.boxes_column:
        raise UsageError(f"{to} is for boxes, and this dataset has none. Export it to folders, parquet or webdataset.")
    for column in dataset.schema:
        is_taken_by_boxes = column.name == export.OBJECTS and dataset.boxes_column and not WRITERS[to].needs_boxes
        is_taken_by_paths = to == "folders" and column.name in _path_fields(dataset)
        if (is_taken_by_boxes and not column.has_objects) or (is_taken_by_paths and not column.holds_files):
            raise UsageError.of(
                "export-name-taken",
                "the format {to} has its own use for the name {name!r}.",
                "First give that column another, by building the dataset into another folder with {--rename}.",
                to=to,
                name=column.name,
            )


def _path_fields(dataset: Manifest) -> list[str]:
    with_files = filter(export.has_files, dataset.schema)
    return [export.path_field(column, is_first=not place) for place, column in enumerate(with_files)]


def _earlier_export(folder: str, dataset: Manifest, to: str) -> Export | None:
    """Refuses a folder that holds anything but this very export."""
    earlier = find_export(folder)
    if earlier and (earlier.fingerprint, earlier.format) != (dataset.fingerprint, to):
        raise ShardwrightError(f"{printable(folder)} holds another export. Choose a new or empty folder.")
    allowed = {DESCRIPTION, _WORK}
    if earlier:
        allowed.update(WRITERS[to](dataset, Counter(), "", "").top_level())
    entries = storage.entries(folder) if storage.is_folder(folder) else ()
    others = (each.name for each in entries if each.name not in allowed and not names.is_clutter(each.name, False))
    if not (earlier and earlier.finished) and (other := next(others, None)):
        raise ShardwrightError(
            f"{printable(folder)} holds other files, such as {quoted(other)}. Choose a new or empty folder."
        )
    return earlier


def _export(pinned: PinnedVersion, dataset: Manifest, folder: str, to: str, watcher: Watcher) -> None:
    def show(event: Progress | Message) -> None:
        if isinstance(event, Progress):
            watcher.reached(event)
        else:
            watcher.noted(event)

    def export_with_workers(report: Report) -> None:
        with Processes(usable_workers()) as pool:
            _export_runs(pinned, dataset, folder, to, pool.map, report)

    if dataset.rows.written < _FEWEST_RECORDS_FOR_WORKERS and sum(each.bytes for each in dataset.shards) < _RUN_BYTES:
        _export_runs(pinned, dataset, folder, to, map, show)
    else:
        call_in_child(export_with_workers, show)


def _export_runs(pinned: PinnedVersion, dataset: Manifest, folder: str, to: str, each: Map, report: Report) -> None:
    work = storage.join(folder, _WORK)
    # On a disk, nothing is seen until all is there. A bucket cannot move a folder.
    root = folder if storage.is_remote(folder) else f"{work}/files"
    runs_by_split = {name: _runs(dataset, name) for name in dataset.splits}
    runs = [run for some in runs_by_split.values() for run in some]
    look = partial(_inspect, pinned, dataset, WRITERS[to].allows_dots)
    findings = iter(_in_turn("Checking", each(look, runs), runs, report))
    counts: Counter[str] = Counter()
    runs = []
    for some in runs_by_split.values():
        own = [next(findings) for _ in some]
        runs += inspection.with_findings(some, own)
        counts = sum((found.counts for found in own), counts)
    writer = WRITERS[to](dataset, counts, root, work)
    for message in _losses(writer, to, runs):
        report(message)
    _describe(writer, folder, to, finished=False)
    if not storage.stat(f"{work}/written"):
        storage.delete_folder(work)
        _in_turn("Exporting", each(partial(_write, pinned, writer), runs), runs, report)
        writer.finish(runs)
        storage.write(f"{work}/written", lambda: [b"\n"])
    if root != folder:
        for name in os.listdir(root):
            os.rename(f"{root}/{name}", f"{folder}/{name}")
    _describe(writer, folder, to, finished=True)


def _runs(dataset: Manifest, split: str) -> list[Run]:
    runs, first = [], 0
    for shard in dataset.splits[split].shards:
        run_bytes = min(_RUN_BYTES, shard.bytes * _MOST_RECORDS_IN_A_RUN // shard.records)
        runs += [
            Run(split, 0, 0, shard, start, stop, first + start) for start, stop in shards.runs_in(shard, run_bytes)
        ]
        first += shard.records
    return [run._replace(number=number, split_runs=len(runs)) for number, run in enumerate(runs)]


def _in_turn(stage: str, results: Iterator[Any], runs: Sequence[Run], report: Report) -> list[Any]:
    """Waits for the result of each run, and shows the progress."""
    found, done, total = [], 0, sum(run.stop - run.start for run in runs)
    for run, result in zip(runs, results, strict=True):
        found.append(result)
        done += run.stop - run.start
        report(Progress(stage, done, total, f"{done:,}/{total:,} records"))
    return found


def _inspect(pinned: PinnedVersion, dataset: Manifest, allows_dots: bool, run: Run) -> inspection.Findings:
    return inspection.inspect(dataset.schema, read_items(pinned, dataset, run, allows_dots))


def _write(pinned: PinnedVersion, writer: Writer, run: Run) -> None:
    writer.write_run(run, read_items(pinned, writer.dataset, run, writer.allows_dots))


def _losses(writer: Writer, to: str, runs: Sequence[Run]) -> Iterator[Message]:
    if left_out := [column.name for column in writer.dataset.schema if not writer.holds(column)]:
        yield Message.warning(
            "export-loses-columns",
            "{count:,} {count:column is|columns are} left out, which {to} cannot hold ({columns})",
            "to keep every column, export to parquet",
            to=to,
            columns=some_of(left_out, 50),
            count=len(left_out),
        )
    yield from writer.warnings()
    if writer.dataset.options.get("ignore_exif") and "keep_metadata" in writer.dataset.recipe.options:
        yield Message.warning(
            "export-keeps-exif",
            "the dataset was built with {--ignore-exif}, and other tools may turn the images that still have EXIF",
            "to prevent that, build it without {--keep-metadata}",
        )
    if shared := sum(sum(run.shared_names) for run in runs):
        yield Message.note(
            "export-names-shared",
            "{count:,} {count:record has|records have} the name of another in the same split, so `~` and a number are "
            "added",
            "expect those names in the export",
            count=shared,
        )


def _describe(writer: Writer, folder: str, to: str, finished: bool) -> None:
    dataset = writer.dataset
    description = Export(
        format=to,
        layout=writer.layout,
        fingerprint=dataset.fingerprint,
        splits=list(dataset.splits),
        schema=[ColumnEntry.of(column) for column in writer.columns],
        category_ids=dataset.category_ids,
        ignore_exif=bool(dataset.options.get("ignore_exif")),
        is_padded=dataset.has_padding,
        finished=finished,
    )
    content = msgspec.json.format(msgspec.json.encode(description), indent=1)
    if not storage.is_remote(folder):
        os.makedirs(writer.work, exist_ok=True)
    storage.write(storage.join(folder, DESCRIPTION), lambda: [content], staging=writer.work)
