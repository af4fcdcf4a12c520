"""Mapping one fixed range of real values onto 8 or 16 bits, so that a value means the same in every image."""

import math
from typing import Self

import numpy as np

from ...common.errors import BadRow
from ...records.geometry import Pixels

Window = tuple[float, float]  # The values that become black and white.
_VALUES_AT_ONCE = 1_000_000


class NeedsWindow(BadRow):
    """Nothing says which of the image's values are black and which are white."""

    low: float
    high: float

    @classmethod
    def for_values(cls, values: Pixels, remedy: str = "") -> Self:
        low, high = range_of(values)
        text = "its values run from {low} to {high}, and nothing says which are black and which are white"
        remedy = f"Choose one range for all images with {{--window:LOW,HIGH}}. {remedy}".strip()
        error = cls.of("window-needed", text, remedy, low=f"{low:g}", high=f"{high:g}")
        error.low, error.high = low, high
        return error


def range_of(values: Pixels) -> Window:
    """Floats near the end of their range stand for no data, as NaN does, so they are left out."""
    real = values[np.abs(values) < 1e30] if values.dtype.kind == "f" else values
    return (float(real.min()), float(real.max())) if real.size else (math.nan, math.nan)


def in_window(values: Pixels, window: Window, dtype: str) -> Pixels:
    """Values beyond the window take its ends, and NaN becomes 0."""
    low, high = window
    white = np.iinfo(dtype).max
    mapped = np.empty(values.shape, dtype)
    # Floats take up to eight times the memory of the result, so a large image is mapped a strip at a time.
    rows = max(_VALUES_AT_ONCE * len(values) // values.size, 1)
    for top in range(0, len(values), rows):
        strip = np.fmin(np.fmax(values[top : top + rows].astype(np.float64), low), high)
        mapped[top : top + rows] = np.rint((strip - low) * white / (high - low))
    return mapped
