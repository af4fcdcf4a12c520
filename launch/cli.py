"""The `shardwright` command. Each subcommand imports only what it needs."""

import argparse
import gc
import json
import os
import re
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from ..common import storage
from ..common.errors import ShardwrightError, TryAgain, UsageError, explain, storage_failure
from ..common.messages import Message
from ..common.text import count_of, human_size, printable
from . import arguments
from .json_output import described, json_printed

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # Importing makes many objects, and no garbage.
_TRY_AGAIN = 75  # EX_TEMPFAIL, which Windows lacks.
_WRITING_COMMANDS = ("build", "reshard", "export")


class Terminated(KeyboardInterrupt):
    pass


def _terminate(*_: Any) -> NoReturn:
    raise Terminated


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Python has no stream for a descriptor that was closed, and the next file to be opened would take its number.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:], owns_process=True)
    has_spawned_workers = sys.platform != "linux"
    has_started_prism = re.search(r"--runner[= ]\S*prism", " ".join(sys.argv), re.IGNORECASE) is not None
    if has_spawned_workers or has_started_prism:
        sys.exit(status)  # Only an ordinary exit frees such workers' semaphores, and makes Beam stop its server.
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)  # every file is closed, and unloading Beam would take another half second


def run(argv: Sequence[str], owns_process: bool = False) -> int:
    """The exit status: 0 done, 1 the data or the job failed, 2 the command was wrong, 75 it may succeed later."""
    if not (argv and argv[0] in _WRITING_COMMANDS and "--json" in argv) or {"--help", "-h", "--print-config"} & {*argv}:
        return _run(argv, owns_process, {})
    with json_printed(owns_process) as outcome:
        return _run(argv, owns_process, outcome)


