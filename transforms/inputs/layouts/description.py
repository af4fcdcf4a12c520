"""A folder's images as a few patterns, each with a count and with what a small sample shows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations, pairwise
from pathlib import PurePosixPath

from ....records import splits
from ...core import names
from .glimpses import PHOTOS, Glimpse, glimpse, show_the_same
from .inventory import Inventory

ARRAYS = "arrays"
ANY = "*"  # It stands for a folder whose name varies.
_MOST_SPELT_OUT = 6  # More folders than this side by side are too many to be kinds of file.
_MOST_PATTERNS, _MOST_SAMPLES, _GLIMPSES = 30, 2000, 3
_FRAMES_COMPARED = 6  # A class may well start with three photos of one subject.
_STRAY_SHARE, _LIKE_A_NEXT_FRAME = 0.03, 0.9
_LAST_WORD = re.compile(r"(.+?)((?:[_.\- ](?:(?!(?i:copy))[A-Za-z]+\d{0,2}|(?i:mask)_\d)|x\d)?)(\.\w+)", re.DOTALL)
_WORD_START = re.compile(r"[_.\- ](?!(?i:copy))[A-Za-z]")
_FIRST_WORD = re.compile(r"[A-Za-z]+[_.\- ]")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_RANGE = re.compile(r"\D*\d+(-| to )\d+\D*")  # As in the ages 20-29.
_COUNTER = re.compile(r"\D*(\d+)\)?|.{1,3}")
# These name the part that a picture plays in a pair, as opposed to what it shows.
_ROLE = re.compile(
    r"[AB]|(?i:(train|test|val)[AB]|before|after|pre|post|[lh][rq]|low|high|input|output|target|source|ref|noisy|clean"
    r"|blur(ry|red)?|sharp|haz[ey]|clear|rgb|depth|disparity|n?ir|thermal|visible|sar|optical|t[12]|x\d|left|right"
    r"|photos?|sketch(es)?|edges?|originals?|edited|enhanced|degraded|restored|raw|reference|norain|rainy?)"
)
_NUMBERED_HOLDER = re.compile(
    r"(.*[^a-z])?(patient|case|subject|sub|participant|study|series|scan|slide|video|vid|clip|seq|sequence|scene|shot"
    r"|session|run|batch|part|fold|set|chunk|cam|camera|day|p|tcga[\w-]*)[_ -]?\d+|(19|20)\d\d[_-]?[01]\d[_-]?[0-3]\d.*"
)


def is_holder(folder: str) -> bool:
    """Such a folder holds one source of images, or one portion of them, and says nothing of what they show."""
    return names.is_image_folder(folder) or _NUMBERED_HOLDER.fullmatch(folder.lower()) is not None


def are_takes(folders: Sequence[str]) -> bool:
    """Whether each name has several numbers, as that of a group's clip or of a patient's visit has."""
    return all(len(_NUMBER.findall(name)) > 1 and not _RANGE.fullmatch(name) for name in folders)


@dataclass
class Pattern:
    steps: tuple[str, ...]  # Its folders.
    start: str = ""  # What the names start with, where that tells them from others in their folder.
    ending: str = ""  # The same for their ends, with the extension.
    count: float = 0  # It is an estimate where several patterns share very many folders.
    samples: list[str] = field(default_factory=list)  # Relative to the root.

    def values_at(self, depth: int) -> list[str]:
        return sorted({path.split("/")[depth] for path in self.samples})

    @cached_property
    def paths_by_stem(self) -> dict[str, str]:
        return {names.stem(path): path for path in reversed(self.samples)}

    @property
    def mentions_masks(self) -> bool:
        words = (*self.steps, self.start.rstrip("_.- "), names.without_extension(self.ending).strip("_.- 0123456789"))
        return any(word and names.mentions_masks(word.replace("{split}", "train")) for word in words)


class Description:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self._glimpse = cache(lambda path: glimpse(inventory.path_of(path)))
        found = [pattern for leaves in _by_folders(inventory).items() for pattern in self._by_names(*leaves)]
        self.patterns = self._merged(sorted(found, key=lambda each: -each.count)[:_MOST_PATTERNS])

    def glimpses(self, paths: Sequence[str]) -> list[Glimpse]:
        return list(map(self._glimpse, paths))

    def kind_of(self, pattern: Pattern) -> str:
        """It is empty if the sample shows nothing. One photo among the samples makes them photos."""
        if not self.inventory.is_image(pattern.samples[0]) or names.is_array_file(pattern.samples[0]):
            return ARRAYS if names.is_array_file(pattern.samples[0]) else f"{pattern.ending} files".strip()
        spread = pattern.samples[:: -(-len(pattern.samples) // _GLIMPSES)]
        kinds = Counter(each.kind for each in self.glimpses(spread) if each.kind)
        return PHOTOS if PHOTOS in kinds else next((kind for kind, _ in kinds.most_common(1)), "")

    @property
    def main_patterns(self) -> list[Pattern]:
        """All but a few strays, such as a logo or a preview."""
        total = self.inventory.images_under[""]
        return [each for each in self.patterns if each.count > max(_STRAY_SHARE * total, total > 4)]

    @cached_property
    def side_patterns(self) -> list[Pattern]:
        """The patterns of the files that are no images, where there are enough to be one for each."""
        with_images = (inside for inside, folder in self.inventory.folders.items() if folder.images)
        spelt_out = {step for pattern in self.patterns for step in pattern.steps}
        varying = {_with_split(step) for inside in with_images for step in inside.split("/")} - spelt_out
        found: dict[tuple[tuple[str, ...], str], Pattern] = {}
        for inside, paths in self.inventory.others():
            steps = tuple(ANY if step in varying else step for step in map(_with_split, inside.split("/")[:-1]))
            for path in filter(names.may_hold_annotations, paths):
                ending = PurePosixPath(path).suffix
                pattern = found.setdefault((steps, ending), Pattern(steps, ending=ending))
                pattern.count += 1
                if len(pattern.samples) < _MOST_SAMPLES:
                    pattern.samples.append(path)
        fewest = max(2, min((each.count for each in self.main_patterns), default=0) / 2)
        return sorted((each for each in found.values() if each.count >= fewest), key=lambda each: -each.count)

    @cached_property
    def has_several_kinds(self) -> bool:
        return any(self.differ(one, other) for one, other in combinations(self.main_patterns, 2))

    def hold_one_scene_each(self, folders: Sequence[str]) -> bool:
        """Whether the first images of each folder are frames of one clip, or views of one scene."""
        listed = self.inventory.folders
        leaves = (
            next(each for each in listed if each.startswith(inside) and listed[each].images) for inside in folders
        )
        runs = ([inside + name for name in listed[inside].some_images[:_FRAMES_COMPARED]] for inside in leaves)
        firsts = [[run[0], run[len(run) // 2], run[-1]] if len(run) > _GLIMPSES else run for run in runs]
        if all(names.base_name(path).lower().startswith("frame") for paths in firsts for path in paths):
            return True
        in_turn = [self.glimpses(paths) for paths in zip(*firsts, strict=False)]
        return len(in_turn) == _GLIMPSES and all(show_the_same(a, b, _LIKE_A_NEXT_FRAME) for a, b in pairwise(in_turn))

    def differ(self, one: Pattern, other: Pattern) -> bool:
        """Whether two patterns hold different things of the same subjects, or things of different kinds."""
        if one.steps == other.steps:
            return True  # Only such a difference parts the files of one folder.
        kinds = {self.kind_of(one), self.kind_of(other)}
        if len(kinds - {""}) > 1:
            return True
        if one.mentions_masks != other.mentions_masks:
            masks, photos = (one, other) if one.mentions_masks else (other, one)
            if any(map(names.is_image_folder, photos.steps)) or self.kind_of(masks) != PHOTOS:
                return True
        return self._are_counterparts(one, other)

    def _are_counterparts(self, one: Pattern, other: Pattern) -> bool:
        own_steps = [set(a.steps) - set(b.steps) for a, b in ((one, other), (other, one))]
        have_roles = all(any(map(_ROLE.fullmatch, re.split("[_ -]", " ".join(steps)))) for steps in own_steps)
        stems = _shared_stems(one, other)
        if have_roles and (stems or one.count == other.count):
            return True
        if any("{split}" in step for steps in own_steps for step in steps):
            return False
        if not stems:  # Counterparts whose names differ still come in the same order.
            firsts = [self.glimpses(each.samples[:_GLIMPSES]) for each in (one, other)]
            return (
                one.count == other.count and min(map(len, firsts)) == _GLIMPSES and show_the_same(firsts[0], firsts[1])
            )
        # Every class may have a 0.jpg. But numbers that leave wide gaps do not agree by chance.
        counters = [_COUNTER.fullmatch(stem) for stem in stems]
        numbers = [int(each[1][:18]) for each in counters if each and each[1]]
        have_gaps = len(numbers) > 4 and max(numbers) - min(numbers) > 3 * max(one.count, other.count)
        if have_gaps or (len(stems) > 2 and not all(counters)):
            return True
        ones, others = ([each.paths_by_stem[stem] for stem in stems[:_GLIMPSES]] for each in (one, other))
        return show_the_same(self.glimpses(ones), self.glimpses(others))

    def _by_names(self, steps: tuple[str, ...], leaves: Sequence[str]) -> Iterator[Pattern]:
        """Parts the files of like folders, where their names and their content show them to be of several kinds."""
        folders = self.inventory.folders
        total = sum(folders[inside].images for inside in leaves)
        chosen = leaves[:: len(leaves) * len(folders[leaves[0]].some_images) // _MOST_SAMPLES + 1]
        paths = [inside + name for inside in chosen for name in folders[inside].some_images]

        def parted(marks: Sequence[tuple[str, str]]) -> list[Pattern]:
            found = {mark: Pattern(steps, *mark) for mark in marks}
            for mark, path in zip(marks, paths, strict=True):
                found[mark].samples.append(path)
                found[mark].count += total / len(paths)
            return list(found.values())

        if endings := _paired_endings(paths):
            return self._counted(parted([("", ending) for ending in endings]), chosen, total)
        starts = [match[0] if (match := _FIRST_WORD.match(names.base_name(path))) else "" for path in paths]
        by_start = parted([(start, "") for start in starts])
        by_extension = parted([("", path[path.rfind(".") :].lower()) for path in paths])
        for some in (by_start, by_extension):
            large = [each for each in some if each.count * 5 >= total and len(each.samples) > 1]
            have_roles = all(_ROLE.fullmatch(each.start[:-1]) for each in large)
            are_named_apart = have_roles or len({each.mentions_masks for each in large}) > 1
            if len(large) > 1 and (are_named_apart or len({self.kind_of(each) for each in large} - {""}) > 1):
                return self._counted(some, chosen, total)
        return iter([Pattern(steps, count=total, samples=paths)])

    def _counted(self, patterns: Sequence[Pattern], folders: Sequence[str], total: int) -> Iterator[Pattern]:
        """Counts all the names in these folders, because a sample may end in the middle of files that go together."""
        narrowest_first = sorted(patterns, key=lambda each: -len(each.start + each.ending))
        counts = [0] * len(patterns)
        for name in (name.lower() for inside in folders for name in self.inventory.images(inside)):
            for index, pattern in enumerate(narrowest_first):
                if name.startswith(pattern.start.lower()) and name.endswith(pattern.ending.lower()):
                    counts[index] += 1
                    break
        scale = total / sum(self.inventory.folders[inside].images for inside in folders)
        return (replace(each, count=count * scale) for each, count in zip(narrowest_first, counts, strict=True))

    def _are_alike(self, one: Pattern, other: Pattern, steps: tuple[str, ...], rest: Sequence[Pattern]) -> bool:
        """The same must hold for any third pattern whose files their common steps would take in."""
        covered = (
            each for each in rest if each is not other and _common_steps(each, replace(one, steps=steps)) == steps
        )
        thirds = (each for each in covered if each.count > _STRAY_SHARE * self.inventory.images_under[""])
        return not self.differ(one, other) and not any(self.differ(a, b) for a in thirds for b in (one, other))

    def _merged(self, patterns: list[Pattern]) -> list[Pattern]:
        """Patterns that differ only in one folder's name, and hold like things, are one."""
        merged: list[Pattern] = []
        while patterns:
            pattern = patterns.pop(0)
            for other in list(merged):
                steps = _common_steps(pattern, other)
                if steps is not None and self._are_alike(pattern, other, steps, [*merged, *patterns]):
                    merged.remove(other)
                    count, samples = pattern.count + other.count, other.samples + pattern.samples
                    patterns.insert(0, replace(other, steps=steps, count=count, samples=samples))
                    break
            else:
                merged.append(pattern)
        return sorted(merged, key=lambda each: (-round(each.count), each.steps, each.ending))


