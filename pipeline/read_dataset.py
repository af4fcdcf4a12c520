"""`ReadDataset`: a dataset's records as a PCollection."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam

from ..reader.dataset import Dataset, open_dataset, rows_in, runs_of
from ..transforms.stage import SEEDS, Spread

_BYTES_PER_RUN = 32_000_000


class ReadDataset(beam.PTransform):  # type: ignore[misc]
    """Reads a dataset side by side, and gives the dicts that `open_dataset` gives, in no set order.

    Every record's CRCs are checked, and so is the count of each run of records. Large shards are read by several
    workers, unless they are compressed.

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
        self._dataset = open_dataset(path, split, filenames=filenames, box_format=box_format)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection[dict[str, Any]]:
        return (
            begin
            | "Seed" >> beam.Create(range(SEEDS), reshuffle=False)
            | "ListRuns" >> beam.FlatMap(_list_runs, self._dataset, _BYTES_PER_RUN)
            | "Spread" >> Spread(str)
            | "Read" >> beam.FlatMap(_read_run, self._dataset)
        )


def _list_runs(seed: int, dataset: Dataset, bytes_per_run: int) -> Iterator[tuple[int, int]]:
    if seed == 0:
        yield from runs_of(dataset, bytes_per_run)


def _read_run(run: tuple[int, int], dataset: Dataset) -> Iterator[dict[str, Any]]:
    yield from rows_in(dataset, *run)
