"""One split of a dataset, as a sequence of rows."""

import copy
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from xxhash import xxh3_64_hexdigest

from ..common import storage
from ..common.errors import UsageError
from ..common.text import printable, quoted, some_of
from ..records import splits, versions
from ..records.box_formats import BOX_FORMATS
from ..records.columns.base import WrongRecord
from ..records.columns.points import skeleton_of
from ..records.schema import main_classes
from ..records.skeleton import Skeleton
from ..records.versions import StoredVersion
from . import shards
from .choosing import chosen_indexes
from .hosts import Hosts
from .payloads import Batch, Payloads, Stored
from .permutation import Numbers
from .pinned import PinnedVersion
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
    cache: str | os.PathLike[str] | None = None,
    cache_size: int | str | None = None,
) -> "Dataset":
    """Opens a split, or a list of splits as one. `val`, `valid` and `validation` find each other.

    `path` may name an older version, as in `out@3` or `out@paper`.

    `split` may be left out when there is only one. `filenames=True` adds the key `filename`, with the name of the row's
    first image. `transform` is applied to each row as it is read. Boxes come in `box_format`: `xyxy`, `yxyx`,
    `xywh` or `center_xywh` in pixels of the stored image, or with `rel_` before it in fractions of its size.

    `columns` keeps only these keys, and decodes no others. `decode=False` gives pictures as their stored bytes.
    `image_info=True` adds `image_id`, `original_size`, `scale` and `offset`, which lead back to the original image.
    `cache` is a local folder in which whole shards are kept, up to `cache_size`, such as "200GB".

    Example:
        dataset = open_dataset("out", ["fold0", "fold1"], transform=lambda row: (row["image"] / 255, row["label"]))
    """
    if box_format not in BOX_FORMATS:
        raise UsageError(f"box_format is {quoted(box_format)}, but it must be one of {some_of(BOX_FORMATS, 8)}.")
    if cache_size is not None and cache is None:
        raise UsageError("cache_size is the limit of a cache. Pass cache= a folder too.")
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
        cache=cache,
        cache_size=cache_size,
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
        cache: str | os.PathLike[str] | None = None,
        cache_size: int | str | None = None,
    ) -> None:
        found = stored.manifest
        self._columns = found.schema
        self._row_columns = row_columns(found.schema, columns, box_format, filenames, decode)
        self._manifest, self._transform = found, transform
        self._splits = [found.splits[name] for name in split.split("+")]
        self._pinned = PinnedVersion(stored)
        shard_cache = None
        if cache is not None:
            from .cache import ShardCache

            shard_cache = ShardCache.open(cache, cache_size, self._pinned, found.shards)
        listed = [shard for each in self._splits for shard in each.shards]
        self._payloads = Payloads(self._pinned, listed, found.has_catalogue, shard_cache)
        self._selected: Numbers | None = None  # In a selection, the number of each record among all.
        self._image_info = None
        if image_info:
            from .image_info import ImageInfo

            self._image_info = ImageInfo(self._pinned, found, self._row_columns)
        self.split = split

    def __repr__(self) -> str:
        """Grain compares this when it restores a checkpoint, so it names the content and not the folder."""
        selected = "" if self._selected is None else f", selected={xxh3_64_hexdigest(self._selected.tobytes())!r}"
        fingerprint = self._manifest.fingerprint
        return f"Dataset(split={self.split!r}, records={len(self)}, fingerprint={fingerprint!r}{selected})"

    def __len__(self) -> int:
        return self._payloads.firsts[-1] if self._selected is None else len(self._selected)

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
        if column and self._selected is not None:
            return list(map(int, np.bincount(classes_by_record(self)[1], minlength=len(self.class_names))))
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
        from .statistics import measure, measure_records

        if self._selected is not None:
            return measure_records(self._pinned, self._manifest, self._in_order()).statistics()
        return measure(self._pinned, self._manifest, self._payloads.shards).statistics()

    def catalogue(self) -> Any:
        """An Arrow table with a line for each record, in order. It reads no shard.

        `labels` has the record's classes among `class_names`, with one for each box. `width` and `height` are those of
        the original image, and `source` names the input that it came from.

        Example:
            wide = ds.select(ds.catalogue()["width"].to_numpy() >= 512)
        """
        from .listing import EVERY_COLUMN, with_class_names

        return with_class_names(self._listing(EVERY_COLUMN), self.class_names)

    def _listing(self, columns: Sequence[str]) -> Any:
        from .listing import listing

        table = listing(self._pinned, self._manifest, self._payloads.shards, columns)
        return table if self._selected is None else table.take(self._selected)

    def select(self, records: Any) -> "Dataset":
        """A dataset of some records: those at these indexes, in that order, or those that a mask marks as true."""
        chosen = chosen_indexes(records, len(self))
        if len(chosen):
            for extreme in (chosen.min(), chosen.max()):
                self._number_of(extreme)
        chosen = chosen.astype(np.int64) % max(len(self), 1)
        selection = copy.copy(self)
        selection._selected = chosen if self._selected is None else self._selected[chosen]
        return selection

    @overload
    def __getitem__(self, key: slice) -> list[Row]: ...
    @overload
    def __getitem__(self, key: int) -> Row: ...
    def __getitem__(self, key: int | slice) -> Row | list[Row]:
        if isinstance(key, slice):
            return self.__getitems__(range(len(self))[key])
        return self.__getitems__([key])[0]

    def __getitems__(self, indexes: Sequence[int]) -> list[Row]:
        """The rows of a batch, which PyTorch's DataLoader asks for. From a bucket, they are fetched side by side."""
        ahead = indexes.shards_ahead if isinstance(indexes, Batch) else ()
        return list(map(self._decode, self._payloads.at(list(map(self._number_of, indexes)), ahead)))

    def _number_of(self, index: int) -> int:
        index, length = operator.index(index), len(self)
        if not -length <= index < length:
            raise IndexError(f"there is no record {index:,}: {self.split} has records 0 to {length - 1:,}")
        return index % length if self._selected is None else int(self._selected[index])

    def __iter__(self) -> Iterator[Row]:
        return map(self._decode, self._in_order())

    def _in_order(self) -> Iterator[Stored]:
        if self._selected is None:
            return self._payloads.between(0, len(self))
        return self._payloads.each_of(self._selected)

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
        names. `shard=(index, count)` gives one of `count` hosts its own records, and with `shuffle` others each epoch.
        With `drop_remainder`, every host has the same number of steps.
        """
        if self._transform:
            raise UsageError("to_tf cannot run the Python function of transform=. Leave that out, and use to_tf().map.")
        if self._image_info:
            raise UsageError("to_tf does not give image_info. Read that from a second Dataset, with columns=[].")
        from . import tf_data, tf_records

        hosts = Hosts.of(shard, len(self), are_equal=drop_remainder)
        if not self._payloads.cache:
            self._pinned.retrying(self._check_shards)
        if self._selected is None:
            records = tf_records.of_shards(self._payloads, hosts, shuffle_buffer if shuffle else 0, seed)
        else:
            records = tf_records.of_selection(self._payloads, self._selected, hosts, shuffle, seed)
        return tf_data.to_rows(
            records, self._columns, self._row_columns, batch_size, pad, drop_remainder, as_supervised
        )

    def _check_shards(self, folder: str) -> None:
        for shard in self._payloads.shards:
            self._pinned.check_shard(folder, shard)
        self._pinned.check_manifest(folder)

    def _decode(self, stored: Stored) -> Any:
        shard, record, payload = stored
        try:
            features = features_of(payload, self._columns)
            row = decode_row(self._row_columns, features)
            if self._image_info:
                row |= self._image_info.of(shard, record, features)
        except WrongRecord as error:
            raise self._pinned.fault(shard, str(error), record) from None
        return self._transform(row) if self._transform else row


def records_in(dataset: Dataset, start: int, stop: int) -> Iterator[tuple[Stored, Row]]:
    """The same rows as a slice of a whole split, one at a time, each after its record."""
    return ((stored, dataset._decode(stored)) for stored in dataset._payloads.between(start, stop))


def runs_of(dataset: Dataset, bytes_per_run: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of records that can be read side by side."""
    for shard, first in zip(dataset._payloads.shards, dataset._payloads.firsts, strict=False):
        yield from ((first + start, first + stop) for start, stop in shards.runs_in(shard, bytes_per_run))


def classes_by_record(dataset: Dataset) -> tuple[Numbers, Numbers]:
    """For each label or object, the index of its record and the id of its class."""
    lists = dataset._listing(["class_ids"])["class_ids"].combine_chunks()
    return lists.value_parent_indices().to_numpy(), lists.flatten().to_numpy().astype(np.int64)


def storage_order(dataset: Dataset) -> tuple[Numbers | None, Sequence[int]]:
    """The indexes in the order of the shards, unless they are in that already, and where each shard starts there."""
    if dataset._selected is None:
        return None, dataset._payloads.firsts
    order = np.argsort(dataset._selected, kind="stable")
    return order, dataset._selected[order].searchsorted(dataset._payloads.firsts).tolist()
