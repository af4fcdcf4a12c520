"""Opening the joins, now that each input's images are known, and applying them to the sampled rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from ...common.errors import Suggestion, UnclearInput, UsageError
from ...common.text import printable
from ..core import names
from ..core.inputs import Input, name_in
from ..core.join_requests import JoinRequest, parse_join
from ..core.options import Options
from ..core.source import ImageName, Join, Matcher, all_rows
from ..inputs.joins.by_file import FileJoin
from ..inputs.joins.opening import open_join
from ..inputs.layouts.mask_names import pairing_globs
from .sampling import InputSample, values_of

_MOST_STEMS = 200_000
_MOST_JOINED_NAMES = 20_000


def join_samples(
    samples: Sequence[InputSample], output: str, options: Options
) -> tuple[list[InputSample], tuple[Join, ...]]:
    if not options.join:
        return list(samples), ()
    requests = [parse_join(written, {sample.input.split for sample in samples}) for written in options.join]
    if len({request[:2] if request.name else request for request in requests}) < len(requests):
        raise UsageError.of("join-twice", "{--join} is given twice for the same column.", "Give it once.")
    # The header is for the joined tables only if no input has a use for it.
    header = options.header if all(sample.input.info.is_listing for sample in samples) else ()
    joins = tuple(
        open_join(request, _image_stems(samples, request.split), output, replace(options, header=header))
        for request in requests
    )
    joined = [sample._replace(input=_with_joins(sample.input, joins)) for sample in samples]
    for number, request in enumerate(requests):
        if not any(number in sample.input.joins for sample in joined):
            raise UsageError.of(
                "join-column-exists",
                "{--join:{name}}: the input has such a column already.",
                "Choose another name.",
                name=request.name or request.path,
            )
    joined = [_with_joined_rows(sample, joins) for sample in joined]
    for number, join in enumerate(joins):
        if isinstance(join, FileJoin):
            _check_names_pair_up([each for each in joined if number in each.input.joins], join, requests, number)
    return joined, joins


def _image_stems(samples: Sequence[InputSample], split: str) -> set[str]:
    stems = set()
    for source, rows, _ in samples:
        if split in ("", source.split):
            # A folder's first files and a table's first rows need not be the same ones.
            many_rows = list(islice(all_rows(source.source), _MOST_STEMS)) if source.info.is_listing else rows
            values = values_of(many_rows, source.main_image)
            stems |= {names.composed(names.stem(name_in(value))) for value in values if isinstance(value, str | int)}
    return stems


def _with_joins(source: Input, joins: Sequence[Join]) -> Input:
    """An input takes each join of its split whose columns it lacks."""
    for number, join in enumerate(joins):
        present = [field for field in join.fields if field in source.fields]
        if join.split not in ("", source.split) or len(present) == len(join.fields):
            continue
        if present:
            raise UsageError.of(
                "join-columns-overlap",
                "{input} and a table of {--join} both have a column {present!r}.",
                "Take one column with {--join:NAME=FILE}, or join to one split with {--join:SPLIT=FILE}.",
                input=source.info.name,
                present=present[0],
            )
        if join.by_name and not source.main_image:
            raise UsageError.of(
                "join-needs-images",
                "{--join:{field}} matches by name, and {input} has no images.",
                "Declare them with {--column:NAME=image}, or join an array or a list, by position.",
                field=join.fields[0],
                input=source.info.name,
            )
        source = replace(
            source,
            joins=(*source.joins, number),
            joined_fields=source.joined_fields + join.fields,
            joined_paths=source.joined_paths + join.path_fields,
            joined_classes={**source.joined_classes, **join.classes},
        )
    return source


def _with_joined_rows(sample: InputSample, joins: Sequence[Join]) -> InputSample:
    if not sample.rows:
        return sample
    images = list(filter(None, (sample.input.image_of(row, ()) for row in sample.rows)))
    matchers = [_matcher_for(images, joins[number]) for number in sample.input.joins]
    rows = (sample.input.join(row, matchers) for row in sample.rows)
    return sample._replace(rows=[row for row in rows if row])


def _matcher_for(images: Sequence[ImageName], join: Join) -> Matcher:
    """It keeps only what these images could match, and stops reading as soon as each has something."""
    wanted = {names.composed(join.stem_of(image)) for image in images}
    found, unmatched = [], set(wanted)
    for piece in join.pieces():
        for entry in join.entries_with(wanted, piece):
            found.append(entry)
            unmatched.discard(names.composed(entry.stem))
        if not unmatched:
            break
    return join.matcher(found)


def _check_names_pair_up(
    samples: Sequence[InputSample], join: FileJoin, requests: list[JoinRequest], number: int
) -> None:
    """If no image finds a file in a joined folder, their names may differ in a way that two globs can state."""
    (column,) = join.fields
    with_rows = [sample for sample in samples if sample.rows]
    if join.pattern or not with_rows or any(row.cells[column] for sample in with_rows for row in sample.rows):
        return
    files = [name for name in islice(join.files(), _MOST_JOINED_NAMES) if isinstance(name, str)]
    first_images = [name_in(sample.rows[0].cells.get(sample.input.main_image)) for sample in with_rows]
    globs = next(filter(None, (pairing_globs(image, files) for image in first_images)), None)
    if globs is None or globs.have_the_same_stem:
        return
    source = with_rows[0].input
    request = requests[number]
    with_glob = request._replace(path=f"{request.path.rstrip('/')}/**/{globs.mask}")
    new_joins = [str(with_glob if each is request else each) for each in requests]
    new_inputs: tuple[str, ...] = ()
    if not globs.image_is_plain and source.info.images_in:
        new_inputs = (f"{source.info.name.rstrip('/')}/**/{globs.image}",)
    raise UnclearInput(
        f"no file in {printable(request.path)} has the stem of an image such as {printable(first_images[0])}.",
        [
            Suggestion(
                "To match them by what the * stands for",
                source.info.name,
                new_inputs,
                {"join": new_joins},
                replaces_joins=True,
            )
        ],
    )
