"""A glance at a folder of images: enough to tell its layout, without listing all of it."""

from itertools import islice

from ...common import storage
from ..core import names
from .candidate import Candidate
from .listing import Listing, holds, is_visible_image, list_folder, walk

FOLDERS_EXAMINED = 20


class FolderTree:
    """Each method takes a folder relative to the root, which is empty or ends in a slash."""

    def __init__(self, root: Candidate) -> None:
        self.root = root
        self._listings: dict[str, Listing] = {}
        self._image_folders: dict[str, list[str]] = {}

    def name_of(self, inside: str) -> str:
        """A path as the user would write it."""
        return storage.join(self.root.name, inside).rstrip("/") or "/"

    def path_of(self, inside: str) -> str:
        return storage.join(self.root.path, inside).rstrip("/") or "/"

    def listing(self, inside: str) -> Listing:
        if inside not in self._listings:
            self._listings[inside] = list_folder(self.path_of(inside), self.root.output)
        return self._listings[inside]

    def images(self, inside: str) -> list[str]:
        """The images that lie directly in the folder."""
        return [name for name in self.listing(inside).files if is_visible_image(name)]

    def image_folders(self, inside: str) -> list[str]:
        """The subfolders that hold images. Once many have been found, the rest are taken to hold some too."""
        if inside not in self._image_folders:
            found: list[str] = []
            for name in self.listing(inside).folders:
                if len(found) >= FOLDERS_EXAMINED or holds(self.root.path, f"{inside}{name}/", self.root.output):
                    found.append(name)
            self._image_folders[inside] = found
        return self._image_folders[inside]

    def has_class_folders(self, inside: str) -> bool:
        """Whether several subfolders hold images, and are not just named for holding them."""
        return sum(not names.like(names.IMAGE_FOLDER, name.lower()) for name in self.image_folders(inside)) > 1

    def first_files(self, inside: str, most: int) -> list[str]:
        """The first files at any depth, relative to the root."""
        return list(islice((n for n in walk(self.root.path, inside, self.root.output) if isinstance(n, str)), most))

    def first_images(self, inside: str, most: int) -> list[str]:
        found = walk(self.root.path, inside, self.root.output)
        return list(islice((name for name in found if isinstance(name, str) and is_visible_image(name)), most))
