"""The two ways in which a step can stand in the chain, and a way to run a chain in this process, without Beam."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .core.job import Job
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
