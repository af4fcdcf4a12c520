"""The folders and globs whose files a build accounts for, and the files among them that planning has opened."""

from collections.abc import Sequence

from ...common import storage
from ..core.inputs import Input
from ..core.job import Scope
from ..core.options import Options
from ..core.source import Join
from ..inputs.discover import OpenedInputs
from ..inputs.joins.by_file import FileJoin


def scopes_of(
    opened: OpenedInputs, inputs: Sequence[Input], joins: Sequence[Join], options: Options, has_boxes: bool
) -> list[Scope]:
    """A table that is named by itself has none, because it may choose some of a folder's images on purpose."""
    scopes = list(opened.scopes)
    for join in joins:
        if isinstance(join, FileJoin):
            scopes.append(
                Scope(storage.near(storage.join(join.root, join.pattern)).rstrip("/"), join.root, join.pattern)
            )
    if has_boxes and options.image_root:
        # A table of boxes has no row for an image without objects, so leaving that out is seldom meant.
        roots = (root for each in inputs for root in (each.locator.root, *each.locator.other_roots))
        scopes += (Scope(storage.near(root), root) for root in dict.fromkeys(roots) if storage.is_folder(root))
    return list(dict.fromkeys(scopes))


def files_opened(opened: OpenedInputs, joins: Sequence[Join], options: Options) -> list[str]:
    by_sources = (path for _, source in opened.sources for path in source.info.opened)
    by_joins = (path for join in joins for path in join.opened)
    return list(dict.fromkeys([*opened.files, *by_sources, *by_joins, *options.named_files]))
