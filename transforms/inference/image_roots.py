"""Finding out early whether the paths in a table lead to files and, if not, which folders they do lead from."""

import re
from collections.abc import Sequence

from ...common import storage
from ...common.errors import ShardwrightError, Suggestion, UnclearInput
from ...common.messages import Message
from ...common.text import printable
from ..core.files import Locator, first_existing
from ..core.inputs import Input, name_in
from ..core.options import Options
from ..inputs.image_search import Place, find_places, likelihood
from ..inputs.tables import workbooks
from .sampling import SAMPLE_ROWS, InputSample, values_of

_FOLDERS_SEARCHED = 2000  # The search only finds a command to offer, so it may be cut short.
_NAMES_TRIED = 64


def check_roots(samples: Sequence[InputSample], columns: Sequence[str], output: str, options: Options) -> list[str]:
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
                raise _wrong_root(source, column, written, output, options, len(samples) > 1)
            if existing and (options.image_root or options.strip_prefix) and not options.skip_missing:
                _check_no_root_is_lacking(source, written, output, options, len(samples) > 1)
    return found


def _wrong_root(
    source: Input, column: str, written: list[str], output: str, options: Options, by_split: bool
) -> ShardwrightError:
    locator, name = source.locator, printable(source.info.name)
    example = locator.name(written[0])
    if re.match("https?://", example):
        return ShardwrightError(f"{name} holds web addresses, which are not fetched. Download the files first.")
    places = _places_holding(written, source, output)
    remedy = "Give the folder where these paths start with {--image-root}."
    if any(place.prefix for place in places) or re.match("/|[A-Za-z]:/|[a-z0-9]+://", example):
        remedy = "If the paths start with folders of another machine, take those off with {--strip-prefix}."
    if source.info.layout == workbooks.FORMAT.name and example.isdecimal():
        remedy += " A sheet's number formats are not read, so if they add zeros to these names, export it as CSV."
    suggestions = [_reading_from(places, [], source, options, by_split)] if places else []
    if column != "image":
        remedy += " If the column names no files, use {--column:{column}=text}, which stores any paths whole."
    return UnclearInput(
        Message.error(
            "files-not-found",
            "{input}: none of the first {count:,} files in the column {column!r} exists; the first would be {path}",
            remedy,
            input=name,
            count=len(written),
            column=column,
            path=storage.join(locator.root, example),
        ),
        suggestions,
    )


def _check_no_root_is_lacking(source: Input, written: list[str], output: str, options: Options, by_split: bool) -> None:
    """Where one folder has half of the files, the folder beside it may have the rest."""
    tried = _some_of(written)
    absent = _absent(tried, source.locator)
    if len(absent) * 10 <= len(tried):
        return
    roots = [source.locator.root, *source.locator.other_roots]
    places = _places_holding(absent, source, output)
    if more := [each for each in places if (options.strip_prefix if each.prefix else each.root not in roots)]:
        raise UnclearInput(
            Message.error(
                "image-root-lacking",
                "{input} names files, such as {absent}, that are not under {--image-root}, but are in {more}.",
                input=source.info.name,
                absent=absent[0],
                more=more[0].root,
            ),
            [_reading_from(more, roots, source, options, by_split)],
        )


def _some_of(written: list[str]) -> list[str]:
    """Names from the start, and from all over the sample."""
    half = _NAMES_TRIED // 2
    return list(dict.fromkeys(written[:half] + written[:: max(len(written) // half, 1)]))


def _absent(written: list[str], locator: Locator) -> list[str]:
    existing = {ref.name for ref in first_existing(written, locator, len(written))}
    return [name for name in written if locator.name(name) not in existing]


def _places_holding(written: list[str], source: Input, output: str) -> list[Place]:
    """The likeliest places nearby that together hold as many of these files as can be found."""
    root, wanted = source.locator.root, set(written)
    chosen: list[Place] = []
    scopes = [source.info.root, root]
    # Bare numbers would also fit the files of some other dataset that lies beside the table's folder.
    if root != source.info.root or not all(name.isdecimal() for name in written):
        scopes.append(root.rpartition("/")[0])
    for scope in dict.fromkeys(scopes):
        if wanted and scope and not scope.endswith(":/") and storage.is_folder(scope):
            places = find_places(sorted(wanted), scope, output, _FOLDERS_SEARCHED)
            places.sort(
                key=lambda each: (-each.prefix.count("/"), likelihood(each, scope, source.split), len(each.found)),
                reverse=True,
            )
            for place in places:
                # A name that is lacking here may have a namesake elsewhere, which is no reason to cut it shorter.
                if place.found & wanted and (not chosen or place.prefix.count("/") == chosen[0].prefix.count("/")):
                    chosen.append(place)
                    wanted -= place.found
    return chosen


def _reading_from(
    places: Sequence[Place], kept_roots: list[str], source: Input, options: Options, by_split: bool
) -> Suggestion:
    roots = list(dict.fromkeys([*kept_roots, *(place.root for place in places)]))
    changes: dict[str, object] = {}
    if roots != [source.locator.root]:
        changes["image_root"] = {
            **options.image_root,
            source.split if by_split else "": tuple(map(storage.near, roots)),
        }
    if prefixes := [place.prefix for place in places if place.prefix]:
        changes["strip_prefix"] = list(dict.fromkeys([*options.strip_prefix, *sorted(prefixes)]))
    return Suggestion("To read them from the folder that has them", options=changes)
