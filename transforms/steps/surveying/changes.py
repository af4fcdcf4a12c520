"""How a new dataset differs from the one that the output holds."""

from collections.abc import Iterator, Mapping, Sequence

from ....common.messages import Message
from ....common.text import some_of
from ....records.manifest import Manifest
from ...core.class_map import ClassMap
from ...core.job import Job
from ...core.libraries import library_versions
from . import labels


def what_changed(job: Job, old: Manifest, rows: int, rows_fingerprint: str) -> Message:
    """For a dataset whose fingerprint differs. Changed options have been named before the build began."""
    libraries = library_versions()
    if changed := sorted(
        name for name in {*old.libraries, *libraries} if old.libraries.get(name) != libraries.get(name)
    ):
        versions = "; ".join(
            f"{name} {old.libraries.get(name, 'absent')}, now {libraries.get(name, 'absent')}" for name in changed
        )
        return Message.error("libraries-differ", "it was built with other libraries ({versions})", versions=versions)
    if rows != old.rows.read:
        text = "it was built from {old:,} rows, and the input now has {new:,}"
        return Message.error("row-count-differs", text, old=old.rows.read, new=rows)
    if [(column.name, column.kind) for column in old.schema] != [(column.name, column.kind) for column in job.columns]:
        columns = some_of(f"{column.name} ({column.kind})" for column in old.schema)
        return Message.error("columns-differ", "its columns were {columns}", columns=columns)
    if not old.rows_fingerprint:
        return Message.error("release-differs", "it was built by an earlier release, or from other files")
    if old.rows_fingerprint != rows_fingerprint:
        return Message.error("rows-differ", "some rows, or the sizes of their files, have changed")
    return Message.error(
        "files-differ",
        "its rows are the same, but their files have other paths or times, as after a copy, "
        "or {--labels}, {--mask-colors} or {--column} has changed",
    )


def class_id_warnings(old: Manifest, classes: Mapping[str, Sequence[str]], is_update: bool) -> Iterator[Message]:
    remedy = "do not use a model that was trained on the old ids"
    if not is_update:
        remedy += ", or keep those with {--update}"
    for column in old.schema:
        new_ids = {name: class_id for class_id, name in enumerate(classes.get(column.name, ()))}
        moved = [
            f"{name} from {old_id} to {new_ids[name]}"
            for old_id, name in enumerate(column.classes)
            if new_ids.get(name, old_id) != old_id
        ]
        if moved:
            yield Message.warning(
                "class-ids-moved",
                "{count:,} {count:class|classes} of {column!r} {count:has|have} another id than in the old dataset "
                "({moved})",
                remedy,
                column=column.name,
                moved=some_of(moved, 4),
                count=len(moved),
            )


def with_old_ids(
    job: Job, old: Manifest, classes: Mapping[str, list[str]], notes: list[Message]
) -> dict[str, list[str]]:
    """The label maps of an update."""
    kept = {}
    for column in filter(lambda column: column.has_classes, job.columns):
        # A column that was renamed still has its key.
        same = [each for each in old.schema if each.name == column.name] or [
            each for each in old.schema if each.key == column.key
        ]
        class_map = job.class_maps.get(column.name, ClassMap())
        if job.options.renumbers_classes and class_map.kept:
            kept[column.name] = classes[column.name]
            continue
        old_classes = same[0].classes if same else ()
        kept[column.name] = labels.merged(old_classes, classes[column.name])
        if added := kept[column.name][len(old_classes) :]:
            notes.append(
                Message.note(
                    "new-classes",
                    "{count:,} {count:class is|classes are} new in {column!r}, from id {first_id:,} ({added})",
                    "make room for the new ids in your model",
                    column=column.name,
                    count=len(added),
                    added=some_of(added),
                    first_id=len(old_classes),
                )
            )
        changed = [name for name in old_classes if class_map.new_name(name) != name]
        if job.options.append and (changed := [name for name in changed if name not in old.recipe.class_map]):
            text = "the records that {--append} keeps still have the classes {changed}"
            remedy = "to change them too, build the dataset into another folder with the same options"
            notes.append(Message.warning("kept-classes-unmapped", text, remedy, changed=some_of(changed)))
        is_listed = column.classes or job.options.keep_classes
        if is_listed and kept[column.name][: len(classes[column.name])] != classes[column.name]:
            notes.append(
                Message.note(
                    "old-ids-kept",
                    "the classes of {column!r} keep their old ids, though they are listed in another order",
                    "for the listed order, build into another folder",
                    column=column.name,
                )
            )
    return kept
