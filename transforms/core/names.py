"""What the names of files and columns suggest. docs/inputs.md lists the same rules."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from ...common.text import tidy

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".jpe", ".jfif", ".mpo", ".apng", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".avifs", ".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
)
_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__", "$recycle.bin"}

PATH = re.compile(
    r"(image|img|photo|picture|file)s?(_?(path|file|name|filename|id|url|uri))?|(full_?|rel_?)?path|fname"
)
ID = re.compile(r"(.*_)?(id|uid|uuid|guid|key|index|idx)|name")
MASK = re.compile(r"(.*_)?(masks?|seg|segmentations?|trimaps?|annotations?|gt|label_?maps?)(_.*)?|segmentation.*")
CLASS = re.compile(r"((fine|coarse)_)?(label|class|category|target|y)(_?(id|idx|index|name))?|species|breed")
MULTILABEL = re.compile(r"(.*_)?(tags|labels|classes|categories|genres|attributes|targets)")
TEXT = re.compile(r"(.*_)?(caption|text|description|prompt|sentence|title|question|answer|comment|alt)s?(_.*|\d+)?")
QUANTITY = re.compile(r"(.*_)?(age|count|score|price|width|height|weight|size|year|rating|value)")
SPLIT = re.compile(r"(data_?)?split|ml_use")
PERHAPS_SPLIT = re.compile(r"(.*_)?(partition|subset|fold|split|usage|phase)|is_(train|training|val|valid|test)")
COORDINATES = re.compile(
    r"(.*_)?(bbox|box|roi|(key)?point|landmark|polygon)(s|es)?(_.*)?|.*_[xy]|c[xy]|(roi|bbox|box)[xywh]"
    r"|(.*_|roi|bbox|box|rect|face)?([xy]_?(min|max|center|centre|[0-9]{1,2})|(min|max|center|centre)_?[xy])"
)
_IN_SPLIT = r"((train|training|val|valid|validation|test|testing|all|raw)_?)?"
IMAGE_FOLDER = re.compile(rf"(.*_)?{_IN_SPLIT}(images?|imgs?|jpegimages|pngimages|jpe?gs?|leftimg8bit)(_?part)?[_0-9]*")
MASK_FOLDER = re.compile(
    rf"{_IN_SPLIT}(masks?|segs?|segmentations?(class|object)?(aug)?|trimaps?|annotations?|anns?|labels?"
    r"|gt|gtfine|gtcoarse|ground_?truths?)(_(train|val|test|images?|png))?|(pedmasks|seg_?maps?|label_?maps?)"
)
CONTAINER_FOLDER = re.compile(rf"{IMAGE_FOLDER.pattern}|data|dataset|files|photos|pictures|unknown|unlabell?ed")
_MASK_WORD = re.compile(r"mask|annot|ground.?truth|manual|trimap|(^|[^a-z])(gt|seg|segmentations?|labels?)$")
_LONGEST_NAME = 200
_ANY = (PATH, ID, MASK, CLASS, MULTILABEL, TEXT, QUANTITY, SPLIT, COORDINATES)


def like(pattern: re.Pattern[str], name: str) -> bool:
    return len(name) <= _LONGEST_NAME and pattern.fullmatch(re.sub(r"[ .-]", "_", name)) is not None


def is_familiar(name: str) -> bool:
    return any(like(pattern, tidy(name)) for pattern in _ANY)


def mentions_masks(folder: str) -> bool:
    return like(MASK_FOLDER, folder.lower()) or _MASK_WORD.search(folder.lower()) is not None


def is_image(name: str) -> bool:
    return name.rstrip().lower().endswith(IMAGE_EXTENSIONS)


def is_array_file(name: str) -> bool:
    return name.rstrip().lower().endswith(".npy")


def is_data_file(name: str) -> bool:
    return is_image(name) or is_array_file(name)


def is_text_file(name: str) -> bool:
    return name.lower().endswith((".txt", ".caption"))


def is_clutter(name: str, is_folder: bool) -> bool:
    """What operating systems and tools leave behind: neither a row nor worth a mention."""
    return name.lower() in _CLUTTER or name.startswith("." if is_folder else "._")


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def without_extension(path: str) -> str:
    return path.rpartition(".")[0] if is_image(path) or path.lower().endswith((".npy", ".txt", ".caption")) else path


def natural_order(name: str) -> list[str]:
    """A sort key by which 2 comes before 10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def stem(path: str) -> str:
    return without_extension(base_name(path))


def composed(name: str) -> str:
    """One spelling for each accent. macOS writes a letter and its accent apart."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def shared_steps(paths: Sequence[str]) -> list[str]:
    """The folders with which all these paths start."""
    columns = zip(*(path.split("/") for path in paths), strict=False)
    return [steps[0] for steps in takewhile(lambda steps: len(set(steps)) == 1, columns)]
