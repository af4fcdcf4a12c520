"""Every option of a build, declared once. The command line, `build` and the Flex Template follow from this."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ..records import limits
from ..records.errors import UsageError
from ..records.text import quoted, tidy
from . import values

INPUT, IMAGES, SPLITS, SHARDS, RUN = "input", "images", "order and splits", "shards", "running"


class Spec(NamedTuple):
    group: str
    help: str
    read: Callable[[Any], Any]
    metavar: str  # none for a switch
    repeats: bool


def _option(default: Any, group: str, metavar: str, read: Callable[[Any], Any], help: str) -> Any:
    spec = {"spec": Spec(group, help, read, metavar, repeats=default == {})}
    return field(default_factory=dict, metadata=spec) if default == {} else field(default=default, metadata=spec)


def _choice(default: Any, group: str, choices: tuple[Any, ...], help: str) -> Any:
    shown = help if default is None else f"{help} (default: {default})"
    return _option(default, group, "|".join(map(str, choices)), values.one_of(*choices), shown)


def _switch(group: str, help: str) -> Any:
    return _option(False, group, "", values.switch, help)


@dataclass(frozen=True)
class Options:
    image_root: dict[str, str] = _option(
        {},
        INPUT,
        "[SPLIT=]DIR",
        values.keyed(values.path),
        "where a manifest's relative paths start (default: its folder)",
    )
    strip_prefix: str = _option("", INPUT, "PREFIX", values.path, "take this off the start of a manifest's paths")
    column: dict[str, str] = _option(
        {},
        INPUT,
        "NAME=KIND",
        values.keyed(values.kind, needs_key=True),
        f"set a column's kind: {', '.join(values.KINDS)}",
    )
    select: tuple[str, ...] = _option((), INPUT, "A,B", values.column_names, "keep only these columns")
    header: tuple[str, ...] = _option(
        (), INPUT, "A,B", values.column_names, "name the columns of a file that has no header"
    )
    join: dict[str, str] = _option(
        {},
        INPUT,
        "NAME=PATH",
        values.keyed(values.path, needs_key=True),
        "add a column: a folder by file stem, a glob by its *, an array or text file by position",
    )
    labels: str = _option("", INPUT, "FILE", values.path, "the classes in order of id, one name a line")
    text_encoding: str | None = _option(
        None, INPUT, "NAME", values.text_encoding, "the encoding of text files (default: told by content)"
    )
    decimal: str | None = _choice(None, INPUT, (".", ","), "the decimal mark in text files (default: told by content)")
    max_bad: tuple[int, float | None] = _option(
        (0, None), INPUT, "N|P%", values.tolerance, "how many bad rows to tolerate (default: 0)"
    )
    skip_missing: bool = _switch(INPUT, "list rows whose file is absent, but not against --max-bad")

    resize: dict[str, tuple[int, int]] = _option(
        {}, IMAGES, "[COLUMN=]SIZE", values.keyed(values.size), "224 or WIDTHxHEIGHT (default: the original size)"
    )
    fit: str = _choice(
        "crop", IMAGES, ("crop", "pad", "stretch", "short-side", "long-side"), "how an image meets the size"
    )
    no_upscale: bool = _switch(IMAGES, "never enlarge an image")
    encoding: str = _choice("auto", IMAGES, ("auto", "jpeg", "png", "raw"), "how pixels are stored")
    quality: int = _option(90, IMAGES, "1-100", values.whole(1, 100), "of JPEGs that are encoded (default: 90)")
    channels: int | None = _choice(
        None, IMAGES, (1, 3, 4), "grey, RGB or RGBA (default: 3 for image files; arrays keep theirs)"
    )
    bit_depth: int = _choice(8, IMAGES, (8, 16), "bits a channel")
    ignore_exif: bool = _switch(IMAGES, "leave images as they are stored, not turned upright")
    srgb: bool = _switch(IMAGES, "convert colours to sRGB by each image's ICC profile")
    mask_colors: str = _option("", IMAGES, "FILE", values.path, "the id of each colour in masks, one R,G,B a line")

    seed: int = _option(0, SPLITS, "N", values.whole(-(2**63), 2**63 - 1), "of the shuffle (default: 0)")
    no_shuffle: bool = _switch(SPLITS, "keep the input's order")
    split: tuple[tuple[str, float], ...] = _option(
        (), SPLITS, "NAME=SHARE,...", values.shares, "divide train by a stable hash, as in train=0.8,validation=0.2"
    )
    stratify: bool = _switch(SPLITS, "give each class its exact share of each split")
    keep_together: str = _option("", SPLITS, "COLUMN", tidy, "rows with the same value here stay in one split")

    shards: dict[str, int] = _option(
        {},
        SHARDS,
        "[SPLIT=]N",
        values.keyed(values.whole(1, limits.SHARDS_PER_SPLIT)),
        "shards in each split (default: by --shard-size)",
    )
    shard_size: int = _option(
        128_000_000, SHARDS, "SIZE", values.byte_count, "the size that shards stay near (default: 128MB)"
    )
    balance: str = _choice("count", SHARDS, ("count", "bytes"), "what shards have equal amounts of")
    compression: str = _choice("none", SHARDS, ("none", "gzip"), "of whole shards")

    workers: int | None = _option(
        None, RUN, "N", values.whole(1, 1024), "processes of a local run (default: as many as cores and memory allow)"
    )
    overwrite: bool = _switch(RUN, "replace a different dataset in the output folder")
    dry_run: bool = _switch(RUN, "show the columns, a few rows and the likely size, and write nothing")
    no_wait: bool = _switch(RUN, "return as soon as Dataflow has the job")
    verbose: bool = _switch(RUN, "show Beam's log, and tracebacks")

    def for_manifest(self) -> dict[str, Any]:
        """The options that shape the dataset, as JSON values. Paths are left out: what they hold counts instead."""
        named = [
            name for name, spec in SPECS.items() if spec.group in (IMAGES, SPLITS, SHARDS) and name != "mask_colors"
        ]
        sizes = {name: list(size) for name, size in self.resize.items()}
        return {name: getattr(self, name) for name in named} | {"resize": sizes, "split": dict(self.split)}


SPECS: dict[str, Spec] = {option.name: option.metadata["spec"] for option in fields(Options)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_options(given: Mapping[str, Any]) -> Options:
    read = {}
    for name, value in given.items():
        if name not in SPECS:
            close = difflib.get_close_matches(name, SPECS, 1)
            raise UsageError(f"there is no option {quoted(name)}.{f' Did you mean {close[0]!r}?' if close else ''}")
        try:
            if value is not None:
                read[name] = SPECS[name].read(value)
        except (ValueError, TypeError) as error:
            shown = value[-1] if isinstance(value, list) and value else value
            raise UsageError(f"{flag(name)} is {quoted(shown)}, but {error}.") from None
    options = Options(**read)
    if problem := _clash(options, set(read)):
        raise UsageError(problem)
    return options


def _clash(options: Options, given: set[str]) -> str | None:
    if "" in options.shards and "shard_size" in given:
        return "--shards and --shard-size both set the number of shards. Use one."
    if options.encoding == "jpeg" and (options.channels == 4 or options.bit_depth == 16):
        return "JPEG holds neither 4 channels nor 16 bits. Use --encoding png or raw."
    if options.fit.endswith("-side") and any(width != height for width, height in options.resize.values()):
        return f"--fit {options.fit} sets one side. Give --resize one number."
    if any(width * height > limits.PIXELS_PER_IMAGE for width, height in options.resize.values()):
        return f"--resize asks for more than the limit of {limits.PIXELS_PER_IMAGE:,} pixels."
    if not options.resize and (options.fit != "crop" or options.no_upscale):
        return "--fit and --no-upscale say how to resize. Add --resize."
    if not options.split and (options.stratify or options.keep_together):
        return "--stratify and --keep-together say how to divide rows. Add --split, as in train=0.8,validation=0.2."
    if options.stratify and options.keep_together:
        return "--stratify ranks rows one by one, so it cannot keep groups together. Leave out one of the two."
    return None
