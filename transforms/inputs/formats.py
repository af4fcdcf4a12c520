"""The formats of files. A new one is a module in one of the subfolders, and a line here."""

from . import image_files
from .candidate import Candidate, InputFormat
from .detection import coco, labelme, voc, yolo
from .packed import arrays, datasets, examples, webdataset
from .tables import delimited, json_rows, parquet, workbooks

# The first that recognises a file opens it.
FORMATS = (
    datasets.FORMAT,
    image_files.FORMAT,
    webdataset.FORMAT,
    examples.FORMAT,
    arrays.FORMAT,
    workbooks.FORMAT,
    parquet.FORMAT,
    voc.FORMAT,
    yolo.FORMAT,
    coco.FORMAT,
    labelme.FORMAT,
    json_rows.FORMAT,
    delimited.FORMAT,  # It takes any file.
)


def format_of(file: Candidate) -> InputFormat:
    return next(each for each in FORMATS if each.recognises(file))
