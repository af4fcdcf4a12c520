"""Every option of a build, declared once. The command line, `build` and the Flex Template follow from this."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ...common import limits
from ...common.errors import UsageError
from ...common.text import quoted, tidy
from ...records.box_formats import BOX_FORMATS
from ...records.schema import Kind, parse_kind
from . import option_types
from .functions import UserFunction, read_function
from .option_types import MaxBad

INPUT, IMAGES, SPLITS, SHARDS, RUN = "input", "images", "order and splits", "shards", "running"


class Spec(NamedTuple):
    group: str
    help: str
    read: Callable[[Any], Any]
    metavar: str  # none for a switch
    repeats: bool


def _option(default: Any, group: str, metavar: str, read: Callable[[Any], Any], help: str) -> Any:
    return field(default=default, metadata={"spec": Spec(group, help, read, metavar, repeats=False)})


def _repeated(empty: Callable[[], Any], group: str, metavar: str, read: Callable[[Any], Any], help: str) -> Any:
    return field(default_factory=empty, metadata={"spec": Spec(group, help, read, metavar, repeats=True)})


def _choice(default: Any, group: str, choices: tuple[Any, ...], help: str) -> Any:
    shown = help if default is None else f"{help} (default: {default})"
    return _option(default, group, "|".join(map(str, choices)), option_types.one_of(*choices), shown)


def _switch(group: str, help: str) -> Any:
    return _option(False, group, "", option_types.switch, help)


@dataclass(frozen=True)
class Options:
    image_root: dict[str, tuple[str, ...]] = _repeated(
        dict,
        INPUT,
        "[SPLIT=]DIR",
        option_types.folders_by_split,
        "where a manifest's relative paths start (default: its folder); repeat it or use a glob for several folders",
    )
    strip_prefix: str = _option("", INPUT, "PREFIX", option_types.path, "take this off the start of a manifest's paths")
    column: dict[str, str] = _repeated(
        dict,
        INPUT,
        "NAME=KIND",
        option_types.column_values(option_types.kind),
        f"set a column's kind: {', '.join(option_types.DECLARABLE)}",
    )
    rename: dict[str, str] = _repeated(
        dict, INPUT, "OLD=NEW", option_types.column_values(option_types.column_name), "rename a column of the input"
    )
    combine: dict[str, str] = _repeated(
        dict,
        INPUT,
        "NAME=A,B,C|NAME=A:C",
        option_types.column_values(option_types.column_choice),
        "make one label column out of columns of 0 and 1; add --column NAME=multilabel if a row may have several",
    )
    map: UserFunction | None = _option(
        None,
        INPUT,
        "FILE.py:NAME",
        read_function,
        "your function(row) -> row or None, on the cells as they are read; None drops the row",
    )
    map_image: UserFunction | None = _option(
        None,
        INPUT,
        "FILE.py:NAME",
        read_function,
        "your function(pixels, row) -> pixels or None, on the upright first image before it is resized",
    )
    select: tuple[str, ...] = _option((), INPUT, "A,B", option_types.column_names, "keep only these columns")
    header: tuple[str, ...] = _option(
        (), INPUT, "A,B", option_types.column_names, "name the columns of a file that has no header"
    )
    join: tuple[str, ...] = _repeated(
        tuple,
        INPUT,
        "[SPLIT=][NAME=]PATH",
        option_types.joins,
        "add columns: a table, a list of `name value` lines, a folder or a glob by the image's name; "
        "an array or a list of values by position",
    )
    boxes: str | None = _option(
        None,
        INPUT,
        "FORMAT",
        option_types.one_of(*BOX_FORMATS),
        "a table's coordinates are boxes: xyxy, yxyx, xywh or center_xywh in pixels, or with rel_ before it in shares",
    )
    instance_masks: bool = _switch(INPUT, "also store a mask for each object, from its polygons or run lengths")
    labels: str = _option(
        "", INPUT, "FILE", option_types.path, "the classes in order of id: a file with one name a line, or a dataset"
    )
    labels_from: int = _choice(0, INPUT, (0, 1), "the number by which labels mean the first line of --labels")
    text_encoding: str | None = _option(
        None, INPUT, "NAME", option_types.text_encoding, "the encoding of text files (default: told by content)"
    )
    decimal: str | None = _choice(None, INPUT, (".", ","), "the decimal mark in text files (default: told by content)")
    max_bad: MaxBad = _option(
        MaxBad(), INPUT, "N|P%", option_types.max_bad, "how many bad rows to tolerate (default: 0)"
    )
    skip_missing: bool = _switch(INPUT, "list rows whose file is absent, but not against --max-bad")

    resize: dict[str, tuple[int, int]] = _repeated(
        dict,
        IMAGES,
        "[COLUMN=]SIZE",
        option_types.keyed(option_types.size),
        "224 or WIDTHxHEIGHT (default: the original size)",
    )
    fit: str | None = _choice(
        None,
        IMAGES,
        ("crop", "pad", "stretch", "short-side", "long-side"),
        "how an image meets the size (default: crop, or pad with boxes)",
    )
    no_upscale: bool = _switch(IMAGES, "never enlarge an image")
    encoding: str = _choice("auto", IMAGES, ("auto", "jpeg", "png", "raw"), "how pixels are stored")
    quality: int = _option(90, IMAGES, "1-100", option_types.whole(1, 100), "of JPEGs that are encoded (default: 90)")
    channels: int | None = _choice(
        None, IMAGES, (1, 3, 4), "grey, RGB or RGBA (default: 3 for image files; arrays keep theirs)"
    )
    bit_depth: int | None = _choice(None, IMAGES, (8, 16), "bits a channel (default: 8, or what an input dataset has)")
    ignore_exif: bool = _switch(IMAGES, "leave images as they are stored, not turned upright")
    srgb: bool = _switch(IMAGES, "convert colours to sRGB by each image's ICC profile")
    mask_colors: str = _option(
        "", IMAGES, "FILE", option_types.path, "the id of each colour in masks, one R,G,B a line"
    )

    limit: int | None = _option(None, SPLITS, "N", option_types.whole(1, 10**12), "a trial on N rows of each split")
    seed: int = _option(0, SPLITS, "N", option_types.whole(-(2**63), 2**63 - 1), "of the shuffle (default: 0)")
    no_shuffle: bool = _switch(SPLITS, "keep the input's order")
    split: tuple[tuple[str, float], ...] = _option(
        (),
        SPLITS,
        "NAME=SHARE,...",
        option_types.shares,
        "divide train by a stable hash, as in train=0.8,validation=0.2",
    )
    stratify: bool = _switch(SPLITS, "give each class its share of each split")
    duplicates: str = _choice(
        "keep",
        SPLITS,
        ("keep", "drop", "fail"),
        "for files of identical content: keep and list them, drop all but one copy, or stop",
    )
    keep_together: str = _option("", SPLITS, "COLUMN", tidy, "rows with the same value here stay in one split")

    shards: dict[str, int] = _repeated(
        dict,
        SHARDS,
        "[SPLIT=]N",
        option_types.keyed(option_types.whole(1, limits.SHARDS_PER_SPLIT)),
        "shards in each split (default: by --shard-size)",
    )
    shard_size: int = _option(
        128_000_000, SHARDS, "SIZE", option_types.byte_count, "the size that shards stay near (default: 128MB)"
    )
    balance: str = _choice("count", SHARDS, ("count", "bytes"), "what shards have equal amounts of")
    compression: str = _choice("none", SHARDS, ("none", "gzip"), "of whole shards")

    workers: int | None = _option(
        None,
        RUN,
        "N",
        option_types.whole(1, 1024),
        "processes of a local run (default: as many as cores and memory allow)",
    )
    update: bool = _switch(
        RUN, "bring the dataset in OUT up to date with the input, keeping class ids and splits and reusing records"
    )
    overwrite: bool = _switch(RUN, "replace a different dataset in the output folder")
    dry_run: bool = _switch(RUN, "show the columns, a few rows and the likely size, and write nothing")
    no_wait: bool = _switch(RUN, "return as soon as Dataflow has the job")
    verbose: bool = _switch(RUN, "show Beam's log, and tracebacks")

    @property
    def declared_kinds(self) -> dict[str, Kind]:
        """The kinds that --column states, by column."""
        kinds = {name: parse_kind(written) for name, written in self.column.items()}
        return {name: kind for name, kind in kinds.items() if kind}

    @property
    def declared_split_columns(self) -> list[str]:
        return [name for name, written in self.column.items() if written == option_types.SPLIT]

    def as_arguments(self) -> list[str]:
        """The command-line arguments that give these options."""
        arguments = []
        defaults = Options()
        for name, spec in SPECS.items():
            value = getattr(self, name)
            if value == getattr(defaults, name):
                continue
            if not spec.metavar:
                arguments.append(flag(name))
                continue
            for written in value if spec.repeats and isinstance(value, tuple) else option_types.as_written(value):
                arguments += [f"{flag(name)}={written}"] if written.startswith("-") else [flag(name), written]
        return arguments

    def for_manifest(self) -> dict[str, Any]:
        """The options that shape the dataset, as JSON values. Paths are left out: what they hold counts instead."""
        named = [
            name for name, spec in SPECS.items() if spec.group in (IMAGES, SPLITS, SHARDS) and name != "mask_colors"
        ]
        sizes = {name: list(size) for name, size in self.resize.items()}
        values = {name: getattr(self, name) for name in named} | {"resize": sizes, "split": dict(self.split)}
        values["bit_depth"] = self.bit_depth or 8
        # `keep` and `fail` give the same dataset.
        return values | {"duplicates": "drop" if self.duplicates == "drop" else None}


SPECS: dict[str, Spec] = {option.name: option.metadata["spec"] for option in fields(Options)}

RESHARD_OPTIONS = (
    *("shards", "shard_size", "balance", "compression", "seed", "no_shuffle"),
    *("workers", "overwrite", "no_wait", "verbose"),
)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_options(keywords: Mapping[str, Any]) -> Options:
    read = {}
    for name, value in keywords.items():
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


def _clash(options: Options, stated: set[str]) -> str | None:
    if "" in options.shards and "shard_size" in stated:
        return "--shards and --shard-size both set the number of shards. Use one."
    if options.encoding == "jpeg" and (options.channels == 4 or options.bit_depth == 16):
        return "JPEG holds neither 4 channels nor 16 bits. Use --encoding png or raw."
    if options.fit in ("short-side", "long-side") and any(width != height for width, height in options.resize.values()):
        return f"--fit {options.fit} sets one side. Give --resize one number."
    if any(width * height > limits.PIXELS_PER_IMAGE for width, height in options.resize.values()):
        return f"--resize asks for more than the limit of {limits.PIXELS_PER_IMAGE:,} pixels."
    if not options.resize and (options.fit not in (None, "crop") or options.no_upscale):
        return "--fit and --no-upscale say how to resize. Add --resize."
    if not options.split and (options.stratify or options.keep_together):
        return "--stratify and --keep-together say how to divide rows. Add --split, as in train=0.8,validation=0.2."
    if options.labels_from and not options.labels:
        return "--labels-from says how labels count the lines of --labels. Add --labels FILE."
    return None
