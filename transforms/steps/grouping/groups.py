"""From evidence to groups. Each kind of evidence only gives links, and all that are linked form one group."""

from typing import NamedTuple

import numpy as np

from ....common.tables import Numbers
from ....common.text import quoted
from ....records.links import LinkKind
from ...core.job import Job
from ..matching.look_search import group_leaders, joined
from .members import Facts, Members

_IN_WORDS = {
    LinkKind.FILE: "the same file",
    LinkKind.SCENE: "the scene of their tiles",
    LinkKind.ROW: "the row that a function made them of",
    LinkKind.LOOK: "their looks",
    LinkKind.ROBOFLOW: "Roboflow's names",
    LinkKind.PATIENT: "DICOM's patient id",
}


class Grouping(NamedTuple):
    leaders: Numbers  # For each member, the first member of its group.
    linked: dict[LinkKind, Numbers]  # The members that each kind of evidence has linked to an earlier one.


def kinds_heeded(job: Job) -> list[LinkKind]:
    if job.options.keep_together == "none":
        return [LinkKind.FILE, LinkKind.SCENE]
    return [kind for kind in LinkKind if kind is not LinkKind.PERSON]


def find_groups(job: Job, members: Members) -> Grouping:
    leaders = np.arange(len(members))
    linked: dict[LinkKind, Numbers] = {}
    evidence = {LinkKind.FILE: members.contents} | members.evidence | {LinkKind.FILE: members.origins}
    if job.options.group_column and LinkKind.PERSON in evidence:  # Old records remember it from before it was chosen.
        evidence[LinkKind.COLUMN] = evidence[LinkKind.PERSON].with_more(evidence.get(LinkKind.COLUMN))
    for kind, facts in evidence.items():
        if kind not in kinds_heeded(job) or len(facts.members) < 2:
            continue
        firsts = facts.members[group_leaders(facts.values) if kind is LinkKind.LOOK else first_with_value(facts)]
        # Evidence counts only where it says more than that of the kinds before it.
        is_news = leaders[facts.members] != leaders[firsts]
        if is_news.any():
            linked[kind] = np.union1d(linked.get(kind, facts.members[:0]), facts.members[is_news])
            leaders = joined(leaders, facts.members[is_news], firsts[is_news])
    return Grouping(leaders, linked)


def first_with_value(facts: Facts) -> Numbers:
    """For each fact, the index of the first that has its value."""
    _, firsts, inverse = np.unique(facts.values, return_index=True, return_inverse=True)
    return firsts[inverse]


def linked_by(job: Job, grouping: Grouping, leader: int | None = None) -> list[str]:
    """In words, what links the members of one group, or of any."""
    kinds = (kind for kind, some in grouping.linked.items() if leader is None or leader in grouping.leaders[some])
    return [in_words(job, kind) for kind in kinds]


def in_words(job: Job, kind: LinkKind) -> str:
    column = job.options.group_column
    return _IN_WORDS.get(kind) or (f"the column {quoted(column)}" if column else "the groups of their dataset")
