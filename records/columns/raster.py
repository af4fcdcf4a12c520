"""Images with any number of bands, stored as their own values."""

import io
from typing import Any

from .base import Field, Figure, StoredValues
from .pictures import ImageColumn

RASTER_DTYPES = (
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
)
NO_DATA_TAG = 42113  # GDAL's.


class RasterColumn(ImageColumn):
    kind = "raster"
    has_bands = True

    def fields(self) -> dict[str, Field]:
        # It is text because an Example has no float64. It is empty if every value but NaN is data.
        return super().fields() | {"no_data": Field(f"{self.key}/no_data", "bytes")}

    def manifest_problem(self) -> str | None:
        return None if self.dtype in RASTER_DTYPES and len(self.shape) == 3 else "a raster's dtype or shape is wrong"

    def decode(self, stored: StoredValues) -> Any:
        no_data_of(stored)
        return super().decode(stored)

    def as_file(self, stored: StoredValues) -> tuple[str, bytes]:
        import tifffile

        file, pixels = io.BytesIO(), self.decode(stored)
        tags = [(NO_DATA_TAG, "s", 0, stored["no_data"], True)] if stored["no_data"] else []
        layout = "contig" if pixels.shape[2] > 1 else None
        pixels = pixels if layout else pixels[:, :, 0]
        tifffile.imwrite(file, pixels, photometric="minisblack", planarconfig=layout, metadata=None, extratags=tags)
        return "tif", file.getvalue()

    def as_input(self, stored: StoredValues) -> Any:
        return {"bytes": self.as_file(stored)[1], "path": stored["filename"].decode(errors="replace")}

    def tfds_obstacle(self) -> str | None:
        if self.dtype in ("uint32", "uint64"):
            return f"it cannot read {self.name!r}, whose values are {self.dtype}"
        return super().tfds_obstacle()

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_raster(self.name, value)


def no_data_of(stored: StoredValues) -> float | None:
    return float(stored["no_data"]) if stored.get("no_data") else None


def is_data(values: Any, no_data: float | None) -> Any:
    """For each value, whether it is a measurement."""
    import numpy as np

    found = np.isfinite(values)
    if no_data is not None:
        found &= values != no_data
    return found
