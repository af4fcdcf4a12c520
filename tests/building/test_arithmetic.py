from bisect import bisect_right
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from shardwright.transforms.core import assign_splits
from shardwright.transforms.steps.publishing import arithmetic

PARTS = st.lists(st.lists(st.integers(16, 40) | st.integers(16, 10**6), max_size=12), min_size=1, max_size=12).filter(
    any
)


def cut(parts, bounds):
    runs = arithmetic.ranges([len(part) for part in parts], bounds)
    shards = [[length for part, start, stop in shard for length in parts[part][start:stop]] for shard in runs]
    assert [length for shard in shards for length in shard] == [length for part in parts for length in part]
    assert all(shards)
    return shards


def test_ten_records_in_three_shards():
    assert arithmetic.bounds_by_count(10, 3) == [0, 3, 6, 10]
    assert arithmetic.ranges([4, 0, 6], [0, 3, 6, 10]) == [[(0, 0, 3)], [(0, 3, 4), (2, 0, 2)], [(2, 2, 6)]]


@given(PARTS, st.data())
def test_by_count_shards_differ_by_at_most_one(parts, data):
    records = sum(map(len, parts))
    count = data.draw(st.integers(1, records))
    sizes = [len(shard) for shard in cut(parts, arithmetic.bounds_by_count(records, count))]
    assert len(sizes) == count and max(sizes) - min(sizes) <= 1


@given(PARTS, st.data())
def test_by_bytes_each_shard_is_within_one_record_of_the_mean(parts, data):
    count = data.draw(st.integers(1, sum(map(len, parts))))
    shards = cut(
        parts, arithmetic.bounds_by_bytes([len(p) for p in parts], [sum(p) for p in parts], parts.__getitem__, count)
    )
    mean, largest = sum(map(sum, parts)) / count, max(map(max, shards))
    assert len(shards) == count and all(abs(sum(shard) - mean) <= largest for shard in shards)


@given(st.sets(st.integers(0, 2**64 - 1), min_size=1), st.sets(st.integers(1, 99), min_size=1, max_size=4))
def test_stratified_shares_are_within_one_row(hashes, points):
    shares = tuple((str(a), (b - a) / 100) for a, b in pairwise([0, *sorted(points), 100]))
    cuts = assign_splits.stratified_cuts(sorted(hashes), shares)
    chosen = [shares[bisect_right(cuts, value)][0] for value in hashes]
    assert all(abs(chosen.count(name) - share * len(hashes)) <= 1 + 1e-9 for name, share in shares)


def test_the_hashes_never_change():
    assert (assign_splits.order_hash(0, 0, "cat/1.jpg"), assign_splits.split_hash("cat/1.jpg")) == (
        14981383375082044869,
        8967323326016791932,
    )
