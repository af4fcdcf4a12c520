"""Finding the files of a folder that look like the labels or the splits of its images."""

import re
from typing import NamedTuple

from ....common import storage
from ....records import splits
from ...core import names
from ...core.inputs import name_in
from .inventory import Inventory, stem_of_sidecar
from .tables import Glance, glance_at

_TEXT = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".geojson", ".xml")
_PACKED_TABLES = (".parquet", ".csv.gz", ".xlsx", ".xls", ".ods")
_LABEL_WORD = re.compile(r"anno|label|ground.?truth|bbox|(^|[^a-z])gt([^a-z]|$)")
_SPLIT_FILE = re.compile(
    r"(split|(^|/|_)(test|val|valid|validation)(_?(list|ids?|set))?\d*\.\w+$)[^/]*$", re.IGNORECASE
)
_SIDECARS_SAMPLED = 40
_BYTES_EXAMINED = 200_000
_WORD = re.compile(r"""[^\s,;|"'/\\<>#:=]+""")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?(e-?\d+)?(?![\w.])")


class Unread(NamedTuple):
    """Files that look like labels, relative to the root."""

    tables: list[str]  # Each names many images.
    sidecars: list[str]  # Each has the stem of one image.
    others: list[str]  # Only their names say so.


def agrees_with_folders(inventory: Inventory, path: str) -> bool:
    """Whether a table only lists images, or has a column whose values stand one for one for their folders."""
    glance = glance_at(inventory.candidate(path))
    if glance is None or not glance.rows:
        return False
    column = glance.column or glance.source.info.fields[0]
    paths = [name_in(row.cells.get(column)) for row in glance.rows]
    wanted = set(map(names.stem, paths))
    folder_by_stem = {
        stem: inside
        for inside in inventory.folders
        for stem in wanted.intersection(map(names.stem, inventory.images(inside)))
    }
    folders = [names.base_name(each.rpartition("/")[0] or folder_by_stem.get(names.stem(each), "")) for each in paths]
    others = [name for name in glance.source.info.fields if name != column]
    for name in others:
        values = [str(row.cells.get(name)) for row in glance.rows]
        is_one_for_one = len(set(zip(folders, values, strict=True))) == len(set(folders)) == len(set(values))
        if is_one_for_one and (values == folders or len(set(folders)) < len(folders)):
            return True
    return all(names.like(names.ID, name) for name in others)


def names_splits(inventory: Inventory, path: str) -> bool:
    if splits.is_held_out(splits.named_in_path(path)) or _SPLIT_FILE.search(names.base_name(path)):
        return True
    words = set(_WORD.findall(head(inventory, path).lower())) - set(
        map(str.lower, map(names.base_name, inventory.folders))
    )
    first_line = head(inventory, path).lower().partition("\n")[0]
    return any(map(splits.is_held_out, words & splits.WELL_KNOWN)) or any(
        names.like(names.PERHAPS_SPLIT, word) for word in _WORD.findall(first_line)
    )


def split_lists(inventory: Inventory) -> list[str]:
    """The files that list some of the images and name a split, in their name or their lines."""
    # A file that is named for holding the splits may well know the images only by their numbers.
    by_name = (path for _, paths in inventory.others(_TEXT + _PACKED_TABLES + (".mat",)) for path in paths)
    found = list(dict.fromkeys([*find_unread(inventory, "").tables, *filter(_SPLIT_FILE.search, by_name)]))
    if not any(names_splits(inventory, path) for path in found):
        return []
    return [path for path in found if splits.named_in_path(path) or names_splits(inventory, path)]


