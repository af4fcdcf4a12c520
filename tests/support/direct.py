"""A build's chain, run without Beam, whose fixed cost is most of a small build's time."""

from typing import NamedTuple
from unittest.mock import patch

from shardwright.transforms import chain
from shardwright.transforms.links import run_here
from shardwright.transforms.steps import progress
from shardwright.transforms.steps.reading import pcollections


def outputs_of(job, last, elements=(None,), first="ListTasks"):
    """Runs the links from the one named `first` to the one named `last`."""
    links = chain.whole_chain(job)
    names = [link.name for link in links]
    return run_here(job, links[names.index(first) : names.index(last) + 1], elements)


class Elements(NamedTuple):
    groups: list
    parts: list
    encoded: list
    datasets: list
    plans: list
    written: list


def all_but_the_commit(job):
    groups = outputs_of(job, "Survey")
    parts = outputs_of(job, "Deal", groups, first="Deal")
    encoded = outputs_of(job, "FindDuplicates", parts, first="Encode")
    datasets = outputs_of(job, "Cut", encoded, first="Cut")
    plans = outputs_of(job, "WriteLists", datasets, first="WriteLists")
    return Elements(groups, parts, encoded, datasets, plans, outputs_of(job, "Verify", plans, first="Write"))


def commit_and_clean_up(job, written):
    run_here(job, chain.commit_manifest(job), written)


def run_directly(job, on_counts):
    progress.count_listeners.add(on_counts)
    try:
        run_here(job, chain.whole_chain(job))
    finally:
        progress.count_listeners.remove(on_counts)


def write_rows_directly(job, rows):
    """What `WriteDataset` does. It has a few partitions in place of a thousand, which would take most of its time."""
    with patch.object(pcollections, "PARTITIONS", 4):
        packed = {}
        for partition, some in (*pcollections.open_partitions(job, None), *pcollections.partition_rows(job, rows)):
            packed.setdefault(partition, []).append(some)
        batches = [batch for group in packed.items() for batch in pcollections.batch_partition(job, group)]
    outputs_of(job, "Finish", batches, first="Check")
