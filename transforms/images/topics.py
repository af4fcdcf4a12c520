"""The notes that a picture can count towards. A catalogue keeps their codes, for when its record is reused."""

from ...common.messages import Message

FIRST_FRAME_ONLY = Message.note(
    "first-frame-only",
    "{count:file is an animation|files are animations}, of which the first frame is stored",
    "to store other frames, save them as images",
)
JPEG_PADDING = Message.note(
    "jpeg-padding", "{count:JPEG has|JPEGs have} padding before a marker, which is harmless", "nothing needs to be done"
)
WHOLE_RANGE = Message.note(
    "dicom-whole-range",
    "DICOM {count:file has|files have} no window, so the whole range of values is mapped to grey levels",
    "to choose a range, add {--window:LOW,HIGH}",
)
NOT_WINDOWED = Message.note(
    "not-windowed",
    "8-bit {count:image is|images are} left unchanged by a {--window} that reaches beyond 0 to 255",
    "if that is not meant, build such images separately",
)
NO_DATA_IS_BLACK = Message.note(
    "no-data-is-black",
    "{count:image has|images have} no-data pixels, which become black",
    "to keep their value, add {--bands:all}",
)
MINUS_ONE_IS_PADDING = Message.note(
    "minus-one-is-padding",
    "{count:mask holds|masks hold} -1, which becomes the id for pixels to ignore (255, or 65535 in uint16)",
    "have your loss ignore that id",
)
BITS_SCALED_DOWN = Message.note(
    "bits-scaled-down",
    "{count:image has|images have} more than 8 bits a channel, and {count:is|are} scaled down to 8",
    "to keep more, add {--bit-depth:16}",
)
SCALE_NOT_APPLIED = Message.note(
    "scale-not-applied",
    "{count:GeoTIFF declares|GeoTIFFs declare} a scale or an offset, which is not applied",
    "if you need physical units, apply it when you read the dataset",
)
MASK_SCALED = Message.note(
    "mask-scaled",
    "{count:mask has|masks have} the image's proportions but another size, and {count:is|are} scaled to fit",
    "check the result in the report",
)
WHITE_IS_ONE = Message.note(
    "white-is-one",
    "{count:mask holds|masks hold} only black and white, which are stored as the ids 0 and 1",
    "for other ids, add {--mask-colors}",
)
NEAREST_COLOURS = Message.note(
    "nearest-colours",
    "{count:mask is a JPEG|masks are JPEGs}, so each pixel takes the nearest colour of {--mask-colors}",
    "for exact edges, use PNG masks",
)


_ALL = (
    *(FIRST_FRAME_ONLY, JPEG_PADDING, BITS_SCALED_DOWN, SCALE_NOT_APPLIED, NEAREST_COLOURS, MASK_SCALED, WHITE_IS_ONE),
    *(WHOLE_RANGE, NOT_WINDOWED, NO_DATA_IS_BLACK, MINUS_ONE_IS_PADDING),
)
BY_CODE = {topic.code: topic for topic in _ALL}
