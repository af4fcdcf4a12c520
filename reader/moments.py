"""The count, mean and spread of each channel's values, added up over many images."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..records.columns.raster import is_data
from ..records.geometry import Pixels


@dataclass(frozen=True)
class Moments:
    """Each field has one number for each channel. Sums of squares would lose a small spread around a large mean."""

    count: Any = 0
    mean: Any = 0.0
    squared_deviations: Any = 0.0

    @classmethod
    def of(cls, pixels: Pixels, no_data: float | None) -> Self:
        return cls(*np.array([_of_channel(channel, no_data) for channel in np.moveaxis(pixels, 2, 0)]).T)

    def joined(self, other: "Moments") -> "Moments":
        count, difference = self.count + other.count, other.mean - self.mean
        fraction = other.count / np.maximum(count, 1)
        between = difference**2 * self.count * fraction
        return Moments(
            count, self.mean + difference * fraction, self.squared_deviations + other.squared_deviations + between
        )

    def mean_and_std(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Both are NaN for a channel that has no data at all."""
        count = np.where(self.count > 0, self.count, np.nan)
        return np.where(self.count > 0, self.mean, np.nan), np.sqrt(self.squared_deviations / count)


def _of_channel(channel: Pixels, no_data: float | None) -> tuple[float, float, float]:
    if channel.dtype == np.uint8 and no_data is None:
        values, weights = np.arange(256.0), np.bincount(channel.ravel(), minlength=256)  # This is much quicker.
    else:
        values = channel[is_data(channel, no_data)].astype(np.float64)
        weights = np.broadcast_to(1, values.shape)
    count = weights.sum()
    mean = (values * weights).sum() / max(count, 1)
    return count, mean, ((values - mean) ** 2 * weights).sum()
