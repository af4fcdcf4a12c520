"""WebDataset: a tar file in which the members that share a name make one row."""

import gzip
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ....common import limits, storage
from ....common.compression import GZIP_MAGIC
from ....common.messages import Message
from ....common.storage.archive_index import Index, tar_members
from ....records.columns.labels import ClassColumn
from ....records.columns.scalars import TextColumn
from ....records.schema import Kind
from ...core import names
from ...core.cells import Embedded
from ...core.notes import Note
from ...core.rows import Problem
from ...core.source import Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from ..listing import walk

_MEMBERS_SAMPLED = 200
_CLASS_EXTENSIONS = ("cls", "cls2", "class")
_TEXT_EXTENSIONS = ("txt", "text", "caption", "transcript", "json", "jsn")
_NUMBER_EXTENSIONS = ("id", "index", "inx")
_ANY_IMAGE_EXTENSIONS = ("img", "image")  # WebDataset's writer knows these too.
# Where the key of a member ends, and its extension starts.
AT_FIRST_DOT = r"\."  # This is WebDataset's own rule, by which `17.0.jpg` belongs with `17.cls`.
_AT_A_WORD = r"\.(?!\d)"  # This keeps `17.seg.png` with `17.jpg`, but not `cat.0.jpg` with `cat.1.jpg`.
_AT_LAST_DOT = r"\.(?!.*\.)"  # For names with dots of their own, such as `a_jpg.rf.HASH.png`.
_YOLO_LINE = re.compile(rb"\d+( +[-+.e\d]+){4,}\s")


def _key_and_extension(name: str, cut: str = _AT_A_WORD) -> tuple[str, str]:
    folder, slash, base = name.removeprefix("./").rpartition("/")
    stem, *extension = re.split(cut, base, maxsplit=1)
    return folder + slash + stem, "".join(extension).lower()


def _samples(member_names: Sequence[str], cut: str) -> list[list[int]]:
    """The places of each row's members. A key that comes again, with an extension that it has had, starts a new row."""
    samples: list[list[int]] = []
    latest: dict[str, tuple[list[int], set[str]]] = {}
    previous_key = None
    for place, name in enumerate(member_names):
        key, extension = _key_and_extension(name, cut)
        if key not in latest or (key != previous_key and extension in latest[key][1]):
            latest[key] = [], set()
            samples.append(latest[key][0])
        latest[key][0].append(place)
        latest[key][1].add(extension)
        previous_key = key
    return samples


def _is_sample_file(info: tarfile.TarInfo) -> bool:
    name = names.base_name(info.name)
    return not info.isdir() and not name.startswith(".") and not names.is_clutter(name, is_folder=False)


class _Glance(NamedTuple):
    samples: list[list[str]]  # The extensions of each.
    looks_like_a_folder: bool
    cut: str


def _glance(path: str) -> _Glance:
    """At the first members. Damage is for the reading to report."""
    members: list[str] = []
    looks_like_a_folder = False
    with (
        suppress(tarfile.TarError, EOFError, ValueError, zlib.error, gzip.BadGzipFile),
        storage.open_read(path) as file,
        tarfile.open(
            fileobj=gzip.GzipFile(fileobj=file) if file.peek(4).startswith(GZIP_MAGIC) else file, mode="r|"
        ) as archive,
    ):
        for info in islice(archive, _MEMBERS_SAMPLED):
            if info.size > limits.FILE_BYTES:
                break
            if _is_sample_file(info):
                members.append(info.name)
            text = archive.extractfile(info) if info.isreg() and info.name.endswith(".txt") else None
            is_annotation = info.name.endswith(".xml") or bool(text and _YOLO_LINE.match(text.read(200) + b"\n"))
            looks_like_a_folder = looks_like_a_folder or is_annotation or "/" in info.name.removeprefix("./")
    if len(members) * 2 > _MEMBERS_SAMPLED and len(_samples(members, _AT_A_WORD)) * 3 > len(members) * 2:
        # The first members have no partners, which may all come later. A folder's tar has to be listed in any case.
        members = [name for name in walk(storage.input_path(path), "", "") if isinstance(name, str)]
        looks_like_a_folder = looks_like_a_folder or any("/" in name or name.endswith(".xml") for name in members)
    cut = _choose_cut(members)
    return _Glance(_extensions_by_sample(members, cut), looks_like_a_folder, cut)


def _extensions_by_sample(members: Sequence[str], cut: str) -> list[list[str]]:
    return [[_key_and_extension(members[place], cut)[1] for place in sample] for sample in _samples(members, cut)]


