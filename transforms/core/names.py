"""What the names of files and columns suggest. docs/inputs.md lists the same rules."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile

from ...common.text import tidy

COPIED_ENTRY = "entry"  # The cell in which a record that `reshard` copies carries its line of the catalogue.
IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".jpe", ".jfif", ".mpo", ".apng", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".avifs", ".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm", ".tga"),
)
_CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", "__pycache__", "$recycle.bin"}

PATH = re.compile(
    r"(image|img|photo|picture|file)s?(_?(path|file|name|filename|id|url|uri))?|(full_?|rel_?)?path|fname"
)
ID = re.compile(r"(.*_)?(id|uid|uuid|guid|key|index|idx)|name")
_ONLY_FOR_MASKS = r"masks?|seg|segmentations?|trimaps?|annotations?|gt|label_?maps?"
# In the name of a file or a folder, `label` means a mask too. In that of a column, it means a class.
MASK_WORDS = rf"{_ONLY_FOR_MASKS}|labels?"
MASK = re.compile(rf"(.*_)?({_ONLY_FOR_MASKS})(_.*)?|segmentation.*")
CLASS = re.compile(r"((fine|coarse)_)?(label|class|category|target|y)(_?(id|idx|index|name))?|species|breed")
MULTILABEL = re.compile(r"(.*_)?(tags|labels|classes|categories|genres|attributes|targets)")
TEXT = re.compile(r"(.*_)?(caption|text|description|prompt|sentence|title|question|answer|comment|alt)s?(_.*|\d+)?")
QUANTITY = re.compile(r"(.*_)?(age|count|score|price|width|height|weight|size|year|rating|value)")
SPLIT = re.compile(r"(data_?)?split|ml_use")
PERHAPS_SPLIT = re.compile(
    r"(.*_)?(partition|subset|k?fold|split|usage|phase)|(test|validation|holdout)(_set)?"
    r"|i[sn]_?(train|training|val|valid|validation|test|holdout)(_.*)?"
)
PERSON = re.compile(r"(.*_)?(patient|subject|participant)s?(_?(id|uid|no|nr|num|number|name|code))?")
COORDINATES = re.compile(
    r"(.*_)?(bbox|box|roi|(key)?point|landmark|polygon)(s|es)?(_.*)?|.*_[xy]|c[xy]|(roi|bbox|box)[xywh]"
    r"|(.*_|roi|bbox|box|rect|face)?([xy]_?(min|max|center|centre|[0-9]{1,2})|(min|max|center|centre)_?[xy])"
)
_IN_SPLIT = r"((train|training|val|valid|validation|test|testing|all|raw)_?)?"
IMAGE_FOLDER = re.compile(
    rf"(.*_)?{_IN_SPLIT}(images?|imgs?|jpegimages|pngimages|jpe?gs?|leftimg8bit)"
    r"(_?part|_png|_jpe?g|_tiff?)?[_0-9]*"
)
MASK_FOLDER = re.compile(
    rf"{_IN_SPLIT}({MASK_WORDS}|segs|segmentations?(class|object)?(aug)?|anns?|gtfine|gtcoarse|ground_?truths?)"
    r"(_(train|val|test|images?|png))?|pedmasks|seg_?maps?"
)
CONTAINER_FOLDER = re.compile(rf"{IMAGE_FOLDER.pattern}|data|dataset|files|photos|pictures|unknown|unlabell?ed")
_MASK_WORD = re.compile(rf"mask|annot|ground.?truth|manual|trimap|(^|[^a-z])({MASK_WORDS})$")
DICOM_EXTENSIONS = (".dcm", ".dicom")
ANNOTATION_EXTENSIONS = (
    *(".csv", ".tsv", ".txt", ".caption", ".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".cls", ".pts", ".gz"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".arrow", ".mat", ".pkl", ".pickle", ".h5", ".hdf5", ".npy", ".npz"),
    *(".tfrecord", ".tfrecords", ".tfrec", ".record", ".tar", ".tgz", ".zip", ".dcm", ".nii", ".pbtxt"),
)
_PAPERWORK = re.compile(
    r"(.*[^a-z])?(read_?me|licen[cs](e|ing)|copying|copyright|notice|citation|changelog|requirements|attributions?"
    r"|credits|terms|checksum|(md5|sha[0-9]+)(sum)?|sample_?submission)s?([^a-z].*)?"
)
_TO_UNDERSCORES = str.maketrans(" .-", "___")
_LONGEST_NAME = 200
_ANY = (PATH, ID, MASK, CLASS, MULTILABEL, TEXT, QUANTITY, SPLIT, COORDINATES)


def like(pattern: re.Pattern[str], name: str) -> bool:
    return len(name) <= _LONGEST_NAME and pattern.fullmatch(name.translate(_TO_UNDERSCORES)) is not None


def is_familiar(name: str) -> bool:
    return any(like(pattern, tidy(name)) for pattern in _ANY)


def is_mask_folder(folder: str) -> bool:
    """Whether a folder is named only for holding masks or annotations."""
    return like(MASK_FOLDER, folder.lower())


def mentions_masks(folder: str) -> bool:
    return is_mask_folder(folder) or _MASK_WORD.search(folder.lower()) is not None


def is_image_folder(folder: str) -> bool:
    """Whether a folder is named only for holding images, as `images` and `JPEGImages` are."""
    return like(IMAGE_FOLDER, folder.lower())


def is_image(name: str) -> bool:
    return name.rstrip().lower().endswith(IMAGE_EXTENSIONS)


def is_dicom(path: str) -> bool:
    """DICOM files count as images only where there are no others, since they often lie beside PNGs made of them."""
    return path.rstrip().lower().endswith(DICOM_EXTENSIONS) and not base_name(path).startswith(".")


def may_need_option(name: str) -> bool:
    return is_dicom(name) or name.lower().endswith((".tif", ".tiff", ".npy", ".png", ".pgm"))


def is_array_file(name: str) -> bool:
    return name.rstrip().lower().endswith(".npy")


def is_data_file(name: str) -> bool:
    return is_image(name) or is_array_file(name)


def is_text_file(name: str) -> bool:
    return name.lower().endswith((".txt", ".caption"))


def is_visible_image(path: str) -> bool:
    return is_image(path) and path[path.rfind("/") + 1] != "."


def is_paperwork(path: str) -> bool:
    """Whether a file is a licence, a README, a script or the like."""
    name = base_name(path).lower()
    return like(_PAPERWORK, name) or name.endswith((".md", ".rst", ".pdf", ".py", ".sh", ".ipynb", ".bat", ".m", ".r"))


def may_hold_annotations(path: str) -> bool:
    """Whether a file is of a kind that holds labels or rows."""
    name = base_name(path).lower()
    if name.startswith(".") or is_paperwork(name):
        return False
    in_a_folder_of_labels = "." not in name and any(map(mentions_masks, path.split("/")[:-1]))
    return name.endswith(ANNOTATION_EXTENSIONS) or in_a_folder_of_labels


def is_clutter(name: str, is_folder: bool) -> bool:
    """What operating systems and tools leave behind: neither a row nor worth a mention."""
    return name.lower() in _CLUTTER or name.startswith("." if is_folder else "._")


def without_clutter(file_names: list[str]) -> list[str]:
    """A folder may have a million files, and one search through all their names nearly always finds nothing."""
    text = "/".join(["", *file_names]).lower()
    if "/._" not in text and not any(f"/{name}" in text for name in _CLUTTER):
        return file_names
    return [name for name in file_names if not is_clutter(name, is_folder=False)]


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def without_extension(path: str) -> str:
    is_known = is_image(path) or path.lower().endswith((".npy", ".txt", ".caption", *DICOM_EXTENSIONS))
    return path.rpartition(".")[0] if is_known else path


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
