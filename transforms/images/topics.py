"""The notes that a picture can count towards. A catalogue keeps their text, for when its record is reused."""

from ...common.messages import Message

FIRST_FRAME_ONLY = Message.note("first-frame-only", "animations, of which the first frame is stored")
JPEG_PADDING = Message.note("jpeg-padding", "JPEGs with padding before a marker, which is harmless")
WHOLE_RANGE = Message.note(
    "dicom-whole-range", "DICOM files without a window, whose whole range is mapped ({--window:LOW,HIGH} chooses one)"
)
NOT_WINDOWED = Message.note("not-windowed", "8-bit images, which a {--window} beyond 0 to 255 leaves as they are")
NO_DATA_IS_BLACK = Message.note(
    "no-data-is-black", "images with no-data, which becomes black ({--bands:all} would keep it)"
)
MINUS_ONE_IS_PADDING = Message.note(
    "minus-one-is-padding", "masks with -1, which becomes the id for pixels to ignore (255, or 65535 in uint16)"
)
BITS_SCALED_DOWN = Message.note(
    "bits-scaled-down", "images with more than 8 bits a channel, scaled down to 8 ({--bit-depth:16} keeps more)"
)
SCALE_NOT_APPLIED = Message.note(
    "scale-not-applied", "GeoTIFFs that declare a scale or an offset, whose values are read as the file stores them"
)
MASK_SCALED = Message.note("mask-scaled", "masks of another size with the same proportions, scaled onto their image")
WHITE_IS_ONE = Message.note(
    "white-is-one", "masks of only black and white, stored as the ids 0 and 1 ({--mask-colors} chooses other ids)"
)
NEAREST_COLOURS = Message.note(
    "nearest-colours", "JPEG masks, in which each pixel takes the nearest of {--mask-colors}"
)


_ALL = (
    *(FIRST_FRAME_ONLY, JPEG_PADDING, BITS_SCALED_DOWN, SCALE_NOT_APPLIED, NEAREST_COLOURS, MASK_SCALED, WHITE_IS_ONE),
    *(WHOLE_RANGE, NOT_WINDOWED, NO_DATA_IS_BLACK, MINUS_ONE_IS_PADDING),
)
_BY_TEXT = {str(topic): topic for topic in _ALL}


def stored_as(text: str) -> Message:
    """Another release may have worded a topic otherwise, and its text then stands as it is."""
    return _BY_TEXT.get(text) or Message.of(text, "note")
