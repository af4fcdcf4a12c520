"""How a new dataset differs from the one that the output holds."""

from collections.abc import Iterator, Mapping, Sequence

from ...common.text import quoted, some_of
from ...records.manifest import Manifest
from ..core import labels
from ..core.job import Job
from ..core.libraries import library_versions


def what_changed(job: Job, old: Manifest, rows: int, rows_fingerprint: str) -> str:
    """For a dataset whose fingerprint differs. Changed options have been named before the build began."""
    libraries = library_versions()
    if changed := sorted(
        name for name in {*old.libraries, *libraries} if old.libraries.get(name) != libraries.get(name)
    ):
        versions = (
            f"{name} {old.libraries.get(name, 'absent')}, now {libraries.get(name, 'absent')}" for name in changed
        )
        return f"it was built with other libraries ({'; '.join(versions)})"
    if rows != old.rows.read:
        return f"it was built from {old.rows.read:,} rows, and the input now has {rows:,}"
    if [(column.name, column.kind) for column in old.schema] != [(column.name, column.kind) for column in job.columns]:
        return f"its columns were {some_of(f'{column.name} ({column.kind})' for column in old.schema)}"
    if not old.rows_fingerprint:
        return "it was built by an earlier release, or from other files"
    if old.rows_fingerprint != rows_fingerprint:
        return "some rows, or the sizes of their files, have changed"
    return (
        "its rows are the same, but their files have other paths or times, as after a copy, "
        "or --labels, --mask-colors or --column has changed"
    )


def class_id_warnings(old: Manifest, classes: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for column in old.schema:
        new_ids = {name: class_id for class_id, name in enumerate(classes.get(column.name, ()))}
        moved = [
            f"{name} from {old_id} to {new_ids[name]}"
            for old_id, name in enumerate(column.classes)
            if new_ids.get(name, old_id) != old_id
        ]
        if moved:
            yield (
                f"the ids of {quoted(column.name)} differ from the old dataset's ({some_of(moved, 4)}), so a model "
                "that was trained on that would be wrong. --update keeps them"
            )


def with_old_ids(job: Job, old: Manifest, classes: Mapping[str, list[str]], notes: list[str]) -> dict[str, list[str]]:
    """The label maps of an update."""
    kept = {}
    for column in filter(lambda column: column.has_classes, job.columns):
        # A column that was renamed still has its key.
        same = [each for each in old.schema if each.name == column.name] or [
            each for each in old.schema if each.key == column.key
        ]
        old_classes = same[0].classes if same else ()
        kept[column.name] = labels.merged(old_classes, classes[column.name])
        if added := kept[column.name][len(old_classes) :]:
            notes.append(f"new classes of {quoted(column.name)}, from id {len(old_classes):,}: {some_of(added)}")
        if column.classes and kept[column.name][: len(column.classes)] != list(column.classes):
            notes.append(f"the classes of {quoted(column.name)} keep their old ids, though they are listed otherwise")
    return kept
