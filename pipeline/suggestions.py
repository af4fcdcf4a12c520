"""Turning an error's suggestions into commands that work when they are pasted."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..common.errors import ShardwrightError, Suggestion, UnclearInput
from ..transforms.core.keywords import keyword, with_keywords
from ..transforms.core.options import SPECS, Options
from ..transforms.inputs.discover import NamedInput

_MOST_FOLLOW_UPS = 3
Planner = Callable[[Sequence[NamedInput], Options], object]


def with_commands(
    error: UnclearInput,
    inputs: Sequence[NamedInput],
    options: Options,
    output: str,
    beam_args: Sequence[str],
    try_plan: Planner,
) -> ShardwrightError:
    """Each command has been planned, so none leads to another error of this kind."""
    commands, calls = [str(error)], [with_keywords(str(error))]
    for suggestion in error.suggestions:
        working = next(_working(suggestion, inputs, options, try_plan, _MOST_FOLLOW_UPS), None)
        if working is None:
            continue
        new_inputs, new_options = working
        paths = [_written(each) for each in new_inputs]
        commands += [f"{suggestion.purpose}:", f"  {_as_command(paths, output, new_options, beam_args)}"]
        calls += [f"{suggestion.purpose}:", f"  {_as_call(paths, output, new_options, beam_args)}"]
    stop = ShardwrightError("\n".join(commands))
    stop.for_python = "\n".join(calls)
    return stop


def _as_command(paths: list[str], output: str, options: Options, beam_args: Sequence[str]) -> str:
    return shlex.join(["shardwright", "build", *paths, "-o", output, *beam_args, *options.as_arguments()])


def _as_call(paths: list[str], output: str, options: Options, beam_args: Sequence[str]) -> str:
    inputs = paths if len(paths) > 1 else paths[0]
    arguments = [json.dumps(inputs, ensure_ascii=False), json.dumps(output, ensure_ascii=False)]
    arguments += [keyword(name, values) for name, values in options.as_written().items()]
    if beam_args:
        arguments.append(f"beam_args={list(beam_args)}")
    return f"build({', '.join(arguments)})"


def _working(
    suggestion: Suggestion, inputs: Sequence[NamedInput], options: Options, try_plan: Planner, follow_ups: int
) -> Iterator[tuple[list[NamedInput], Options]]:
    """The suggestion if it plans, or else whatever its own error suggests in turn, such as an --image-root."""
    new_inputs, new_options = _apply(suggestion, inputs, options)
    try:
        try_plan(new_inputs, replace(new_options, dry_run=True))
    except UnclearInput as error:
        if follow_ups:
            for follow_up in error.suggestions:
                yield from _working(follow_up, new_inputs, new_options, try_plan, follow_ups - 1)
    except (ShardwrightError, OSError):
        return
    else:
        yield new_inputs, new_options


def _apply(suggestion: Suggestion, inputs: Sequence[NamedInput], options: Options) -> tuple[list[NamedInput], Options]:
    new_inputs = []
    for each in inputs:
        path = each.path_or_table if isinstance(each.path_or_table, str) else None
        if path == suggestion.becomes_a_join:
            continue
        if suggestion.inputs and path == suggestion.replaces:
            replacements = map(NamedInput.parse, suggestion.inputs)
            new_inputs += [NamedInput(split or each.stated_split, new) for split, new in replacements]
        else:
            new_inputs.append(each)
    changes = {name: SPECS[name].read(value) for name, value in suggestion.options.items()}
    if "column" in changes:
        changes["column"] = options.column | changes["column"]
    if suggestion.becomes_a_join:
        changes["join"] = options.join + changes["join"]
    return new_inputs, replace(options, **changes)


def _written(named: NamedInput) -> str:
    path = named.path_or_table if isinstance(named.path_or_table, str) else "TABLE"
    if named.stated_split:
        return f"{named.stated_split}={path}"
    return f"./{path}" if path.startswith("-") else path
