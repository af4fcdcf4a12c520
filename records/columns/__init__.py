"""The kinds of column, as they are stored. A new kind is a module here, and a line in `COLUMN_TYPES`."""

from .array import ArrayColumn
from .base import Column
from .boxes import BoxesColumn, InstanceMasksColumn
from .labels import ClassColumn, MultilabelColumn
from .payload import PayloadColumn
from .pictures import ImageColumn, MaskColumn
from .raster import RasterColumn
from .scalars import FloatColumn, IntColumn, TextColumn

__all__ = ["COLUMN_TYPES", "Column"]

COLUMN_TYPES: tuple[type[Column], ...] = (
    ImageColumn,
    MaskColumn,
    RasterColumn,
    ClassColumn,
    MultilabelColumn,
    TextColumn,
    IntColumn,
    FloatColumn,
    ArrayColumn,
    BoxesColumn,
    InstanceMasksColumn,
    PayloadColumn,
)
