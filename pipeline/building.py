"""A build from start to finish: plan, choose a runner, run, and tell from the output whether it worked."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from ..common import storage
from ..common.errors import ShardwrightError, TryAgain, UsageError, as_error, storage_failure
from ..common.text import printable
from ..records import committing, manifest, versions
from ..transforms.core.job import Job
from ..transforms.core.join_requests import join_path
from ..transforms.core.notes import as_stored
from ..transforms.core.options import Options
from ..transforms.core.work_folder import ONLY_RUN
from ..transforms.steps.matching.up_to_date import remove_uncommitted
from ..transforms.steps.ownership import check_has_not_lost
from . import planning
from .events import Watcher
from .locking import alone_in, refuse_windows
from .preview import check_would_succeed, preview
from .resharding import plan_reshard
from .result import BuildResult
from .runners.base import JobStillRunning, Runner
from .runners.choose import choose_runner


def run_build(
    inputs: object,
    output: str | os.PathLike[str],
    options: Options,
    beam_args: Sequence[str],
    watcher: Watcher,
    owns_process: bool = False,
    reshard: bool = False,
) -> BuildResult:
    """`owns_process` says that this is our own command, which may fork and may change process-wide settings."""
    refuse_windows()
    if not os.fspath(output):
        raise UsageError("the output needs a name.")
    if re.search("[\ud800-\udfff]", storage.absolute(output)):
        raise UsageError(f"the output's path, {printable(os.fspath(output))}, is not valid UTF-8. Choose another.")
    named, folder = planning.name_inputs(inputs), storage.absolute(output)
    runner = choose_runner(beam_args, options, watcher, owns_process)
    try:
        input_paths = [path for _, path in named if isinstance(path, str)]
        roots = [root for some in options.image_root.values() for root in some]
        joined = list(map(join_path, options.join))
        runner.check_paths([folder, *input_paths, *roots, *joined])
        with storage.remembering_listings(folder):
            job = (
                plan_reshard(named, folder, options)
                if reshard
                else planning.plan_job(named, folder, options, beam_args)
            )
        runner.check_paths(job.overview.files)
        watcher.planned(job)
        for note in job.notes:
            watcher.noted(note)
        if options.dry_run:
            previewed = preview(job)
            watcher.previewed(previewed)
            check_would_succeed(job, previewed)
            return BuildResult(
                folder,
                finished=False,
                notes=_for_result(watcher, map(as_stored, previewed.notes)),
                changes=asdict(previewed.changes) if previewed.changes else {},
            )
        with alone_in(folder) as is_locked:
            if is_locked:
                _check_parent_is_newest(job)
                job = replace(job, run=ONLY_RUN)
            return _run_job(job, runner, watcher)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise storage_failure(error) from error
    finally:
        storage.close_archives()


def _check_parent_is_newest(job: Job) -> None:
    """Planning takes no lock, so another run may have committed since. Later, its work would pass for this job's."""
    newest = versions.newest(job.output)
    if newest and newest.version.number >= job.version_number:
        raise committing.lost_race(job.output)


def _run_job(job: Job, runner: Runner, watcher: Watcher) -> BuildResult:
    try:
        job.work.mark_started()
        submission = runner.run(planning.share_tables(job))
    except JobStillRunning:
        raise
    except Exception as error:
        _leave_if_lost(job)
        failure = None
        with suppress(OSError):
            failure = job.work.find_failure()
            job.work.remove_after_failure()
        if failure:
            raise (UsageError if failure.is_usage_error else as_error)(failure.message) from error
        if type(error) is ShardwrightError and isinstance(typed := as_error(error.message), TryAgain):
            raise typed from error
        raise
    if not submission.waited:
        return BuildResult(job.output, finished=False, job_id=submission.job_id, notes=_for_result(watcher, ()))
    # Only the graph's last step removes the marker, so this holds whatever the runner says.
    newest = None if job.work.is_unfinished() else versions.newest(job.output)
    if newest is None:
        raise ShardwrightError(
            f"the job ended without finishing {printable(job.output)}. Run it again: finished work is kept."
        )
    up_to_date = newest.version.number < job.version_number
    # Another run may have added a version since.
    found = newest if up_to_date else versions.load(job.output, job.version_number) or newest
    dataset = found.manifest
    watcher.finished_with(found)
    return BuildResult(
        output=job.output,
        id=dataset.id,
        version=found.version.number,
        folder=found.folder,
        splits={name: split.records for name, split in dataset.splits.items()},
        rejected=dataset.rows.rejected,
        dropped=dataset.rows.dropped,
        reused=watcher.totals["reused"],
        up_to_date=up_to_date,
        duplicates=asdict(dataset.duplicates) if dataset.duplicates else {},
        changes=asdict(dataset.update) if dataset.update and not up_to_date else {},
        job_id=submission.job_id,
        notes=_for_result(watcher, dataset.messages),
    )


def _leave_if_lost(job: Job) -> None:
    """If another run has committed first, this removes what the job has written, and raises TryAgain."""
    try:
        check_has_not_lost(job)
    except TryAgain:
        with suppress(OSError):
            remove_uncommitted(job)
            job.work.remove()
        raise


def _for_result(watcher: Watcher, later_notes: Iterable[manifest.StoredNote]) -> tuple[str, ...]:
    return tuple(note.plain(for_python=True) for note in dict.fromkeys([*watcher.notes, *later_notes]))
