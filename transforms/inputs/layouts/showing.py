"""The stop for a folder that is not plain. It shows the folder's shape, and the --files that would state it."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import printable, some_of
from ....records import splits
from ...core import names
from ..detection.rows import UNREAD_FORMAT
from .description import ANY, Description, Pattern, are_takes, is_holder
from .glimpses import DEEP_GREY, FEW_VALUES, PHOTOS
from .image_sets import find_image_sets
from .inventory import Inventory
from .side_files import find_unread, is_caption, is_plain_table, lists_only_paths, split_lists

_PATTERNS_SHOWN, _SIDE_PATTERNS_SHOWN, _TABLES_TRIED = 8, 3, 10
_FEWEST_OF_OTHER_NAMES = 10
_NEARLY_ALL = 0.8
_STATE_IT = Message.error("state-the-layout", "Use {--files} to say which files make one record (see docs/layouts.md).")
_IF_UNLABELLED = Message.error("if-unlabelled", "To store every image without a label, add {--layout:images}.")
_OWN_ENDING = re.compile(r"([_.\- ][A-Za-z][A-Za-z0-9_\-]*|x\d)$")
_LONG_NUMBER = re.compile(r"(?<!\d)(?!(19|20)\d\d\D)\d{3,}")  # Years do not count: two of them may be a pair.
_SECOND_OF_A_PAIR = re.compile(r"(?<![a-z])(after|post|output|target|edited|enhanced|restored)(?![a-z])")
_OWN_START = re.compile(r"[A-Za-z]+[_\-]")


def shape_of(description: Description) -> str:
    """A line for each pattern."""
    patterns = [*description.main_patterns[:_PATTERNS_SHOWN], *_side_patterns(description)[:_SIDE_PATTERNS_SHOWN]]
    variables = _name_variables(patterns)
    texts = [printable(_text(pattern, variables)) for pattern in patterns]
    width, lines = max(map(len, texts), default=0), []
    for pattern, text in zip(patterns, texts, strict=True):
        are_alike = pattern is not patterns[0] and _have_same_names(patterns[0], pattern)
        kind = printable(description.kind_of(pattern) or "images")
        if round(pattern.count) == 1:
            kind = re.sub(r"(photo|image|array|file)s", r"\1", kind)
        if are_alike:
            kind += ", whose names match those of the first line"
        lines.append(f"  {text:{width}}   {round(pattern.count):,} {kind}")
    return "\n".join(lines)


def _side_patterns(description: Description) -> list[Pattern]:
    """A few files of other names are no pattern."""
    return [
        each
        for each in description.side_patterns
        if each.count >= _FEWEST_OF_OTHER_NAMES or any(_have_same_names(of, each) for of in description.main_patterns)
    ]


def stop_with_shape(inventory: Inventory, cause: Message, other_layouts: Iterable[str]) -> UnclearInput:
    description, unread = Description(inventory), find_unread(inventory, "")
    side_files = list(dict.fromkeys([*unread.tables, *split_lists(inventory)]))
    lines = [Message.error("shape", "{lines!s}", lines=shape_of(description))]
    # No command is offered that would leave out a file of labels or splits.
    offers = [] if side_files or (unread.others and not unread.sidecars) else list(_as_files(description))
    offers += (Suggestion(f"To read it as {layout}", options={"layout": layout}) for layout in other_layouts)
    if side_files or not offers:
        lines += how_to_read(inventory, side_files or unread.others) or [
            UNREAD_FORMAT.after(each) for each in unread.sidecars[:1]
        ]
    lines.append(_STATE_IT.followed_by([*_if_classes(description), _IF_UNLABELLED]))
    return UnclearInput(cause.followed_by(lines, "\n"), offers)


def _if_classes(description: Description) -> list[Message]:
    """It names the folders that the flag would take. It is left out where that would merge splits, or store masks."""
    inventory, patterns = description.inventory, description.main_patterns
    if any(each.mentions_masks and description.kind_of(each) in (FEW_VALUES, DEEP_GREY) for each in patterns):
        return []
    with suppress(ShardwrightError):
        first = find_image_sets(inventory, are_classes=True)[0]
        folders = inventory.image_folders(first.inside)
        inner = (each.removeprefix(first.inside) for each in inventory.folders if each.startswith(first.inside))
        if len(folders) > 1 and not any(splits.is_held_out(splits.named_in_path(each)) for each in inner):
            text = "If {names} are the classes, add {--layout:classes}."
            return [Message.error("if-classes", text, names=some_of(folders, 3))]
    return []


def how_to_read(inventory: Inventory, paths: Sequence[str]) -> list[Message]:
    """What to do about files that may hold labels or splits."""
    # Ten folds of test would otherwise be all that is tried.
    first_of_each_split = {splits.named_in_path(path): path for path in reversed(paths)}
    tried = dict.fromkeys([*paths[:_TABLES_TRIED], *first_of_each_split.values()])
    tables = [path for path in tried if is_plain_table(inventory, path)]
    if not tables:
        return [UNREAD_FORMAT.after(path) for path in paths[:1]]
    # Where each split has a list, the example names one for each, so that following it loses and merges no split.
    by_split = {splits.named_in_path(each): each for each in reversed(tables) if splits.named_in_path(each)}
    shown = [by_split[split] for split in sorted(by_split, key=lambda name: (name != "train", name))] or tables[:1]
    inputs = [
        shlex.quote(f"{splits.named_in_path(each)}={inventory.name_of(each)}".removeprefix("=")) for each in shown
    ]
    table, as_input, path = shown[0], inputs[0], inventory.name_of(shown[0])
    text = "If files such as {name} list the images, name them in place of the folder, as in {inputs}."
    remedy = "To add what such a file holds to the folder's images, add {--join:{as_input}}."
    if not table.lower().endswith((".csv", ".parquet")):
        remedy += " If it has bare values, name their column, as in {--join:NAME={path}}."
    if lists_only_paths(inventory, table):
        remedy = "Then add {--from-path:{pattern}}, if each image's folder is its class."
    facts = {"name": table, "path": path, "as_input": as_input, "inputs": " ".join(inputs), "pattern": "{label}/*"}
    return [Message.error("how-to-read-tables", text, remedy, **facts)]


def _name_variables(patterns: Sequence[Pattern]) -> dict[str, str]:
    """A name for each value of a folder that varies. Folders that have values in common get the same name."""
    variables: dict[str, str] = {}
    for pattern in patterns:
        for depth, step in enumerate(pattern.steps):
            if step == ANY:
                values = pattern.values_at(depth)
                known = next((variables[value] for value in values if value in variables), "")
                name = known or f"_folder{len(set(variables.values())) + 1}"
                variables |= {value: name for value in values if value not in variables}
    return variables


def _affixes(pattern: Pattern) -> tuple[str, str]:
    """What all its names start and end with, as far as that is whole words."""
    files = list(map(names.base_name, pattern.samples))
    extensions = {name[name.rfind(".") :] for name in files}
    stems = [name.rpartition(".")[0] for name in files]
    ending = start = None
    if len(set(stems)) > 1:
        ending = _OWN_ENDING.search(_common_start([stem[::-1] for stem in stems])[::-1])
        start = _OWN_START.match(_common_start(stems))
    own_ending = (ending[0] if ending else "") + (extensions.pop() if len(extensions) == 1 else ".*")
    return pattern.start or (start[0] if start else ""), max(pattern.ending, own_ending, key=len)


def _common_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (These are parts of names, and no paths.)


def _text(pattern: Pattern, variables: dict[str, str]) -> str:
    steps, used = [], set()
    for depth, step in enumerate(pattern.steps):
        if step == ANY and (name := variables[pattern.values_at(depth)[0]]) not in used:
            step = f"{{{name}}}"
            used.add(name)
        elif "{split}" in step:
            step = step.replace("{split}", ANY) if "split" in used else step
            used.add("split")
        steps.append(step)
    start, ending = _affixes(pattern)
    return "/".join([*steps, f"{start}{{_n}}{ending}"])


def _keys(pattern: Pattern) -> set[str]:
    start, ending = _affixes(pattern)
    stems = (names.stem(path).removeprefix(start).removesuffix(ending.rpartition(".")[0]) for path in pattern.samples)
    return {stem.lstrip("0") if stem.isdecimal() else stem for stem in stems}


def _have_same_names(one: Pattern, other: Pattern) -> bool:
    keys, others = _keys(one), _keys(other)
    return len(keys & others) * 3 >= min(len(keys), len(others))


def _as_files(description: Description) -> Iterator[Suggestion]:
    """There is none unless it takes every pattern, so that no offered command leaves a part of the folder out."""
    patterns = description.main_patterns
    photos = [each for each in patterns if description.kind_of(each) in (PHOTOS, "") and not each.mentions_masks]
    if not photos:
        return
    # A few missing files must not decide which of a pair is the main image.
    commonest = [each for each in photos if each.count >= _NEARLY_ALL * photos[0].count]
    first = min(commonest, key=lambda each: (_is_second(each), len(each.ending), len(each.steps), each.steps))
    others = [each for each in [*patterns, *_side_patterns(description)] if each is not first]
    if len(others) >= _PATTERNS_SHOWN or not all(_can_join(description, first, each) for each in others):
        return
    variables = _name_variables([first, *others])
    files, kinds = {"image": _text(first, variables)}, []
    for pattern in others:
        kind = description.kind_of(pattern)
        is_mask = kind == FEW_VALUES or (pattern.mentions_masks and kind != PHOTOS)
        column = _column_name(pattern, first, is_mask, taken=list(files))
        files[column] = _text(pattern, variables)
        if kind == DEEP_GREY:
            kinds.append(f"{column}=mask:uint16")  # That keeps every value, also when it is resized.

    def offer(purpose: str, label: str = "") -> Suggestion:
        written = [f"{column}={text.replace(f'{{{label}}}', '{label}')}" for column, text in files.items()]
        return Suggestion(purpose, options={"files": written, **({"column": kinds} if kinds else {})})

    # In CLASS/images and CLASS/masks the folder is likely a class. In images/CLIP and masks/CLIP it is likely not.
    shared_depth = len(names.shared_steps(["/".join(each.steps) for each in (first, *others)]))
    likely: list[Suggestion] = []
    unlikely: list[Suggestion] = []
    for depth in reversed([depth for depth, step in enumerate(first.steps) if step == ANY]):
        values = first.values_at(depth)
        if not (all(map(is_holder, values)) or are_takes(values)):
            with_classes = offer(f"If the folders {some_of(values, 3)} are the classes", variables[values[0]])
            (likely if depth < shared_depth else unlikely).append(with_classes)
    yield from likely
    if others:
        suffix = ", without a class" if likely or unlikely else ""
        yield offer(f"If files of the same name belong in one record{suffix}")
    yield from unlikely


def _is_second(pattern: Pattern) -> bool:
    """Of before and after, the first is the record's main image."""
    return _SECOND_OF_A_PAIR.search("/".join((*pattern.steps, pattern.start, pattern.ending)).lower()) is not None


