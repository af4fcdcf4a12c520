"""With the true totals known: accounting for every row, and giving each shard its records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from ..records import limits, rejected, splits, storage, tfds
from ..records.errors import ShardwrightError, UsageError
from ..records.manifest import REJECTED, Rows, index_name, shard_name
from ..records.text import count_of, printable
from . import arithmetic, labels, ownership, progress
from .encode import Encoded, load_receipt, rejects_name
from .job import Job
from .record import Looks, merge_looks
from .steps import Gather, Spread, Stage, each
from .survey import Survey, load_survey, vanished
from .tolerance import examples, too_many_bad

_MOST_SORTED = 200_000  # rejects beyond this are listed in the order of the shuffle, so that memory stays bounded


class ShardPlan(NamedTuple):
    survey: str
    split: str
    path: str
    ranges: list[tuple[str, int, int]]  # a receipt, and the start and stop of its records


def _reject_lines(job: Job, parts: Sequence[Encoded]) -> Iterator[bytes]:
    """rejected.csv, in the input's order, but with the rows that --skip-missing forgives last."""

    def lines(rows: list[list[Any]]) -> bytes:
        rows.sort(key=lambda row: (row[0] and job.tolerance.skip_missing, row[1], row[2] or 0, row[4]))
        return rejected.lines(rejected.Reject(job.inputs.inputs[row[1]].source.about.name, *row[2:]) for row in rows)

    yield rejected.HEADER
    waiting: list[list[Any]] = []
    for part in parts:
        if part.rejected:
            if (some := job.scratch.load(rejects_name(*part[:3]))) is None:
                raise vanished(job)
            waiting += some
        if len(waiting) > _MOST_SORTED:
            yield lines(waiting)
            waiting = []
    yield lines(waiting)


def _account(job: Job, survey: Survey, parts: Sequence[Encoded]) -> Rows:
    """Stops the build, with the rejects listed, unless every row is accounted for and few enough are bad."""
    rows = Rows(
        survey.rows, *(sum(getattr(part, total) for part in parts) for total in ("records", "rejected", "missing"))
    )
    if rows.read != rows.written + rows.rejected:
        raise ShardwrightError(
            f"{rows.read:,} rows were read, but {rows.written:,} were encoded and {rows.rejected:,} rejected. "
            "The runner lost or repeated work, so no shard was written. Run the command again."
        )
    empty = [split for split in survey.splits if not any(part.records for part in parts if part.split == split)]
    if (
        not empty
        and survey.splits
        and job.tolerance.counts(rows.rejected, rows.missing) <= job.tolerance.allows(rows.read)
    ):
        return rows
    # A dataset that is already here stays whole, its own list included.
    name = job.scratch.path(REJECTED) if ownership.existing_dataset(job) else REJECTED
    ownership.check_way_is_clear(job)
    job.scratch.publish_bytes(name, _reject_lines(job, parts))
    listing = storage.join(job.output, name)
    if rows.written and (error := too_many_bad(job, rows, listing)):
        raise error
    hint = (
        "Check --image-root, and the paths of any --join."
        if rows.missing == rows.rejected
        else "Fix them, or leave that input out."
    )
    raise ShardwrightError(
        f"every row {f'of the split {empty[0]!r} ' if rows.written else ''}is bad, so it would be "
        f"empty\n{examples(listing)}\n"
        f"The full list is in {printable(listing)}. {hint}"
    )


def _plan_split(job: Job, split: str, parts: Sequence[Encoded], notes: list[str]) -> list[ShardPlan]:
    sharding = job.sharding
    counts, sizes = [part.records for part in parts], [part.bytes for part in parts]
    asked = sharding.counts.get(splits.find(split, sharding.counts) or "")
    shards = min(asked or -(-sum(sizes) // sharding.size), sum(counts))
    if asked and shards < asked:
        notes.append(
            f"{split} has {count_of(shards, 'shard')}, not {asked:,}: it has no more records, and no shard is empty"
        )
    if shards > limits.SHARDS_PER_SPLIT:
        raise UsageError(
            f"{split} would have {shards:,} shards; the limit is {limits.SHARDS_PER_SPLIT:,}. Raise --shard-size."
        )
    if sharding.balance == "count":
        bounds = arithmetic.bounds_by_count(sum(counts), shards)
    else:
        bounds = arithmetic.bounds_by_bytes(
            counts, sizes, lambda part: load_receipt(job, parts[part].receipt).lengths, shards
        )
    return [
        ShardPlan(
            parts[0].survey,
            split,
            shard_name(split, number, shards, sharding.compression),
            [(parts[part].receipt, start, stop) for part, start, stop in runs],
        )
        for number, runs in enumerate(arithmetic.ranges(counts, bounds))
    ]


def cut(job: Job, gathered: Iterable[Encoded]) -> Iterator[tuple[str, ShardPlan]]:
    parts = []
    looks: Looks = {}
    class_counts: dict[tuple[str, str], Counter[int]] = {}
    for part in gathered:
        merge_looks(looks, part.looks)
        for column, counts in part.class_counts.items():
            class_counts.setdefault((part.split, column), Counter()).update(counts)
        parts.append(part._replace(class_counts={}, looks={}))
    if (survey := load_survey(job, parts[0].survey)) is None:
        return
    parts.sort(key=lambda part: (part.split, part.number))
    rows, notes = _account(job, survey, parts), list(survey.notes)
    plans = [
        plan
        for split in survey.splits
        for plan in _plan_split(job, split, [p for p in parts if p.split == split], notes)
    ]
    columns = [
        replace(c, shape=looks[c.name][0], formats=looks[c.name][1]) if c.name in looks else c
        for c in survey.columns(job)
    ]
    obstacle = tfds.obstacle(columns, survey.splits, job.sharding.compression)
    if obstacle:
        notes.append(f"no TFDS metadata was written: {obstacle}")
    tfds_files = [] if obstacle else sorted(tfds.files(columns, {}))
    totals = {
        split: {
            c.name: [class_counts[split, c.name][number] for number in range(len(c.classes))]
            for c in columns
            if c.classes
        }
        for split in survey.splits
    }
    notes += labels.unshared_classes(totals)
    draft = {
        "rows": asdict(rows),
        "schema": list(map(asdict, columns)),
        "class_counts": totals,
        "notes": notes,
        "tfds_files": tfds_files,
    }
    job.scratch.save(f"draft/{survey.fingerprint}", draft)
    shards = [plan.path for plan in plans]
    if not ownership.make_way(job, survey.fingerprint, [*shards, *map(index_name, shards), *tfds_files, REJECTED]):
        job.scratch.remove()
        return
    job.scratch.publish_bytes(REJECTED, _reject_lines(job, parts))
    progress.count(shards_to_write=len(plans))
    yield from ((plan.path, plan) for plan in plans)


class CutShards(Stage):
    """Checks that rows read = records + rejects, applies --max-bad, and gives a plan for each shard."""

    def expand(self, parts: Any) -> Any:
        return parts | "Gather" >> Gather() | "Cut" >> each(cut, self.job) | "Spread" >> Spread()
