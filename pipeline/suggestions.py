"""Turning an error's suggestions into commands that work when they are pasted."""

import json
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from ..common.errors import ShardwrightError, Suggestion, UnclearInput
from ..common.messages import Message
from ..transforms.core.job import Job
from ..transforms.core.keywords import as_keyword
from ..transforms.core.options import SPECS, Options
from ..transforms.inputs.discover import NamedInput
from .trial import TrialFailed, try_first_rows

_MOST_FOLLOW_UPS = 3
Planner = Callable[[Sequence[NamedInput], Options], Job]


class _Tried(NamedTuple):
    purpose: str
    inputs: list[NamedInput]
    options: Options
    obstacle: Message | None = None  # Why its rows are bad, if they are.


def with_commands(
    error: UnclearInput,
    inputs: Sequence[NamedInput],
    options: Options,
    output: str,
    beam_args: Sequence[str],
    try_plan: Planner,
) -> ShardwrightError:
    """Each command has been planned, and tried on some rows."""
    offers: dict[str, Message] = {}
    for suggestion in error.suggestions:
        for tried in _tried(suggestion, inputs, options, try_plan, _MOST_FOLLOW_UPS):
            paths = [_written(each) for each in tried.inputs]
            command, call = (spell(paths, output, tried.options, beam_args) for spell in (_as_command, _as_call))
            offer = _offer(tried.purpose, command, call, tried.obstacle)
            if tried.obstacle:
                offers[str(tried.obstacle)] = offer  # Of several with one obstacle, the last is the plainest.
            else:
                offers.setdefault(command, offer)
    return ShardwrightError(error.message.followed_by(offers.values(), "\n"))


def _offer(purpose: str, command: str, call: str, obstacle: Message | None) -> Message:
    """A command that needs something which only the user has is not set out like one that can be pasted."""
    form = "{purpose}, `HOW` is not enough, because {obstacle}" if obstacle else "{purpose}:\n  HOW"
    offer = Message.error(
        "offer",
        form.replace("HOW", "{command!s}"),
        purpose=purpose,
        command=command,
        call=call,
        obstacle=obstacle or "",
    )
    return msgspec.structs.replace(offer, python_text=form.replace("HOW", "{call!s}"))


def _as_command(paths: list[str], output: str, options: Options, beam_args: Sequence[str]) -> str:
    return shlex.join(["shardwright", "build", *paths, "-o", output, *beam_args, *options.as_arguments()])


def _as_call(paths: list[str], output: str, options: Options, beam_args: Sequence[str]) -> str:
    inputs = paths if len(paths) > 1 else paths[0]
    arguments = [json.dumps(inputs, ensure_ascii=False), json.dumps(output, ensure_ascii=False)]
    arguments += [as_keyword(name, values) for name, values in options.as_written().items()]
    if beam_args:
        arguments.append(f"beam_args={list(beam_args)}")
    return f"build({', '.join(arguments)})"


def _tried(
    suggestion: Suggestion, inputs: Sequence[NamedInput], options: Options, try_plan: Planner, depth: int
) -> Iterator[_Tried]:
    """The suggestion if it works, or else whatever its own error suggests in turn, such as an --image-root."""
    try:
        new_inputs, new_options = _apply(suggestion, inputs, options)
    except ValueError:  # A function that a dataset was built with may have no file, or no longer.
        return
    try:
        try_first_rows(try_plan(new_inputs, replace(new_options, dry_run=True)))
    except UnclearInput as error:
        if isinstance(error, TrialFailed) and not error.suggestions:
            yield _Tried(suggestion.purpose, new_inputs, new_options, error.message)
        follow_ups = [each for each in error.suggestions if depth and _follows_up(each)]
        found = [each for one in follow_ups for each in _tried(one, new_inputs, new_options, try_plan, depth - 1)]
        # Where several work, only the user can choose, so each says what it is for.
        for each in found:
            own_purpose = f", and {each.purpose[0].lower()}{each.purpose[1:]}" if found[1:] else ""
            yield each._replace(purpose=suggestion.purpose + own_purpose)
    except (ShardwrightError, OSError):
        return
    else:
        yield _Tried(suggestion.purpose, new_inputs, new_options)


def _follows_up(suggestion: Suggestion) -> bool:
    """Choosing another layout would not be following a suggestion up, but giving it up."""
    return suggestion.options.get("layout") not in ("images", "classes") and "column" not in suggestion.options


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
    changes = {
        name: getattr(Options(), name) if value is None else SPECS[name].read(value)
        for name, value in suggestion.options.items()
    }
    if "column" in changes:
        changes["column"] = options.column | changes["column"]
    if "join" in changes:
        changes["join"] = options.join + changes["join"]
    return new_inputs, replace(options, **changes)


def _written(named: NamedInput) -> str:
    path = named.path_or_table if isinstance(named.path_or_table, str) else "TABLE"
    if named.stated_split:
        return f"{named.stated_split}={path}"
    return f"./{path}" if path.startswith("-") else path
