"""What the names of files and columns suggest. docs/inputs.md lists the same rules."""

import re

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
COORDINATES = re.compile(r"(.*_)?(bbox|box|(key)?point|landmark|polygon)(s|es)?(_.*)?|[xy]_?(min|max|[0-2])|.*_[xy]")
_ANY = (PATH, ID, MASK, CLASS, MULTILABEL, TEXT, QUANTITY, SPLIT, COORDINATES)


def like(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.fullmatch(re.sub(r"[ .-]", "_", name)) is not None


def is_familiar(name: str) -> bool:
    return any(like(pattern, tidy(name)) for pattern in _ANY)


def is_image(name: str) -> bool:
    return name.rstrip().lower().endswith(IMAGE_EXTENSIONS)


def is_array_file(name: str) -> bool:
    return name.rstrip().lower().endswith(".npy")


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
