"""Checking every row, then settling what needs them all: the label map, the splits and the parts."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..records import limits, shard_check, splits, storage
from ..records.errors import ShardwrightError, UsageError
from ..records.index import LINE_BYTES
from ..records.manifest import REJECTED, Manifest, index_name
from ..records.schema import LABEL_KINDS, Column
from ..records.text import printable, quoted, some_of
from . import labels, ownership, progress
from .dividing import check_groups, stratify
from .job import Job
from .read import END, START, Batch, Notes, Place, add_notes
from .record import record_settings
from .rows import Row, RowChecker, file_places
from .scratch import digest, pack, unpack
from .sources.base import Ref
from .steps import Gather, Spread, Stage, each
from .tolerance import too_many_bad

_ROW_COST = 16_000  # a row's fixed cost, in bytes of input that take as long
_PART_COST = 32_000_000
_FEWEST_PARTS = 64  # so that small inputs still spread over the cores
_FEWEST_ROWS = 4
_ORDER_ROWS = 50_000


class Tally(NamedTuple):
    """What one batch adds to the survey. Its rows wait in scratch."""

    place: Place
    next_place: Place
    name: str
    rows: Counter[str]  # by split
    cost: Counter[str]
    undivided: set[str]  # the splits that rows came with
    labels: dict[tuple[str, int], set[str]]  # by column and input
    notes: Notes


@dataclass(frozen=True)
class Survey:
    fingerprint: str
    rows: int
    splits: list[str]
    classes: dict[str, list[str]]  # by column
    part_bits: dict[str, int]  # by split
    part_rows: int  # of a part, without shuffling
    cuts: dict[str, list[int]]  # by class, for --stratify
    notes: list[str]

    def columns(self, job: Job) -> list[Column]:
        return [replace(column, classes=tuple(self.classes.get(column.name, ()))) for column in job.columns]


@lru_cache(maxsize=1)
def _read_survey(path: str, version: str) -> Survey:
    return Survey(**unpack(storage.read(path)))


def load_survey(job: Job, fingerprint: str) -> Survey | None:
    """None once the build is finished and its scratch is gone: a step that is repeated then has nothing to do."""
    path = job.scratch.path(f"survey/{fingerprint}")
    if info := storage.stat(path):
        return _read_survey(path, info.version)
    if (finished := ownership.existing_dataset(job)) and finished.fingerprint == fingerprint:
        return None
    raise vanished(job)


def vanished(job: Job) -> ShardwrightError:
    return ShardwrightError(
        f"files in {printable(job.scratch.folder)} vanished or were damaged during the build. Run the command again."
    )


def load_rows(job: Job, name: str) -> list[Row]:
    if (rows := job.scratch.load(name)) is None:
        raise vanished(job)
    return list(map(Row._make, rows))


def check_batch(job: Job, batch: Batch) -> Iterator[Tally]:
    rows = RowChecker(job).check(unpack(batch.rows))
    packed = pack(rows)
    name = f"rows/{digest(packed)}"
    if rows:
        job.scratch.put(name, packed)
    cost: Counter[str] = Counter()
    places = file_places(job)
    for row in rows:
        cost[row.split] += _ROW_COST + sum(row.cells[p].length for p in places if type(row.cells[p]) is Ref)
    seen: dict[tuple[str, int], set[str]] = {}
    for place, column in enumerate(job.columns):
        for row in rows if column.kind in LABEL_KINDS and not column.classes else ():
            if (cell := row.cells[place]) is not None:
                seen.setdefault((column.name, row.source), set()).update([cell] if column.kind == "class" else cell)
    progress.count(rows_found=len(rows))
    counts, undivided = Counter(row.split for row in rows), {row.split for row in rows if not row.divided}
    yield Tally(batch.place, batch.next_place, name, counts, cost, undivided, seen, batch.notes)


def _check_all_arrived(tallies: list[Tally]) -> None:
    """Later stages are checked against the count of rows made here, so nothing may be lost before it."""
    places, announced = [tally.place for tally in tallies], [tally.next_place for tally in tallies]
    if [*places, END] != [START, *announced]:
        raise ShardwrightError("the runner lost or repeated work while reading the input. Run the command again.")


def _parts_wanted(rows: int, cost: int) -> float:
    return max(min(max(cost / _PART_COST, min(_FEWEST_PARTS, rows / _FEWEST_ROWS)), rows), 1)


def _is_intact(job: Job, dataset: Manifest) -> bool:
    infos = storage.stat_all(storage.join(job.output, name) for name in dataset.files())
    sizes = {shard.path: shard.file_bytes for shard in dataset.shards}
    sizes |= {index_name(shard.path): shard.records * LINE_BYTES for shard in dataset.shards}
    found = {name: info.size for name in dataset.files() if (info := infos[storage.join(job.output, name)])}
    if len(found) < len(infos) or not sizes.items() <= found.items():
        return False
    if storage.is_remote(job.output):  # buckets guard their own bytes, and one worker would read them all
        return True
    with ThreadPoolExecutor(4) as pool:
        return not any(pool.map(lambda shard: shard_check.check(job.output, shard).faults, dataset.shards))


def _is_up_to_date(job: Job, fingerprint: str) -> bool:
    dataset = ownership.existing_dataset(job)
    if dataset is None:
        return False
    if dataset.fingerprint != fingerprint:
        ownership.refuse_to_replace(job, "its input, options or libraries were not these")
        return False
    if error := too_many_bad(job, dataset.rows, storage.join(job.output, REJECTED)):
        raise error
    if _is_intact(job, dataset):
        return True
    ownership.take_down(job)
    return False


def _classes(job: Job, seen: Mapping[tuple[str, int], set[str]], notes: list[str]) -> dict[str, list[str]]:
    classes = {}
    for column in job.columns:
        if column.kind in LABEL_KINDS:
            by_input: dict[str, set[str]] = {}
            for (name, source), found in sorted(seen.items()):
                if name == column.name and found:
                    by_input.setdefault(job.inputs.inputs[source].source.about.name, set()).update(found)
            classes[column.name] = list(column.classes or labels.class_names(column.name, by_input, notes))
    return classes


def _check_splits(job: Job, rows: Counter[str], undivided: set[str]) -> list[str]:
    shares = dict(job.ordering.shares)
    if clash := next((name for name in shares if splits.find(name, undivided)), None):
        raise UsageError(f"--split would make a split {clash!r}, and the input has one already. Choose another name.")
    if shares and undivided == set(+rows):
        raise UsageError(
            f"--split divides train, and the input has only {some_of(sorted(undivided))}. Write train=INPUT to make "
            "it train."
        )
    for name, share in shares.items():
        if not rows[name]:
            raise ShardwrightError(
                f"the split {name!r} would be empty: no row fell in its share of {share:g}. "
                "Give it a larger share, or " + ("add groups." if job.ordering.keep_together else "use --stratify.")
            )
    named = {
        given.split or given.source.about.split
        for given in job.inputs.inputs
        if given.split or job.inputs.split_column not in given.fields
    }
    if empty := sorted(named - set(+rows) - {"", "train" if shares else ""}):
        raise ShardwrightError(f"the split {empty[0]!r} is empty. Add images to it, or remove its folder or file.")
    found = sorted(name for name in +rows if name)
    if len(found) > limits.SPLITS:
        raise ShardwrightError(
            f"the input has {len(found):,} splits, and the limit is {limits.SPLITS}. If the column "
            f"{quoted(job.inputs.split_column)} does not hold splits, give it another kind with --column."
        )
    for name in job.sharding.counts:
        if name and not splits.find(name, found):
            raise UsageError(f"--shards names the split {name!r}, and the splits are {some_of(found)}.")
    return found


def survey(job: Job, gathered: Iterable[Tally]) -> Iterator[tuple[str, tuple[str, int, list[str]]]]:
    """Gives the tasks for `OrderRows`: the survey's name, the first row's number, and batches in scratch."""
    tallies = []
    seen: dict[tuple[str, int], set[str]] = {}
    for tally in gathered:
        for key, found in tally.labels.items():
            seen.setdefault(key, set()).update(found)
            if len(seen[key]) > limits.CLASSES:
                raise labels.too_many_classes(key[0])
        tallies.append(tally._replace(labels={}))
    tallies.sort(key=lambda tally: tally.place)
    _check_all_arrived(tallies)
    rows, cost = sum((tally.rows for tally in tallies), Counter[str]()), sum((t.cost for t in tallies), Counter[str]())
    if not rows.total():
        raise ShardwrightError("the input has no rows. Check it.")
    names = [tally.name for tally in tallies if tally.rows]
    fingerprint = digest(
        json.dumps(
            [record_settings(job), names, [column.classes for column in job.columns], job.options],
            sort_keys=True,
        ).encode()
    )
    if _is_up_to_date(job, fingerprint):
        job.scratch.remove()
        return
    counted: Notes = {}
    for tally in tallies:
        for topic, (count, examples) in tally.notes.items():
            add_notes(counted, topic, count, examples)
    notes = [f"{topic}: {count:,} ({some_of(examples, 3)})" for topic, (count, examples) in counted.items()]
    classes, cuts = _classes(job, seen, notes), dict[str, list[int]]()
    every_row = (row for name in names for row in load_rows(job, name))
    if job.ordering.stratify and rows["train"]:
        cuts, divided = stratify(job, every_row)
        each_cost = cost.pop("train") / rows.pop("train")
        rows.update(divided)
        cost.update({split: int(count * each_cost) for split, count in divided.items()})
    elif job.ordering.keep_together:
        check_groups(job, every_row)
    split_names = _check_splits(job, rows, set().union(*(tally.undivided for tally in tallies)))
    meanings = {"val" if name in splits.VALIDATION else name.removesuffix("ing") for name in split_names}
    if len(meanings) < len(split_names):
        notes.append(f"the splits {some_of(split_names)} are kept apart, though some may mean the same")
    bits = {split: math.ceil(math.log2(_parts_wanted(count, cost[split]))) for split, count in rows.items()}
    part_rows = 1 << int(math.log2(rows.total() / _parts_wanted(rows.total(), cost.total())))
    job.scratch.save(
        f"survey/{fingerprint}",
        vars(Survey(fingerprint, rows.total(), split_names, classes, bits, part_rows, cuts, notes)),
    )
    progress.count(rows_to_encode=rows.total())
    first, waiting, some = 0, 0, []
    for tally in filter(lambda tally: tally.rows, tallies):
        some.append(tally.name)
        waiting += tally.rows.total()
        if waiting >= min(_ORDER_ROWS, rows.total() / 4) or first + waiting == rows.total():
            yield str(first), (fingerprint, first, some)
            first, waiting, some = first + waiting, 0, []


class SurveyRows(Stage):
    """Checks each row and finds its files, then makes the one label map. Gives nothing if the output is up to date."""

    def expand(self, batches: Any) -> Any:
        return (
            batches
            | "Check" >> each(check_batch, self.job)
            | "Gather" >> Gather()
            | "Survey" >> each(survey, self.job)
            | "Spread" >> Spread()
        )
