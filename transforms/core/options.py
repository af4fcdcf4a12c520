"""Every option of a build, declared once. The command line, `build` and the Flex Template follow from this."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ...common import limits, storage
from ...common.errors import Suggestion
from ...common.messages import flag
from ...common.text import byte_count, tidy
from ...records import splits
from ...records.box_formats import BOX_FORMATS
from ...records.schema import Kind, parse_kind
from . import option_types, path_columns
from .functions import UserFunction, read_function
from .objects import Wanted
from .option_types import MaxBad, TileSize

# What an option affects decides whether the manifest records it, and which transforms take it.
INPUT, IMAGES, SPLITS, SHARDS, RUN = "input", "images", "splits", "shards", "running"
LAYOUTS = (
    "classes",
    "images",
    "metadata",
    "data",
    "coco",
    "voc",
    "yolo",
    "yolo-pose",
    "yolo-seg",
    "roboflow-csv",
    "labelme",
    "dota",
)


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
    layout: str | None = _option(
        None,
        INPUT,
        "NAME",
        option_types.one_of(*LAYOUTS),
        f"what the input folders are: {', '.join(LAYOUTS)} (default: recognised)",
    )
    from_path: str = _option(
        "",
        INPUT,
        "PATTERN",
        path_columns.read_pattern,
        "make columns from each image's path, as in '{split}/*/{label}/*' or '{label}.*.jpg'",
    )
    files: dict[str, str] = _repeated(
        dict,
        INPUT,
        "NAME=PATTERN",
        option_types.column_values(path_columns.read_file_pattern),
        "make a column from the files that match, as in 'mask={split}/labels/{_n}.png'; "
        "each file that matches the first pattern makes one record",
    )
    image_root: dict[str, tuple[str, ...]] = _repeated(
        dict,
        INPUT,
        "[SPLIT=]DIR",
        option_types.folders_by_split,
        "the folder, or glob of folders, where a table's paths start (default: the table's own)",
    )
    strip_prefix: tuple[str, ...] = _repeated(
        tuple,
        INPUT,
        "PREFIX",
        option_types.prefixes,
        "remove this prefix from a table's paths",
    )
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
        "make one label column out of columns of 0 and 1",
    )
    map: UserFunction | None = _option(
        None,
        INPUT,
        "FILE.py:NAME",
        read_function,
        "change, split or drop each row with your function(row)",
    )
    map_image: UserFunction | None = _option(
        None,
        INPUT,
        "FILE.py:NAME",
        read_function,
        "change or drop each image with your function(pixels, row)",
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
        "add columns from a table, folder or array, as in labels.csv or mask=masks",
    )
    boxes: str | None = _option(
        None,
        INPUT,
        "FORMAT",
        option_types.one_of(*BOX_FORMATS),
        "read a table's coordinates as boxes: xyxy, yxyx, xywh or center_xywh, with rel_ before it for fractions",
    )
    instance_masks: bool = _switch(INPUT, "also store a mask for each object, from its polygons or run lengths")
    keypoints: bool = _switch(INPUT, "also store each object's keypoints")
    oriented_boxes: bool = _switch(INPUT, "also store the four corners of each object's rotated box")
    run_lengths: str | None = _option(
        None,
        INPUT,
        "ORDER",
        option_types.one_of("columns", "rows"),
        "draw a table's run lengths as masks, down the `columns` as Kaggle does, or along the `rows`",
    )
    labels: str = _option(
        "", INPUT, "FILE", option_types.path, "the classes in order of id: a file with one name a line, or a dataset"
    )
    labels_from: int | None = _choice(
        None, INPUT, (0, 1), "whether the label 0 or the label 1 means the first line of --labels (default: 0)"
    )
    class_map: str = _option(
        "",
        INPUT,
        "FILE",
        option_types.class_map,
        "rename, merge or drop classes by a table of old,new names",
    )
    keep_classes: tuple[str, ...] = _option(
        (), INPUT, "A,B", option_types.class_names, "keep only these classes, with ids in this order, after --class-map"
    )
    corrections: str = _option(
        "", INPUT, "FILE", option_types.path, "overrule labels by a table of file,label; a blank label drops the row"
    )
    text_encoding: str | None = _option(
        None,
        INPUT,
        "NAME",
        option_types.text_encoding,
        "the encoding of text files, such as shift_jis (default: detected)",
    )
    decimal: str | None = _choice(None, INPUT, (".", ","), "the decimal mark in text files (default: detected)")
    max_bad: MaxBad = _option(
        MaxBad(),
        INPUT,
        "N|P%",
        option_types.max_bad,
        "go on with up to this many bad rows, which are listed in rejected.csv (default: 0)",
    )
    skip_missing: bool = _switch(INPUT, "skip and list rows whose file is missing, whatever --max-bad is")
    allow_unlabelled: bool = _switch(INPUT, "keep rows that have no label or mask")

    resize: dict[str, tuple[int, int]] = _repeated(
        dict,
        IMAGES,
        "[COLUMN=]SIZE",
        option_types.keyed(option_types.size),
        "resize images, as in 224 or 640x480 (default: keep their size)",
    )
    fit: str | None = _choice(
        None,
        IMAGES,
        ("crop", "pad", "stretch", "short-side", "long-side"),
        "how to resize an image of another shape (default: crop, or pad with boxes or masks)",
    )
    no_upscale: bool = _switch(IMAGES, "never enlarge an image")
    encoding: str = _choice("auto", IMAGES, ("auto", "jpeg", "png", "raw"), "how pixels are stored")
    quality: int = _option(
        90,
        IMAGES,
        "1-100",
        option_types.whole(1, 100),
        "the JPEG quality of images that are encoded again (default: 90)",
    )
    channels: int | None = _choice(
        None, IMAGES, (1, 3, 4), "store images as grey, RGB or RGBA (default: 3; arrays and datasets keep theirs)"
    )
    bit_depth: int | None = _choice(
        None, IMAGES, (8, 16), "the bits in each channel (default: 8; datasets keep theirs)"
    )
    window: tuple[float, float] | None = _option(
        None,
        IMAGES,
        "LOW,HIGH",
        option_types.window,
        "map this range of values onto black to white, for DICOM and other images of more than 8 bits",
    )
    bands: str | tuple[int, ...] | None = _option(
        None,
        IMAGES,
        "all|N,N,...",
        option_types.bands,
        "store these bands of TIFFs or arrays, counted from 1, with their own values and dtype",
    )
    tile: TileSize | None = _option(
        None,
        IMAGES,
        "SIZE",
        lambda value: TileSize(*option_types.size(value)),
        "cut images, masks and objects into tiles of this size",
    )
    tile_overlap: int = _option(
        0, IMAGES, "N", option_types.whole(0, 99_999), "the pixels that neighbouring tiles share (default: 0)"
    )
    empty_tiles: str = _choice("keep", IMAGES, ("keep", "drop"), "what to do with tiles that show nothing")
    ignore_exif: bool = _switch(IMAGES, "do not rotate images by their EXIF orientation")
    keep_metadata: bool = _switch(
        IMAGES, "keep the EXIF, comments and trailing bytes of files that are stored unchanged"
    )
    srgb: bool = _switch(IMAGES, "convert colours to sRGB by each image's ICC profile")
    mask_colors: str = _option(
        "", IMAGES, "FILE", option_types.path, "turn colour masks into ids, by a file with one R,G,B a line"
    )

    limit: int | None = _option(
        None, SPLITS, "N", option_types.whole(1, 10**12), "build a trial from only N rows of each split"
    )
    seed: int = _option(0, SPLITS, "N", option_types.whole(-(2**63), 2**63 - 1), "the seed of the shuffle (default: 0)")
    no_shuffle: bool = _switch(SPLITS, "keep the input's order")
    split: tuple[tuple[str, float], ...] = _option(
        (),
        SPLITS,
        "NAME=SHARE,...",
        option_types.shares,
        "divide the training rows into splits, as in train=0.8,validation=0.2",
    )
    stratify: bool = _switch(SPLITS, "with --split, give every split the same mix of classes")
    duplicates: str = _choice(
        "drop-leaks",
        SPLITS,
        ("drop-leaks", "keep", "drop", "fail"),
        "what to do with identical files; drop-leaks leaves out only the training copies of held-out files",
    )
    similar: bool = _switch(SPLITS, "count lookalikes as duplicates")
    keep_together: str = _option(
        "",
        SPLITS,
        "COLUMN",
        tidy,
        "with --split, never part rows that agree in this column; `none` keeps only identical files together",
    )

    shards: dict[str, int] = _repeated(
        dict,
        SHARDS,
        "[SPLIT=]N",
        option_types.keyed(option_types.whole(1, limits.SHARDS_PER_SPLIT)),
        "the number of shards in each split (default: as --shard-size needs)",
    )
    shard_size: int = _option(
        128_000_000, SHARDS, "SIZE", byte_count, "the size to aim for in each shard (default: 128MB)"
    )
    balance: str = _choice("count", SHARDS, ("count", "bytes"), "give shards equal numbers of records, or of bytes")
    compression: str = _choice("none", SHARDS, ("none", "gzip"), "compress each shard")

    workers: int | None = _option(
        None,
        RUN,
        "N",
        option_types.whole(1, 1024),
        "the number of local worker processes (default: as many as cores and memory allow)",
    )
    update: bool = _switch(RUN, "bring OUT up to date, keeping class ids and splits")
    append: bool = _switch(RUN, "with --update, keep the records that the input does not name")
    max_removed: MaxBad | None = _option(
        None,
        RUN,
        "N|P%",
        option_types.max_bad,
        "with --update, change nothing if more records than this would leave (default: 50%)",
    )
    keep_versions: int | None = _option(
        None,
        RUN,
        "N",
        option_types.whole(1, 1_000_000),
        "how many of the newest versions stay, besides tagged ones (default: 3 with --update, otherwise 1)",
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

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.instance_masks, self.keypoints, self.oriented_boxes)

    @property
    def columns_to_read(self) -> tuple[str, ...]:
        """The names, before --rename, of the only columns that a file need give. It is empty if any may be needed."""
        if self.map or self.map_image or self.boxes or self.run_lengths or self.combine:
            return ()
        return (*self.select, *(old for old, new in self.rename.items() if new in self.select))

    @property
    def group_column(self) -> str:
        return "" if self.keep_together == "none" else self.keep_together

    @property
    def encodes_anew(self) -> bool:
        """Nothing tells when a file that --map-image reads has changed, so --overwrite trusts no old pixels."""
        return self.overwrite and self.map_image is not None

    @property
    def renumbers_classes(self) -> bool:
        """Whether an update is told to give up the old ids."""
        return bool(self.overwrite and self.keep_classes and not self.append)

    @property
    def most_pixels(self) -> int:
        return limits.SCENE_PIXELS if self.tile else limits.PIXELS_PER_IMAGE

    def may_be_unlabelled(self, split: str) -> bool:
        return self.allow_unlabelled or splits.may_be_unlabelled(split)

    @property
    def class_map_file(self) -> str:
        """It is empty where the map was given as a dict."""
        return "" if self.class_map.startswith("{") and self.class_map.endswith("}") else self.class_map

    @property
    def named_files(self) -> list[str]:
        """The paths of the files that options name, other than those of --join."""
        functions = [function.path for function in (self.map, self.map_image) if function]
        paths = (self.labels, self.class_map_file, self.corrections, self.mask_colors, *functions)
        return [storage.input_path(path) for path in paths if path]

    def as_written(self) -> dict[str, list[str]]:
        """The options that differ from the defaults, each with its values as the command line spells them."""
        written = {}
        defaults = Options()
        for name, spec in SPECS.items():
            value = getattr(self, name)
            if value == getattr(defaults, name):
                continue
            if not spec.metavar:
                written[name] = list[str]()
            elif spec.repeats and isinstance(value, tuple):
                written[name] = list(value)
            else:
                written[name] = option_types.as_written(value)
        return written

    def as_arguments(self) -> list[str]:
        arguments = []
        for name, values in self.as_written().items():
            if not values:
                arguments.append(flag(name))
            for value in values:
                arguments += [f"{flag(name)}={value}"] if value.startswith("-") else [flag(name), value]
        return arguments

    def for_manifest(self) -> dict[str, Any]:
        """The options that shape the dataset, as JSON values. Paths are left out: what they hold counts instead."""
        shaping = (name for name, spec in SPECS.items() if spec.group in (IMAGES, SPLITS, SHARDS))
        named = [name for name in shaping if name not in RECIPE_OPTIONS]
        sizes = {name: list(size) for name, size in self.resize.items()}
        values = {name: getattr(self, name) for name in named} | {"resize": sizes, "split": dict(self.split)}
        values = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
        values["bit_depth"] = self.bit_depth or 8
        if not self.tile:
            values |= {"tile_overlap": None, "empty_tiles": None}
        # An update may change between the other choices, which leave out nothing but leaks.
        return values | {"duplicates": "drop" if self.duplicates == "drop" else None}


SPECS: dict[str, Spec] = {option.name: option.metadata["spec"] for option in fields(Options)}
ALLOW_UNLABELLED = Suggestion("To store the rows that lack it", options={"allow_unlabelled": True})

# The manifest's recipe keeps these. Each changes what is stored, and `for_manifest` has none of them.
RECIPE_OPTIONS = (
    *(
        "files",
        "from_path",
        "column",
        "rename",
        "combine",
        "map",
        "map_image",
        "select",
        "join",
        "boxes",
        "instance_masks",
    ),
    *("labels", "labels_from", "class_map", "keep_classes", "mask_colors", "allow_unlabelled", "similar"),
    *("keypoints", "oriented_boxes", "run_lengths", "keep_metadata", "corrections"),
)
RESHARD_OPTIONS = (
    *("shards", "shard_size", "balance", "compression", "seed", "no_shuffle"),
    *("workers", "overwrite", "keep_versions", "no_wait", "verbose"),
)
