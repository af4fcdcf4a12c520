"""Stopping a build that would pass over the only labels, or the only splits, that its images have."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ....common import storage
from ....common.errors import Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import some_of
from ....records import splits
from ...core import names
from ..detection.rows import UNREAD_FORMAT
from ..detection.table_columns import find_box_columns
from .image_sets import WITHOUT_LABELS
from .inventory import Inventory, stem_of_sidecar
from .tables import Glance, glance_at

_TEXT = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".geojson", ".xml")
_PACKED_TABLES = (".parquet", ".csv.gz", ".xlsx", ".xls", ".ods")
_MADE_FROM_IMAGES = (".npy", ".npz", ".dcm")  # Such a file with an image's stem is no label of it.
_LABEL_WORD = re.compile(r"anno|label|ground.?truth|bbox|(^|[^a-z])gt([^a-z]|$)")
_SIDECARS_SAMPLED = 40
_BYTES_EXAMINED = 200_000
_WORD = re.compile(r"""[^\s,;|"'/\\<>#:=]+""")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?(e-?\d+)?(?![\w.])")
_MOST_OFFERS = 3


class Unread(NamedTuple):
    """Files that look like labels, relative to the root."""

    tables: list[str]  # Each names many images.
    sidecars: list[str]  # Each has the stem of one image.
    others: list[str]  # Only their names say so.


def check_unlabelled(inventory: Inventory, doubt: UnclearInput | None = None) -> None:
    """For images that would have no labels. A `doubt` about their folders is then told together with this."""
    unread = _find(inventory, "")
    if not any(unread):
        return
    suggestions = list(_table_suggestions(inventory, unread.tables))
    if unread.sidecars and _is_caption(inventory, unread.sidecars[0]):
        suggestions.append(
            Suggestion("To store them as captions", options={"join": [f"caption={inventory.root.name}"]})
        )
    if not unread.tables and not unread.sidecars and len(unread.others) == 1 and unread.others[0].endswith(".txt"):
        by_position = {"join": [f"label={inventory.name_of(unread.others[0])}"]}
        suggestions.append(
            Suggestion("If it has a label for each image, in the order of their names", options=by_position)
        )
    problem = _passed_over(inventory, unread.tables or unread.sidecars or unread.others)
    if not suggestions:
        problem = problem.followed_by([UNREAD_FORMAT])
    if doubt:
        problem = problem.followed_by([doubt.message], " Also, ")
        suggestions += (each for each in doubt.suggestions if each is not WITHOUT_LABELS)
    raise UnclearInput(problem, [*suggestions, WITHOUT_LABELS])


def check_unlabelled_split(inventory: Inventory, inside: str, split: str) -> None:
    """For a split without class folders, beside others that have them."""
    if tables := _find(inventory, inside).tables:
        joins = [
            Suggestion(
                f"To take the labels of {split} from it", options={"join": [f"{split}={inventory.name_of(tables[0])}"]}
            )
        ]
        # A file without a header is taken to have the label after the image's name.
        width = len(re.split(r"[\t,; ]+", _head(inventory, tables[0]).strip().partition("\n")[0].strip()))
        header = ["image", "label", *(f"column_{number + 1}" for number in range(2, width))]
        second = {"join": [f"{split}=label={inventory.name_of(tables[0])}"], "header": header}
        joins.append(Suggestion(f"If its second column holds the labels of {split}", options=second))
        raise UnclearInput(_passed_over(inventory, tables), joins)


def check_split_lists(inventory: Inventory) -> None:
    """For images without splits, beside files that list some of them and name a split, in their name or their lines."""
    found = _find(inventory, "").tables
    if any(_names_splits(inventory, path) for path in found):
        tables = [path for path in found if splits.named_in_path(path) or _names_splits(inventory, path)]
        suggestions = list(_table_suggestions(inventory, tables))
        all_train = Suggestion(
            "To put every image in train", inventory.root.named_as, (f"train={inventory.root.name}",)
        )
        text = "{input} has files that name splits ({files}), and all its images would go to train."
        problem = Message.error("splits-unread", text, input=inventory.root.name, files=some_of(tables, 3))
        raise UnclearInput(problem, [*suggestions, all_train])


