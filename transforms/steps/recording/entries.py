"""A row as the catalogue describes it, and what follows from comparing that with an old record."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import xxhash

from ....records import splits
from ....records.catalogue import Entry, FileEntry
from ....records.framing import crc_of
from ....records.links import LinkKind, link, links_in_name, patient_link
from ....records.manifest import Changes
from ....records.tiles import scene_name
from ...core import names
from ...core.cells import FileRef, InlineArray
from ...core.encoder import RecordDraft
from ...core.job import Job
from ...core.rows import Row, content_hash, digest_of
from ...images.looks import BLANK
from .one_record import record_settings, row_for_function
from .tally import tally_of

OTHER_SPLIT = "other_split"  # It is counted beside the changes, for a warning.
IDENTICAL = "identical"  # So are the records that are just as they were.


def content_of(ref: FileRef, hash_of_file: str) -> str:
    """A tile is known by its file and by its place in that."""
    return content_hash(f"{hash_of_file} {tuple(ref.tile)}".encode()) if ref.tile else hash_of_file


def _text_hash(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="surrogatepass"))


def path_version_hash(ref: FileRef) -> str:
    """It is the same for rows that name one file, and it changes when that file does."""
    where = ref.name if ref.spilled else f"{os.path.normpath(ref.path)} {ref.offset} {ref.length}"
    return _text_hash(f"{where} {ref.version} {tuple(ref.tile)}" if ref.tile else f"{where} {ref.version}")


def path_hash(row: Row) -> str:
    """It is the same for rows whose first file has one path, whatever that holds."""
    ref = row.first_file
    return _text_hash(os.path.normpath(ref.path)) if ref and not (ref.spilled or ref.offset or ref.dtype) else ""


def name_of(row: Row) -> str:
    ref = row.first_file
    name = ref.name if ref else row.key
    return name if name.isascii() else name.encode(errors="replace").decode()


def identity_of(row: Row, contents: Sequence[str]) -> str:
    """What a row is known by, whatever it is called and however it is labelled."""
    if contents:
        return contents[0]
    return content_hash(b"".join(cell.data for cell in row.cells if isinstance(cell, InlineArray)))


def _label_of(mask: FileEntry) -> str:
    return f"{mask.column} {mask.content[:8]}"


class Describer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings = [record_settings([encoder]) for encoder in job.encoders]
        # A target that is a number, such as a steering angle, can conflict as a class can.
        self._are_labels = [each.is_number and names.like(names.CLASS, each.name) for each in job.columns]

    def entry(self, row: Row, contents: Sequence[str]) -> Entry:
        """`contents` has a hash of each of the row's files."""
        labels: list[str] = []
        files: list[FileEntry] = []
        values = []
        for index, cell in enumerate(row.cells):
            encoder = self._job.encoders[index]
            if type(cell) is FileRef:
                content, settings = contents[len(files)], self._settings[index]
                if cell.dtype:  # The same bare bytes are another array in another shape.
                    settings = digest_of([settings, cell.dtype, cell.shape])
                if files:
                    values.append(content)
                elif self._job.options.map_image:
                    settings = digest_of([settings, repr(row_for_function(self._job, row)[1])])
                files.append(FileEntry(encoder.column.name, content, path_version_hash(cell), settings, []))
                if encoder.column.is_target:
                    labels.append(_label_of(files[-1]))
            elif cell is not None:
                values.append(repr(encoder.meaning(cell)))
                labels += [str(cell)] if self._are_labels[index] else encoder.class_names(cell)
        identity, cells = identity_of(row, contents), _text_hash(" ".join(values))
        entry = Entry(name_of(row), sorted(labels), identity, cells, files, place=path_hash(row))
        entry.links, entry.source = links_in_name(entry.filename), self._job.inputs[row.input].source_of(row.earlier)
        if row.group or row.earlier or row.tiling or row.match:
            entry.look, entry.earlier_map = self.known_look(row), row.earlier.pixel_map if row.earlier else ""
            entry.links = sorted({*entry.links, *self._links(row, entry)})
        return entry

    def _links(self, row: Row, entry: Entry) -> Iterator[str]:
        if row.group and self._job.person_column:
            yield link(LinkKind.PERSON, row.group)
        elif row.group and self._job.options.group_column:
            yield link(LinkKind.COLUMN, row.group)
        if row.tiling:  # The version counts, because a later batch may have another scene under the same path.
            yield link(LinkKind.SCENE, path_version_hash(msgspec.structs.replace(row.files[0], tile=None)))
        elif self._job.inputs[row.input].info.is_tiled:
            yield link(LinkKind.SCENE, scene_name(entry.filename))
        if row.earlier:
            yield from row.earlier.links
        if row.match and row.match.old:  # The file may not be read again.
            yield from (each for each in row.match.old.entry.links if each.startswith(LinkKind.PATIENT))

    def known_look(self, row: Row) -> str:
        """It is empty unless the look can be had without decoding the image."""
        if row.earlier and row.earlier.look:
            return row.earlier.look
        if row.earlier and self._job.inputs[row.input].info.is_tiled and not self._job.options.similar:
            return BLANK  # Tiles of water or of sky would pass for copies of each other.
        if row.match:
            return row.match.look or (row.match.old.entry.look if row.match.old else "")
        return ""

    def reusable_columns(self, row: Row) -> set[str]:
        """The columns whose features the row's old record has already."""
        if not (row.match and row.match.old) or self._job.options.encodes_anew:
            return set()
        if self._job.wants_looks and not self.known_look(row):
            return set()
        before = {(file.column, file.content, file.settings) for file in row.match.old.entry.files}
        files = self.entry(row, row.match.contents).files
        same = [file.column for file in files if (file.column, file.content, file.settings) in before]
        if not same or same[0] != files[0].column:
            return set()  # Every other picture follows the first.
        return {each.column.name for each in self._job.encoders if each.can_reuse and each.column.name in same}


