"""Telling which columns hold images and masks. docs/inputs.md states the rule."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ...records.columns.pictures import ImageColumn, MaskColumn
from ...records.schema import Kind
from ..core import names, npy, parsing
from ..core.cells import Embedded, FileRef
from ..core.inputs import name_in
from .values import is_plainly_an_array, most

IMAGE, MASK = Kind(ImageColumn), Kind(MaskColumn)
ValuesByColumn = Mapping[str, Sequence[object]]


def kind_by_name(name: str) -> Kind:
    """The kind of a column of pictures that is not the first."""
    is_mask = names.like(names.MASK, name) or names.like(names.CLASS, name) or name == "labels"
    is_mask = is_mask or re.search(r"(^|[_ -])labels?[_ -](path|file)", name) is not None
    return MASK if is_mask else IMAGE


def find_pictures(values: ValuesByColumn, stated: Mapping[str, Kind], select: Sequence[str]) -> dict[str, Kind]:
    """The kind of each column of pictures. The main image comes first."""
    columns = _picture_columns(values, stated)
    if set(columns) & set(select):
        columns = [name for name in columns if name in select or (name == columns[0] and "image" in select)]
    return {name: stated.get(name) or (IMAGE if name == columns[0] else kind_by_name(name)) for name in columns}


def arrays_as_pictures(
    values: ValuesByColumn, stated: Mapping[str, Kind], declared: Collection[str]
) -> dict[str, Kind]:
    """For --bands: arrays that are named as masks are masks, and the first other is the image, if there is none."""
    kinds = {}
    has_image = any(kind != MASK for kind in find_pictures(values, stated, ()).values())
    for name, column in values.items():
        if name in declared or not most(column[:50], _may_have_pixels):
            continue
        if names.like(names.MASK, name):
            kinds[name] = MASK
        elif not has_image and kind_by_name(name) == IMAGE:
            kinds[name], has_image = IMAGE, True
    return kinds


def _may_have_pixels(value: object) -> bool:
    if isinstance(value, np.ndarray) or (isinstance(value, FileRef) and value.dtype):
        return len(value.shape) > 1
    return value.data.startswith(npy.MAGIC) if isinstance(value, Embedded) else names.is_array_file(name_in(value))


def name_the_lone_image(picture_kinds: Mapping[str, Kind], fields: Sequence[str]) -> dict[str, str]:
    """The renames that make an input's only image column `image`, whatever the input calls it."""
    images = [name for name, kind in picture_kinds.items() if kind == IMAGE]
    if len(images) != 1 or images[0] == "image":
        return {}
    if "image" in fields:
        return {"image": "image_column", images[0]: "image"}
    return {images[0]: "image"}


def _picture_columns(values: ValuesByColumn, stated: Mapping[str, Kind]) -> list[str]:
    certain = [name for name, kind in stated.items() if kind.column_type.is_picture]
    undecided = {name: column for name, column in values.items() if name not in stated and column}
    likely = [name for name, column in undecided.items() if most(column, _is_picture)]
    if not likely and not certain and not _has_arrays(undecided, stated):
        likely = [name for name, column in undecided.items() if most(column, lambda value: names.is_dicom(str(value)))]
    has_embedded = any(isinstance(undecided[name][0], Embedded) for name in likely)
    usable = [name for name in likely if not _only_tells_origin(undecided[name][0], has_embedded)]
    chosen = [name for name in values if name in (certain + usable or likely)]

    def is_mask(name: str) -> bool:
        return (stated.get(name) or kind_by_name(name)).column_type is MaskColumn

    only_masks = all((name in stated and is_mask(name)) or names.like(names.MASK, name) for name in chosen)
    if only_masks and not _has_arrays(undecided, stated):
        # Kaggle's tables name their images by an id, with no extension.
        for pattern in (names.PATH, names.ID):
            for name in undecided:
                if names.like(pattern, name) and name not in chosen:
                    return [name, *chosen]
    return sorted(chosen, key=lambda name: (name != "image", is_mask(name)))


def _only_tells_origin(value: object, has_embedded: bool) -> bool:
    """A web address, or a file's name beside an embedded image, says where an image came from and is kept as text."""
    return isinstance(value, str) and (has_embedded or re.match("https?://", value) is not None)


def _has_arrays(undecided: ValuesByColumn, stated: Mapping[str, Kind]) -> bool:
    if any(kind.column_type.holds_files and not kind.column_type.is_picture for kind in stated.values()):
        return True
    return any(most(column[:50], _is_array_in_a_file) for column in undecided.values())


def _is_array_in_a_file(value: object) -> bool:
    return is_plainly_an_array(value) and not parsing.is_list(value)


def _is_picture(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype == np.uint8 and (value.ndim == 2 or (value.ndim == 3 and value.shape[2] in (1, 3, 4)))
    if isinstance(value, FileRef):
        return np.dtype(value.dtype) == np.uint8 and len(value.shape) > 1 if value.dtype else names.is_image(value.path)
    if isinstance(value, Embedded):
        if not value.data.startswith(npy.MAGIC):
            return True
        # The header of a .npy file spells out its dtype and shape.
        return re.search(rb"'\|u1'.*\(\d+, \d+(, [134])?\)", value.data[:128]) is not None
    return isinstance(value, str) and names.is_image(value)
