"""What the start of a build shows: what was recognised, and the splits of the first rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...common import storage
from ..core import parsing
from ..core.options import Options
from ..core.split_cells import split_in_cell
from .sampling import InputSample, values_of


def first_splits(samples: Sequence[InputSample], split_column: str, options: Options) -> tuple[str, ...]:
    """The splits of the sampled rows."""
    found = set()
    for source, rows, _ in samples:
        for row in rows:
            in_column = row.cells.get(split_column) if not row.problem else None
            own = row.split if parsing.is_blank(in_column) else split_in_cell(split_column, in_column)
            found.add(source.split_of(own))
    if options.split and "train" in found:
        found = (found - {"train"}) | {name for name, _ in options.split}
    return tuple(sorted(found, key=lambda name: (name != "train", name))[:20])


def recognised(samples: Sequence[InputSample]) -> tuple[str, ...]:
    """A sentence for each kind of input, which says where its images and its labels come from."""
    images: dict[str, dict[str, None]] = defaultdict(dict)
    labels: dict[str, dict[str, None]] = defaultdict(dict)
    for source, rows, _ in samples:
        info = source.info
        if not info.layout or not rows:
            continue
        are_paths = any(
            isinstance(cell, str | int)
            for cell in values_of(rows[:10], source.renames.get(source.main_image, source.main_image))
        )
        folders = [info.images_in] if info.images_in else [source.locator.root, *source.locator.other_roots]
        images[info.layout].update(dict.fromkeys(folders if are_paths or info.is_listing else [info.name]))
        if info.has_class_folders:
            labels[info.layout]["the names of the folders"] = None
        elif len(info.fields) > 1:
            labels[info.layout][info.labels_in or info.name] = None
        if source.path_columns:
            labels[info.layout]["the paths"] = None
        if source.joins:
            labels[info.layout]["the joined files"] = None
    return tuple(
        f"Recognised {layout}: images from {_some(folders)}"
        + (f"; labels from {_some(labels[layout])}" if labels[layout] else "")
        for layout, folders in images.items()
    )


def _some(paths: Iterable[str]) -> str:
    """The end of a path says the most, so none is cut short."""
    shown = [storage.near(path) for path in paths]
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3:,} more" if shown[3:] else "")
