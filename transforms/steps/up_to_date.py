"""Whether the output already holds the dataset that a build would write."""

from concurrent.futures import ThreadPoolExecutor

from ...common import storage
from ...records import shard_check
from ...records.index import LINE_BYTES
from ...records.manifest import REJECTED, Manifest, index_name
from ..core.job import Job
from . import tolerance

_CHECKING_THREADS = 4


def is_up_to_date(job: Job, dataset: Manifest, fingerprint: str) -> bool:
    """It never changes the output."""
    if dataset.fingerprint != fingerprint:
        return False
    if not tolerance.is_tolerated(job, dataset.rows):
        raise tolerance.too_many_bad(job, dataset.rows, storage.join(job.output, REJECTED))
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
