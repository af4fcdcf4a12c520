"""The input formats. A new one is a module in this folder, and a line here."""

from . import (
    archives,
    arrays,
    datasets,
    delimited,
    examples,
    folders,
    image_files,
    json_rows,
    metadata_folders,
    parquet,
    webdataset,
    workbooks,
)
from .detection import coco, voc, yolo

# The first that recognises a file or folder opens it.
FORMATS = (
    datasets.FORMAT,
    metadata_folders.FORMAT,
    folders.FORMAT,  # It takes any folder.
    image_files.FORMAT,
    webdataset.FORMAT,
    archives.FORMAT,
    examples.FORMAT,
    arrays.FORMAT,
    workbooks.FORMAT,
    parquet.FORMAT,
    voc.FORMAT,
    yolo.FORMAT,
    coco.FORMAT,
    json_rows.FORMAT,
    delimited.FORMAT,  # It takes any file.
)