def _choose_cut(members: Sequence[str]) -> str:
    # The last sample may go on beyond the members that were looked at.
    kinds_of_sample = {frozenset(sample) for sample in _extensions_by_sample(members, AT_FIRST_DOT)[:-1]}
    if len(kinds_of_sample) == 1 and kinds_of_sample.pop() & {*_CLASS_EXTENSIONS, "json"}:
        return AT_FIRST_DOT
    uses = Counter(_key_and_extension(name)[1] for name in members)
    odd_names = sum("." in extension and count == 1 for extension, count in uses.items())
    if odd_names * 2 > len(members) and len(_samples(members, _AT_LAST_DOT)) < len(members):
        return _AT_LAST_DOT
    return _AT_A_WORD


def is_webdataset(path: str) -> bool:
    if not storage.is_archive(path) or path.lower().endswith(".zip"):
        return False
    samples, looks_like_a_folder, _ = _glance(path)
    rows = [each for each in samples if len(each) > 1 and any(map(_holds_a_file, each))]
    has_classes = any(extension in _CLASS_EXTENSIONS for each in rows for extension in each)
    return len(rows) * 2 > len(samples) and (has_classes or not looks_like_a_folder)


def _holds_a_file(extension: str) -> bool:
    return names.is_data_file(f".{extension}") or extension.rpartition(".")[2] in _ANY_IMAGE_EXTENSIONS


def _holds_text(extension: str) -> bool:
    return extension.rpartition(".")[2] in (*_CLASS_EXTENSIONS, *_TEXT_EXTENSIONS, *_NUMBER_EXTENSIONS)


@dataclass(frozen=True)
class WebDatasetSource:
    info: SourceInfo
    path: str
    column_by_extension: Mapping[str, str]
    cut: str

    def pieces(self) -> Iterator[Piece]:
        yield Piece()

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        with storage.open_tar(self.path) as file:
            members = list(filter(_is_sample_file, tar_members(Index(self.path), file)))
            for position, places in enumerate(_samples([info.name for info in members], self.cut), 1):
                cells: dict[str, object] = {}
                problem = None
                for info in (members[place] for place in places):
                    key, extension = _key_and_extension(info.name, self.cut)
                    column = self.column_by_extension.get(extension)
                    if column is None:
                        yield Note(
                            Message.note(
                                "members-passed-over",
                                "{count:file in a tar is|files in tars are} skipped, having an extension that is not "
                                "read",
                                "if any should be stored, unpack the tar and use {--files}",
                            ),
                            info.name,
                        )
                    elif column in cells:
                        problem = Problem(
                            Message.error("two-members", "it has two files for the column {column!r}", column=column),
                            info.name,
                        )
                    elif not info.isreg() or info.issparse():
                        problem = Problem(
                            Message.error("not-a-regular-file", "it is not a regular file, and links are not followed"),
                            info.name,
                        )
                    elif info.size > limits.FILE_BYTES:
                        problem = Problem(
                            Message.error(
                                "file-too-large",
                                "the file has {size:,} bytes; the limit is {limit:,}",
                                size=info.size,
                                limit=limits.FILE_BYTES,
                            ),
                            key,
                        )
                    else:
                        file.seek(info.offset_data)
                        cells[column] = _cell(info.name, file.read(info.size))
                if cells or problem:
                    yield SourceRow(position, cells, problem)


def _cell(name: str, data: bytes) -> object:
    if _holds_a_file(_key_and_extension(name)[1]):
        return Embedded(data, name.removeprefix("./"))
    return data.decode("utf-8-sig", "surrogateescape").removesuffix("\n").removesuffix("\r")


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    first = _glance(candidates[0].path)
    samples = first.samples + _glance(candidates[-1].path).samples
    extensions = dict.fromkeys(
        each for sample in samples for each in sample if _holds_a_file(each) or _holds_text(each)
    )
    columns = {extension: extension.replace(".", "_") for extension in extensions}
    image_extensions = [*(extension[1:] for extension in names.IMAGE_EXTENSIONS), *_ANY_IMAGE_EXTENSIONS]
    if max(sum(each in image_extensions for each in sample) for sample in samples) == 1:
        # A row's one image may be a JPEG here and a PNG there.
        columns = dict.fromkeys(image_extensions, "image") | {
            extension: name for extension, name in columns.items() if extension not in image_extensions
        }
    kinds = {}
    for extension, name in columns.items():
        if extension.rpartition(".")[2] in _CLASS_EXTENSIONS:
            kinds[name] = Kind(ClassColumn)
        elif extension.rpartition(".")[2] in _TEXT_EXTENSIONS:
            kinds[name] = Kind(TextColumn)
    for candidate in candidates:
        info = SourceInfo(
            candidate.name, candidate.folder, tuple(dict.fromkeys(columns.values())), candidate.split, kinds=kinds
        )
        yield WebDatasetSource(info, candidate.path, columns, first.cut)


FORMAT = InputFormat("WebDataset", lambda candidate: is_webdataset(candidate.path), _open, opens_together=True)
