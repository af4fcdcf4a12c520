"""Batches from a bucket, and the cache of whole shards."""

import errno
import multiprocessing
import random
import threading
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import class_folders, ok, shards
from servers import bucket_on
from shardwright.reader import BatchSampler, ShardwrightError, UsageError, open_dataset
from shardwright.reader import shards as shard_reading
from shardwright.reader.cache import ShardCache


def built(more="--shards 6"):
    class_folders(each=30)
    ok(f"build in -o out {more}")
    return names(open_dataset("out", filenames=True))


def names(rows):
    return [row["filename"] for row in rows]


def cached(**options):
    return open_dataset("out", filenames=True, cache="cache", **options)


def in_cache():
    return sorted(Path("cache").glob("*.tfrecord"))


def cache_bytes():
    return sum(path.stat().st_size for path in Path("cache").iterdir() if path.is_file())


def room_for(count):
    return int(max(path.stat().st_size for path in shards()) * (count + 0.5))


def counting_fetches():
    return patch.object(shard_reading, "read_all", wraps=shard_reading.read_all)


@pytest.mark.parametrize("more", ["--shards 6", "--shards 6 --compression gzip"])
def test_once_the_shards_are_cached_the_dataset_is_not_read(more):
    wanted = built(more)
    assert names(cached()[::-1]) == wanted[::-1]
    dataset = cached()
    for shard in Path("out").glob("*.tfrecord*"):
        shard.unlink()
    assert names(dataset) == wanted and dataset[17]["filename"] == wanted[17]
    assert [row["filename"].decode() for row in dataset.to_tf().as_numpy_iterator()] == wanted


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_gives_no_wrong_row_and_mends_itself(seed):
    wanted, chance = built("--shards 3"), random.Random(seed)
    dataset = cached()
    list(dataset)
    sound = {path: path.read_bytes() for path in Path("cache").glob("*.*")}
    victim, other = chance.sample([path for path in sound if path.suffix == (".index", ".tfrecord")[seed % 2]], 2)
    data = bytearray(sound[victim])
    data[chance.randrange(len(data))] ^= 1
    victim.write_bytes([data, sound[other], data[: len(data) // 2]][seed % 3])
    for each in (dataset, cached(), cached()):
        assert names(each[:]) == wanted
    assert {path: path.read_bytes() for path in sound} == sound


def test_a_shard_that_fails_its_hash_is_not_cached():
    built()
    data = bytearray(shards()[0].read_bytes())
    data[-40] ^= 1
    shards()[0].write_bytes(data)
    with pytest.raises(ShardwrightError, match="CRC"):
        cached()[0]
    assert not list(Path("cache").glob("*.*"))


def test_a_full_disk_only_turns_the_cache_off(caplog):
    wanted = built()

    def write_half(self, shard, part):
        part.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with patch.object(ShardCache, "_write", write_half):
        assert names(cached()) == wanted
    assert not list(Path("cache").glob("*.*")) and "No space left" in caplog.text


@pytest.mark.parametrize(("shuffle", "most_fetches"), [("blocks", 18), (True, 6)])
def test_data_that_is_larger_than_the_cap_is_fetched_about_once_an_epoch(shuffle, most_fetches):
    wanted = built()
    dataset = cached(cache_size=room_for(2))
    with (
        counting_fetches() as fetches,
        patch.object(shard_reading, "read_one", wraps=shard_reading.read_one) as singles,
    ):
        for batch in BatchSampler(dataset, 5, shuffle=shuffle, window=2, epochs=3):
            assert names(dataset.__getitems__(batch)) == [wanted[index] for index in batch]
            assert cache_bytes() <= room_for(2)
    assert 2 <= fetches.call_count <= most_fetches and bool(singles.call_count) == (shuffle is True)


def test_room_is_made_from_old_versions_and_killed_fetches_but_not_from_other_files():
    built()
    list(cached())
    old = set(in_cache())
    Path(f"cache/{'a' * 64}.part").write_bytes(bytes(room_for(3)))
    Path("cache/mine.tfrecord").write_text("mine")
    ok("build in -o out --shards 6 --seed 1 --overwrite")
    list(cached(cache_size=room_for(6)))
    assert len(in_cache()) == 7 and not old & set(in_cache()) and not list(Path("cache").glob("*.part"))


def _read_epoch(dataset, rank):
    with counting_fetches() as fetches:
        sampler = BatchSampler(dataset, 12, shard=(rank, 3), shuffle=True)
        rows = [
            (index, row) for batch in sampler for index, row in zip(batch, dataset.__getitems__(batch), strict=True)
        ]
    return fetches.call_count, [(index, row["filename"]) for index, row in rows]


@pytest.mark.slow
def test_processes_share_one_fetch_of_each_shard():
    wanted = built()
    with multiprocessing.get_context("spawn").Pool(3) as pool:
        results = pool.starmap(_read_epoch, [(cached(), rank) for rank in range(3)])
    assert sum(count for count, _ in results) == 6
    assert sorted(row for _, rows in results for row in rows) == list(enumerate(wanted))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_batch_from_a_bucket_is_fetched_side_by_side_and_a_cached_one_not_at_all(scheme):
    wanted = built("--shards 2")
    with bucket_on(scheme) as bucket:
        bucket.upload("out")
        dataset = open_dataset(f"{bucket.url}/out", filenames=True)
        dataset[::10]
        together = threading.Barrier(8, timeout=30)

        def wait_for_the_others(method, path):
            together.wait()

        bucket.fault = wait_for_the_others
        assert names(dataset[:8]) == wanted[:8]
        bucket.fault = lambda method, path: None
        dataset = open_dataset(f"{bucket.url}/out", filenames=True, cache="cache")
        assert names(dataset) == wanted
        bucket.fault = lambda method, path: 403
        assert names(dataset[::-1]) == wanted[::-1]


def test_a_limit_needs_a_cache_and_a_unit_that_exists():
    built()
    with pytest.raises(UsageError, match="Pass cache="):
        open_dataset("out", cache_size="1GB")
    with pytest.raises(UsageError, match="such as 128MB"):
        cached(cache_size="lots")
