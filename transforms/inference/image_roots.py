"""Finding out early whether the paths in a manifest lead to files and, if not, which folders they do lead from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ...common import storage
from ...common.errors import ShardwrightError, Suggestion, UnclearInput
from ...common.text import printable
from ..core.files import Locator, extensions_in, first_existing
from ..core.inputs import Input, name_in
from ..core.options import Options
from .sampling import SAMPLE_ROWS, Sample, values_of

_FOLDERS_TRIED = 30
_NAMES_TRIED = 64


def check_roots(samples: Sequence[Sample], columns: Sequence[str], options: Options) -> list[str]:
    """Returns one file that exists, for each input and each column of paths."""
    found = []
    for source, rows, _ in samples:
        for column in columns:
            if source.info.is_listing or column in source.joined_paths:
                continue
            written = [name_in(value) for value in values_of(rows, column) if isinstance(value, str | int)]
            existing = first_existing(written, source.locator)
            found += [ref.path for ref in existing]
            # With --skip-missing, the files that exist may all come later. If none does, the build says so.
            may_come_later = options.skip_missing and len(rows) >= SAMPLE_ROWS
            if written and not existing and not may_come_later:
                raise _wrong_root(source, column, written, options, len(samples) > 1)
            if existing and options.image_root and not options.skip_missing:
                _check_no_root_is_lacking(source, written, options, len(samples) > 1)
    return found


def _wrong_root(source: Input, column: str, written: list[str], options: Options, by_split: bool) -> ShardwrightError:
    locator, name = source.locator, printable(source.info.name)
    example = locator.name(written[0])
    if re.match("https?://", example):
        return ShardwrightError(f"{name} holds web addresses, which are not fetched. Download the files first.")
    suggestions = []
    if re.match("/|[A-Za-z]:/|[a-z0-9]+://", example):
        remedy = "If the paths come from another machine, use --strip-prefix with --image-root."
        if prefix := _prefix_to_strip(written[0], locator):
            suggestions.append(Suggestion("To find them here", options={"strip_prefix": prefix}))
    else:
        remedy = "Give the folder where these paths start with --image-root."
        if roots := _roots_holding(_some_of(written), locator):
            suggestions.append(_with_roots(source, roots, options, by_split))
    if column != "image":
        remedy += f" If the column names no files, use --column {printable(column)}=text."
    return UnclearInput(
        f"{name}: none of the first {len(written):,} files in the column {column!r} exists; "
        f"the first would be {printable(storage.join(locator.root, example))}. {remedy}",
        suggestions,
    )


def _check_no_root_is_lacking(source: Input, written: list[str], options: Options, by_split: bool) -> None:
    """Where one folder has half of the files, the folder beside it may have the rest."""
    tried = _some_of(written)
    absent = _absent(tried, source.locator)
    if len(absent) * 10 <= len(tried):
        return
    roots = [source.locator.root, *source.locator.other_roots]
    if more := [root for root in _roots_holding(absent, source.locator) if root not in roots]:
        raise UnclearInput(
            f"{printable(source.info.name)} names files, such as {printable(absent[0])}, that are not under "
            f"--image-root, but are in {printable(more[0])}.",
            [_with_roots(source, roots + more, options, by_split)],
        )


def _some_of(written: list[str]) -> list[str]:
    """Names from the start, and from all over the sample."""
    half = _NAMES_TRIED // 2
    return list(dict.fromkeys(written[:half] + written[:: max(len(written) // half, 1)]))


def _absent(written: list[str], locator: Locator) -> list[str]:
    existing = {ref.name for ref in first_existing(written, locator, len(written))}
    return [name for name in written if locator.name(name) not in existing]


def _roots_holding(written: list[str], locator: Locator) -> list[str]:
    """The nearby folders that together hold as many of these files as can be found."""
    roots = []
    for root in _nearby_folders(locator):
        absent = _absent(written, Locator(root, locator.strip_prefix, extensions_in(root)))
        if len(absent) < len(written):
            roots.append(root)
            written = absent
    return roots


def _nearby_folders(locator: Locator) -> Iterator[str]:
    parent = locator.root.rpartition("/")[0]
    for folder in (locator.root, parent):
        if not folder.endswith(":/") and storage.is_folder(folder):
            names = [entry.name for entry in islice(storage.entries(folder), 200) if entry.is_folder]
            names.sort(key=lambda name: ("train" not in name, not re.search("im(g|age)", name.lower()), name))
            if folder == parent:
                yield parent
            yield from (storage.join(folder, name) for name in names[:_FOLDERS_TRIED])


def _with_roots(source: Input, roots: list[str], options: Options, by_split: bool) -> Suggestion:
    image_root = {**options.image_root, source.split if by_split else "": tuple(map(storage.near, roots))}
    return Suggestion("To read them from the folder that has them", options={"image_root": image_root})


def _prefix_to_strip(written: str, locator: Locator) -> str | None:
    for slash in re.finditer("/", written[:1000]):
        prefix = written[: slash.end()]
        if first_existing([written], replace(locator, strip_prefix=prefix)):
            return prefix
    return None
