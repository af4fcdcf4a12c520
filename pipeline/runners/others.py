"""Dask, and any other runner of Beam's whose workers have Shardwright installed and see the same files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners import create_runner
from apache_beam.runners.runner import PipelineResult

from ...common.errors import ShardwrightError, UsageError
from ...common.text import quoted, shorten
from ...transforms.core.job import Job
from ..events import Watcher
from ..graph import whole_job
from .base import Submission, cause_in
from .beam_flags import DASK_MODULE, parse_beam_args
from .foresight import refuse_s3_options

_DASK_PARTITIONS = 32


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

    def check_paths(self, paths: Iterable[str]) -> None:
        if any(path.startswith("s3://") for path in paths):
            refuse_s3_options(self._stated_options)

    def run(self, job: Job) -> Submission:
        self._watcher.said(f"Running on {type(self._runner).__name__}, which shows progress in its own dashboard.")
        try:
            self._wait_for(whole_job(job, self._runner, self._options).run())
        except Exception as error:
            raise ShardwrightError.of(
                "job-failed",
                "the job failed: {cause}",
                "Run the same command again: finished work is kept.",
                cause=shorten(cause_in(str(error)) or repr(error), 400),
            ) from error
        return Submission()

    def _wait_for(self, result: PipelineResult) -> None:
        result.wait_until_finish()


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
