"""A build from start to finish: plan, choose a runner, run, and tell from the output whether it worked."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from ..common import storage
from ..common.errors import ShardwrightError, UsageError, explain
from ..common.text import printable
from ..records import loading, manifest
from ..transforms.core.job import Job
from ..transforms.core.join_requests import join_path
from ..transforms.core.notes import as_stored
from ..transforms.core.option_types import MaxBad
from ..transforms.core.options import Options
from ..transforms.steps.ownership import manifest_version
from ..transforms.steps.updating.leftovers import OTHER_CAUSES, TOO_MANY_REMOVED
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
        job = plan_reshard(named, folder, options) if reshard else planning.plan_job(named, folder, options, beam_args)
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
        with alone_in(folder):
            result = _run_or_ask(job, runner, watcher)
        if result.finished and (offer := planning.offer_to_keep_siblings(job, named, options, beam_args)):
            watcher.closing_notes.append(as_stored(offer))
            return replace(result, notes=(*result.notes, as_stored(offer).plain(for_python=True)))
        return result
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShardwrightError(f"{printable(explain(error))}. Mend that and run the same command again.") from error
    finally:
        storage.close_archives()


def _run_or_ask(job: Job, runner: Runner, watcher: Watcher) -> BuildResult:
    """Workers cannot ask, so the job stops before it removes most of a dataset, and runs again if the user agrees."""
    options = job.options
    if watcher.can_ask and options.update and not options.max_removed and not options.no_wait:
        try:
            return _run_job(replace(job, options=replace(options, max_removed=MaxBad(percent=50))), runner, watcher)
        except ShardwrightError as error:
            if error.message.code != TOO_MANY_REMOVED:
                raise
            facts = error.message.facts
            question = f"The update would remove {facts['leaving']:,} of {facts['old']:,} records. Remove them?"
            if not watcher.agrees(question):
                raise ShardwrightError.of(
                    "update-declined", "the update was cancelled, and the dataset is as it was.", OTHER_CAUSES
                ) from None
        watcher.totals.clear()
    return _run_job(job, runner, watcher)


def _run_job(job: Job, runner: Runner, watcher: Watcher) -> BuildResult:
    old_version = manifest_version(job)
    # A bucket has no locks, so a work folder that is already there may be in use.
    is_only_user = not storage.is_remote(job.output) or not storage.is_folder(job.work.path)
    job.work.mark_started()
    try:
        submission = runner.run(planning.share_tables(job))
    except JobStillRunning:
        raise
    except Exception as error:
        failure = None
        with suppress(OSError):
            failure = job.work.find_failure()
            if is_only_user and not job.work.holds_work_worth_keeping():
                job.work.remove()
        if failure:
            raise (UsageError if failure.is_usage_error else ShardwrightError)(failure.message) from error
        raise
    if not submission.waited:
        return BuildResult(job.output, finished=False, job_id=submission.job_id, notes=_for_result(watcher, ()))
    # Only the graph's last step removes the marker, so this holds whatever the runner says.
    dataset = None if job.work.is_unfinished() else loading.load(job.output)
    if dataset is None:
        raise ShardwrightError(
            f"the job ended without finishing {printable(job.output)}. Run it again: finished work is kept."
        )
    up_to_date = old_version == manifest_version(job)
    return BuildResult(
        output=job.output,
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


def _for_result(watcher: Watcher, later_notes: Iterable[manifest.StoredNote]) -> tuple[str, ...]:
    return tuple(note.plain(for_python=True) for note in dict.fromkeys([*watcher.notes, *later_notes]))
