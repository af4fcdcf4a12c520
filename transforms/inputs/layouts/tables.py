"""A folder whose table lists its images: Hugging Face's metadata file, or the only table that there is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ....records import splits
from ...core import names
from ...core.cells import Embedded
from ...core.files import Locator, extensions_in, first_existing
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.source import Piece, Source, SourceRow, all_rows
from ..candidate import Candidate
from ..formats import format_of
from ..reshape import WrappingSource
from ..tables import workbooks
from .image_sets import ImageSet, find_image_sets
from .inventory import Inventory
from .reading import Evidence, Reading

_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_LONE_TABLES = (".csv", ".tsv", ".jsonl", ".csv.gz", *workbooks.EXTENSIONS)
_ROWS_SAMPLED = 200
_SPLITS_FROM_PATHS = Message.note(
    "splits-from-paths",
    "{count:table takes|tables take} each row's split from the folder of its image",
    "for one split, write its name first, as in train=INPUT",
)


class Glance(NamedTuple):
    source: Source
    rows: list[SourceRow]
    column: str  # The column that names the images, by file name or id. It is empty if there is none.
    leads_to_files: bool


def glance_at(table: Candidate) -> Glance | None:
    """Returns None for a file that cannot be read as a table."""
    try:
        source = next(format_of(table).open([table]))
        if isinstance(source, Candidate):
            return None
        rows = [row for row in islice(all_rows(source), _ROWS_SAMPLED) if not row.problem]
    except (ShardwrightError, OSError):
        return None
    locator, with_names = Locator(table.folder, table.options.strip_prefix, extensions_in(table.folder)), ""
    for column in source.info.fields:
        values = [value for row in rows if isinstance(value := row.cells.get(column), str | int | Embedded)]
        are_names = any(isinstance(value, Embedded) or names.is_data_file(str(value)) for value in values)
        may_be_ids = names.like(names.PATH, column) or names.like(names.ID, column) or column == source.info.fields[0]
        if (are_names or may_be_ids) and first_existing(map(name_in, values), locator):
            return Glance(source, rows, column, True)
        with_names = with_names or (column if are_names else "")
    return Glance(source, rows, with_names, False)


def readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    root = inventory.root
    found: dict[str, str] = {}  # The metadata file, by its folder.
    for inside, paths in inventory.others((".jsonl", ".csv", ".parquet")):
        path = next((inside + name for name in _METADATA_FILES if inside + name in paths), None)
        if path and not inside.startswith(tuple(found)):
            glance = glance_at(inventory.candidate(path))
            # One that cannot be read is chosen too, because opening it says what is wrong.
            if is_named or not glance or glance.column or root.options.image_root or not inventory.images_under[inside]:
                found[inside] = path
    for inside, path in found.items():
        if inventory.images_under[inside] or not inventory.images_under[""]:
            evidence = Evidence.DECLARED if _explains_its_part(inventory, inside) else Evidence.BESIDE
            yield Reading("metadata", evidence, "images", (inside,), partial(_open, inventory, inside, path), (path,))
    if not found:
        yield from _lone_table(inventory, is_named)


def _image_sets(inventory: Inventory) -> list[ImageSet]:
    try:
        return find_image_sets(inventory)
    except ShardwrightError:
        return []


def _explains_its_part(inventory: Inventory, inside: str) -> bool:
    """Whether a folder has most of the images, or is one of the splits. A class folder is neither."""
    if splits.named_in_path(inside):
        return any(each.inside.startswith(inside) for each in _image_sets(inventory))
    return inventory.images_under[inside] * 3 >= inventory.images_under[""] * 2


def _lone_table(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    root, inside = inventory.root, ""
    while len(inventory.folders[inside].subfolders) == 1 and not inventory.others_in(inside, _LONE_TABLES):
        inside += f"{inventory.folders[inside].subfolders[0]}/"
    paths = [path for path in inventory.others_in(inside, _LONE_TABLES) if names.may_hold_annotations(path)]
    if len(paths) != 1:
        return
    reading = Reading(
        "metadata", Evidence.LAST_RESORT, "images", ("",), partial(_open, inventory, inside, paths[0]), tuple(paths)
    )
    has_classes = sum(not names.is_image_folder(name) for name in inventory.image_folders(inside)) > 1
    if is_named or not inventory.images_under[""]:
        yield reading
    elif not has_classes and not names.base_name(paths[0]).startswith("_"):
        glance = glance_at(inventory.candidate(paths[0]))
        # A table of a few of the images, such as a list of faulty ones, does not explain the folder.
        half = -(-inventory.images_under[""] // 2)
        if (
            glance
            and (glance.leads_to_files or root.options.image_root)
            and list(islice(all_rows(glance.source), half - 1, half))
        ):
            yield reading._replace(evidence=Evidence.RESEMBLING)


def _open(inventory: Inventory, inside: str, path: str) -> Iterator[Source | Candidate]:
    table = replace(inventory.candidate(path), found_in="")
    sets = [each for each in _image_sets(inventory) if each.outer.startswith(inside) and each.outer != inside]
    exact = [name for name in inventory.image_folders(inside) if name.lower() in splits.WELL_KNOWN]
    if not sets and len(exact) > 1:  # The table need not list the other folders beside them.
        sets = [ImageSet(f"{inside}{name}/", name.lower(), f"{inside}{name}/") for name in exact]
    glance = glance_at(table) if sets and not inventory.root.stated_split else None
    if not glance or not glance.column or any(names.like(names.SPLIT, name) for name in glance.source.info.fields):
        yield table
        return
    info = glance.source.info
    info = replace(
        info, layout=format_of(table).name, opened=(table.path,), notes=(*info.notes, Note(_SPLITS_FROM_PATHS, path))
    )
    yield _SplitByFolder(info, glance.source, glance.column, [(each.outer[len(inside) :], each.split) for each in sets])


@dataclass(frozen=True)
class _SplitByFolder(WrappingSource):
    column: str
    folders: Sequence[tuple[str, str]]  # Each with its split.

    def read(self, piece: Piece) -> Iterator[SourceRow | Note]:
        for item in self.inner.read(piece):
            if isinstance(item, SourceRow):
                name = name_in(item.cells.get(self.column)).removeprefix("./")
                item = item._replace(
                    split=next((split for folder, split in self.folders if name.startswith(folder)), "")
                )
            yield item
