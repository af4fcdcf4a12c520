"""One split of a dataset, as a sequence of rows."""

import operator
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any, overload

from ..common import storage
from ..common.errors import UsageError
from ..common.text import printable, quoted, some_of
from ..records import splits, versions
from ..records.box_formats import BOX_FORMATS
from ..records.columns.base import WrongRecord
from ..records.columns.points import skeleton_of
from ..records.manifest import Shard
from ..records.schema import main_classes
from ..records.skeleton import Skeleton
from ..records.versions import StoredVersion
from . import shards
from .pinned import PinnedVersion
from .random_access import RandomAccess
from .row_columns import row_columns
from .rows import decode_row, features_of

if TYPE_CHECKING:
    from .statistics import Statistics

Row = dict[str, Any]


def open_dataset(
    path: str | os.PathLike[str],
    split: str | Sequence[str] | None = None,
    *,
    filenames: bool = False,
    transform: Callable[[Row], Any] | None = None,
    box_format: str = "xyxy",
    columns: Sequence[str] | None = None,
    decode: bool = True,
    image_info: bool = False,
) -> "Dataset":
    """Opens a split, or a list of splits as one. `val`, `valid` and `validation` find each other.

    `path` may name an older version, as in `out@3` or `out@paper`.

    `split` may be left out when there is only one. `filenames=True` adds the key `filename`, with the name of the row's
    first image. `transform` is applied to each row as it is read. Boxes come in `box_format`: `xyxy`, `yxyx`,
    `xywh` or `center_xywh` in pixels of the stored image, or with `rel_` before it in fractions of its size.

    `columns` keeps only these keys, and decodes no others. `decode=False` gives pictures as their stored bytes.
    `image_info=True` adds `image_id`, `original_size`, `scale` and `offset`, which lead back to the original image.

    Example:
        dataset = open_dataset("out", ["fold0", "fold1"], transform=lambda row: (row["image"] / 255, row["label"]))
    """
    if box_format not in BOX_FORMATS:
        raise UsageError(f"box_format is {quoted(box_format)}, but it must be one of {some_of(BOX_FORMATS, 8)}.")
    folder = storage.absolute(path)
    stored = versions.require(folder)
    found = stored.manifest
    wanted = [split] if isinstance(split, str) else list(split or ())
    if not any(wanted) and len(found.splits) == 1:
        wanted = list(found.splits)
    names = []
    for each in wanted or [""]:
        fitting = splits.find_all(each, found.splits)
        if len(fitting) > 1:
            raise UsageError(
                f"{printable(folder)} has the splits {some_of(fitting)}, and {quoted(each)} fits them all. "
                f"Pass split= one of them, or {fitting} to read them as one."
            )
        if not fitting:
            problem = f"has no split {quoted(each)}" if each else "has several splits"
            raise UsageError(f"{printable(folder)} {problem}. Pass split= one of: {some_of(found.splits, 20)}.")
        name = fitting[0]
        if name in names:
            raise UsageError(f"split= names {quoted(name)} twice, which would repeat its rows. Name it once.")
        names.append(name)
    return Dataset(
        stored,
        "+".join(names),
        filenames=filenames,
        transform=transform,
        box_format=box_format,
        columns=columns,
        decode=decode,
        image_info=image_info,
    )


