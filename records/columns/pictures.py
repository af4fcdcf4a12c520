"""Images, and masks with a class id for each pixel."""

from typing import Any

from ...common import limits
from ...common.text import quoted
from . import tfds_json
from .base import Field, Figure, StoredValues
from .shaped import ShapedColumn

_DTYPES = ("uint8", "uint16")


class PictureColumn(ShapedColumn):
    is_picture = True

    def fields(self) -> dict[str, Field]:
        return {
            "value": Field(f"{self.key}/encoded", "bytes"),
            "height": Field(f"{self.key}/height", "int64"),
            "width": Field(f"{self.key}/width", "int64"),
            "channels": Field(f"{self.key}/channels", "int64"),
            "format": Field(f"{self.key}/format", "bytes"),
            "filename": Field(f"{self.key}/filename", "bytes"),
        }

    @property
    def is_raw(self) -> bool:
        return "raw" in self.formats

    def manifest_problem(self) -> str | None:
        return None if self.dtype in _DTYPES and len(self.shape) == 3 else "an image's dtype or shape is wrong"

    def decode(self, stored: StoredValues) -> Any:
        shape = (stored["height"], stored["width"], stored["channels"])
        self.check_shape(shape)
        if stored["format"] == b"raw":
            return self.decode_raw(stored["value"], shape)
        if stored["format"] == b"jpeg":
            pixels = _decode_jpeg(stored["value"], shape)
        elif stored["format"] == b"png":
            pixels = decode_png(stored["value"], shape)
        else:
            raise ValueError(f"{quoted(stored['format'])} is not a format")
        if pixels.shape != shape or pixels.dtype != self.dtype:
            raise ValueError(
                f"it is {pixels.dtype} {list(pixels.shape)}, and its record says {self.dtype} {list(shape)}"
            )
        return pixels

    def tensorflow_obstacle(self, stored: StoredValues) -> str | None:
        from .. import jpeg, png

        if stored["format"] == b"jpeg":
            return jpeg.tensorflow_obstacle(stored["value"], (stored["height"], stored["width"], stored["channels"]))
        return png.tensorflow_obstacle(list(png.chunks(stored["value"]))) if stored["format"] == b"png" else None

    def as_input(self, stored: StoredValues) -> Any:
        data = stored["value"]
        if stored["format"] == b"raw":
            _, data = super().as_file(stored)
        return {"bytes": data, "path": stored["filename"].decode(errors="replace")}

    def as_file(self, stored: StoredValues) -> tuple[str, bytes]:
        from .. import png

        if stored["format"] == b"raw":
            return "png", png.encode(self.decode(stored), self.is_target)
        return "jpg" if stored["format"] == b"jpeg" else "png", stored["value"]

    def tf_roles(self) -> list[str]:
        return ["value", "height", "width"] if self.is_raw and None in self.shape else ["value"]

    def decode_tf(self, stored: StoredValues) -> Any:
        import tensorflow as tf

        channels = self.shape[2]
        if self.is_raw:
            shape = [stored["height"], stored["width"], channels] if "height" in stored else self.shape
            return self.decode_raw_tf(stored["value"], shape)
        if "jpeg" in self.formats:
            # This operation reads PNG too. Its default DCT is a rougher one than every other decoder's.
            pixels = tf.io.decode_jpeg(stored["value"], channels, dct_method="INTEGER_ACCURATE")
        else:
            pixels = tf.io.decode_png(stored["value"], channels, tf.as_dtype(self.dtype))
        return tf.ensure_shape(pixels, self.shape)

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        if self.is_raw:
            return {self.value_key: tfds_json.tensor(self.dtype, self.shape, "bytes")}
        return {self.value_key: tfds_json.image(self.dtype, self.shape)}

    def tfds_obstacle(self) -> str | None:
        return self.raw_tfds_obstacle() if self.is_raw else None


class ImageColumn(PictureColumn):
    kind = "image"
    main_key = "image"
    input_rank = 0

    def tfds_features(self) -> dict[str, dict[str, Any]]:
        return super().tfds_features() | {self.fields()["filename"].key: tfds_json.tensor("string")}

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_image(self.name, value)


class MaskColumn(PictureColumn):
    kind = "mask"
    declarable_dtypes = _DTYPES
    main_key = "image/segmentation/class"
    is_target = True

    @property
    def padding(self) -> int:
        """The id that means "ignore this pixel"."""
        return 65535 if self.dtype == "uint16" else 255

    def show(self, value: Any, figure: Figure) -> None:
        figure.add_mask(self.name, value, self.padding)
        if self.id_names:
            import numpy as np

            present = [self.id_names[each] for each in np.unique(value) if each < len(self.id_names)]
            figure.add_text(self.name, ", ".join(present))


def _check_size(height: int, width: int, shape: tuple[int, int, int]) -> None:
    """Compares a file's own size with its record's, before any pixel is decoded."""
    if (height, width) != shape[:2] or height * width > limits.PIXELS_PER_IMAGE:
        raise ValueError(f"it is {width}x{height}, and its record says {shape[1]}x{shape[0]}")


def _decode_jpeg(data: bytes, shape: tuple[int, int, int]) -> Any:
    import simplejpeg

    height, width, colour_space, _ = simplejpeg.decode_jpeg_header(data)
    _check_size(height, width, shape)
    return simplejpeg.decode_jpeg(data, "GRAY" if colour_space == "Gray" else "RGB")


def decode_png(data: bytes, shape: tuple[int, int, int]) -> Any:
    import numpy as np

    from .. import png

    chunks = list(png.chunks(data))
    header = chunks[0][1] if chunks else b""
    width, height = int.from_bytes(header[:4], "big"), int.from_bytes(header[4:8], "big")
    _check_size(height, width, shape)
    if any(not kind[:1].isupper() for kind, _ in chunks):
        data = png.only_pixels(chunks)
    image = png.open_png(data)
    pixels = png.deep_colour(image, data)
    if pixels is None:
        pixels = np.array(image)
    return pixels.reshape(height, width, -1)