def find_unread(inventory: Inventory, images_inside: str) -> Unread:
    """Looks for files about the images under one folder."""
    images = inventory.images_under[images_inside]
    words_by_table: dict[str, list[set[str]]] = {}
    groups, found = [], Unread([], [], [])
    for inside, paths in inventory.others():
        paths = list(filter(names.may_hold_annotations, paths))
        groups.append([path for path in paths if not names.is_dicom(path)])  # An image may be made from that.
        if not paths:
            continue
        for path in inventory.for_many_images(inside, paths):
            if path.lower().endswith(_PACKED_TABLES):
                found.tables.append(path)
            elif path.lower().endswith(_TEXT):
                words_by_table[path] = [_words(line) for line in head(inventory, path).splitlines()]
            is_not_text = path not in words_by_table
            has_a_line_per_image = len(words_by_table.get(path, ())) == images
            is_named_like_labels = _LABEL_WORD.search(path.lower()) and not path.endswith(".pbtxt")
            if (has_a_line_per_image or is_not_text or len(paths) > 2) and is_named_like_labels:
                found.others.append(path)
    samples = [paths[:: len(paths) // _SIDECARS_SAMPLED + 1] for paths in groups]
    wanted = {stem_of_sidecar(path) for paths in samples for path in paths}
    wanted.update(word for lines in words_by_table.values() for words in lines for word in words)
    stems = inventory.stems_among(wanted, images_inside) if wanted else set()
    sidecar_count = 0
    for paths, sample in zip(groups, samples, strict=True):
        matching = [path for path in sample if stem_of_sidecar(path) in stems]
        found.sidecars.extend(matching)
        sidecar_count += len(paths) * len(matching) // max(len(sample), 1)
    if sidecar_count * 2 < min(images, _SIDECARS_SAMPLED):
        found.sidecars.clear()
    for path, lines in words_by_table.items():
        named = stems.intersection(word for words in lines for word in words)
        if stem_of_sidecar(path) not in stems and len(named) >= min(3, max(min(images, len(lines)) // 2, 1)):
            found.tables.append(path)
    return found


def head(inventory: Inventory, path: str) -> str:
    """Names are nearly always ASCII, so the encoding hardly matters, once UTF-16's zeros are gone."""
    info = storage.stat(inventory.path_of(path))
    data = storage.read(inventory.path_of(path), 0, _BYTES_EXAMINED) if info and info.regular else b""
    return data.replace(b"\0", b"").decode(errors="replace")


def _words(line: str) -> set[str]:
    """The words that may be stems of images. A bare word counts only where a row's id would be."""
    words = _WORD.findall(line)
    with_spaces = (
        names.base_name(cell.replace("\\", "/")) for cell in re.findall(r'[^,;\t|"<>]+', line) if " " in cell
    )
    return {*words[:2], *(names.stem(word.strip()) for word in (*words, *with_spaces) if names.is_image(word))}


def is_caption(inventory: Inventory, path: str) -> bool:
    """KITTI's and DOTA's files are .txt too, and hold mostly numbers."""
    text = head(inventory, path)[:2000]
    return names.is_text_file(path) and len(_NUMBER.findall(text)) * 2 < len(text.split())


def is_plain_table(inventory: Inventory, path: str) -> bool:
    """Whether it could be an input or a join, as opposed to annotations in a format that is not read."""
    if not path.lower().endswith(_TEXT + _PACKED_TABLES) or path.lower().endswith(".xml"):
        return False
    glance = glance_at(inventory.candidate(path))
    return not _holds_objects(glance) if glance else path.lower().endswith((".csv", ".tsv", ".txt", *_PACKED_TABLES))


def lists_only_paths(inventory: Inventory, path: str) -> bool:
    """Whether each line is one path that has a folder."""
    lines = head(inventory, path).splitlines()[1:20]
    return bool(lines) and all("/" in line and not re.search(r"[,;\t]| \d+$", line) for line in lines)


def _holds_objects(glance: Glance) -> bool:
    """Whether its rows hold objects in some tool's own way, which would be stored as mere text."""
    info = glance.source.info
    cells = [cell for row in glance.rows for cell in row.cells.values()]
    if info.has_guessed_names:
        return any(len(_NUMBER.findall(str(cell))) >= 4 for cell in cells)
    nested = (cell for cell in cells if isinstance(cell, list | dict))
    return any(isinstance(cell, dict) or any(isinstance(item, dict) for item in cell) for cell in nested)
