"""Finding the folders that a dataset's names must not show."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ...common import storage
from ...common.paths import is_absolute
from ..core import private_paths
from ..core.inputs import Input, name_in
from ..core.join_requests import join_path
from ..core.options import Options
from ..core.private_paths import PrivateFolders
from ..core.source import SourceRow, quick_rows
from ..inputs.tables.sample_rows import SampleRowsSource
from .sampling import InputSample


def with_shared_folders(sample: InputSample, file_columns: Collection[str]) -> InputSample:
    """If the first rows name files by absolute paths, all rows are read, so that every name gets the same start."""
    source = sample.input
    first_paths = list(_absolute_paths(sample.rows, file_columns, source))
    if not first_paths or isinstance(source.source, SampleRowsSource):
        return sample
    names_in_source = {new: old for old, new in source.renames.items()}
    own_columns = [names_in_source.get(name, name) for name in file_columns]
    folders = private_paths.shared_folders(_absolute_paths(quick_rows(source.source), own_columns, source))
    return sample._replace(input=replace(source, locator=replace(source.locator, shared_folders=folders)))


def _absolute_paths(rows: Iterable[SourceRow], columns: Collection[str], source: Input) -> Iterator[str]:
    own_columns = [name for name in columns if name not in source.joined_paths]
    values = (row.cells.get(name) for row in rows for name in own_columns)
    paths = (source.locator.name(name_in(value)) for value in values if isinstance(value, str))
    return filter(is_absolute, paths)


def private_folders(named: Sequence[str], inputs: Sequence[Input], output: str, options: Options) -> PrivateFolders:
    """`named` has the inputs as the command spells them."""
    roots = [root for some in options.image_root.values() for root in some]
    written = [*named, *roots, *map(join_path, options.join)]
    paths = [*(storage.absolute(path) for path in written), *options.named_files, output, f"{os.getcwd()}/"]
    for each in inputs:
        paths += (each.locator.root, *each.locator.other_roots, *each.locator.shared_folders)
    has_absolute = any(path.startswith(("/", "~")) for path in written)
    return PrivateFolders.above(paths, os.getcwd() if has_absolute else "")
