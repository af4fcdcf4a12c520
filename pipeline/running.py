"""A build from start to finish: plan, choose a runner, run, and tell from the output whether it worked."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..records import manifest, storage
from ..records.errors import ShardwrightError, UsageError, explain
from ..records.text import printable
from .beam_import import import_beam
from .options import Options, read_options
from .watching import Undecided, Watcher

if TYPE_CHECKING:
    from ..transforms.job import Job

_STARTED = "started"
_WORTH_KEEPING = ("receipts", "crashes", "ours", manifest.REJECTED)
_LOCK_WAIT_SECONDS = 1.0  # the workers of a killed build take a moment to go


@dataclass(frozen=True)
class BuildResult:
    output: str
    splits: dict[str, int] = field(default_factory=dict)  # records in each; empty unless `finished`
    rejected: int = 0
    reused: int = 0  # rows that an earlier, unfinished run had encoded
    up_to_date: bool = False
    finished: bool = True  # not after a dry run, or when Dataflow was left to run the job
    job_id: str | None = None

    @property
    def records(self) -> int:
        return sum(self.splits.values())


def build(inputs: Any, output: str | os.PathLike[str], *, beam_args: Sequence[str] = (), **options: Any) -> BuildResult:
    """Does what `shardwright build` does, and raises ShardwrightError where that prints an error.

    `inputs` is a path, a glob, a pandas DataFrame or an Arrow table; a list of them; or a dict of them by split.
    `options` are the command's flags with underscores, such as `resize=224`, `max_bad="1%"` or `no_shuffle=True`.
    Those that take NAME=VALUE also take a dict. `beam_args` are Beam's flags, such as `--runner=DataflowRunner`.
    """
    return run(inputs, output, read_options(options), beam_args, Watcher())


def plan(inputs: Any, output: str | os.PathLike[str], **options: Any) -> "Job":
    """The job that the stages in `shardwright.transforms` take. Its contents are not public."""
    from . import planning

    job = planning.plan_job(planning.name_inputs(inputs), storage.absolute(output), read_options(options))
    return planning.share_tables(job)


def run(
    inputs: Any, output: str | os.PathLike[str], options: Options, beam_args: Sequence[str], watcher: Watcher
) -> BuildResult:
    import_beam(options.verbose)
    from . import planning, preview, runners

    if not os.fspath(output):
        raise UsageError("the output needs a name.")
    named, folder = planning.name_inputs(inputs), storage.absolute(output)
    runner = runners.choose(beam_args, options, watcher)
    try:
        runner.check_paths(
            [
                folder,
                *(item for _, item in named if isinstance(item, str)),
                *options.image_root.values(),
                *options.join.values(),
            ]
        )
        job = planning.plan_job(named, folder, options)
        runner.check_paths(job.inputs.sampled_files)
        watcher.planned(job)
        if options.dry_run:
            watcher.previewed(preview.preview(job))
            return BuildResult(folder, finished=False)
        with _alone_in(folder):
            return _run_job(job, runner, watcher)
    except OSError as error:
        raise ShardwrightError(f"{printable(explain(error))}. Mend that and run the same command again.") from error


@contextmanager
def _alone_in(folder: str) -> Iterator[None]:
    """Locks a local output. The system drops the lock when its holder dies, so none is ever stale."""
    if storage.is_remote(folder):
        yield
        return
    is_new = not os.path.exists(folder)
    os.makedirs(folder, exist_ok=True)
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + _LOCK_WAIT_SECONDS
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise ShardwrightError(
                        f"another build is writing to {printable(folder)}. Wait for it, or choose another output "
                        "folder."
                    ) from None
                time.sleep(0.05)
            except OSError:  # some network file systems have no locks
                break
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):
                    os.rmdir(folder)  # only if the build left nothing in it
    finally:
        os.close(descriptor)


def _run_job(job: "Job", runner: Any, watcher: Watcher) -> BuildResult:
    from ..transforms.steps import FAILURE
    from .planning import share_tables

    scratch, manifest_path = job.scratch, storage.join(job.output, manifest.MANIFEST)
    before = storage.stat(manifest_path)
    is_only_user = not storage.is_remote(job.output) or not storage.is_folder(scratch.folder)
    scratch.put(_STARTED, b"\n")  # also proves, before any work, that the output can be written
    storage.delete(scratch.path(FAILURE))
    try:
        job_id, waited = runner.run(share_tables(job))
    except Undecided:
        raise
    except Exception as error:
        message = None
        with suppress(OSError):
            message = scratch.load(FAILURE)
            if is_only_user and not any(entry.name in _WORTH_KEEPING for entry in storage.entries(scratch.folder)):
                scratch.remove()
        if message:
            raise (UsageError if message[0] else ShardwrightError)(message[1]) from error
        raise
    if not waited:
        return BuildResult(job.output, finished=False, job_id=job_id)
    # Only the graph's last step removes the marker, so this holds whatever the runner says.
    dataset = None if storage.stat(scratch.path(_STARTED)) else manifest.load(job.output)
    if dataset is None:
        raise ShardwrightError(
            f"the job ended without finishing {printable(job.output)}. Run it again: finished work is kept."
        )
    records = {name: split.records for name, split in dataset.splits.items()}
    up_to_date = before is not None and before == storage.stat(manifest_path)
    return BuildResult(job.output, records, dataset.rows.rejected, watcher.totals["reused"], up_to_date, job_id=job_id)
