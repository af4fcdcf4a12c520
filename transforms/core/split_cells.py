"""The split that a cell, or the path of a table's image, names."""

import re
from collections.abc import Collection

from ...common.text import tidy
from ...records import splits
from . import parsing

_ANSWERS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
_QUESTION = re.compile(r"(?:i[sn][_ -]?)?(training|train|validation|valid|val|test|holdout)(?![a-z]).*")


def split_in_cell(column: str, value: object) -> str:
    """A column such as `is_valid` answers yes or no. What is not for training is for the test, and the reverse."""
    text = "" if parsing.is_blank(value) else tidy(value)
    if text not in _ANSWERS or not (question := _QUESTION.fullmatch(column)):
        return text
    if _ANSWERS[text]:
        return splits.meaning(question[1])
    return "test" if splits.meaning(question[1]) == "train" else "train"


def split_in_path(path: str, other_cells: Collection[object]) -> str:
    """Only a folder with the very name of a split counts, unless the row has that word for its class."""
    for folder in path.split("/")[:-1]:
        if folder.lower() in splits.WELL_KNOWN and not any(
            type(each) is str and each == folder for each in other_cells
        ):
            return folder.lower()
    return ""
