"""A local worker process. It runs steps for the pool, and never outlives its driver."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import signal
import threading
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from typing import NoReturn

from ...transforms.core.job import Job
from ...transforms.steps import progress
from ...transforms.steps.progress import ImageInHand
from ...transforms.steps.running import Step, run_step

_SLOT_BYTES = 8192
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_job: Job  # It is what the pool shares, where that runs a job's steps.


class ImageSlots:
    """Shared memory in which each worker names the image in its hand, for the driver to read if the worker dies."""

    def __init__(self, context: BaseContext, workers: int) -> None:
        self._owners = context.Array(ctypes.c_int, workers)
        self._slots = [context.RawArray(ctypes.c_char, _SLOT_BYTES) for _ in range(workers)]

    def claim_one(self) -> None:
        with self._owners.get_lock():
            index = self._owners[:].index(0)
            self._owners[index] = os.getpid()
        slot = self._slots[index]

        def write(image: ImageInHand | None) -> None:
            slot.value = f"{image.version}\n{image.name}".encode(errors="surrogatepass") if image else b""

        progress.image_listeners.add(write)

    def image_of(self, pid: int | None) -> ImageInHand | None:
        # The lock is left alone, because the dead worker may hold it.
        for owner, slot in zip(self._owners.get_obj(), self._slots, strict=True):
            if owner == pid and slot.value:
                return ImageInHand(*slot.value.decode(errors="surrogatepass").split("\n", 1))
        return None


def start(shared: bytes, counts: Connection, log: Connection, slots: ImageSlots) -> None:
    global _job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the driver's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_leave_with_driver, daemon=True).start()
    os.dup2(log.fileno(), 2)  # C libraries print their own complaints about bad files.
    _spare_the_allocators()
    slots.claim_one()
    # Each message is small enough to be written at once, so the workers share this pipe without a lock.
    progress.count_listeners.add(counts.send)
    _job = pickle.loads(shared)
    import_module("pyarrow.compute")  # Every job needs it, and now the driver is busy with importing Beam.


def run(step: Step, element: object) -> list[object]:
    return list(run_step(step, _job, element))


def _leave_with_driver() -> NoReturn:
    driver = multiprocessing.parent_process()
    assert driver is not None
    driver.join()
    os._exit(1)


def _spare_the_allocators() -> None:
    """Rows make many small objects and no cycles, and each image needs the megabytes that the last one freed."""
    gc.set_threshold(100_000)
    # glibc would hand large blocks back to the system at once.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)
