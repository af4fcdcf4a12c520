"""`ReadDataset`: a dataset's records as a PCollection."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from ..common import storage
from ..common.errors import UsageError
from ..reader.dataset import Dataset, open_dataset, records_in, runs_of
from ..reader.pinned import PinnedVersion
from ..reader.rows import features_of
from ..records import versions
from ..records.manifest import Manifest
from ..transforms.in_beam import SEEDS, Spread
from ..transforms.inputs.packed.provenance import Provenance
from ..transforms.inputs.stored_rows import Origin, Record, StoredPixels, StoredRow, pixels_hash
from .upstream import note_files

_BYTES_PER_RUN = 32_000_000
_FEWEST_RUNS = 256  # Rows have their pixels, so they are spread as runs, before they are read.


class _Split(NamedTuple):
    dataset: Dataset
    record: Record  # What its records have in common.
    gives_split: bool
    manifest: Manifest


class ReadDataset(beam.PTransform):  # type: ignore[misc]
    """Reads a dataset side by side, and gives the dicts that `open_dataset` gives, in no set order.

    Every record's CRCs are checked, and so is the count of each run of records. Large shards are read by several
    workers, unless they are compressed. Without `split`, a dataset of several gives all, and the key `split`.

    Example:
        pipeline | ReadDataset("out", split="train") | beam.Map(lambda row: row["image"].mean())
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        split: str | Sequence[str] | None = None,
        *,
        filenames: bool = False,
        box_format: str = "xyxy",
    ) -> None:
        super().__init__()
        stored = versions.require(storage.absolute(path))
        found, pinned = stored.manifest, PinnedVersion(stored)
        gives_split = not split and len(found.splits) > 1
        if gives_split and any(column.name == "split" for column in found.schema):
            raise UsageError("the dataset has several splits, and a column called 'split'. Pass split=.")
        whole = open_dataset(
            stored.folder, list(found.splits) if gives_split else split, filenames=filenames, box_format=box_format
        )
        self._splits = [
            _Split(
                Dataset(stored, name, filenames=filenames, box_format=box_format),
                Record(pinned, name, box_format, b""),
                gives_split,
                found,
            )
            for name in whole.split.split("+")
        ]
        self._bytes_per_run = min(_BYTES_PER_RUN, sum(shard.bytes for shard in found.shards) // _FEWEST_RUNS + 1)
        self._first_shard = storage.join(stored.folder, found.shards[0].path)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        note_files(begin.pipeline, [self._first_shard])
        return (
            begin
            | "Seed" >> beam.Create(range(SEEDS), reshuffle=False)
            | "ListRuns" >> beam.FlatMap(_list_runs, self._splits, self._bytes_per_run)
            | "Spread" >> Spread(str)
            | "Read" >> beam.FlatMap(_read_run, self._splits)
        )


def _list_runs(seed: int, splits: Sequence[_Split], bytes_per_run: int) -> Iterator[tuple[int, int, int]]:
    if seed != 0:
        return
    for number, split in enumerate(splits):
        yield from ((number, start, stop) for start, stop in runs_of(split.dataset, bytes_per_run))


def _read_run(run: tuple[int, int, int], splits: Sequence[_Split]) -> Iterator[dict[str, Any]]:
    number, start, stop = run
    dataset, record, gives_split, manifest = splits[number]
    schema, provenance = manifest.schema, None
    for stored, values in records_in(dataset, start, stop):
        provenance = provenance or Provenance(record.version, manifest, stored.shard, stored.record)
        features = features_of(stored.payload, schema)
        earlier = provenance.of_next(features)
        for column in (each for each in schema if each.is_picture):
            file, pixels = column.as_input(column.stored_values(features)), values[column.name]
            origin = Origin(file, pixels_hash(pixels), earlier if column is schema[0] else None)
            values[column.name] = StoredPixels.of(pixels, origin)
        row = StoredRow({**values, "split": record.split} if gives_split else values)
        row.record = record._replace(payload=stored.payload)
        yield row
