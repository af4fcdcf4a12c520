"""A build's steps, called one after another without Beam, whose fixed cost is most of a small build's time."""

from typing import NamedTuple
from unittest.mock import patch

from shardwright.transforms.steps import in_process, progress
from shardwright.transforms.steps.encoding import encode, order, tile_shuffle
from shardwright.transforms.steps.publishing import commit, cut, duplicates, lists, write
from shardwright.transforms.steps.reading import pcollections
from shardwright.transforms.steps.running import run_step


class Elements(NamedTuple):
    groups: list
    parts: list
    encoded: list
    datasets: list
    plans: list
    written: list


def all_but_the_commit(job):
    def each(step, elements):
        return list(in_process.each(job, step, elements))

    groups = in_process.surveyed(job)
    parcels = {}
    for parcel in each(order.deal_rows, groups):
        parcels.setdefault(parcel.id, []).append(parcel)
    parts = [order.merge_parcels(some) for some in parcels.values()]
    encoded = each(encode.encode_part, parts)
    if tile_shuffle.needs_shuffling(job):
        dealt = [pair for element in each(tile_shuffle.deal_records, encoded) for pair in tile_shuffle.by_part(element)]
        encoded = in_process.grouped(job, tile_shuffle.gather_records, dealt)
    scattered = [pair for part in encoded for pair in duplicates.scatter(part)]
    encoded = list(in_process.grouped(job, duplicates.find_duplicates, scattered))
    datasets = list(in_process.once(job, cut.cut_shards, encoded))
    plans = each(lists.write_lists, datasets)
    written = each(write.verify_shard, each(write.write_shard, plans))
    return Elements(groups, parts, encoded, datasets, plans, written)


def commit_and_clean_up(job, written):
    for folders in run_step(commit.commit_manifest, job, written):
        list(run_step(commit.delete_scratch, job, folders))
    list(run_step(commit.finish, job, None))


def run_directly(job, on_counts):
    progress.count_listeners.add(on_counts)
    try:
        if written := all_but_the_commit(job).written:
            commit_and_clean_up(job, written)
    finally:
        progress.count_listeners.remove(on_counts)


def write_rows_directly(job, rows):
    """What `WriteDataset` does. It has a few partitions in place of a thousand, which would take most of its time."""
    with patch.object(pcollections, "PARTITIONS", 4):
        packed = {}
        for partition, some in (*pcollections.open_partitions(job, None), *pcollections.partition_rows(job, rows)):
            packed.setdefault(partition, []).append(some)
        batches = [batch for group in packed.items() for batch in pcollections.batch_partition(job, group)]
    with (
        patch.object(in_process, "list_tasks", lambda job: batches),
        patch.object(in_process, "read_batches", _as_it_is),
    ):
        commit_and_clean_up(job, all_but_the_commit(job).written)


def _as_it_is(job, element):
    yield element
