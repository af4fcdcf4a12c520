"""Noticing the annotation files that reading a folder as plain images would pass over."""

import re
from collections.abc import Iterator, Sequence

from ...common import storage
from ...common.errors import Suggestion, UnclearInput
from ...common.text import printable, some_of
from ...records import splits
from ..core import names
from . import workbooks
from .folder_layout import ImageSet
from .folder_tree import FOLDERS_EXAMINED, FolderTree

_TEXT_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".json", ".xml")
_BINARY_TABLES = (".parquet", ".csv.gz", *workbooks.EXTENSIONS)
_SIDECARS = (".txt", ".caption", ".xml", ".json")
_NOT_ANNOTATIONS = re.compile("readme|licen[cs]e|sample_?submission", re.IGNORECASE)
_FILES_EXAMINED = 40
_BYTES_EXAMINED = 200_000
_WORD = re.compile(r"""[^\s,;|"'/\\<>#]+""")


def check_annotations(tree: FolderTree, sets: Sequence[ImageSet], is_labelled: bool) -> None:
    """Stops if the images would lose their only labels, or their splits. Any other such file is counted in a note."""
    root = tree.root
    if root.options.join or root.stated_split or root.insists_on_images or root.insists_on_classes:
        return
    files = list(dict.fromkeys(_other_files(tree, sets)))
    if not files:
        return
    stems = _image_stems(tree, sets)
    sidecars = [path for path in files if path.lower().endswith(_SIDECARS) and _stem(path) in stems]
    others = [path for path in files if path not in set(sidecars[:_FILES_EXAMINED]) and _stem(path) not in stems]
    tables = [path for path in others[:_FILES_EXAMINED] if _names_images(tree.path_of(path), stems)]
    if is_labelled:
        has_splits = any(each.split for each in sets)
        tables = [] if has_splits else [path for path in tables if splits.named_in_path(path)]
        if len({splits.named_in_path(path) for path in tables}) < 2:
            return
        sidecars = []
    if not tables and len(sidecars) * 2 < min(len(stems), _FILES_EXAMINED):
        return
    suggestions = list(_table_suggestions(tree, tables))
    problem = (
        f"{printable(root.name)} has annotation files that would be passed over: {some_of(tables or sidecars, 3)}."
    )
    if sidecars and _is_caption(tree.path_of(sidecars[0])):
        suggestions.append(Suggestion("To store them as captions", options={"join": [f"caption={root.name}"]}))
    elif sidecars or all(path.lower().endswith((".json", ".xml")) for path in tables):
        problem += " They are neither COCO nor Pascal VOC. YOLO labels belong in `labels` beside `images`."
    raise UnclearInput(problem, [*suggestions, root.insist_on_images("To build from the images alone")])


def split_table_suggestions(tree: FolderTree, inside: str) -> Iterator[Suggestion]:
    """For tables such as Train.csv and Test.csv that lie beside folders of unclear meaning."""
    files = [name for name in tree.listing(inside).files if name.lower().endswith(_TEXT_TABLES + _BINARY_TABLES)]
    return _table_suggestions(tree, [inside + name for name in files if splits.named_in_path(name)])


def _other_files(tree: FolderTree, sets: Sequence[ImageSet]) -> Iterator[str]:
    """The possible annotation files in the sets' folders, in those above them, and in their imageless subfolders."""
    folders = {"/".join([*each.inside.split("/")[:depth], ""]) for each in sets for depth in range(9)}
    folders = {each.inside for each in sets} | {name for name in folders if not name.endswith("//") and name != "/"}
    for inside in sorted(folders):
        files = [inside + name for name in tree.listing(inside).files]
        imageless = [name for name in tree.listing(inside).folders if name not in set(tree.image_folders(inside))]
        for name in imageless[:FOLDERS_EXAMINED]:
            files += tree.first_files(f"{inside}{name}/", _FILES_EXAMINED)
        for path in files:
            name = names.base_name(path)
            if name.lower().endswith(_TEXT_TABLES + _BINARY_TABLES + _SIDECARS) and not _NOT_ANNOTATIONS.match(name):
                yield path


def _image_stems(tree: FolderTree, sets: Sequence[ImageSet]) -> set[str]:
    stems: set[str] = set()
    for each in sets:
        stems.update(map(_stem, tree.images(each.inside)))
        for folder in tree.image_folders(each.inside)[:FOLDERS_EXAMINED]:
            stems.update(map(_stem, tree.first_images(f"{each.inside}{folder}/", 100_000)))
    return stems


def _stem(path: str) -> str:
    name = names.base_name(path)
    return name.rpartition(".")[0] or name


def _names_images(path: str, stems: set[str]) -> bool:
    info = storage.stat(path)
    if info is None or not info.regular:
        return False
    if path.lower().endswith(_BINARY_TABLES):
        return True
    # Names are nearly always ASCII, so the encoding hardly matters, once UTF-16's zeros are gone.
    lines = storage.read(path, 0, _BYTES_EXAMINED).replace(b"\0", b"").decode(errors="replace").splitlines()
    named: set[str] = set()
    for line in lines:
        words = _WORD.findall(line)
        named.update(names.without_extension(word) for word in words if names.is_image(word))
        # A bare number or word could be anything, unless it is where a row's id would be.
        named.update(words[:2])
    return len(named & stems) >= min(3, max(min(len(stems), len(lines)) // 2, 1))


def _is_caption(path: str) -> bool:
    """YOLO's files are .txt too, and hold only numbers."""
    return names.is_text_file(path) and re.search(rb"[^-+\d\s.eE]", storage.read(path, 0, 1000)) is not None


def _table_suggestions(tree: FolderTree, tables: Sequence[str]) -> Iterator[Suggestion]:
    """Tables that differ only in their split go together."""
    groups: dict[str, list[str]] = {}
    for path in tables:
        groups.setdefault(path.lower().replace(splits.named_in_path(path), ""), []).append(path)
    for group in list(groups.values())[:3]:
        inputs = tuple(f"{splits.named_in_path(path)}={tree.name_of(path)}".removeprefix("=") for path in group)
        yield Suggestion(f"To read the rows of {some_of(group, 3)}", tree.root.name, inputs)
