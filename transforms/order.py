"""The global shuffle: rows go to parts by the first bits of their hash, so the parts in turn are the whole order."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam

from .dividing import class_place, rank_hash
from .job import Job
from .rows import Row
from .splitting import HASH_BITS, order_hash, split_by_cuts
from .steps import Stage, each
from .survey import load_rows, load_survey


class Part(NamedTuple):
    survey: str
    split: str
    number: int
    rows: list[Row]


def deal_rows(job: Job, task: tuple[str, int, list[str]]) -> Iterator[tuple[str, bytes]]:
    fingerprint, ordinal, batches = task
    if (survey := load_survey(job, fingerprint)) is None:
        return
    ordering = job.ordering
    place = class_place(job) if ordering.stratify else 0
    parts: dict[tuple[str, int], list[tuple[Any, ...]]] = {}
    for name in batches:
        for row in load_rows(job, name):
            if ordering.stratify and row.divided:
                row = row._replace(
                    split=split_by_cuts(rank_hash(row), survey.cuts[row.cells[place] or ""], ordering.shares)
                )
            rank = order_hash(ordering.seed, row.repeat, row.key) if ordering.shuffle else 0
            number = (
                rank >> (HASH_BITS - survey.part_bits[row.split]) if ordering.shuffle else ordinal // survey.part_rows
            )
            parts.setdefault((row.split, number), []).append((rank, ordinal, *row))
            ordinal += 1
    for (split, number), rows in parts.items():
        # Pickle is much faster than JSON, and safe here: this stays inside the runner, which pickles elements anyway.
        yield f"{fingerprint}/{split}/{number}", zlib.compress(pickle.dumps(rows), 1)


def sort_part(job: Job, group: tuple[str, Iterable[bytes]]) -> Iterator[Part]:
    fingerprint, split, number = group[0].split("/")
    ranked = sorted(entry for packed in group[1] for entry in pickle.loads(zlib.decompress(packed)))
    yield Part(fingerprint, split, int(number), [Row._make(entry[2:]) for entry in ranked])


class OrderRows(Stage):
    """Gives parts: runs of a few hundred rows of the final order."""

    def expand(self, tasks: Any) -> Any:
        return (
            tasks
            | "Deal" >> each(deal_rows, self.job)
            | "Group" >> beam.GroupByKey()
            | "Sort" >> each(sort_part, self.job)
        )
