"""Dask, and any other runner of Beam's whose workers have Shardwright installed and see the same files."""

import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners import create_runner
from apache_beam.runners.runner import PipelineResult

from ...common import storage
from ...common.errors import ShardwrightError, TryAgain, UsageError
from ...common.text import quoted, shorten
from ...transforms.core.job import Job, OnCluster
from ...transforms.core.work_folder import new_run_name
from ..events import Watcher
from ..graph import whole_job
from .base import Submission, cause_in
from .beam_flags import DASK_MODULE, parse_beam_args
from .foresight import refuse_s3_options

_DASK_PARTITIONS, _MOST_PATHS_CHECKED, _SECONDS_BETWEEN_LOOKS = 32, 100, 2
_OUR_ERROR = re.compile(r"shardwright\.common\.errors\.(\w+): (.*)")


class OtherRunner:
    remedy_if_absent = "Use DirectRunner, DataflowRunner, PrismRunner, PortableRunner or DaskRunner."

    def __init__(self, name: str, beam_args: Sequence[str], watcher: Watcher) -> None:
        try:
            self._runner = create_runner(name)
        except (ValueError, ImportError) as error:
            raise UsageError(
                f"the runner {quoted(name)} is not available ({shorten(str(error))}). {self.remedy_if_absent}"
            ) from None
        self._options, self._watcher = PipelineOptions(list(beam_args)), watcher
        self._stated_options = parse_beam_args(beam_args)
        self._local_paths: dict[str, None] = {}

    def check_paths(self, paths: Iterable[str]) -> None:
        """Only a worker can tell whether it sees a path, so the first step asks."""
        for path in paths:
            if path.startswith("s3://"):
                refuse_s3_options(self._stated_options)
            elif not storage.is_remote(path) and os.path.exists(whole := storage.absolute(path).partition("!/")[0]):
                self._local_paths[whole] = None

    def run(self, job: Job) -> Submission:
        self._watcher.said(f"Running on {type(self._runner).__name__}.")
        paths = (path for path in self._local_paths if path != job.output)
        job = replace(job, cluster=OnCluster(new_run_name(), tuple(islice(paths, _MOST_PATHS_CHECKED))))
        has_ended = threading.Event()
        follower = threading.Thread(target=self._follow, args=(job, has_ended))
        follower.start()
        try:
            self._wait_for(whole_job(job, self._runner, self._options).run())
        except Exception as error:
            raise _as_ours(error) from error
        finally:
            has_ended.set()
            follower.join()
        return Submission()

    def _follow(self, job: Job, has_ended: threading.Event) -> None:
        while not has_ended.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(OSError):
                self._watcher.counted(dict(job.work.load_progress() - self._watcher.totals))

    def _wait_for(self, result: PipelineResult) -> None:
        result.wait_until_finish()


def _as_ours(error: Exception) -> ShardwrightError:
    """A worker saves its error in the output, unless it cannot reach that. The runner's text then has it."""
    if isinstance(error, ShardwrightError):
        return error
    cause = cause_in(str(error)) or repr(error)
    if (ours := _OUR_ERROR.search(cause)) and ours[1] == UsageError.__name__:
        return UsageError(ours[2])
    if ours:
        return TryAgain(ours[2])
    remedy = "Run the same command again: finished work is kept."
    return TryAgain.of("job-failed", "the job failed: {cause}", remedy, cause=shorten(cause, 400))


class DaskRunner(OtherRunner):
    remedy_if_absent = "pip install 'shardwright[dask]'"

    def __init__(self, beam_args: Sequence[str], beam_options: Mapping[str, object], watcher: Watcher) -> None:
        if not beam_options.keys() & {"address", "scheduler_file"}:
            raise UsageError.of(
                "dask-needs-cluster",
                "DaskRunner needs a cluster: add --dask_client_address.",
                "For one machine, leave out --runner.",
            )
        if not beam_options.keys() & {"npartitions", "partition_size"}:
            beam_args = [*beam_args, f"--dask_npartitions={_DASK_PARTITIONS}"]
        super().__init__(f"{DASK_MODULE}.DaskRunner", beam_args, watcher)

    def _wait_for(self, result: PipelineResult) -> None:
        import distributed

        # Beam has just opened a client, which is therefore Dask's default one, and never closes it.
        with closing(distributed.default_client()):
            result.wait_until_finish()
