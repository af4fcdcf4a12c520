"""One record as the report shows it: small pictures, and captions."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...records.columns import Column
from .objects import COLOURS, DrawnObjects

_SIDE = 200


class Picture(NamedTuple):
    address: str  # A data: URL.
    title: str


class RecordFigure:
    """Each column adds itself to the figure. Only the small pictures are kept."""

    def __init__(self, columns: Sequence[Column], row: Mapping[str, Any], side: int = _SIDE) -> None:
        self.pictures: list[Picture] = []
        self.captions: list[tuple[str, str]] = []
        self._first_image: Image.Image | None = None
        self._side = side
        self._first_size = (1, 1)
        self._objects: DrawnObjects | None = None
        for column in columns:
            column.show(row[column.name], self)
        if self._objects and self._first_image:
            self.pictures[0] = self.pictures[0]._replace(address=_address(self._objects.over(self._first_image, side)))
            self.add_text("objects", self._objects.caption())
            self._objects = None

    def add_boxes(self, corners: NDArray[Any]) -> None:
        self._objects = DrawnObjects(corners / (self._first_size * 2))

    def add_box_labels(self, ids_and_names: Sequence[tuple[int, str]]) -> None:
        if self._objects:
            self._objects.labels = ids_and_names

    def add_instance_masks(self, masks: NDArray[Any]) -> None:
        if self._objects:
            self._objects.masks = masks

    def add_keypoints(self, points: NDArray[Any], edges: Sequence[tuple[int, int]]) -> None:
        if self._objects:
            self._objects.keypoints, self._objects.edges = points / (*self._first_size, 1), edges

    def add_corners(self, corners: NDArray[Any]) -> None:
        if self._objects:
            self._objects.oriented = corners / self._first_size

    def add_text(self, name: str, text: str) -> None:
        self.captions.append((name, text))

    def add_image(self, name: str, pixels: NDArray[Any]) -> None:
        image = _small(pixels, self._side)
        if self._first_image is None:
            self._first_image, self._first_size = image, (pixels.shape[1], pixels.shape[0])
        self._add_picture(name, image, pixels)
        if pixels.dtype == np.uint16:
            self.add_text(name, f"values {pixels[:, :, :3].min():,} to {pixels[:, :, :3].max():,}, stretched")

    def add_raster(self, name: str, values: NDArray[Any]) -> None:
        step = max(max(values.shape[:2]) // (2 * self._side), 1)
        shown = values[::step, ::step, : 3 if values.shape[2] > 2 else 1]
        image = _small(np.dstack([_band_stretched(band) for band in np.moveaxis(shown, 2, 0)]), self._side)
        if self._first_image is None:
            self._first_image, self._first_size = image, (values.shape[1], values.shape[0])
        self._add_picture(name, image, values)
        which = "bands 1 to 3" if values.shape[2] > 2 else "band 1"
        self.add_text(name, f"{which} of {values.shape[2]}, {values.dtype}, stretched")

    def add_mask(self, name: str, ids: NDArray[Any], ignored: int) -> None:
        """Draws each id in a colour over the first image. Id 0 is left clear, and the ignored id is dark."""
        if self._first_image is None:
            return
        whole = Image.fromarray(ids[:, :, 0])
        small_ids = np.asarray(whole.resize(self._first_image.size, Image.Resampling.NEAREST)).astype(np.int32)
        tint = np.where((small_ids == ignored)[:, :, None], 0, COLOURS[(small_ids - 1) % len(COLOURS)])
        image = np.asarray(self._first_image)
        blended = np.where((small_ids == 0)[:, :, None], image, image * 0.4 + tint * 0.6)
        self._add_picture(name, Image.fromarray(blended.astype(np.uint8)), ids)

    def _add_picture(self, name: str, image: Image.Image, stored: NDArray[Any]) -> None:
        self.pictures.append(Picture(_address(image), f"{name}, {stored.shape[1]}x{stored.shape[0]}"))


def _small(pixels: NDArray[Any], side: int) -> Image.Image:
    if pixels.dtype == np.uint16:
        pixels = _stretched(pixels)
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    image.thumbnail((side, side))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")


def _stretched(pixels: NDArray[Any]) -> NDArray[Any]:
    """Sensors seldom fill 16 bits, and such a picture would be black. Alpha keeps its meaning."""
    colour = pixels[:, :, :3]
    low, high = int(colour.min()), int(colour.max())
    shown: NDArray[Any] = (pixels >> 8).astype(np.uint8)
    if high > low:
        shown[:, :, :3] = (colour - low) * np.float32(255 / (high - low))
    return shown


def _band_stretched(band: NDArray[Any]) -> NDArray[np.uint8]:
    """No-data is nearly always a band's least or greatest value, so those two do not decide its range."""
    values = band[np.isfinite(band)].astype(np.float64)
    inner = values[(values > values.min(initial=np.inf)) & (values < values.max(initial=-np.inf))]
    if len(np.unique(inner)) > 1:
        values = inner
    low, high = np.percentile(values, (1, 99)) if values.size else (0, 1)
    return np.asarray(np.interp(np.nan_to_num(band, nan=low), (low, high), (0, 255)), np.uint8)


def _address(image: Image.Image) -> str:
    # The page enlarges very small pictures, and JPEG's blocks would then show.
    file_format = "png" if max(image.size) < _SIDE / 3 else "jpeg"
    file = io.BytesIO()
    image.save(file, file_format, quality=78)
    return f"data:image/{file_format};base64,{base64.b64encode(file.getvalue()).decode()}"
