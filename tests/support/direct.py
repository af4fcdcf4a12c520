"""A build's steps, called one after another without Beam, whose fixed cost is most of a small build's time."""

from typing import NamedTuple

from shardwright.transforms.steps.reading import check
from shardwright.transforms.steps.publishing import commit
from shardwright.transforms.steps.publishing import cut
from shardwright.transforms.steps.updating import duplicates
from shardwright.transforms.steps.encoding import encode
from shardwright.transforms.steps.updating import partitions as match
from shardwright.transforms.steps.surveying import order
from shardwright.transforms.steps import progress
from shardwright.transforms.steps.reading import read
from shardwright.transforms.steps.publishing import remove_old
from shardwright.transforms.steps.surveying import survey
from shardwright.transforms.steps.publishing import write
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
        return [output for element in elements for output in run_step(step, job, element)]

    def once(step, elements):
        return each(step, [elements]) if elements else []

    def grouped(step, pairs):
        by_key = {}
        for key, element in pairs:
            by_key.setdefault(key, []).append(element)
        return each(step, by_key.values())

    batches = each(check.check_batch, each(read.read_batches, each(read.list_tasks, [0])))
    if match.needs_matching(job):
        batches = each(match.deal_by_name, once(match.start_matching, batches))
        for step in (match.deal_by_content, match.deal_to_batches, match.restore_batch):
            batches = grouped(step, [(share.bucket, share) for share in batches])
    groups = once(survey.survey_rows, batches)
    shares = {}
    for share in each(order.deal_rows, groups):
        shares.setdefault(share.id, []).append(share)
    parts = [order.merge_shares(some) for some in shares.values()]
    scattered = [pair for part in each(encode.encode_part, parts) for pair in duplicates.scatter(part)]
    encoded = grouped(duplicates.find_duplicates, scattered)
    datasets = once(cut.cut_shards, encoded)
    plans = each(remove_old.remove_old_dataset, datasets)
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
