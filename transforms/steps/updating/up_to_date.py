"""Whether the output already holds the dataset that a build would write."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ....common import storage
from ....records import shard_check
from ....records.index import LINE_BYTES
from ....records.manifest import DUPLICATES, REJECTED, Manifest, index_name
from ...core.inputs import declared_classes
from ...core.job import Job
from ...core.rows import digest
from ...core.work_items import PassedOverFiles
from ..accounting import tolerance
from ..elements import BatchSummary
from ..encoding.one_record import record_settings
from ..ownership import existing_dataset
from .duplicates import refuse_duplicates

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
    if job.options.similar:
        content.append("similar")
    if job.upstream:
        content.append(job.upstream)
    if job.class_maps:
        content.append([job.recipe.class_map, job.options.keep_classes])
    return digest(json.dumps(content, sort_keys=True).encode())


def is_up_to_date(job: Job, fingerprint: str, passed_over: PassedOverFiles) -> bool:
    """It never changes the output."""
    dataset = existing_dataset(job)
    if dataset is None or job.options.dry_run:
        return False
    if dataset.passed_over.fingerprint != passed_over.totals.fingerprint:
        return (
            False  # The records may be the same, but the dataset would not name an image or annotation that it lacks.
        )
    # An updated dataset has other ids and splits than a new build, which is what --overwrite alone asks for.
    wants_new_build = job.options.overwrite and not job.options.update
    if fingerprint != dataset.fingerprint and (fingerprint != dataset.input_fingerprint or wants_new_build):
        return False
    if not tolerance.is_tolerated(job, dataset.rows):
        raise tolerance.too_many_bad(job, dataset.rows, storage.join(job.output, REJECTED))
    if dataset.duplicates and dataset.duplicates.groups and job.options.duplicates == "fail":
        raise refuse_duplicates(dataset.duplicates, storage.join(job.output, DUPLICATES))
    return _is_intact(job.output, dataset)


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
        return True  # Buckets guard their own bytes, and one worker would have to read them all.
    with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
        return not any(pool.map(lambda shard: shard_check.check(folder, shard).faults, dataset.shards))