def _run(argv: Sequence[str], owns_process: bool, outcome: dict[str, Any]) -> int:
    """It puts into `outcome` what --json prints."""
    top, commands = arguments.parsers()
    try:
        if not argv or argv[0] not in commands:
            top.parse_args(argv)
        if argv[0] in ("build", "reshard"):
            outcome |= _build(commands[argv[0]], argv[1:], owns_process, reshard=argv[0] == "reshard")
            return 0
        parsed = commands[argv[0]].parse_intermixed_args(argv[1:])
        if argv[0] == "export":
            outcome |= _export(parsed)
            return 0
        handlers = {"verify": _verify, "info": _info, "report": _report, "versions": _versions, "diff": _diff}
        return handlers[argv[0]](parsed)
    except SystemExit as request:  # --help
        return int(request.code or 0)
    except BrokenPipeError:
        if argv[0] in _WRITING_COMMANDS:
            with suppress(OSError):
                print("error: the standard output was closed. Run the same command again.", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        resume = " Run the same command again to pick up from here." if argv[0] in _WRITING_COMMANDS else ""
        outcome["error"] = {"code": "stopped", "text": str(stop) or f"Stopped.{resume}"}
        print(outcome["error"]["text"], file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
    except Exception as error:
        if "--verbose" in argv:
            traceback.print_exc()
        code, status = _code_and_status(error)
        message = str(error) if isinstance(error, ShardwrightError) else _unexpected(error)
        outcome["error"] = {"code": code, "text": "\n".join(map(printable, message.split("\n")))}
        print("error:", outcome["error"]["text"], file=sys.stderr)
        return status


def _code_and_status(error: Exception) -> tuple[str, int]:
    if isinstance(error, OSError):
        error = storage_failure(error)
    if not isinstance(error, ShardwrightError):
        return "out-of-memory" if isinstance(error, MemoryError) else "bug", 1
    general, status = "failed", 1
    if isinstance(error, TryAgain):
        general, status = "try-again", _TRY_AGAIN
    elif isinstance(error, UsageError):
        general, status = "usage", 2
    return general if error.message.code == "other" else error.message.code, status


def _unexpected(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{printable(explain(error))}."
    if isinstance(error, MemoryError):
        return "memory ran out."
    last_line = (str(error).strip() or type(error).__name__).splitlines()[-1]
    return f"this is a bug in Shardwright ({type(error).__name__}: {last_line}). `build --verbose` shows where."


def _build(parser: argparse.ArgumentParser, argv: Sequence[str], owns_process: bool, reshard: bool) -> dict[str, Any]:
    from ..pipeline.runners.beam_import import import_beam, set_up_logging
    from ..transforms.core.option_reading import read_options
    from ..transforms.core.options import SPECS

    verbose = "--verbose" in argv
    set_up_logging(verbose)
    beam_args: list[str] = []
    argv = arguments.with_negative_values_joined(argv)
    _, unknown = parser.parse_known_intermixed_args(argv)
    if unknown:
        import_beam(verbose)
        from ..pipeline.runners.beam_flags import separate_beam_args

        argv, beam_args = separate_beam_args(argv)
    keywords = vars(parser.parse_intermixed_args(argv))
    del keywords["json"]
    prints_config, from_file = keywords.pop("print_config", False), _job_file(keywords.pop("config", None))
    inputs, output = keywords.pop("inputs") or from_file.get("input"), keywords.pop("output") or from_file.get("output")
    if not inputs or output is None:
        parser.error("the following arguments are required: " + ("-o/--output" if inputs else "INPUT"))
    beam_args = [*from_file.get("beam_args", ()), *beam_args]
    single = [name for name, values in keywords.items() if isinstance(values, list) and not SPECS[name].repeats]
    overruled = [name for name in single if len(set(keywords[name])) > 1]
    keywords |= {name: keywords[name][-1] for name in single}
    options = read_options({name: from_file.get(name) if value is None else value for name, value in keywords.items()})
    if prints_config:
        from .job_files import as_job_file

        print(as_job_file(inputs, output, options, beam_args), end="")
        return {}

    from ..pipeline.building import run_build
    from .build_output import BuildDisplay

    with BuildDisplay(output) as display:
        for name in overruled:
            display.noted(
                Message.warning(
                    "option-repeated",
                    "{option} is given more than once, and only its last value, {value!r}, counts",
                    "remove the others",
                    option=Message.option(name),
                    value=keywords[name][-1],
                )
            )
        result = run_build(inputs, output, options, beam_args, display, owns_process, reshard)
    if result.finished:
        display.summarise(result)
    return described(result, display.notes) | display.outcome


def _job_file(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    from .job_files import read_job_file

    return read_job_file(path)


def _export(parsed: argparse.Namespace) -> dict[str, Any]:
    from ..pipeline.exporting.run import run_export
    from .build_output import BuildDisplay

    with BuildDisplay(parsed.output) as display:
        result = run_export(parsed.dataset, parsed.output, parsed.to, display)
    if result.up_to_date:
        print(f"This export to {printable(parsed.output)} was already finished. Its files are not checked or changed.")
        print("To write it again, choose a new or empty folder.")
    else:
        counts = ", ".join(f"{name} {records:,}" for name, records in result.splits.items())
        print(f"Exported {count_of(result.records, 'record')} to {printable(parsed.output)}: {counts}.")
    return described(result, display.notes)


def _verify(parsed: argparse.Namespace) -> int:
    from ..reader import verify

    result = verify(parsed.paths, deep=parsed.deep, expect=parsed.expect)
    if parsed.json:
        print(json.dumps(result.to_dict(), indent=1))
    else:
        from .reader_output import show_verification

        show_verification(result, parsed.deep)
    return 0 if result.ok else 1


def _info(parsed: argparse.Namespace) -> int:
    from ..reader.info.describe import describe
    from .reader_output import show_description

    described = describe(parsed.paths, parsed.stats)
    if parsed.json:
        print(json.dumps(described[0] if len(described) == 1 else {"datasets": described}, indent=1))
    else:
        for description in described:
            show_description(description)
    return 1 if any(description.get("faults") for description in described) else 0


def _report(parsed: argparse.Namespace) -> int:
    from ..reader.report.gallery import Wanted
    from ..reader.report.page import render_report

    if not parsed.output.lower().endswith((".html", ".htm")):
        raise UsageError("the report is a web page. Give -o a name that ends in .html.")
    if parsed.page != 1 and parsed.class_name is None and not parsed.names:
        raise UsageError("--page goes through the records of --class or --names. Add one of those.")
    names = None
    if parsed.names:
        from ..transforms.inputs.text_files import open_text

        lines = open_text(storage.absolute(parsed.names), None).list_lines()
        names = [line.strip() for line in lines if line.strip()]
    page = render_report(storage.absolute(parsed.path), Wanted(parsed.class_name, names, parsed.page)).encode()
    with storage.create(storage.absolute(parsed.output)) as file:
        file.write(page)
    print(f"Wrote {printable(parsed.output)} ({human_size(len(page))}).")
    return 0


def _versions(parsed: argparse.Namespace) -> int:
    from .version_commands import run_versions

    return run_versions(parsed)


def _diff(parsed: argparse.Namespace) -> int:
    from .version_commands import run_diff

    return run_diff(parsed)
