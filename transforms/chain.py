"""The steps of a build, in order. Beam, the dry run and the tests all follow this one declaration.

Each function is one stage. It is one chain with no side inputs, tagged outputs or Reshuffle, because Beam's Dask runner
mishandles those.
"""

from functools import partial
from operator import attrgetter

from .core.job import Job
from .links import Each, Grouped, Link, with_bypass
from .steps.accounting import file_totals
from .steps.encoding import encode, order, tile_shuffle
from .steps.grouping import amending
from .steps.matching import partitions
from .steps.publishing import commit, cut, duplicates, lists, write
from .steps.reading import check, join_shuffle, read
from .steps.surveying import survey

_NUMBER = attrgetter("number")


def read_rows(job: Job) -> list[Link]:
    links: list[Link] = [Each("ListTasks", read.list_tasks)]
    if not join_shuffle.needs_name_shuffle(job):
        return [*links, Each("Read", read.read_batches, spread_by=_NUMBER)]
    return [
        *links,
        Each("DealNames", join_shuffle.deal_names, spread_by=_NUMBER),
        Grouped("MatchNames", join_shuffle.match_names, join_shuffle.by_partition),
        Grouped("CompleteTasks", join_shuffle.complete_task, join_shuffle.by_task),
        Each("Read", read.read_batches),
    ]


def survey_rows(job: Job) -> list[Link]:
    links: list[Link] = [Each("Check", check.check_batch, spread_by=attrgetter("id"))]
    if job.scopes:
        links += [
            Grouped("FindRemainder", file_totals.find_remainder, file_totals.scatter_files),
            Grouped("AddUpFiles", file_totals.add_up_files),
        ]
    if job.needs_matching:
        links += _match_rows(job)
    return [*links, Grouped("Survey", survey.survey_rows)]


def _match_rows(job: Job) -> list[Link]:
    links: list[Link] = [
        Grouped("StartMatching", partitions.start_matching),
        Each("DealByName", partitions.deal_by_name, spread_by=_NUMBER),
        Grouped("DealByContent", partitions.deal_by_content, partitions.by_partition),
    ]
    if job.matches_by_look:
        links += [
            Grouped("FindSimilar", partitions.find_similar),
            Grouped("DealByGroup", partitions.deal_by_group, partitions.by_partition),
        ]
    return [*links, Grouped("Pair", partitions.pair_rows, partitions.by_partition)]


def order_rows(job: Job) -> list[Link]:
    return [Each("Deal", order.deal_rows, spread_by=_NUMBER)]


def encode_parts(job: Job, again: str = "") -> list[Link]:
    links: list[Link] = [Grouped(f"Encode{again}", encode.encode_part, order.by_part)]
    if tile_shuffle.needs_shuffling(job):
        links += [
            Each(f"DealTiles{again}", tile_shuffle.deal_records),
            Grouped(f"GatherTiles{again}", tile_shuffle.gather_records, order.by_part),
        ]
    return links


def cut_shards(job: Job) -> list[Link]:
    links: list[Link] = [Grouped("FindDuplicates", duplicates.find_duplicates, duplicates.scatter)]
    if job.may_amend:
        second_time: list[Link] = [
            Each("DealAgain", amending.deal_amended, spread_by=attrgetter("group.number")),
            *encode_parts(job, "Again"),
            Grouped("FindDuplicatesAgain", partial(duplicates.find_duplicates, is_amended=True), duplicates.scatter),
        ]
        links += [Grouped("StartAmending", amending.start_amending), *map(with_bypass, second_time)]
    return [*links, Grouped("Cut", cut.cut_shards), Each("WriteLists", lists.write_lists)]


def write_shards(job: Job) -> list[Link]:
    return [Each("Write", write.write_shard, spread_by=attrgetter("path"))]


def verify_shards(job: Job) -> list[Link]:
    return [Each("Verify", write.verify_shard)]


def commit_manifest(job: Job) -> list[Link]:
    return [
        Grouped("Commit", commit.commit_manifest),
        Each("DeleteScratch", commit.delete_scratch, spread_by=lambda folders: folders[:1]),
        Grouped("Finish", commit.finish),
    ]


STAGES = (read_rows, survey_rows, order_rows, encode_parts, cut_shards, write_shards, verify_shards, commit_manifest)


def whole_chain(job: Job) -> list[Link]:
    return [link for stage in STAGES for link in stage(job)]
