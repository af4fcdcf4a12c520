"""The folders that --image-root names."""

from ...common import storage
from ...common.errors import UsageError
from ...common.storage import patterns
from ...common.text import printable
from ...records import splits
from ..core.options import Options


def stated_roots(options: Options, split: str) -> list[str]:
    roots = []
    for written in options.image_root.get(splits.find(split, options.image_root) or "", ()):
        path = storage.input_path(written)
        found = patterns.expand(path, of_folders=True) if patterns.is_pattern(path) else [path]
        if not found:
            raise UsageError(f"--image-root {printable(written)} matches no folder. Check the pattern.")
        roots += found
    return list(dict.fromkeys(roots))
