"""Reading each source's first rows in the launcher, to find its pictures and where their files are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from ...records import splits
from ...records.errors import BadRow, UsageError
from ...records.text import printable
from . import cells, files, kinds, names
from .base import Embedded, Source, SourceRow
from .files import Locator
from .inputs import Input, name_in
from .joins import Join

_SAMPLE_ROWS = 1000
_SAMPLE_BYTES = 16_000_000
_SAMPLED_ALIKE = 4  # of many sources with the same columns and split, as a Parquet dataset has
_SMALL_ROWS = 200


@dataclass(frozen=True)
class Wishes:
    """What the user said about the inputs."""

    declared: Mapping[str, str] = field(default_factory=dict)
    select: tuple[str, ...] = ()
    roots: Mapping[str, str] = field(default_factory=dict)  # by split; "" for all
    strip_prefix: str = ""
    decimal: str | None = None
    skip_missing: bool = False
    resizes: bool = False
    keep_together: str = ""


class Sample(NamedTuple):
    given: Input
    rows: list[SourceRow]
    kinds: dict[str, str]  # those that this source alone settles


def _weight(row: SourceRow) -> int:
    return sum(
        len(cell.data) if isinstance(cell, Embedded) else getattr(cell, "nbytes", 0) for cell in row.cells.values()
    )


def _first_rows(source: Source) -> list[SourceRow]:
    rows, size = [], 0
    every = (row for piece in source.pieces() for row in source.read(piece) if isinstance(row, SourceRow))
    for row in islice(every, _SMALL_ROWS + 1 if source.about.is_listing else _SAMPLE_ROWS):
        rows.append(row)
        size += _weight(row)
        if size > _SAMPLE_BYTES:
            break
    return rows


def values_of(rows: Sequence[SourceRow], name: str) -> list[Any]:
    return [row.cells[name] for row in rows if not row.problem and not cells.is_blank(row.cells.get(name))]


def _sample(split: str, source: Source, rows: list[SourceRow], wishes: Wishes, joins: Sequence[Join]) -> Sample:
    """Finds one source's pictures and its root, and gives a lone image column the name `image`."""
    about = source.about
    declared = {**about.kinds, **wishes.declared}
    sample = {name: values_of(rows, name) for name in about.fields}
    pictures = kinds.picture_columns(sample, {name: kind for name, kind in declared.items() if name in sample})
    if wishes.select and set(pictures) & set(wishes.select):
        pictures = [
            name for name in pictures if name in wishes.select or (name == pictures[0] and "image" in wishes.select)
        ]
    found = {
        name: declared.get(name) or ("mask" if place and kinds.is_mask(name, declared) else "image")
        for place, name in enumerate(pictures)
    }
    images = [name for name, kind in found.items() if kind == "image"]
    renames = {images[0]: "image"} if len(images) == 1 and images[0] != "image" else {}
    if renames and "image" in about.fields:
        renames = {"image": "image_column", **renames}
    own_split = splits.find(split or about.split or "train", wishes.roots)
    root = about.root if about.is_listing else wishes.roots.get(own_split or "", about.root)
    locator = Locator(root, wishes.strip_prefix)
    written = [name_in(value) for name in pictures for value in sample[name] if isinstance(value, str | int)]
    if bare := next((name for name in written if not names.is_image(name)), None):
        with suppress(BadRow):
            locator = replace(
                locator, extensions=files.extensions_in(locator.path(locator.name(bare)).rpartition("/")[0])
            )
    given = Input(source, locator, split, renames)
    for row in rows:
        for old, new in renames.items():
            row.cells[new] = row.cells.pop(old, None)
    known = {renames.get(name, name): kind for name, kind in {**declared, **found}.items() if name in about.fields}
    main = renames.get(pictures[0], pictures[0]) if pictures else ""
    for join in joins:
        if join.name not in given.fields:
            if join.by_name and not main:
                raise UsageError(
                    f"--join {printable(join.name)} matches files by name, and {printable(about.name)} has no images."
                )
            matcher = join.start()
            rows[:] = [
                matcher.attach(row, name_in(row.cells.get(main)), getattr(source, "pattern", "")) for row in rows
            ]
    return Sample(given, rows, known)


def sample_all(sources: Sequence[tuple[str, Source]], wishes: Wishes, joins: Sequence[Join]) -> Iterator[Sample]:
    sampled: dict[Any, list[Sample]] = {}
    for split, source in sources:
        about = source.about
        alike = sampled.setdefault((split, about.split, about.root, about.fields, about.delimiter), [])
        if len(alike) < _SAMPLED_ALIKE:
            alike.append(_sample(split, source, _first_rows(source), wishes, joins))
            yield alike[-1]
        else:
            yield Sample(replace(alike[-1].given, source=source), [], {})


def is_small(samples: Sequence[Sample]) -> bool:
    """Whether the samples are the whole input, and a short one."""
    rows = [row for sample in samples for row in sample.rows]
    return len(rows) <= _SMALL_ROWS and sum(map(_weight, rows)) < _SAMPLE_BYTES


def check_roots(samples: Sequence[Sample], columns: Sequence[str], skip_missing: bool) -> list[str]:
    """One file that exists, for each input and column of paths."""
    found = []
    for given, rows, _ in samples:
        for name in columns:
            written = [name_in(value) for value in values_of(rows, name) if isinstance(value, str | int)]
            if not written or given.source.about.is_listing:
                continue
            found += (existing := [ref.path for ref in files.first_existing(written, given.locator)])
            # With --skip-missing the files that exist may all come later; if none does, the survey says so.
            if not existing and (not skip_missing or len(rows) < _SAMPLE_ROWS):
                raise files.wrong_root(given.source.about.name, name, written, given.locator)
    return found
