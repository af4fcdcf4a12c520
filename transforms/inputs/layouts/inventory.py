"""What lies in each folder of an input. All of it is listed, so no reading depends on how much was looked at."""

import heapq
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from ....common import storage
from ....records import loading, manifest, splits
from ...core import names
from ..candidate import Candidate
from ..listing import all_folders, list_folder, walk

_LARGEST_EXAMINED = 30
_RUN = 8


class Folder(NamedTuple):
    """It holds no list of files, so that memory does not grow with them."""

    subfolders: list[str]
    images: int
    some_images: tuple[str, ...]
    other_extensions: tuple[str, ...]


class Inventory:
    """Each `inside` is a folder relative to the root, which is empty or ends in a slash."""

    def __init__(
        self, root: Candidate, taken: Collection[str] = (), is_image: Callable[[str], bool] = names.is_visible_image
    ) -> None:
        """`taken` has the paths of the files that options name. Arrays and DICOM have their own `is_image`."""
        self.root, self.is_image, self._taken = root, is_image, taken
        self.folders: dict[str, Folder] = {}
        self._files = lru_cache(4)(lambda inside: list_folder(self.path_of(inside), root.output).files)
        for inside, listing in all_folders(root.path, root.output):
            # Listing a folder again raises the error that says why it is closed.
            files, subfolders = listing or list_folder(self.path_of(inside), root.output)
            images = list(filter(is_image, files))
            others = (
                ()
                if len(images) == len(files)
                else {name.rpartition(".")[2].lower() for name in files if not is_image(name)}
            )
            # They are runs of neighbours, because files that belong together have names that sort together.
            some = dict.fromkeys(images[:_RUN] + images[len(images) // 2 :][:_RUN] + images[-_RUN:])
            self.folders[inside] = Folder(subfolders, len(images), tuple(some), tuple(others))
        self.images_under: dict[str, int] = {}
        for inside, folder in reversed(self.folders.items()):
            self.images_under[inside] = folder.images + sum(
                self.images_under[f"{inside}{name}/"] for name in folder.subfolders
            )

    def name_of(self, inside: str) -> str:
        """A path as the user would write it."""
        return storage.join(self.root.name, inside).rstrip("/") or "/"

    def path_of(self, inside: str) -> str:
        return storage.join(self.root.path, inside).rstrip("/") or "/"

    def split_of(self, path: str) -> str:
        return splits.named_in_path(path) or self.root.split

    def candidate(self, path: str) -> Candidate:
        return replace(self.root.child(path), found_in=self.root.path, folder_split=self.split_of(path))

    def images(self, inside: str) -> list[str]:
        """The names of the images that lie directly in the folder."""
        return list(filter(self.is_image, self._files(inside))) if self.folders[inside].images else []

    def stems_among(self, wanted: Collection[str], under: str = "") -> set[str]:
        """The wanted stems that belong to an image under the folder."""
        stems = (
            names.stem(name) for inside in self.folders if inside.startswith(under) for name in self.images(inside)
        )
        return {stem for stem in stems if stem in wanted}

    def image_folders(self, inside: str) -> list[str]:
        """The names of the subfolders that hold images, at any depth."""
        return [name for name in self.folders[inside].subfolders if self.images_under[f"{inside}{name}/"]]

    def has_own_images(self, inside: str) -> bool:
        """Whether images lie directly in the folder, and are more than strays beside those in its subfolders."""
        return self.folders[inside].images * 3 > self.images_under[inside]

    def home_of(self, inside: str) -> str:
        """The nearest folder, from this one outwards, that has images under it."""
        while inside and not self.images_under[inside]:
            inside = parent_of(inside)
        return inside

    def others_in(self, inside: str, endings: tuple[str, ...] = ("",)) -> list[str]:
        """The files directly in the folder that are no images and have one of these endings, relative to the root."""
        extensions = self.folders[inside].other_extensions
        if not extensions or (
            all(endings) and not any(end.endswith(f".{each}") for each in extensions for end in endings)
        ):
            return []
        found = (
            inside + name for name in self._files(inside) if name.lower().endswith(endings) and not self.is_image(name)
        )
        return [path for path in found if self.path_of(path) not in self._taken and not path.startswith(self._datasets)]

    def others(self, endings: tuple[str, ...] = ("",)) -> Iterator[tuple[str, list[str]]]:
        """Each folder that has such files, with them."""
        return ((inside, paths) for inside in self.folders if (paths := self.others_in(inside, endings)))

    def for_many_images(self, inside: str, paths: list[str]) -> list[str]:
        """The files that may each describe many images, such as a COCO file, and not just one image."""
        stems = set(map(names.stem, self.images(inside)))
        paths = [path for path in paths if stem_of_sidecar(path) not in stems]
        if len(paths) <= _LARGEST_EXAMINED:
            return paths
        sizes = {path: info.size for path, info in storage.stat_all(map(self.path_of, paths)).items() if info}
        return sorted(heapq.nlargest(_LARGEST_EXAMINED, paths, key=lambda path: sizes.get(self.path_of(path), 0)))

    @cached_property
    def looks_like_classes(self) -> bool:
        """Whether the images lie in several folders of ordinary names, and in none that is named for holding images."""
        with_images = [inside for inside, folder in self.folders.items() if folder.images]
        steps = {step for inside in with_images for step in inside.split("/")}
        return count_ordinary(with_images) > 1 and not any(map(names.is_image_folder, steps))

    @cached_property
    def _datasets(self) -> tuple[str, ...]:
        """The folders of our own datasets, whose catalogues and lists would pass for tables."""
        with_json = (
            inside
            for inside, folder in self.folders.items()
            if manifest.CATALOGUE in folder.subfolders or "index" in folder.subfolders
        )
        return tuple(inside for inside in with_json if inside and loading.find_dataset(self.path_of(inside)))


def first_images(folder: str, output: str, most: int) -> list[str]:
    """At any depth, relative to the folder."""
    found = (name for name in walk(folder, "", output) if isinstance(name, str))
    return list(islice(filter(names.is_visible_image, found), most))


def parent_of(inside: str) -> str:
    return inside[: inside.rstrip("/").rfind("/") + 1]


def stem_of_sidecar(path: str) -> str:
    """The stem of the image that `a.txt` or `a.jpg.txt` would be for."""
    return names.stem(names.base_name(path).rpartition(".")[0] or names.base_name(path))


def is_ordinary(name: str) -> bool:
    """Whether a folder's name may be that of a class, and is not one for a split, for images or for masks."""
    return bool(name) and not (splits.named_in(name) or names.is_image_folder(name) or names.is_mask_folder(name))


def count_ordinary(folders: Collection[str]) -> int:
    return sum(map(is_ordinary, set(map(names.base_name, folders))))
