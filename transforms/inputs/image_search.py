"""Finding the folders that hold the images which a table or an annotation names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ...common import storage
from ...common.errors import ShardwrightError, UsageError
from ...common.storage import patterns
from ...common.text import some_of
from ...records import splits
from ..core import names
from ..core.files import Locator, extensions_in, first_existing
from ..core.options import Options
from .candidate import Candidate
from .listing import all_folders

DEPTH_SEARCHED = 3  # How many folders may lie between the one that is searched and where the names start.
_NAMED_FOR_A_FORMAT = ("xml", "xmls", "json", "labeltxt")


class Place(NamedTuple):
    root: str
    prefix: str  # What must be taken off the names before they lead from `root` to files.
    found: set[str]  # The names that do so.


def stated_roots(options: Options, split: str) -> list[str]:
    """The folders that --image-root names."""
    roots = []
    for written in options.image_root.get(splits.find(split, options.image_root) or "", ()):
        path = storage.input_path(written)
        found = patterns.expand(path, of_folders=True) if patterns.is_pattern(path) else [path]
        if not found:
            raise UsageError.of(
                "image-root-matches-nothing",
                "{--image-root:{written}} matches no folder.",
                "Check the pattern.",
                written=written,
            )
        roots += found
    return list(dict.fromkeys(roots))


def find_places(written: Sequence[str], scope: str, output: str, most_folders: int | None = None) -> list[Place]:
    """Where under `scope` these names are, whether they have extensions or not."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for name in written:
        by_stem[names.composed(names.stem(name))].append(name)
    deepest = DEPTH_SEARCHED + min(max(name.count("/") for name in written), DEPTH_SEARCHED)
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    as_dicom: dict[tuple[str, str], set[str]] = defaultdict(set)
    for inside, listing in islice(all_folders(scope, output, deepest), most_folders):
        for file in map(names.composed, listing.files if listing else ()):
            for name in by_stem.get(names.stem(file), ()):
                if file == names.composed(names.base_name(name)) or (names.is_image(file) and not names.is_image(name)):
                    found[_root_and_prefix(scope, inside, name)].add(name)
                elif names.is_dicom(file) and not names.is_image(name):
                    as_dicom[_root_and_prefix(scope, inside, name)].add(name)
    return [Place(root, prefix, some) for (root, prefix), some in (found or as_dicom).items()]


def _root_and_prefix(scope: str, inside: str, name: str) -> tuple[str, str]:
    """The folders that end both the name and the file's own path belong to the name."""
    own, written = inside.split("/")[:-1], name.removeprefix("./").split("/")[:-1]
    while own and written and names.composed(own[-1]) == names.composed(written[-1]):
        del own[-1], written[-1]
    return storage.join(scope, "/".join(own)).rstrip("/") or "/", "".join(f"{step}/" for step in written)


def likelihood(place: Place, scope: str, split: str) -> tuple[bool, ...]:
    """Each split may number its images from 0, and a folder of masks has the images' stems too."""
    inside = f"{place.root.removeprefix(scope)}/"
    own_split = splits.named_in_folders(inside)
    return (
        not place.prefix,
        not any(map(names.mentions_masks, inside.split("/"))),
        bool(own_split and splits.find(own_split, [split])),
        not own_split,
        names.is_image_folder(names.base_name(place.root)),
    )


def image_folders_for(candidate: Candidate, folder: str, split: str, image_names: Sequence[str]) -> list[str]:
    """The folders that share the images of an annotation between them. `folder` holds the annotation."""
    if roots := stated_roots(candidate.options, candidate.stated_split or split or "train"):
        return roots[:1]
    locator = Locator(folder, candidate.options.strip_prefix)
    written = [locator.name(name.replace("\\", "/")) for name in image_names]
    extensions = () if all(map(names.is_image, written)) else extensions_in(folder)
    if not written or first_existing(written, Locator(folder, extensions=extensions)):
        return [folder]
    best: list[Place] = []
    for scope in _scopes(candidate, folder):
        places = [each for each in find_places(written, scope, candidate.output) if not each.prefix]
        places = [each for each in places if not names.is_mask_folder(names.base_name(each.root))]
        highest = max((likelihood(each, scope, split) for each in places), default=None)
        best = [each for each in places if likelihood(each, scope, split) == highest]
        # What lies inside a folder such as `annotations` is taken only if there is nothing likelier further out.
        if best and not names.is_mask_folder(names.base_name(scope)):
            break
    if sum(len(each.found) for each in best) > len({name for each in best for name in each.found}):
        raise ShardwrightError.of(
            "image-folder-unclear",
            "the images of {input} could be those in any of {folders}",
            "Say which with {--image-root}.",
            input=candidate.name,
            folders=some_of(storage.near(each.root) for each in best),
        )
    return [each.root for each in best]


def _scopes(candidate: Candidate, folder: str) -> Iterator[str]:
    """The folder and those above it, as far as they are still part of the dataset."""
    while folder and not folder.endswith(":/"):
        yield folder
        name = names.base_name(folder)
        is_inside_input = bool(candidate.found_in) and folder.startswith(f"{candidate.found_in.rstrip('/')}/")
        is_part = names.mentions_masks(name) or splits.named_in(name) or name.lower() in _NAMED_FOR_A_FORMAT
        if not (is_inside_input or is_part):
            return
        folder = folder.rpartition("/")[0]
