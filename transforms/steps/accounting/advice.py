"""What the bad rows have in common, and so whether leaving them out would be safe."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ....common.messages import Message
from ....common.text import count_of, some_of
from ...core import names
from ...core.job import Job
from ...core.work_items import RejectedRow, Survey

ClassKey = tuple[str, str, str]  # A split, a column and a class.
SHOWN = 5
# The codes of the bad rows that --allow-unlabelled keeps.
UNLABELLED = ("cell-blank", "no-label", "no-joined-file", "no-joined-row", "path-does-not-match")
_FEWEST_FOR_A_PATTERN = 8


def input_order(row: RejectedRow) -> tuple[int, int, str]:
    return row.input, row.position or 0, row.problem.file


class RejectSummary:
    def __init__(self, rejects: Iterable[RejectedRow]) -> None:
        self.first: list[RejectedRow] = []  # One more than an error shows.
        self.by_cause: Counter[str] = Counter()
        self.first_by_cause: dict[str, RejectedRow] = {}
        self.by_input: Counter[int] = Counter()
        self.by_class: Counter[ClassKey] = Counter()
        self.missing = 0
        for reject in rejects:
            cause = reject.problem.reason.code
            self.by_cause[cause] += 1
            self.first_by_cause.setdefault(cause, reject)
            self.first = sorted([*self.first, reject], key=input_order)[: SHOWN + 1]
            self.by_input[reject.input] += 1
            self.by_class.update((reject.split, column, name) for column, name in reject.classes)
            self.missing += reject.problem.missing

    def causes(self) -> list[tuple[int, RejectedRow]]:
        """How many rows each cause has, with one of them. The commonest comes first."""
        return [(count, self.first_by_cause[cause]) for cause, count in self.by_cause.most_common()]

    def lost_inputs(self, job: Job, survey: Survey) -> list[str]:
        lost = (number for number, count in self.by_input.items() if count == survey.rows_by_input.get(number))
        inputs = [job.inputs[number] for number in sorted(lost)]
        # The splits of one folder all have its name.
        uses = Counter(each.info.name for each in job.inputs)
        return [each.info.name + (f" ({each.split})" if uses[each.info.name] > 1 else "") for each in inputs]

    def lost_classes(self, records: Mapping[ClassKey, int]) -> list[ClassKey]:
        """The classes that have no record at all, or none in a split where several of their rows are bad."""
        with_records = {(column, name) for (_, column, name), count in records.items() if count}
        return sorted(
            key
            for key, count in self.by_class.items()
            if not records.get(key) and (count > 1 or key[1:] not in with_records)
        )


def real_causes(job: Job, survey: Survey, summary: RejectSummary, records: Mapping[ClassKey, int]) -> list[Message]:
    """Why the bad rows are not just scattered accidents. It is empty if they are, and --max-bad is then safe."""
    reasons = (reject.problem.reason for _, reject in summary.causes())
    if remedies := {str(reason.only_remedy): reason.only_remedy for reason in reasons if reason.remedy}:
        return list(remedies.values())[:3]
    are_missing = summary.missing * 2 > summary.by_input.total()
    remedy = "Mend the cause that is shown above."
    if are_missing and job.options.files:
        remedy = "Check the patterns of {--files} against your folders: {--dry-run} shows what those hold."
    elif are_missing:
        remedy = "Check {--image-root}, and the paths of any {--join}."
    if sum(summary.by_cause[code] for code in UNLABELLED) * 2 > summary.by_input.total():
        remedy += " To store rows that have no label or mask, add {--allow-unlabelled}."
    if lost := summary.lost_inputs(job, survey):
        return [Message.error("input-all-bad", "Every row of {inputs} is bad", remedy, inputs=some_of(lost, 3))]
    if lost_classes := summary.lost_classes(records):
        split, _, name = lost_classes[0]
        others = f", and {count_of(len(lost_classes) - 1, 'other')}" if len(lost_classes) > 1 else ""
        text = "Leaving them out would lose all of the class {name!r} in {split}{others}"
        return [Message.error("class-all-bad", text, remedy, name=name, split=split, others=others)]
    for number, count in summary.by_input.most_common():
        fraction = count / survey.rows_by_input[number]
        fewest = _FEWEST_FOR_A_PATTERN // 2 if fraction > 1 / 2 else _FEWEST_FOR_A_PATTERN
        if count >= fewest and fraction > 1 / 4:
            if are_missing and not job.options.skip_missing:
                remedy += " Only if you mean to build from some of the images, add {--skip-missing}."
            text = "They are {percent}% of {input}, too many to be accidents"
            percent = 100 * count // survey.rows_by_input[number]
            return [Message.error("input-much-bad", text, remedy, percent=percent, input=job.inputs[number].info.name)]
    return []


def notes_on_losses(
    job: Job, survey: Survey, summary: RejectSummary, records: Mapping[ClassKey, int]
) -> Iterator[Message]:
    """For a build that goes on without its bad rows."""
    if lost := summary.lost_inputs(job, survey):
        inputs = some_of(map(names.base_name, lost), 3)
        yield Message.note(
            "input-rejected", "no row of {inputs} is in the dataset", "see why in rejected.csv", inputs=inputs
        )
    if lost_classes := summary.lost_classes(records):
        classes = some_of(f"{name} in {split}" for split, _, name in lost_classes)
        yield Message.note(
            "classes-rejected",
            "{count:,} {count:class has|classes have} only rejected rows, and still {count:takes|take} an id "
            "({classes})",
            "see why in rejected.csv",
            count=len(lost_classes),
            classes=classes,
        )