def _names_splits(inventory: Inventory, path: str) -> bool:
    if splits.is_held_out(splits.named_in_path(path)) or "split" in names.base_name(path).lower():
        return True
    words = set(_WORD.findall(_head(inventory, path).lower())) - set(
        map(str.lower, map(names.base_name, inventory.folders))
    )
    first_line = _head(inventory, path).lower().partition("\n")[0]
    return any(map(splits.is_held_out, words & splits.WELL_KNOWN)) or any(
        names.like(names.PERHAPS_SPLIT, word) for word in _WORD.findall(first_line)
    )


def _passed_over(inventory: Inventory, paths: Sequence[str]) -> Message:
    text = "{input} has annotation files that would be passed over ({files})."
    return Message.error("labels-unread", text, input=inventory.root.name, files=some_of(paths, 3))


def _find(inventory: Inventory, images_inside: str) -> Unread:
    """Looks for files about the images under one folder."""
    images = inventory.images_under[images_inside]
    words_by_table: dict[str, list[set[str]]] = {}
    groups, found = [], Unread([], [], [])
    for inside, paths in inventory.others():
        paths = list(filter(names.may_hold_annotations, paths))
        groups.append([path for path in paths if not path.lower().endswith(_MADE_FROM_IMAGES)])
        for path in inventory.for_many_images(inside, paths) if paths else ():
            if path.lower().endswith(_PACKED_TABLES):
                found.tables.append(path)
            elif path.lower().endswith(_TEXT):
                words_by_table[path] = [_words(line) for line in _head(inventory, path).splitlines()]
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


def _head(inventory: Inventory, path: str) -> str:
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


def _is_caption(inventory: Inventory, path: str) -> bool:
    """KITTI's and DOTA's files are .txt too, and hold mostly numbers."""
    text = _head(inventory, path)[:2000]
    return names.is_text_file(path) and len(_NUMBER.findall(text)) * 2 < len(text.split())


def _table_suggestions(inventory: Inventory, tables: Sequence[str]) -> Iterator[Suggestion]:
    """Tables that differ only in their split go together."""
    groups: dict[str, list[str]] = {}
    for path in tables:
        groups.setdefault(path.lower().replace(splits.named_in_path(path), ""), []).append(path)
    glances = (
        (group, glance_at(inventory.candidate(group[0])))
        for group in groups.values()
        if not group[0].lower().endswith(".xml")
    )
    usable = ((group, glance) for group, glance in glances if glance and not _holds_objects(glance))
    for group, glance in islice(usable, _MOST_OFFERS):
        inputs = tuple(f"{splits.named_in_path(path)}={inventory.name_of(path)}".removeprefix("=") for path in group)
        rows = Suggestion(f"To read the rows of {some_of(group, 3)}", inventory.root.named_as, inputs)
        fields = glance.source.info.fields
        for box_format in ("xywh", "xyxy"):
            if find_box_columns(fields, box_format):
                yield rows._replace(
                    purpose=f"If the boxes in {some_of(group, 3)} are {box_format}", options={"boxes": box_format}
                )
        if (
            len(fields) == 1
            and all("/" in str(row.cells[fields[0]]) for row in glance.rows)
            and inventory.image_folders("")
        ):
            yield rows._replace(
                purpose=f"{rows.purpose}, with each image's folder as its class", options={"from_path": "{label}/*"}
            )
        yield rows
        if not glance.column:  # Only the images can tell which of its columns holds their ids.
            labelled = [path for path in group if not splits.may_be_unlabelled(splits.named_in_path(path))]
            joins = [
                f"{splits.named_in_path(path) if labelled[1:] else ''}={inventory.name_of(path)}".removeprefix("=")
                for path in labelled
            ]
            # Without a folder of their own, the test images would go to train.
            if joins and (labelled == group or any(map(splits.named_in_folders, inventory.folders))):
                yield Suggestion(f"To add the columns of {some_of(labelled, 3)} to the images", options={"join": joins})


def _holds_objects(glance: Glance) -> bool:
    """Whether its rows hold objects in some tool's own way, which would be stored as mere text."""
    info = glance.source.info
    cells = [cell for row in glance.rows for cell in row.cells.values()]
    if info.has_guessed_names:
        return any(len(_NUMBER.findall(str(cell))) >= 4 for cell in cells)
    nested = (cell for cell in cells if isinstance(cell, list | dict))
    return any(isinstance(cell, dict) or any(isinstance(item, dict) for item in cell) for cell in nested)
