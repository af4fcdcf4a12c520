"""What workers tell the launcher while they run. Beam's counters carry the same to Dataflow's console."""

from collections.abc import Callable
from typing import Any

from apache_beam.metrics import Metrics

NAMESPACE = "shardwright"
Counts = dict[str, int]


def _ignore(_: Any) -> None:
    pass


# The local runner sets these in each process that works.
send: Callable[[Counts], None] = _ignore
working_on: Callable[[str], None] = _ignore  # names the image, in case its decoder takes the process down


def count(**counts: int) -> None:
    for name, amount in counts.items():
        Metrics.counter(NAMESPACE, name).inc(amount)
    send(counts)
