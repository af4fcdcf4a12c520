"""Opening the joins, now that each input's images are known, and applying them to the sampled rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from ...common.errors import ShardwrightError, UsageError
from ..core import names
from ..core.cells import Embedded
from ..core.inputs import Input, name_in
from ..core.join_requests import JoinRequest, parse_join
from ..core.options import Options
from ..core.source import ImageName, Join, Matcher, all_rows
from ..inputs.file_patterns import PatternSource
from ..inputs.joins.by_file import FileJoin
from ..inputs.joins.by_pattern import joins_of
from ..inputs.joins.by_table import KnownNames
from ..inputs.joins.opening import open_join
from ..inputs.reshape import innermost
from .sampling import InputSample, values_of

_MOST_STEMS = 200_000


def join_samples(
    samples: Sequence[InputSample], output: str, options: Options
) -> tuple[list[InputSample], tuple[Join, ...]]:
    with_patterns = (source for each in samples if isinstance(source := innermost(each.input.source), PatternSource))
    of_patterns = [join for source in with_patterns for join in joins_of(source, options.text_encoding)]
    if not options.join and not of_patterns:
        return list(samples), ()
    requests = [parse_join(written, {sample.input.split for sample in samples}) for written in options.join]
    if len({request[:2] if request.name else request for request in requests}) < len(requests):
        raise UsageError.of("join-twice", "{--join} is given twice for the same column.", "Give it once.")
    # The header is for the joined tables only if no input has a use for it.
    header = options.header if all(sample.input.info.is_listing for sample in samples) else ()
    joins = tuple(
        open_join(request, _known_names(samples, request.split), output, replace(options, header=header))
        for request in requests
    ) + tuple(of_patterns)
    joined = [sample._replace(input=_with_joins(sample.input, joins)) for sample in samples]
    for number, request in enumerate(requests):
        if not any(number in sample.input.joins for sample in joined):
            raise UsageError.of(
                "join-column-exists",
                "{--join:{name}}: the input has such a column already.",
                "Choose another name.",
                name=request.name or request.path,
            )
        takers = [sample.input for sample in joined if number in sample.input.joins]
        if not joins[number].by_name and len(takers) > 1 and any(each.is_dataset for each in takers):
            raise UsageError.of(
                "join-by-position-to-dataset",
                "{--join:{path}} matches by position, and the splits of a dataset come in no order that you chose.",
                "Join a table with the column `filename` or, for each split, a file in the order of its records, as in "
                "{--join:{split}={name}=FILE}.",
                path=request.path,
                split=takers[0].split,
                name=request.name,
            )
    joined = [_with_joined_rows(sample, joins) for sample in joined]
    for number, join in enumerate(joins):
        if isinstance(join, FileJoin):
            _check_names_pair_up([each for each in joined if number in each.input.joins], join, requests[number])
    return joined, joins


def _known_names(samples: Sequence[InputSample], split: str) -> KnownNames:
    first_names = (name_in(value) for each in samples for value in values_of(each.rows, each.input.main_image))
    are_records = all(each.input.is_dataset for each in samples)
    known = KnownNames(set(), {}, are_records, have_folders=are_records and any("/" in name for name in first_names))
    for source, rows, _ in samples:
        if split not in ("", source.split):
            continue
        # A folder's first files and a table's first rows need not be the same ones.
        many_rows = list(islice(all_rows(source.source), _MOST_STEMS)) if source.info.is_listing else rows
        values = values_of(many_rows, source.main_image)
        stems = [
            names.composed(names.stem(name_in(value))) for value in values if isinstance(value, str | int | Embedded)
        ]
        known.stems.update(stems)
        for column in source.info.fields:
            if names.like(names.ID, column) and column != source.main_image:
                ids = [name_in(value) for value in values_of(many_rows, column)]
                if ids != stems:
                    known.ids.setdefault(column, set()).update(ids)
    return known


def _with_joins(source: Input, joins: Sequence[Join]) -> Input:
    """An input takes each join of its split whose columns it lacks."""
    for number, join in enumerate(joins):
        present = [field for field in join.fields if field in source.fields]
        if (
            join.split not in ("", source.split)
            or not join.is_for(source.info.root)
            or len(present) == len(join.fields)
        ):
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
            id_columns=source.id_columns + ((join.id_column,) if join.id_column else ()),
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


def _check_names_pair_up(samples: Sequence[InputSample], join: FileJoin, request: JoinRequest) -> None:
    """If none of the first images finds a file in a joined folder, their names differ in some regular way."""
    (column,) = join.fields
    rows = [(sample.input, row) for sample in samples for row in sample.rows]
    first_file = next((name for name in join.files() if isinstance(name, str)), "")
    if not join.pattern and len(rows) > 1 and not any(row.cells[column] or row.problem for _, row in rows):
        source, row = rows[0]
        raise ShardwrightError.of(
            "join-names-differ",
            "no file in {folder}, such as {file}, has the name of an image, such as {image}.",
            "Give the folder that holds both as the input, and say how their names agree, as in {--files:*example}.",
            folder=request.path,
            file=first_file,
            image=name_in(row.cells.get(source.main_image)),
            example=["image=images/{_n}.jpg", f"{column}=masks/{{_n}}_mask.png"],
        )
