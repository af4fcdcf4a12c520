"""Opening a folder, or some chosen files, of annotations that each have the stem of their image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ....common import storage
from ....common.errors import ShardwrightError
from ....records import splits
from ...core import names
from ...core.objects import BOXES
from ...core.source import Source
from ..candidate import Candidate
from ..image_search import image_folders_for, stated_roots
from .per_image import FolderPairing, GlobChoice

Chosen = tuple[str, ...] | GlobChoice  # The files to read. It is empty for all that the folder has.
OpenFolder = Callable[[Candidate, str, str, Chosen], Iterator[Source]]  # It also takes the folder and its split.
_NAMES_TRIED = 2000


class Sidecars(NamedTuple):
    root: str  # Where the images are.
    pairing: FolderPairing

    def for_split(self, candidate: Candidate, split: str) -> FolderPairing:
        roots = stated_roots(candidate.options, candidate.stated_split or split or "train") or [self.root]
        return replace(self.pairing, image_roots=tuple(roots))


def find_images(
    candidate: Candidate, folder: str, split: str, chosen: Chosen, extension: str, may_be_embedded: bool = False
) -> Sidecars:
    pairing = FolderPairing((), folder, candidate.output, chosen=chosen)
    all_stems = list(pairing.labels(extension))
    folders = image_folders_for(candidate, folder, split, all_stems[:: len(all_stems) // _NAMES_TRIED + 1])
    if not folders and not may_be_embedded:
        raise ShardwrightError.of(
            "voc-images-not-found",
            "no image near {folder} has the stem of an annotation there, such as {stem}.",
            "Name the folder of images with {--image-root}.",
            folder=storage.near(folder),
            stem=all_stems[0],
        )
    return Sidecars("/".join(names.shared_steps(folders or [folder])), replace(pairing, by_base_name=len(folders) > 1))


def skips_unannotated(candidate: Candidate, split: str) -> bool:
    """Labelling tools save no file for an image that nobody has looked at, so its absence proves nothing."""
    options = candidate.options
    stores_boxes = not options.select or BOXES in options.select
    return stores_boxes and not options.may_be_unlabelled(candidate.stated_split or split)


def open_files(open_folder: OpenFolder, candidates: Sequence[Candidate]) -> Iterator[Source]:
    by_split: dict[str, list[str]] = {}
    shared = "/".join(names.shared_steps([each.folder for each in candidates]))
    for each in candidates:
        by_split.setdefault(splits.named_in_folders(each.path.removeprefix(shared)), []).append(each.path)
    for split, paths in by_split.items():
        folder = "/".join(names.shared_steps([path.rpartition("/")[0] for path in paths]))
        first = candidates[0]
        # A job holds no list of files that a glob can give again, so that its size does not depend on theirs.
        is_one_glob = first.pattern and all(each.named_as == first.named_as for each in candidates)
        chosen = GlobChoice(first.found_in, first.pattern, shared, split) if is_one_glob else tuple(paths)
        yield from open_folder(first, folder, split, chosen)
