"""Whether the output already holds the dataset that a build would write, and what is left to do once it does."""

import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ....common import storage
from ....common.storage.cloud import THREADS
from ....records import committing, pruning, shard_check, versions
from ....records.index import LINE_BYTES
from ....records.manifest import DUPLICATES, REJECTED, Manifest, Shard, index_name
from ....records.versions import StoredVersion
from ...core.inputs import declared_classes
from ...core.job import Job
from ...core.rows import digest
from ...core.work_folder import ONLY_RUN
from ...core.work_items import PassedOverFiles
from ..accounting import tolerance
from ..elements import BatchSummary
from ..ownership import parent_manifest
from ..recording.one_record import record_settings

_CHECKING_THREADS = 4


def input_fingerprint(job: Job, batches: Sequence[BatchSummary]) -> str:
    """A hash of the rows, the options and the libraries. The batches are in the order of the input."""
    listed_classes = [column.classes or column.id_names for column in job.columns]
    content: list[object] = [
        record_settings(job.encoders),
        [batch.fingerprint for batch in batches if batch.rows],
        listed_classes,
        [[] if column.classes else declared_classes(job.inputs, column.name) for column in job.columns],
        job.options.for_manifest(),
    ]
    if job.options.append:
        content.append("append")
    if category_ids := [dict(each.info.category_ids) for each in job.inputs if each.info.category_ids]:
        content.append(category_ids)
    if job.options.duplicates == "keep":
        content.append("keep")
    if job.options.similar:
        content.append("similar")
    if job.upstream:
        content.append(job.upstream)
    if job.corrections:
        content.append(job.recipe.corrections)
    if job.class_maps:
        content.append([job.recipe.class_map, job.options.keep_classes])
    return digest(json.dumps(content, sort_keys=True).encode())


def is_up_to_date(job: Job, fingerprint: str, passed_over: PassedOverFiles) -> bool:
    """It never changes the output."""
    dataset = parent_manifest(job)
    if dataset is None or job.options.dry_run or job.options.encodes_anew:
        return False
    if dataset.passed_over.fingerprint != passed_over.totals.fingerprint:
        # The records may be the same, but the dataset would not name an image or annotation that it lacks.
        return False
    # An updated dataset has other ids and splits than a new build, which is what --overwrite alone asks for.
    wants_new_build = job.options.overwrite and not job.options.update
    if fingerprint != dataset.fingerprint and (fingerprint != dataset.input_fingerprint or wants_new_build):
        return False
    if not tolerance.is_tolerated(job, dataset.rows):
        raise tolerance.too_many_bad(job, dataset.rows, storage.join(job.output, REJECTED))
    if dataset.duplicates and dataset.duplicates.groups and job.options.duplicates == "fail":
        raise tolerance.refuse_duplicates(dataset.duplicates, storage.join(job.output, DUPLICATES))
    return _is_intact(job.parent_folder, dataset)


def changes_nothing(job: Job, new: Manifest, identical_records: int, rejects: Iterable[bytes]) -> bool:
    """For an update whose files have other paths or times, or whose batch was appended before."""
    old = parent_manifest(job) if job.options.update else None
    if old is None or not identical_records == new.rows.written == old.rows.written:
        return False
    if _description(new) != _description(old):
        return False
    if job.options.append:
        # The lists are about the latest batch, and those of one that leaves nothing out need not replace them.
        has_same_lists = not new.rows.rejected or _has_rejects(job, rejects)
    else:
        is_in_order = not job.options.no_shuffle or new.rows_fingerprint == old.rows_fingerprint
        left_out = [(each.passed_over.fingerprint, each.boxes and each.boxes.dropped) for each in (new, old)]
        has_same_lists = is_in_order and left_out[0] == left_out[1] and _has_rejects(job, rejects)
    return has_same_lists and _is_intact(job.parent_folder, old)


def _description(manifest: Manifest) -> list[object]:
    """All that a reader or a later update takes from a manifest. Of the recipe's options, only the names count."""
    schema = [column.to_json() for column in manifest.schema]
    recipe = replace(manifest.recipe, options={name: [] for name in manifest.recipe.options})
    return [schema, manifest.options, recipe, manifest.category_ids, manifest.has_catalogue, manifest.groups]


def _has_rejects(job: Job, rejects: Iterable[bytes]) -> bool:
    path = storage.join(job.parent_folder, REJECTED)
    return storage.stat(path) is not None and storage.read(path) == b"".join(rejects)


def is_same_as_parent(job: Job, new: Manifest) -> bool:
    """For a build that has written the very same shards again, from the same input."""
    old = parent_manifest(job)
    if old is None or (new.id, new.rows, new.passed_over) != (old.id, old.rows, old.passed_over):
        return False
    return new.fingerprint == old.fingerprint and _is_intact(job.parent_folder, old)


def settle(job: Job) -> None:
    """Shows the newest version and prunes old ones. This also finishes a run that was killed after its commit."""
    newest = committing.to_be_shown(job.output)
    # The top may have the right manifest and still be damaged, as when the same dataset was built again to repair it.
    is_damaged = newest and newest.folder != job.output and versions.is_shown(newest) and not _is_whole_copy(newest)
    committing.show_newest(job.output, bool(is_damaged))
    pruning.prune(job.output, job.options.keep_versions)


def clear_up(job: Job) -> None:
    pruning.remove_old_work(job.output)
    if job.run == ONLY_RUN:
        remove_uncommitted(job)  # An earlier holder of the lock was killed, if there is anything.
    job.work.remove()


def remove_uncommitted(job: Job) -> None:
    """Removes the shards that were written under this run's name. The run must be past any chance of committing."""
    child = versions.child_of(job.output, job.parent)
    parent_folder = versions.VERSIONS if job.parent else versions.FIRST_WORK
    for name in storage.names_in(storage.join(job.output, parent_folder)):
        folder = f"{parent_folder}/{name}"
        is_own = name.startswith(f"{job.version_number}-") and name.endswith(job.run)
        if is_own and not (child and child.folder == folder):
            storage.delete_folder(storage.join(job.output, folder))
    storage.delete_if_empty(storage.join(job.output, versions.VERSIONS))


def _is_whole_copy(found: StoredVersion) -> bool:
    """Whether the top has the version's files. On a disk they are usually the very same, and need no second look."""
    with suppress(OSError):
        if all(os.path.samefile(f"{found.top}/{name}", f"{found.folder}/{name}") for name in found.manifest.files()):
            return True
    return _is_intact(found.top, found.manifest)


def _is_intact(folder: str, dataset: Manifest) -> bool:
    infos = storage.stat_all(storage.join(folder, name) for name in dataset.files())
    sizes = {path: info.size for path, info in infos.items() if info}
    if len(sizes) < len(infos):
        return False
    for shard in dataset.shards:
        if sizes[storage.join(folder, shard.path)] != shard.file_bytes:
            return False
        if sizes[storage.join(folder, index_name(shard.path))] != shard.records * LINE_BYTES:
            return False
    if storage.is_remote(folder):
        # Buckets guard their own bytes, and one worker would have to read them all. The last tell the shards apart.
        with ThreadPoolExecutor(THREADS) as pool:
            return all(pool.map(partial(_has_its_ending, folder), dataset.shards))
    with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
        return not any(pool.map(lambda shard: shard_check.check(folder, shard).faults, dataset.shards))


def _has_its_ending(folder: str, shard: Shard) -> bool:
    ending = bytes.fromhex(shard.ending)
    return storage.read(storage.join(folder, shard.path), shard.file_bytes - len(ending), len(ending)) == ending
