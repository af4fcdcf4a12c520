"""Lines whose cells are parted by spaces, where the one cell that is a path may hold spaces itself."""

import re
from typing import NamedTuple

from ...core import names

_EXTENSION = "|".join(re.escape(extension) for extension in (*names.IMAGE_EXTENSIONS, ".npy"))
_PATH_END = re.compile(rf"(?:{_EXTENSION})(?=\s|$)", re.IGNORECASE)


class SpacedColumns(NamedTuple):
    width: int = 2
    path_index: int = 0
    ends_in_text: bool = True  # The last column takes the rest of the line, spaces and all.
    path_is_one_word: bool = False  # It counts only where no extension shows the end of the path.

    def split(self, line: str) -> list[str]:
        *before, rest = line.strip().split(None, self.path_index) or [""]
        cells_after = self.width - self.path_index - 1
        path_end = _PATH_END.search(rest)
        if path_end is None and self.path_is_one_word and self.ends_in_text:
            return before + rest.split(None, cells_after)
        if path_end is None:
            return before + rest.rsplit(None, cells_after)
        after = rest[path_end.end() :].split(None, cells_after - 1 if self.ends_in_text else -1)
        return [*before, rest[: path_end.end()], *after]


def is_comment(line: str) -> bool:
    return line.startswith("#") and not names.is_image(line.split()[0])
