"""The kinds of column, on the way in. A new kind is a module here, and a line in `ENCODERS`."""

from ..core.encoder import Encoder
from .array import ArrayEncoder
from .boxes import BoxesEncoder, InstanceMasksEncoder
from .labels import ClassEncoder, MultilabelEncoder
from .masks import MaskEncoder
from .payload import PayloadEncoder
from .pictures import ImageEncoder
from .rasters import RasterEncoder
from .scalars import FloatEncoder, IntEncoder, TextEncoder

__all__ = ["ENCODERS"]

ENCODERS: tuple[type[Encoder], ...] = (
    ImageEncoder,
    MaskEncoder,
    RasterEncoder,
    ClassEncoder,
    MultilabelEncoder,
    TextEncoder,
    IntEncoder,
    FloatEncoder,
    ArrayEncoder,
    BoxesEncoder,
    InstanceMasksEncoder,
    PayloadEncoder,
)
