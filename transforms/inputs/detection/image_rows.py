"""Tables in which several rows are about one image."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ....common.errors import ShardwrightError
from ....common.messages import Message
from ...core import names
from ...core.cells import Embedded
from ...core.inputs import name_in
from ...core.notes import Note
from ...core.options import Options
from ...core.rows import Problem
from ...core.source import Source, SourceInfo, SourceRow, all_rows
from .grouping import grouped

Cells = Mapping[str, object]
_ROWS_SAMPLED = 1000


class ImageRows(NamedTuple):
    """The rows of one image, each with its position."""

    rows: Sequence[tuple[int, Cells]]
    unreadable_row: int | None = None  # The position of a bad row that names the image too.

    def own_cells(self, fields: Sequence[str]) -> dict[str, object]:
        return {name: self.rows[0][1].get(name) for name in fields}

    def difference(self, fields: Sequence[str]) -> Problem | None:
        """These columns are about the image, so all of its rows must agree in them."""
        for name in fields:
            if len({str(cells.get(name)) for _, cells in self.rows}) > 1:
                remedy = "Leave that column out with {--select}."
                text = "the rows of this image differ in {name!r}"
                return Problem(Message.error("box-rows-differ", text, remedy, name=name))
        return None


def first_good_rows(source: Source) -> list[Cells]:
    return [row.cells for row in islice(all_rows(source), _ROWS_SAMPLED) if not row.problem]


def rows_by_image(source: Source, key: str) -> Iterator[ImageRows | SourceRow | Note]:
    """The source's notes and bad rows come last."""
    others: list[SourceRow | Note] = []

    def good_rows() -> Iterator[tuple[str, bytes]]:
        for item in (item for piece in source.pieces() for item in source.read(piece)):
            if isinstance(item, Note) or item.problem:
                others.append(item)
            else:
                yield _image_key(item.cells, key), json.dumps([item.position, item.cells], default=_as_json).encode()

    with grouped(good_rows()) as groups:
        bad_rows = (each for each in others if isinstance(each, SourceRow))
        positions = {name_in(row.cells.get(key) or row.problem.file): row.position for row in bad_rows if row.problem}
        for image in groups.all_keys():
            own = [json.loads(value) for value in groups.values_of(image)]
            yield ImageRows(own, positions.get(name_in(own[0][1].get(key))))
    yield from others


def _as_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else None


def _image_key(cells: Cells, key: str) -> str:
    splits_of_row = [str(value) for name, value in cells.items() if names.like(names.SPLIT, name)]
    return "\0".join([name_in(cells.get(key)).removeprefix("./"), *splits_of_row])


def image_column(info: SourceInfo, sample: Sequence[Cells], taken: set[str], options: Options) -> str:
    def likeness(name: str) -> tuple[bool, int, bool, bool]:
        files = sum(names.is_image(str(cells.get(name))) for cells in sample)
        return options.column.get(name) == "image", files, names.like(names.PATH, name), names.like(names.ID, name)

    name = max((name for name in info.fields if name not in taken), key=likeness, default="")
    if not any(likeness(name)) or any(isinstance(value, Embedded) for cells in sample for value in cells.values()):
        raise ShardwrightError.of(
            "box-table-needs-images",
            "{input} has a row for each box or mask, but no column of file names by which to group them.",
            "Name one with {--column:NAME=image}.",
            input=info.name,
        )
    return name


def varying_columns(fields: Sequence[str], source: Source, key: str) -> list[str]:
    """The columns that say something of each row, and so cannot be columns of its image. Any row may show that."""
    steady = [name for name in fields if name != key]
    first_values: dict[tuple[int, str], int] = {}  # By hashes, because a table may have millions of images.
    for row in all_rows(source):
        if not steady:
            break
        if not row.problem:
            image = hash(_image_key(row.cells, key))
            values = {name: hash(str(row.cells.get(name))) for name in steady}
            steady = [name for name, value in values.items() if first_values.setdefault((image, name), value) == value]
    return [name for name in fields if name != key and name not in steady]