class Dataset:
    """Rows as dicts of NumPy values. It holds no open file, so it pickles, and is safe across fork and threads."""

    def __init__(
        self,
        stored: StoredVersion,
        split: str,
        *,
        filenames: bool = False,
        transform: Callable[[Row], Any] | None = None,
        box_format: str = "xyxy",
        columns: Sequence[str] | None = None,
        decode: bool = True,
        image_info: bool = False,
    ) -> None:
        found = stored.manifest
        self._columns, self._compression = found.schema, found.compression
        self._row_columns = row_columns(found.schema, columns, box_format, filenames, decode)
        self._manifest, self._transform = found, transform
        self._splits = [found.splits[name] for name in split.split("+")]
        self._shards = [shard for each in self._splits for shard in each.shards]
        self._firsts = [0, *accumulate(shard.records for shard in self._shards)]
        self._pinned = PinnedVersion(stored)
        self._random_access = RandomAccess(self._pinned, found.has_catalogue)
        self._image_info = None
        if image_info:
            from .image_info import ImageInfo

            self._image_info = ImageInfo(self._pinned, found, self._row_columns)
        self.split = split

    def __repr__(self) -> str:
        """Grain compares this when it restores a checkpoint, so it names the content and not the folder."""
        return f"Dataset(split={self.split!r}, records={len(self)}, fingerprint={self._manifest.fingerprint!r})"

    def __len__(self) -> int:
        return self._firsts[-1]

    @property
    def id(self) -> str:
        """A hash of the shards and the schema of all splits. It depends on no path or time."""
        return self._manifest.id

    @property
    def version(self) -> int:
        """The number of the version that was opened. Updates do not change what this object reads."""
        return self._pinned.version.number

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind, by name."""
        return {column.name: column.kind for column in self._columns}

    @property
    def class_names(self) -> list[str]:
        """The classes of the first label column in order of id or, without one, the names of a mask's ids."""
        return list(main_classes(self._columns))

    @property
    def class_counts(self) -> list[int]:
        """How many records, or with boxes how many objects, have each of `class_names`."""
        column = next((column.name for column in self._columns if column.has_classes), "")
        return [
            sum(counts) for counts in zip(*(split.class_counts.get(column, []) for split in self._splits), strict=True)
        ]

    @property
    def category_ids(self) -> list[int]:
        """For each class of the boxes, the id that it had in COCO's annotations, or else one that no other has."""
        return self._manifest.all_category_ids()

    @property
    def skeleton(self) -> Skeleton | None:
        """The `count`, `names`, `edges` and `flip_pairs` of the keypoints, or None if there are no keypoints."""
        return skeleton_of(self._manifest.boxes_column)

    def classes_of(self, column: str) -> list[str]:
        """The classes of any label column."""
        labelled = {
            each.name: each.classes or each.id_names for each in self._columns if each.has_classes or each.id_names
        }
        if column not in labelled:
            raise UsageError(f"{quoted(column)} is not a label column. Those are: {some_of(labelled) or 'none'}.")
        return list(labelled[column])

    def statistics(self) -> "Statistics":
        """The first image column's `mean` and `std` by channel, without padding. It decodes every image."""
        from .statistics import measure

        return measure(self._pinned, self._manifest, self._shards).statistics()

    @overload
    def __getitem__(self, key: slice) -> list[Row]: ...
    @overload
    def __getitem__(self, key: int) -> Row: ...
    def __getitem__(self, key: int | slice) -> Row | list[Row]:
        if isinstance(key, slice):
            wanted = range(len(self))[key]
            if self._compression == "none" or not wanted:
                return [self[number] for number in wanted]
            ascending = wanted if wanted.step > 0 else wanted[::-1]  # one pass, not one for each row
            payloads = islice(self._payloads(ascending[0], ascending[-1] + 1), 0, None, ascending.step)
            return [self._decode(*found) for found in payloads][:: 1 if wanted.step > 0 else -1]
        number = operator.index(key)
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no record {number:,}: {self.split} has records 0 to {len(self) - 1:,}")
        row: Row = self._decode(*self._payload(number % len(self)))
        return row

    def __iter__(self) -> Iterator[Row]:
        return (row for _, row in records_in(self, 0, len(self)))

    def to_tf(
        self,
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        shuffle_buffer: int = 10_000,
        pad: bool = False,
        drop_remainder: bool = False,
        as_supervised: bool | tuple[Any, Any] = False,
        shard: tuple[int, int] = (0, 1),
    ) -> Any:
        """The same rows as a `tf.data.Dataset` of known length.

        `shuffle` gives each epoch a new order, and the same orders for the same `seed`. `pad` lets rows of mixed sizes
        share a batch. `as_supervised` gives (inputs, target): True where the columns leave no doubt, or else their
        names. `shard=(index, count)` gives one of `count` hosts its own run of the records.
        """
        if self._transform:
            raise UsageError("to_tf cannot run the Python function of transform=. Leave that out, and use to_tf().map.")
        if self._image_info:
            raise UsageError("to_tf does not give image_info. Read that from a second Dataset, with columns=[].")
        from . import tf_data

        self._pinned.retrying(self._check_shards)
        buffer = shuffle_buffer if shuffle else 0
        records = tf_data.read_records(self._pinned, self._shards, self._compression, shard, buffer, seed)
        return tf_data.to_rows(
            records, self._columns, self._row_columns, batch_size, pad, drop_remainder, as_supervised
        )

    def _check_shards(self, folder: str) -> None:
        for shard in self._shards:
            self._pinned.check_shard(folder, shard)
        self._pinned.check_manifest(folder)

    def _decode(self, shard: Shard, record: int, payload: bytes) -> Any:
        try:
            features = features_of(payload, self._columns)
            row = decode_row(self._row_columns, features)
            if self._image_info:
                row |= self._image_info.of(shard, record, features)
        except WrongRecord as error:
            raise self._pinned.fault(shard, str(error), record) from None
        return self._transform(row) if self._transform else row

    def _payload(self, number: int) -> tuple[Shard, int, bytes]:
        if self._compression != "none":
            return next(self._payloads(number, number + 1))
        shard_index = bisect_right(self._firsts, number) - 1
        shard, record = self._shards[shard_index], number - self._firsts[shard_index]
        return shard, record, self._random_access.read(shard, record)

    def _payloads(self, start: int, stop: int) -> Iterator[tuple[Shard, int, bytes]]:
        for shard, first in zip(self._shards, self._firsts, strict=False):
            if first >= stop or first + shard.records <= start:
                continue
            own_start, own_stop = max(start - first, 0), min(stop - first, shard.records)
            payloads = shards.read_some(self._pinned, shard, own_start, own_stop)
            yield from ((shard, record, payload) for record, payload in enumerate(payloads, own_start))


def records_in(dataset: Dataset, start: int, stop: int) -> Iterator[tuple[bytes, Row]]:
    """The same rows as a slice, one at a time, each after its record."""
    return (
        (payload, dataset._decode(shard, number, payload)) for shard, number, payload in dataset._payloads(start, stop)
    )


def runs_of(dataset: Dataset, bytes_per_run: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of records that can be read side by side."""
    for shard, first in zip(dataset._shards, dataset._firsts, strict=False):
        yield from ((first + start, first + stop) for start, stop in shards.runs_in(shard, bytes_per_run))
