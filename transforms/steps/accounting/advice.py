"""What the bad rows have in common, and so whether leaving them out would be safe."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ...common.text import count_of, printable, quoted, some_of
from ..core.job import Job
from ..core.work_items import RejectedRow, Survey

ClassKey = tuple[str, str, str]  # A split, a column and a class.
_MOST_CAUSES = 1000
_FEWEST_FOR_A_PATTERN = 8
# The parts of a reason that differ from row to row: quoted values, names of files, and numbers.
_DETAIL = re.compile(r"""'[^']*'|"[^"]*"|\S*[\d./]\S*""")


class RejectSummary:
    def __init__(self, rejects: Iterable[RejectedRow]) -> None:
        self.by_cause: Counter[str] = Counter()
        self.first_by_cause: dict[str, RejectedRow] = {}
        self.by_input: Counter[int] = Counter()
        self.by_class: Counter[ClassKey] = Counter()
        self.missing = 0
        for reject in rejects:
            cause = _DETAIL.sub("", reject.problem.reason[:200]).partition("; did you mean")[0]
            if cause in self.by_cause or len(self.by_cause) < _MOST_CAUSES:
                self.by_cause[cause] += 1
                self.first_by_cause.setdefault(cause, reject)
            self.by_input[reject.input] += 1
            self.by_class.update((reject.split, column, name) for column, name in reject.classes)
            self.missing += reject.problem.missing

    def causes(self) -> list[tuple[int, RejectedRow]]:
        """How many rows each cause has, with one of them. The commonest comes first."""
        return [(count, self.first_by_cause[cause]) for cause, count in self.by_cause.most_common()]

    def lost_inputs(self, job: Job, survey: Survey) -> list[str]:
        lost = (number for number, count in self.by_input.items() if count == survey.rows_by_input.get(number))
        return [job.inputs[number].info.name for number in sorted(lost)]

    def lost_classes(self, records: Mapping[ClassKey, int]) -> list[ClassKey]:
        """The classes that have no record at all, or none in a split where several of their rows are bad."""
        with_records = {(column, name) for (_, column, name), count in records.items() if count}
        return sorted(
            key
            for key, count in self.by_class.items()
            if not records.get(key) and (count > 1 or key[1:] not in with_records)
        )


def real_causes(job: Job, survey: Survey, summary: RejectSummary, records: Mapping[ClassKey, int]) -> list[str]:
    """Why the bad rows are not just scattered accidents. It is empty if they are, and --max-bad is then safe."""
    remedies = [reject.problem.remedy for _, reject in summary.causes() if reject.problem.remedy]
    if remedies:
        return list(dict.fromkeys(remedies))[:3]
    are_missing = summary.missing * 2 > summary.by_input.total()
    remedy = (
        "Check --image-root, and the paths of any --join." if are_missing else "Find out what they share, and mend it."
    )
    if lost := summary.lost_inputs(job, survey):
        return [f"Every row of {some_of(lost, 3)} is bad. {remedy}"]
    if lost_classes := summary.lost_classes(records):
        split, _, name = lost_classes[0]
        others = f", and {count_of(len(lost_classes) - 1, 'other')}" if len(lost_classes) > 1 else ""
        return [f"Leaving them out would lose all of the class {quoted(name)} in {split}{others}. {remedy}"]
    for number, count in summary.by_input.most_common():
        share = count / survey.rows_by_input[number]
        if (count >= _FEWEST_FOR_A_PATTERN and share > 1 / 4) or (count * 2 >= _FEWEST_FOR_A_PATTERN and share > 1 / 2):
            name = printable(job.inputs[number].info.name)
            advice = (
                f"They are {100 * count // survey.rows_by_input[number]}% of {name}, too many to be accidents. {remedy}"
            )
            if are_missing and not job.options.skip_missing:
                advice += " Only if you mean to build from some of the images, add --skip-missing."
            return [advice]
    return []


def notes_on_losses(job: Job, survey: Survey, summary: RejectSummary, records: Mapping[ClassKey, int]) -> Iterator[str]:
    """For a build that goes on without its bad rows."""
    if lost := summary.lost_inputs(job, survey):
        yield f"every row of {some_of((name.rstrip('/').rpartition('/')[2] for name in lost), 3)} was rejected"
    if lost_classes := summary.lost_classes(records):
        shown = some_of(f"{name} in {split}" for split, _, name in lost_classes)
        yield f"classes that only rejected rows have, and that still take an id: {len(lost_classes):,} ({shown})"
