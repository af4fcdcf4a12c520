"""A dataset of ours, as the input of another."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ....common import storage
from ....common.errors import Suggestion, UnclearInput, UsageError
from ....common.messages import Message
from ....common.text import printable
from ....reader.pinned import PinnedVersion
from ....reader.rows import features_of
from ....reader.shards import read_all
from ....records import versions
from ....records.columns import Column
from ....records.columns.base import WrongRecord
from ....records.columns.points import has_corners, skeleton_of
from ....records.example import Feature
from ....records.manifest import FIRST_SAFE_FORMAT, MANIFEST, Shard
from ....records.schema import KINDS, Kind
from ...core.notes import Note
from ...core.objects import BOXES, MASKS, Wanted
from ...core.python_values import plain_value
from ...core.source import DATASET_LAYOUT, Piece, Source, SourceInfo, SourceRow
from ..candidate import Candidate, InputFormat
from ..detection.examples import read_objects
from ..listing import holds
from .provenance import Provenance
from .record_files import RecordFile


@dataclass(frozen=True)
class DatasetSource:
    """One split."""

    info: SourceInfo
    columns: tuple[Column, ...]
    version: PinnedVersion
    shards: tuple[Shard, ...]

    def pieces(self) -> Iterator[Piece]:
        records_before = 0
        for number, shard in enumerate(self.shards):
            yield Piece(group=number, start=records_before)
            records_before += shard.records

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        shard = self.shards[piece.group]
        provenance = Provenance(self.version, self.version.manifest(), shard)
        for record, payload in enumerate(read_all(self.version, shard)):
            try:
                features = features_of(payload)
                row, earlier = stored_row(self.columns, features), provenance.of_next(features)
            except (WrongRecord, ValueError) as error:
                raise self.version.fault(shard, str(error), record) from None
            yield row._replace(position=piece.start + record + 1, earlier=earlier)


def stored_row(columns: Sequence[Column], features: Mapping[str, Feature]) -> SourceRow:
    """The row from which a build would make this record again."""
    plain_columns = [each for each in columns if not each.has_objects and not each.follows_objects]
    cells = {each.name: plain_value(each.as_input(each.stored_values(features))) for each in plain_columns}
    if len(plain_columns) == len(columns):
        return SourceRow(None, cells)
    return read_objects(features, wanted_by(columns)).row(None, cells)


def wanted_by(columns: Sequence[Column]) -> Wanted:
    """All that the objects of these stored columns have."""
    return Wanted(
        masks=any(column.follows_objects for column in columns),
        keypoints=any(map(skeleton_of, columns)),
        corners=any(map(has_corners, columns)),
    )


def kind_of(column: Column) -> Kind:
    kind = Kind(KINDS[column.kind].column_type, column.dtype if column.dtype in column.declarable_dtypes else "")
    return kind._replace(shape=column.shape) if column.ragged_kind else kind


def check_exif(candidate: Candidate, was_ignored: bool) -> None:
    if was_ignored and not candidate.options.ignore_exif:
        raise UnclearInput(
            Message.error(
                "dataset-ignores-exif",
                "{input} was built with {--ignore-exif}, so its images could now be turned.",
                input=candidate.name,
            ),
            [Suggestion("To leave them as they are", options={"ignore_exif": True})],
        )


def _is_dataset(candidate: Candidate) -> bool:
    if not candidate.is_folder:
        return candidate.path.endswith(f"/{MANIFEST}") and versions.find_manifest(candidate.path) is not None
    # A folder of images may hold the dataset that was built from them.
    return versions.find_manifest(candidate.path) is not None and not holds(candidate.path, "", candidate.output)


def _open(candidates: Sequence[Candidate]) -> Iterator[Source | Candidate]:
    (candidate,) = candidates
    found = versions.require(candidate.path.removesuffix(f"/{MANIFEST}"))
    folder, dataset, version = found.folder, found.manifest, PinnedVersion(found)
    if candidate.output and os.path.realpath(found.top) == os.path.realpath(candidate.output):
        raise UsageError(f"{printable(candidate.name)} is both the input and the output. Choose another output folder.")
    check_exif(candidate, was_ignored=bool(dataset.options.get("ignore_exif")))
    for split, content in dataset.splits.items():
        shards = tuple(RecordFile(storage.join(folder, shard.path), shard.records) for shard in content.shards)
        if dataset.schema[0].is_whole_record:
            yield from (
                replace(candidate, name=each.path, path=each.path, is_folder=False, folder_split=split)
                for each in shards
            )
            continue
        columns = {input_name(column): column for column in dataset.schema}
        info = SourceInfo(
            f"{candidate.name.rstrip('/')}/{split}",
            folder,
            tuple(columns),
            split,
            kinds={name: kind_of(column) for name, column in columns.items()},
            stored_columns=columns,
            skeleton=skeleton_of(dataset.boxes_column),
            has_corners=has_corners(dataset.boxes_column),
            is_padded=dataset.has_padding,
            has_unsettled_masks=dataset.format_version < FIRST_SAFE_FORMAT and not dataset.has_padding,
            is_tiled=dataset.is_tiled,
            has_one_split=True,
            group_column=dataset.options["keep_together"] if dataset.groups else "",
            category_ids=dataset.category_ids,
            opened=tuple(each.path for each in shards[:1]),
        )
        yield DatasetSource(info, dataset.schema, version, content.shards)


def input_name(column: Column) -> str:
    if column.has_objects:
        return BOXES
    return MASKS if column.follows_objects else column.name


FORMAT = InputFormat(DATASET_LAYOUT, _is_dataset, _open)
