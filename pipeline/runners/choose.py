"""Choosing a runner from Beam's flags. A local run without such flags imports Beam only in its driver."""

import difflib
from collections.abc import Sequence

from ...common.errors import UsageError
from ...common.messages import Message, flag
from ...common.text import quoted
from ...transforms.core.options import SPECS, Options
from ..events import Watcher
from .base import Runner
from .beam_import import import_beam
from .local import LocalRunner


def choose_runner(beam_args: Sequence[str], options: Options, watcher: Watcher, owns_process: bool) -> Runner:
    beam_options = {}
    if beam_args:
        import_beam(options.verbose)
        from .beam_flags import parse_beam_args, separate_beam_args

        stray, beam_args = separate_beam_args(beam_args)
        if stray:
            raise UsageError(f"{quoted(stray[0])} is not one of Beam's options.")
        beam_options = parse_beam_args(beam_args)
    name = beam_options.pop("runner", "DirectRunner")
    short_name = name.rpartition(".")[2].lower().removesuffix("runner")
    if options.no_wait and short_name != "dataflow":
        raise UsageError.of(
            "no-wait-unused", "{--no-wait} is for Dataflow, which runs a job by itself.", "Leave it out."
        )
    if short_name in ("direct", "fnapi"):
        _refuse_misspelt_flags(beam_args)
        workers = options.workers or beam_options.pop("direct_num_workers", None)
        if beam_options:
            watcher.noted(
                Message.note(
                    "beam-flags-unused",
                    "a local run does not use {beam_options}",
                    "to run on a cluster, add --runner",
                    beam_options=", ".join("--" + unused for unused in beam_options),
                )
            )
        return LocalRunner(workers, watcher, owns_process)
    if options.workers:
        raise UsageError.of(
            "workers-not-local",
            "{--workers} is for local runs.",
            "On Dataflow, use --num_workers or --max_num_workers.",
        )
    if short_name == "dataflow":
        from .dataflow import DataflowRunner

        return DataflowRunner(beam_args, beam_options, not options.no_wait, watcher)
    from .others import DaskRunner, OtherRunner

    return (
        DaskRunner(beam_args, beam_options, watcher) if short_name == "dask" else OtherRunner(name, beam_args, watcher)
    )


def _refuse_misspelt_flags(beam_args: Sequence[str]) -> None:
    """Beam has --label and --dry_run, which in a local run can only be slips for our own flags."""
    for argument in beam_args:
        name = argument.partition("=")[0]
        if name.startswith("--") and (close := difflib.get_close_matches(name, map(flag, SPECS), 1, 0.7)):
            raise UsageError(
                f"{name} is one of Beam's options, which a local run does not use. Did you mean {close[0]}?"
            )
