"""Finding out early whether the paths in a manifest lead to files."""

import re
from collections.abc import Sequence
from itertools import islice

from ...common import storage
from ...common.errors import ShardwrightError
from ...common.text import printable
from ..core.files import Locator, extensions_in, first_existing
from ..core.inputs import name_in
from .sampling import SAMPLE_ROWS, Sample, values_of

_FOLDERS_TRIED = 20


def check_roots(samples: Sequence[Sample], columns: Sequence[str], skip_missing: bool) -> list[str]:
    """Returns one file that exists, for each input and each column of paths."""
    found: list[str] = []
    for sample in samples:
        if sample.input.info.is_listing:
            continue
        for column in columns:
            written = [name_in(value) for value in values_of(sample.rows, column) if isinstance(value, str | int)]
            existing = first_existing(written, sample.input.locator)
            found += (ref.path for ref in existing)
            # With --skip-missing, the files that exist may all come later. If none does, the build says so.
            may_come_later = skip_missing and len(sample.rows) >= SAMPLE_ROWS
            if written and not existing and not may_come_later:
                raise _wrong_root(sample.input.info.name, column, written, sample.input.locator)
    return found


def _wrong_root(source: str, column: str, written: list[str], locator: Locator) -> ShardwrightError:
    example = locator.name(written[0])
    if re.match("https?://", example):
        return ShardwrightError(
            f"{printable(source)} holds web addresses, which are not fetched. Download the files first."
        )
    if re.match("/|[A-Za-z]:/|[a-z0-9]+://", example):
        remedy = "If the paths come from another machine, use --strip-prefix with --image-root."
    elif root := _nearby_root(written, locator):
        remedy = f"Try --image-root {printable(root)}"
    else:
        remedy = "Give the folder where these paths start with --image-root."
    if column != "image":
        remedy += f" If the column names no files, use --column {printable(column)}=text."
    return ShardwrightError(
        f"{printable(source)}: none of the first {len(written):,} files in the column {column!r} exists; "
        f"the first would be {printable(storage.join(locator.root, example))}. {remedy}"
    )


def _nearby_root(written: list[str], locator: Locator) -> str | None:
    if not storage.is_folder(locator.root):
        return None
    folders = [entry.name for entry in islice(storage.entries(locator.root), 200) if entry.is_folder]
    for folder in sorted(folders, key=lambda name: ("train" not in name, name))[:_FOLDERS_TRIED]:
        root = storage.join(locator.root, folder)
        if first_existing(written[:32], Locator(root, locator.strip_prefix, extensions_in(root))):
            return root
    return None