def _by_folders(inventory: Inventory) -> dict[tuple[str, ...], list[str]]:
    """The folders that hold images, by their pattern."""
    steps = {
        inside: list(map(_with_split, inside.split("/")[:-1]))
        for inside, each in inventory.folders.items()
        if each.images
    }
    for depth in range(max(map(len, steps.values()), default=0)):
        siblings: dict[tuple[str, ...], set[str]] = defaultdict(set)
        deep_enough = [own for own in steps.values() if len(own) > depth]
        for own in deep_enough:
            siblings[tuple(own[:depth])].add(own[depth])
        for own in deep_enough:
            is_telling = (
                own[depth] == "{split}" or names.is_mask_folder(own[depth]) or names.is_image_folder(own[depth])
            )
            if len(siblings[tuple(own[:depth])]) > _MOST_SPELT_OUT and not is_telling:
                own[depth] = ANY
    leaves = defaultdict(list)
    for inside, own in steps.items():
        leaves[tuple(own)].append(inside)
    return leaves


def _with_split(step: str) -> str:
    split = splits.named_in(step)
    return re.sub(split, "{split}", step, count=1, flags=re.IGNORECASE) if split else step


def _paired_endings(paths: Sequence[str]) -> list[str]:
    """The ending of each file, if most have a counterpart in their folder, as a.png has in a_mask.png."""
    stems = set(map(names.without_extension, paths))
    parts = [_name_parts(path, stems) for path in paths]
    endings_by_key: dict[str, set[str]] = defaultdict(set)
    for start, word, extension in parts:
        for key, ending in ((start, word + extension), (start + word, extension)):
            endings_by_key[key].add(ending)
    uses = Counter(ending for endings in endings_by_key.values() if len(endings) > 1 for ending in endings)
    common = {each for each, count in uses.items() if count * 20 >= len(paths) and (count > 1 or len(uses) == 2)}
    found = [word + extension if word + extension in common else extension for _, word, extension in parts]
    keys = Counter(path.removesuffix(ending) for path, ending in zip(paths, found, strict=True))
    have_counterparts = sum(count for count in keys.values() if count > 1)
    is_chance = max(uses.values(), default=0) < 2 and not any(names.mentions_masks(names.stem(each)) for each in common)
    return found if len(common) > 1 and have_counterparts * 3 >= len(paths) and not is_chance else []


