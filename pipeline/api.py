"""`build`, `export` and `plan`. Their work is imported only when they are called, so that `--help` starts quickly."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..common import storage
from ..transforms.core.keywords import naming_keywords
from ..transforms.core.option_reading import read_options
from ..transforms.ipython import let_beam_work_in_ipython
from .events import LoggingWatcher, Watcher
from .notebook import NotebookDisplay, is_in_notebook
from .result import BuildResult

if TYPE_CHECKING:
    from ..transforms.core.job import Job


def build(inputs: Any, output: str | os.PathLike[str], *, beam_args: Sequence[str] = (), **options: Any) -> BuildResult:
    """Does what `shardwright build` does, and raises ShardwrightError where that prints an error.

    `inputs` is a path, a glob, a pandas DataFrame or an Arrow table; a list of them; or a dict of them by split.
    `options` are the command's flags with underscores, such as `resize=224`, `max_bad="1%"` or `no_shuffle=True`.
    Those that take NAME=VALUE also take a dict. `beam_args` are Beam's flags, such as `--runner=DataflowRunner`.

    Example:
        result = build("photos", "out", resize=224, split={"train": 0.8, "validation": 0.2})
    """
    from .building import run_build

    watcher = NotebookDisplay() if is_in_notebook() else Watcher()
    with naming_keywords():
        return run_build(inputs, output, read_options(options), beam_args, watcher)


def export(dataset: str | os.PathLike[str], output: str | os.PathLike[str], to: str) -> BuildResult:
    """Does what `shardwright export` does. `to` is folders, coco, yolo, parquet or webdataset.

    Whatever the format cannot hold is logged before anything is written, and is among the result's `notes`.

    Example:
        export("out", "yolo-copy", to="yolo")
    """
    from .exporting.run import run_export

    with naming_keywords():
        return run_export(dataset, output, to, LoggingWatcher())


def plan(inputs: Any, output: str | os.PathLike[str], **options: Any) -> "Job":
    """The job that the stages in `shardwright.transforms` take. Its contents are not public."""
    from . import planning

    let_beam_work_in_ipython()
    with naming_keywords():
        job = planning.plan_job(planning.name_inputs(inputs), storage.absolute(output), read_options(options))
        return planning.share_tables(job)
