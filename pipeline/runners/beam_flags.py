"""Telling Beam's flags from ours, and reading them."""

import argparse
import difflib
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from apache_beam.options.pipeline_options import PipelineOptions

from ...common.errors import UsageError
from ...common.messages import flag
from ...common.text import printable
from ...transforms.core.options import SPECS

DASK_MODULE = "apache_beam.runners.dask.dask_runner"
_OWN_FLAGS = {*map(flag, SPECS), "--output", "--help"}


def _refuse(message: str) -> NoReturn:
    raise UsageError(f"{message}.")


def _beam_parser() -> argparse.ArgumentParser:
    """A parser with all of Beam's flags, which Beam hands to whoever wants to add more."""
    with suppress(ImportError):
        import_module(DASK_MODULE)  # Dask's flags exist only once its runner is imported.
    parsers: list[argparse.ArgumentParser] = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    (parser,) = parsers
    parser.allow_abbrev = False
    parser.error = _refuse  # type: ignore[method-assign]
    return parser


def _takes_value(parser: argparse.ArgumentParser, name: str) -> bool:
    """Raises UsageError for a flag that Beam does not have."""
    try:
        options, unknown = parser.parse_known_args([name])
    except UsageError:
        return True  # The parser missed its value.
    if unknown:
        beam_flags = [f"--{option}" for option in vars(options)]
        close = difflib.get_close_matches(name, _OWN_FLAGS, 1) or difflib.get_close_matches(name, beam_flags, 1, 0.8)
        suggestion = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(f"there is no option {printable(name)}.{suggestion}")
    return False


def separate_beam_args(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """Our arguments, and Beam's. A flag that is neither's is an error."""
    parser = _beam_parser()
    ours: list[str] = []
    beams: list[str] = []
    remaining = iter(args)
    for argument in remaining:
        name = argument.partition("=")[0]
        if argument == "--":
            ours += [argument, *remaining]
        elif not name.startswith("--") or name in _OWN_FLAGS:
            ours.append(argument)
        elif _takes_value(parser, name) and name == argument:
            beams += [argument, next(remaining, "")]
        else:
            beams.append(argument)
    return ours, beams


def parse_beam_args(args: Sequence[str]) -> dict[str, Any]:
    """The options that differ from Beam's defaults."""
    parser = _beam_parser()
    defaults = vars(parser.parse_args([]))
    return {name: value for name, value in vars(parser.parse_args(args)).items() if value != defaults[name]}
