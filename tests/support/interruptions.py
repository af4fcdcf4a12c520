"""Stopping a command, or letting another overtake it, just before any one of its changes to the disk."""

import os
import shutil
import threading
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

from shardwright.launch import version_commands
from shardwright.pipeline import building

# Every file gets its name, or loses it, through one of these.
OPERATIONS = ("replace", "link", "unlink")


class Stopped(BaseException):
    """Like a kill, it passes every handler."""


@contextmanager
def before_each_operation(action):
    """`action` gets the number of the operation, from 0. What it does itself is not counted."""
    numbers, lock, busy = count(), threading.Lock(), threading.Event()

    def interrupted(real):
        def call(*arguments, **keywords):
            if not busy.is_set():
                with lock:
                    busy.set()
                    try:
                        action(next(numbers))
                    finally:
                        busy.clear()
            return real(*arguments, **keywords)

        return call

    with ExitStack() as patches:
        for name in OPERATIONS:
            patches.enter_context(patch.object(os, name, interrupted(getattr(os, name))))
        yield


def is_killed(command, at):
    """Runs it until that operation, after which it can change nothing more. Returns False if it ends before that."""

    def stop(number):
        if number >= at:
            raise Stopped

    try:
        with before_each_operation(stop):
            command()
    except Stopped:
        return True
    return False


@contextmanager
def overtaken(rival, at):
    """Runs `rival` from start to finish at that operation, with no lock, as in a bucket. Gives a list of its result."""
    results = []

    @contextmanager
    def no_lock(folder):
        yield False

    def overtake(number):
        if number == at:
            results.append(rival())

    with (
        patch.object(building, "alone_in", no_lock),
        patch.object(version_commands, "alone_in", no_lock),
        before_each_operation(overtake),
    ):
        yield results


def copy_afresh(folder, copy):
    shutil.rmtree(copy, ignore_errors=True)
    if os.path.exists(folder):
        shutil.copytree(folder, copy)