def _can_join(description: Description, first: Pattern, other: Pattern) -> bool:
    sample = other.samples[0]
    if not _have_same_names(first, other) or first.steps.count(ANY) != other.steps.count(ANY):
        return False
    if (
        "{split}" in "".join(first.steps)
        and not any("{split}" in step for step in other.steps)
        and not other.mentions_masks
    ):
        return False  # It may well be a split of another name.
    if first.steps != other.steps and _LONG_NUMBER.sub("", str(first.steps)) == _LONG_NUMBER.sub("", str(other.steps)):
        return False  # Folders such as clip001 and clip002 hold the same kind of thing.
    if not description.inventory.is_image(sample):
        return names.is_array_file(sample) or is_caption(description.inventory, sample)
    # A copy of the same images is no second column of them.
    one, another = description.glimpses([first.paths_by_stem.get(names.stem(sample), first.samples[0]), sample])
    return one.outline is None or another.outline is None or not np.array_equal(one.outline, another.outline)


def _column_name(pattern: Pattern, first: Pattern, is_mask: bool, taken: Sequence[str]) -> str:
    is_text = names.is_text_file(pattern.samples[0])
    if (usual := "caption" if is_text else "mask") not in taken and (is_mask or is_text):
        return usual
    own = [step for step in pattern.steps if step not in first.steps] or [names.stem("".join(_affixes(pattern)))]
    word = re.sub(r"[^a-z0-9]+", "_", own[-1].lower().replace("{split}", "")).strip("_") or "other"
    word = f"{word.removesuffix('mask')}_mask" if is_mask and not names.like(names.MASK, word) else word
    word = "reference" if not is_mask and names.mentions_masks(word) else word
    return word if word not in taken else f"{word}_{len(taken)}"
