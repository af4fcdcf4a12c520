"""The two ways in which a step can stand in the chain, and a way to run a chain in this process, without Beam."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from .core.job import Job
from .steps.elements import Bypass
from .steps.running import Step, run_step

Keyed = Callable[[Any], Iterable[tuple[object, Any]]]  # From an element to pairs of a key and a member of its group.


def _all_together(element: object) -> list[tuple[object, object]]:
    return [("", element)]


class Each(NamedTuple):
    """Runs a step on every element, side by side."""

    name: str
    step: Step
    # On a cluster, the many elements that one worker has made stay with it, unless they are dealt out by a key.
    spread_by: Callable[[Any], object] | None = None


class Grouped(NamedTuple):
    """Waits for every element, and runs a step on each group. Without `keyed`, there is one group."""

    name: str
    step: Step
    keyed: Keyed = _all_together


Link = Each | Grouped


def with_bypass(link: Link) -> Link:
    """The same link, which a `Bypass` goes through untouched. The chain has no branches."""

    if isinstance(link, Grouped):
        return Grouped(link.name, partial(_unless_bypassed, link), partial(_keyed_unless_bypass, link.keyed))
    return Each(
        link.name, partial(_unless_bypassed, link), link.spread_by and partial(_key_unless_bypass, link.spread_by)
    )


def _unless_bypassed(link: Link, job: Job, element: Any) -> Iterable[Any]:
    members = list(element) if isinstance(link, Grouped) else [element]
    if isinstance(members[0], Bypass):
        return members
    return link.step(job, members if isinstance(link, Grouped) else element)


def _keyed_unless_bypass(keyed: Keyed, element: object) -> Iterable[tuple[object, Any]]:
    return _all_together(element) if isinstance(element, Bypass) else keyed(element)


def _key_unless_bypass(key_of: Callable[[Any], object], element: object) -> object:
    return "" if isinstance(element, Bypass) else key_of(element)


def run_here(job: Job, links: Iterable[Link], elements: Iterable[Any] = (None,)) -> list[Any]:
    """Gives the outputs of the last link."""
    for link in links:
        elements = _outputs(job, link, elements)
    return list(elements)


def _outputs(job: Job, link: Link, elements: Iterable[Any]) -> Iterator[Any]:
    if isinstance(link, Grouped):
        groups: dict[str, list[Any]] = {}
        for element in elements:
            for key, member in link.keyed(element):
                groups.setdefault(str(key), []).append(member)
        elements = groups.values()
    for element in elements:
        yield from run_step(link.step, job, element)
