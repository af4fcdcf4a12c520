"""--json: one object on standard output, for a scheduler. All that is meant for people goes to standard error."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..pipeline.result import BuildResult
    from ..records.manifest import StoredNote


@contextmanager
def json_printed(owns_process: bool) -> Iterator[dict[str, Any]]:
    """Prints whatever has been put into the dict, when the block ends."""
    content: dict[str, Any] = {}
    if owns_process:  # A user's function may print, in a worker or from C.
        sys.stdout.flush()
        original = os.dup(1)
        os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield content
    finally:
        if owns_process:
            os.dup2(original, 1)
    print(json.dumps(content, indent=1), flush=True)


def described(result: "BuildResult", notes: Sequence["StoredNote"]) -> dict[str, Any]:
    messages = [{"code": note.code, "severity": note.severity, "text": note.text} for note in notes]
    return asdict(result) | {"records": result.records, "notes": [note.text for note in notes], "messages": messages}
