"""Matching images to the files or table rows that are named after them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

from ....common.errors import BadRow
from ...core import names
from ...core.source import ImageName, Named

T = TypeVar("T")


@dataclass(slots=True)
class NamedValue(Generic[T]):
    name: str  # A relative path, with or without an extension.
    shown_as: str
    value: T
    images: dict[str, str] = field(default_factory=dict)  # The names of the images that it fits, by their full paths.


class NameIndex(Generic[T]):
    """An entry fits an image that has its stem, if the folders above them agree as far up as both have any."""

    def __init__(self, what: str, compares_extensions: bool) -> None:
        self._what, self._compares_extensions = what, compares_extensions
        self._by_stem: dict[str, list[NamedValue[T]]] = {}

    def add(self, entry: Named) -> None:
        value = NamedValue(entry.name, entry.shown_as, cast(T, entry.value))
        self._by_stem.setdefault(names.composed(entry.stem), []).append(value)

    def claim(self, stem: str, image: ImageName) -> list[NamedValue[T]]:
        """The entries that fit an image. Each remembers it, so that none can serve two images unnoticed."""
        entries = [entry for entry in self._by_stem.get(names.composed(stem), ()) if self._fits(entry.name, image.name)]
        for entry in entries:
            if len(entry.images) < 2:
                entry.images[image.path] = image.name
        return entries

    def match(self, stem: str, image: ImageName) -> NamedValue[T] | None:
        entries = self.claim(stem, image)
        if not entries:
            return None
        entry = entries[0]
        for other in entries[1:]:
            if other.value != entry.value:
                raise BadRow.of(
                    "several-matches",
                    "both {shown_as} and {other_shown_as} could be its {_what}",
                    "{--join} takes one match for each image. Remove the others, or choose with a glob. A table "
                    "with several rows for an image can be the input itself, with {--image-root}.",
                    shown_as=entry.shown_as,
                    other_shown_as=other.shown_as,
                    _what=self._what,
                )
        for path, name in entry.images.items():
            if path != image.path:
                raise BadRow.of(
                    "match-shared",
                    "{shown_as} could be its {_what}, or that of {path}",
                    "Give each split its own, as in {--join:train=NAME=PATH}, or give the images distinct names. "
                    "For a dataset, add the column `source` of its catalogue to the table.",
                    shown_as=entry.shown_as,
                    _what=self._what,
                    path=path if name == image.name else name,
                )
        return entry

    def unmatched(self) -> Iterator[NamedValue[T]]:
        return (entry for entries in self._by_stem.values() for entry in entries if not entry.images)

    def _fits(self, name: str, image: str) -> bool:
        both_have_extensions = self._compares_extensions and names.is_image(name) and names.is_image(image)
        if both_have_extensions and name.rpartition(".")[2].lower() != image.rpartition(".")[2].lower():
            return False
        if "/" not in name or "/" not in image:
            return True
        upwards = (reversed(names.composed(path).removeprefix("./").split("/")[:-1]) for path in (name, image))
        return all(_agree(folder, images_folder) for folder, images_folder in zip(*upwards, strict=False))


def _agree(folder: str, images_folder: str) -> bool:
    """CLASS/masks is the counterpart of CLASS/images, and ground_truth/CLASS that of test/CLASS."""
    if folder == images_folder:
        return True
    return names.is_mask_folder(folder) or (names.mentions_masks(folder) and names.is_image_folder(images_folder))
