"""The notes that a picture can count towards. A catalogue keeps their text, for when its record is reused."""

from ...common.messages import Message

FIRST_PAGE_ONLY = Message.note(
    "first-frame-only", "files with several pages or frames, of which only the first is stored"
)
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
BAND_LEFT_OUT = Message.note("band-left-out", "images with a band that is neither a colour nor alpha, and is left out")
NEAREST_COLOURS = Message.note(
    "nearest-colours", "JPEG masks, in which each pixel takes the nearest of {--mask-colors}"
)


def padding_merges(padding: int) -> Message:
    return Message.note(
        "padding-merges",
        "masks that hold only 0 and {padding}, so that the padding of {--fit:pad} merges with the object",
        "to make the object 1, give {--mask-colors} a file with the lines 0,0,0 and 255,255,255",
        padding=padding,
    )


_ALL = (
    *(FIRST_PAGE_ONLY, JPEG_PADDING, BITS_SCALED_DOWN, BAND_LEFT_OUT, NEAREST_COLOURS),
    *(WHOLE_RANGE, NOT_WINDOWED, NO_DATA_IS_BLACK, MINUS_ONE_IS_PADDING),
)
_BY_TEXT = {str(topic): topic for topic in (*_ALL, padding_merges(255), padding_merges(65535))}


def stored_as(text: str) -> Message:
    """Another release may have worded a topic otherwise, and its text then stands as it is."""
    return _BY_TEXT.get(text) or Message.of(text, "note")
