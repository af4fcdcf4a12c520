"""A folder of files that hold their own rows: Parquet, arrays, TFRecords and WebDataset tars."""

from collections.abc import Iterator
from dataclasses import replace

from ....records import locate
from ...core import names
from ..packed.webdataset import is_webdataset
from .inventory import Inventory
from .reading import Evidence, Reading

_TABLES_AND_ARRAYS = (".parquet", ".npy", ".npz")
_MOST_STRAY_IMAGES = 3


def has_only_stray_images(inventory: Inventory) -> bool:
    """Beside a real set of images, data files are more likely made from those, as embeddings or an export are."""
    return inventory.images_under[""] <= _MOST_STRAY_IMAGES


def readings(inventory: Inventory, is_named: bool) -> Iterator[Reading]:
    if not is_named and not has_only_stray_images(inventory):
        return
    root = inventory.root
    paths = sorted(path for _, some in inventory.others() for path in some)
    files = {path: replace(root.child(path), found_in=root.path) for path in paths}
    chosen = {path: file for path, file in files.items() if path.lower().endswith(_TABLES_AND_ARRAYS)}
    # Records or tars of a split that has Parquet or arrays too may be the same rows again.
    covered = {file.split or "train" for file in chosen.values()}
    for path, file in files.items():
        is_wanted = (file.split or "train") not in covered and not names.is_paperwork(path)
        if is_wanted and (is_webdataset(file.path) or locate.looks_like_records(file.path)):
            chosen[path] = file
    if chosen:
        yield Reading(
            "data", Evidence.PRESENT, "data", ("",), lambda: (files[path] for path in paths if path in chosen)
        )
