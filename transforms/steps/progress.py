"""What steps tell the launcher while they run. Whoever runs the steps in a process sets the listeners."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import msgspec

NAMESPACE = "shardwright"  # Of Beam's counters, which carry the counts to Dataflow's console.
Counts = dict[str, int]


class ImageInHand(msgspec.Struct):
    """The image that a worker is about to decode, in case its decoder takes the process down."""

    version: str  # It changes with the file and with the options, after which the image gets another try.
    name: str

    @property
    def key(self) -> str:
        return f"{self.version} {self.name}"


_is_silenced = ContextVar("is_silenced", default=False)
count_listeners: set[Callable[[Counts], None]] = set()
image_listeners: set[Callable[[ImageInHand | None], None]] = set()


def count(**counts: int) -> None:
    if not _is_silenced.get():
        for listener in count_listeners:
            listener(counts)


@contextmanager
def silenced(is_wanted: bool) -> Iterator[None]:
    """For work that was counted when it was first done."""
    token = _is_silenced.set(is_wanted)
    try:
        yield
    finally:
        _is_silenced.reset(token)


def working_on(image: ImageInHand | None) -> None:
    for listener in image_listeners:
        listener(image)