def add_record(entry: Entry, frame: bytes, record: RecordDraft) -> None:
    """Completes an entry with what only encoding could tell."""
    entry.length, entry.crc = len(frame), crc_of(frame)
    entry.look, entry.tally = entry.look or record.look, tally_of(record)
    if record.patient_id:
        entry.links = sorted({*entry.links, patient_link(record.patient_id)})
    if record.objects:
        entry.source_id = record.objects.source_id or 0
    if record.geometry:
        entry.width, entry.height = record.geometry.upright
        entry.orientation, entry.exif_orientation = record.geometry.orientation, record.exif_orientation
        entry.was_reshaped = record.was_reshaped
    if record.topics:
        for file in entry.files:
            file.notes = record.topics.get(file.column, [])


def changes_of(row: Row, entry: Entry) -> list[str]:
    """How a row differs from the old dataset, as fields of the manifest's `Changes`, and `OTHER_SPLIT`."""
    old_split = splits.meaning(row.match.old_split) if row.match else ""
    changes = [] if old_split in ("", splits.meaning(row.split)) else [OTHER_SPLIT]
    if not (row.match and row.match.old and row.match.is_old):
        return [*changes, "added"]
    old = row.match.old.entry
    if old.cells:
        is_relabelled = old.cells != entry.cells
    else:  # A dataset without a catalogue tells only its classes.
        is_relabelled = set(old.labels) != set(entry.labels) - set(map(_label_of, entry.files))
    if is_relabelled:
        changes.append("relabelled")
    if old.filename and old.filename != entry.filename:
        changes.append("renamed")
    return changes


def has_same_sources(entry: Entry, old: Entry) -> bool:
    """Whether both records are made from the same values and files, in the same way."""
    files = [[(file.column, file.content, file.settings) for file in each.files] for each in (entry, old)]
    return (entry.content, entry.cells, files[0]) == (old.content, old.cells, files[1])


def is_identical(job: Job, row: Row, entry: Entry) -> bool:
    """An append gives a repeated row a new source id, which alone is no change."""
    if not (row.match and row.match.old and row.match.is_old):
        return False
    old = row.match.old.entry
    if (entry.filename, entry.content, entry.cells, row.split) != (
        old.filename,
        old.content,
        old.cells,
        row.match.old.split,
    ):
        return False
    is_repeat = job.options.append and not job.options.encodes_anew and has_same_sources(entry, old)
    return is_repeat or (entry.length, entry.crc) == (old.length, old.crc)


def total_changes(counts: Counter[str], records: int, old_records: int) -> Changes:
    kept = records - counts["added"]
    return Changes(counts["added"], old_records - kept, counts["relabelled"], counts["renamed"], counts["reused"])
