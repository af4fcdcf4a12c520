"""Turning keywords into `Options`, and refusing those that are wrong or contradict each other."""

import difflib
from collections.abc import Mapping
from typing import Any

from ...common import limits
from ...common.errors import UsageError
from ...common.messages import Message, flag
from ...common.text import quoted
from .options import SPECS, Options


def read_options(keywords: Mapping[str, Any]) -> Options:
    read = {}
    for name, value in keywords.items():
        if name == "runner":
            raise UsageError.of(
                "runner-keyword",
                "there is no option 'runner'.",
                "Beam's flags go in beam_args, as in ['--runner=NAME'].",
            )
        if name not in SPECS:
            close = difflib.get_close_matches(name, SPECS, 1)
            raise UsageError(f"there is no option {quoted(name)}.{f' Did you mean {close[0]!r}?' if close else ''}")
        try:
            if value is not None:
                read[name] = SPECS[name].read(value)
        except (ValueError, TypeError) as error:
            shown = value[-1] if SPECS[name].repeats and isinstance(value, list) and value else value
            # A switch would be spelt with the value True, and here its value is in question.
            option = Message("option", "note", flag(name), python_text=name)
            raise UsageError.of(
                "option-invalid",
                "{option} is {value}, but {rule}.",
                option=option,
                value=quoted(shown),
                rule=error,
            ) from None
    options = Options(**read)
    if problem := _clash(options, set(read)):
        raise UsageError.of("options-clash", problem, fit=options.fit, limit=limits.PIXELS_PER_IMAGE)
    return options


def _clash(options: Options, stated: set[str]) -> str | None:
    """The template of a message, if the options contradict each other."""
    if "" in options.shards and "shard_size" in stated:
        return "{--shards} and {--shard-size} both set the number of shards. Use one."
    if options.encoding == "jpeg" and (options.channels == 4 or options.bit_depth == 16):
        return "JPEG holds neither 4 channels nor 16 bits. Use {--encoding:png} or {--encoding:raw}."
    if options.fit in ("short-side", "long-side") and any(width != height for width, height in options.resize.values()):
        return "{--fit:{fit}} sets one side. Give {--resize} one number."
    if any(width * height > limits.PIXELS_PER_IMAGE for width, height in options.resize.values()):
        return "{--resize} asks for more than the limit of {limit:,} pixels."
    if not options.resize and (options.fit not in (None, "crop") or options.no_upscale):
        return "{--fit} and {--no-upscale} say how to resize. Add {--resize}."
    if not options.tile and (options.tile_overlap or options.empty_tiles == "drop"):
        return "{--tile-overlap} and {--empty-tiles} are about tiles. Add {--tile:SIZE}."
    if options.tile and options.tile_overlap >= min(options.tile):
        return "{--tile-overlap} must be less than the size of {--tile}."
    if options.tile and options.tile.width * options.tile.height > limits.PIXELS_PER_IMAGE:
        return "{--tile} asks for more than the limit of {limit:,} pixels."
    if options.tile and options.similar:
        return "{--similar} would take tiles of water or of sky for copies of each other. Leave it out with {--tile}."
    if not options.split and (options.stratify or options.keep_together):
        stated_flag = "{--stratify}" if options.stratify else "{--keep-together}"
        return stated_flag + " needs shares to divide by. Add {--split:train=0.8,validation=0.2}, or other shares."
    if options.files and (options.layout or options.from_path):
        return "{--files} states the whole layout. Leave out {--layout} and {--from-path}."
    if options.from_path and options.layout == "classes":
        return "{--from-path} takes the place of class folders. Leave out {--layout}."
    if options.labels_from is not None and not options.labels:
        return "{--labels-from} says how labels count the lines of {--labels}. Add {--labels:FILE}."
    if not options.update and (options.append or options.max_removed):
        return ("{--append}" if options.append else "{--max-removed}") + " is for an update. Add {--update}."
    if options.append and options.limit:
        return "{--limit} builds a trial, which {--append} would mix into the dataset. Try it in another folder."
    return None