def _name_parts(path: str, stems: set[str]) -> tuple[str, str, str]:
    """Its start, its last words and its extension. Beside r_0.png, the words of r_0_depth_01.png are _depth_01."""
    stem = names.without_extension(path)
    for word in _WORD_START.finditer(stem, stem.rfind("/") + 1):
        if stem[: word.start()] in stems:
            return stem[: word.start()], stem[word.start() :], path[len(stem) :]
    match = _LAST_WORD.fullmatch(path)
    return (match[1], match[2], match[3]) if match else (path, "", "")


def _shared_stems(one: Pattern, other: Pattern) -> list[str]:
    """There are none unless they are most of the smaller sample."""
    stems = sorted(one.paths_by_stem.keys() & other.paths_by_stem.keys())
    return stems if len(stems) * 2 > min(len(one.paths_by_stem), len(other.paths_by_stem)) else []


def _common_steps(one: Pattern, other: Pattern) -> tuple[str, ...] | None:
    if (len(one.steps), one.start, one.ending) != (len(other.steps), other.start, other.ending):
        return None
    differing = [(a, b) for a, b in zip(one.steps, other.steps, strict=True) if a != b]
    if sum(ANY not in pair for pair in differing) > 1 or "{split}" in str(differing):
        return None
    return tuple(a if a == b else ANY for a, b in zip(one.steps, other.steps, strict=True))
