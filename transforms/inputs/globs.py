"""What to read of the matches of a glob that does not stand for a whole folder."""

from typing import NamedTuple

from ...common import storage
from ...common.storage import patterns
from ..core import names
from .listing import holds


class Matches(NamedTuple):
    reads_images: bool  # There may be millions, so workers list them again and the launcher keeps none.
    files: list[str]  # The other files to open.
    folders: list[str]
    reads_folders: bool


def look_through(root: str, pattern: str) -> Matches:
    if names.is_dicom(pattern) and any(patterns.matches(root, pattern)):
        return Matches(True, [], [], False)
    # With **, the files under a folder that matches are matches themselves.
    folders = (
        patterns.expand(storage.join(root, pattern), of_folders=True) if not pattern.endswith(("**", "**/*")) else []
    )
    folders = [path for path in folders if not names.is_clutter(names.base_name(path), is_folder=True)]
    images, others = 0, []
    for name in patterns.matches(root, pattern):
        if names.is_image(name):
            images += 1
            if images > len(folders):
                return Matches(True, [], folders, False)
        elif not names.is_clutter(names.base_name(name), is_folder=False):
            others.append(storage.join(root, name))
    # Beside folders of images, a few loose images are strays, as they are in a folder that is named itself.
    if images and not any(holds(path, "", "") for path in folders):
        return Matches(True, [], folders, False)
    files = [path for path in others if not names.is_paperwork(path)] if others[1:] or folders else others
    if images or not files:
        return Matches(False, [], folders, True)
    return Matches(False, files, folders, False)
