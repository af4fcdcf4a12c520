"""Choosing a runner from Beam's flags."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from apache_beam.options.pipeline_options import PipelineOptions

from ..records.errors import ShardwrightError, UsageError
from ..records.text import printable, quoted, shorten
from ..transforms.job import Job
from . import beam_internals
from .graph import whole_job
from .local import LocalRunner
from .options import SPECS, Options, flag
from .watching import Watcher

_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
_DASK_PARTITIONS = 32


class Runner(Protocol):
    def check_paths(self, paths: Iterable[str]) -> None:
        """Refuses paths that its workers could not see."""

    def run(self, job: Job) -> tuple[str | None, bool]:
        """The job's id, if it has one, and whether the job was waited for."""


def separate_beam_args(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Our arguments, and Beam's. A flag that is neither's is an error."""
    ours: list[str] = []
    beams: list[str] = []
    own_flags, beam_flags = {*map(flag, SPECS), "--output", "--help"}, beam_internals.beam_flags()
    remaining = iter(args)
    for argument in remaining:
        name = argument.partition("=")[0]
        if argument == "--":
            ours += argument, *remaining
        elif not name.startswith("--") or name in own_flags:
            ours.append(argument)
        elif name in beam_flags:
            beams.append(argument)
            if beam_flags[name] and name == argument:
                beams.append(next(remaining, ""))
        else:
            close = difflib.get_close_matches(name, own_flags, 1) or difflib.get_close_matches(name, beam_flags, 1, 0.8)
            raise UsageError(f"there is no option {printable(name)}.{f' Did you mean {close[0]}?' if close else ''}")
    return ours, beams


def choose(beam_args: Sequence[str], options: Options, watcher: Watcher) -> Runner:
    stray, beam_args = separate_beam_args(beam_args) if beam_args else ([], [])
    if stray:
        raise UsageError(f"{quoted(stray[0])} is not one of Beam's options.")
    given = beam_internals.parse_beam_args(beam_args) if beam_args else {}
    name = given.pop("runner", "DirectRunner")
    short_name = name.rpartition(".")[2].lower().removesuffix("runner")
    if options.no_wait and short_name != "dataflow":
        raise UsageError("--no-wait is for Dataflow, which runs a job by itself. Leave it out.")
    if short_name in ("direct", "fnapi"):
        for unused in (argument.partition("=")[0] for argument in beam_args if argument.startswith("--")):
            if close := difflib.get_close_matches(unused, map(flag, SPECS), 1, 0.7):
                raise UsageError(
                    f"{unused} is one of Beam's options, which a local run does not use. Did you mean {close[0]}?"
                )
        workers = options.workers or given.pop("direct_num_workers", None)
        if given:
            watcher.said(f"note: a local run does not use {', '.join('--' + unused for unused in given)}")
        return LocalRunner(workers, options.verbose, watcher)
    if options.workers:
        raise UsageError("--workers is for local runs. On Dataflow, use --num_workers or --max_num_workers.")
    if short_name == "dataflow":
        from .dataflow import DataflowRunner

        return DataflowRunner(beam_args, given, not options.no_wait, watcher)
    if short_name == "dask":
        if "address" not in given and "scheduler_file" not in given:
            raise UsageError(
                "DaskRunner needs a cluster: add --dask_client_address. For one machine, leave out --runner."
            )
        sized = "npartitions" in given or "partition_size" in given
        return OtherRunner(_DASK, [*beam_args, *([] if sized else [f"--dask_npartitions={_DASK_PARTITIONS}"])], watcher)
    return OtherRunner(name, beam_args, watcher)


class OtherRunner:
    """Dask, or any runner of Beam's whose workers have Shardwright installed and see the same files."""

    def __init__(self, name: str, beam_args: Sequence[str], watcher: Watcher) -> None:
        from apache_beam.runners import create_runner

        try:
            self._runner = create_runner(name)
        except (ValueError, ImportError) as error:
            remedy = (
                "pip install 'shardwright[dask]'"
                if name == _DASK
                else "Use DirectRunner, DataflowRunner or DaskRunner."
            )
            raise UsageError(f"the runner {quoted(name)} is not available ({shorten(str(error))}). {remedy}") from None
        self._options, self._watcher = PipelineOptions(list(beam_args)), watcher

    def check_paths(self, paths: Iterable[str]) -> None:
        pass

    def run(self, job: Job) -> tuple[None, bool]:
        self._watcher.said(f"Running on {type(self._runner).__name__}, which shows progress in its own dashboard.")
        result: Any = None
        try:
            result = whole_job(job, self._runner, self._options).run()
            result.wait_until_finish()
        except Exception as error:
            raise ShardwrightError(f"the job failed: {printable(shorten(str(error) or repr(error), 500))}") from error
        finally:
            if hasattr(result, "client"):  # Beam leaves Dask's open
                result.client.close()
        return None, True
