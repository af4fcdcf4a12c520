"""Adding up the encoders' named counters, and collecting the lines of their listings, whatever those mean."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ....common.messages import Message
from ....records.manifest import DROPPED_BOXES
from ...core.box_sense import no_boxes
from ...core.encoder import Encoder
from ...core.job import Job
from ...core.rows import Problem, Row
from ...core.work_items import RejectedRow
from ..elements import BatchSummary


def tally(job: Job, rows: Sequence[Row]) -> dict[tuple[int, int], Counter[str]]:
    tallies = {}
    for input_number in {row.input for row in rows}:
        for index, encoder in enumerate(job.encoders):
            if counts := encoder.tally(row.cells[index] for row in rows if row.input == input_number):
                tallies[index, input_number] = counts
    return tallies


def _added_up(batches: Sequence[BatchSummary]) -> dict[tuple[int, int], Counter[str]]:
    totals: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for batch in batches:
        for key, counts in batch.tallies.items():
            totals[key].update(counts)
    return totals


def stated_ids(job: Job, batches: Sequence[BatchSummary]) -> dict[str, dict[str, int]]:
    """By column, the number that the rows give each class. Where inputs disagree, the first counts."""
    stated: dict[str, dict[str, int]] = defaultdict(dict)
    for (index, _), counts in sorted(_added_up(batches).items(), key=lambda item: item[0], reverse=True):
        stated[job.columns[index].name].update(job.encoders[index].stated_ids(counts))
    return stated


def check_tallies(job: Job, batches: Sequence[BatchSummary]) -> None:
    for (index, input_number), counts in _added_up(batches).items():
        job.encoders[index].check_tally(job.inputs[input_number], counts, job.options)
    # Where every row is bad, their own reasons say more.
    if any(batch.source_ids for batch in batches) and not any(batch.items for batch in batches):
        raise no_boxes()


def left_out(
    encoders: Sequence[Encoder], rows: Sequence[Row], by_index: Mapping[int, list[tuple[str, str]]]
) -> dict[str, list[RejectedRow]]:
    """One entry for each item or label that is in no record, by the file that lists it."""
    listings: dict[str, list[RejectedRow]] = {}
    for index, row in enumerate(rows):
        lines = by_index.get(index, [])
        if row.problem and row.tiling and row.objects:
            because = f"its tile is rejected: {row.problem.reason.without_remedy}"
            lines = [(DROPPED_BOXES, f"{box.name}: {box.fault or because}") for box in row.objects.boxes]
        elif row.problem:
            lines = _items_of_rejected(encoders, row.items, row.problem)
        for listing, reason in lines:
            file = row.files[0].name if row.files else row.problem.file if row.problem else ""
            entry = RejectedRow(row.input, row.position, row.split, Problem(Message.of(reason), file), [], row.origin)
            listings.setdefault(listing, []).append(entry)
    return listings


def _items_of_rejected(encoders: Sequence[Encoder], count: int, problem: Problem) -> list[tuple[str, str]]:
    return [
        (encoder.item_listing, f"{encoder.item_name(index)}: its row is rejected: {problem.reason.without_remedy}")
        for encoder in encoders
        if encoder.item_listing
        for index in range(count)
    ]
