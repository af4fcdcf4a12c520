"""The splits and class folders that are known before any work, and whether they agree with each other."""

from collections.abc import Sequence

from ...common.errors import Suggestion, UnclearInput
from ...common.text import printable, some_of, tidy
from ..core import names, parsing
from ..core.inputs import Input
from ..core.options import Options
from ..inputs.columns import innermost
from ..inputs.folders import FolderSource
from .sampling import Sample


def class_folders(source: Input) -> list[str]:
    folder = innermost(source.source)
    if source.function or not isinstance(folder, FolderSource) or "label" not in folder.info.fields:
        return []
    return [names.composed(piece.folder.strip()) for piece in folder.pieces() if piece.folder]


def check_splits_share_classes(inputs: Sequence[Input], options: Options) -> None:
    """Folders that differ from split to split are more likely cities, patients or videos than classes."""
    if "label" in options.column or options.labels or (options.select and "label" not in options.select):
        return
    guessed = [(each, set(class_folders(each))) for each in inputs if not each.stated_split]
    labelled = [(each, classes) for each, classes in guessed if classes and each.info.split]
    if len(labelled) < 2:
        return
    (first, first_classes), *others = sorted(labelled, key=lambda pair: not pair[0].split.startswith("train"))
    for other, classes in others:
        if other.split != first.split and not classes & first_classes:
            everything = f"{first.info.name.rstrip('/')}/**/*"
            raise UnclearInput(
                f"in {printable(first.info.name)}, the folders of {first.split} ({some_of(sorted(first_classes), 3)}) "
                f"and of {other.split} ({some_of(sorted(classes), 3)}) would become classes, but they share none.",
                [
                    Suggestion("To store the images without labels", first.info.name, (everything,)),
                    Suggestion("If they really are classes", options={"column": {"label": "class"}}),
                ],
            )


def first_splits(samples: Sequence[Sample], split_column: str, options: Options) -> tuple[str, ...]:
    """The splits of the sampled rows."""
    found = set()
    for source, rows, _ in samples:
        for row in rows:
            in_column = row.cells.get(split_column) if not row.problem else None
            own = row.split if parsing.is_blank(in_column) else tidy(in_column)
            found.add(source.stated_split or own or source.split)
    if options.split and "train" in found:
        found = (found - {"train"}) | {name for name, _ in options.split}
    return tuple(sorted(found, key=lambda name: (name != "train", name))[:20])
