"""The graph on Beam's own runner: replayed, composed and measured."""

from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from helpers import all_bytes, class_folders, flat, noise, ok, rows, save, shard_bytes, shards, write
from shardwright import transforms
from shardwright.pipeline import ShardwrightError, WriteDataset, beam_internals, plan
from shardwright.pipeline.graph import whole_job
from shardwright.transforms import commit, cut, encode, order, ownership, read, survey
from shardwright.transforms import write as writing


def pipeline(**runner):
    return beam.Pipeline(FnApiRunner(**runner), PipelineOptions([]))


@pytest.mark.parametrize("options", [{}, {"split": "train=0.5,val=0.5", "stratify": True, "balance": "bytes"}])
def test_replayed_bundles_change_nothing(options):
    class_folders(each=10)
    write("in/cat/bad.png", "x")
    whole_job(plan("in", "once", shards=3, max_bad=1, **options), FnApiRunner(), PipelineOptions([])).run()
    for _ in range(2):  # the second time it is up to date
        whole_job(
            plan("in", "out", shards=3, max_bad=1, **options), FnApiRunner(bundle_repeat=1), PipelineOptions([])
        ).run()
        assert all_bytes() == all_bytes("once")
    ok("verify out --deep --expect 20")


def test_counters_reach_the_runner():
    class_folders()
    write("in/cat/bad.png", "x")
    result = whole_job(plan("in", "out", max_bad=1), FnApiRunner(), PipelineOptions([])).run()
    counters = {counter.key.metric.name: counter.committed for counter in result.metrics().query()["counters"]}
    assert [counters[name] for name in ("rows", "records", "rejects", "bytes")] == [
        13,
        12,
        1,
        shards()[0].stat().st_size,
    ]


def all_but_the_commit(job):
    batches = [batch for _, task in read.list_tasks(job, 0) for _, batch in read.read_batches(job, task)]
    tasks = [task for _, task in survey.survey(job, [t for batch in batches for t in survey.check_batch(job, batch)])]
    groups = {}
    for key, packed in (pair for task in tasks for pair in order.deal_rows(job, task)):
        groups.setdefault(key, []).append(packed)
    parts = [part for group in groups.items() for part in order.sort_part(job, group)]
    encoded = [totals for part in parts for totals in encode.encode_part(job, part)]
    plans = [shard for _, shard in cut.cut(job, encoded)]
    written = [done for shard in plans for done in writing.write_shard(job, shard)]
    return tasks, parts, encoded, plans, written


def test_of_two_builds_with_no_lock_the_overtaken_one_does_not_commit():
    class_folders()
    first, second = plan("in", "out"), plan("in", "out", seed=1)
    first_written, second_written = all_but_the_commit(first)[-1], all_but_the_commit(second)[-1]
    with pytest.raises(ShardwrightError, match="another build"):
        list(commit.commit(first, first_written))
    list(commit.commit(second, second_written))
    assert not ownership.make_way(second, second_written[0].survey, [])  # as a stalled twin of the cut would
    ok("verify out")


def test_late_repeats_after_the_clean_up_do_no_harm():
    class_folders()
    job = plan("in", "out", shards=2)
    tasks, parts, encoded, plans, written = all_but_the_commit(job)
    list(commit.commit(job, written))
    finished = all_bytes()
    repeats = [
        (order.deal_rows, tasks[0]),
        (encode.encode_part, parts[0]),
        (cut.cut, encoded),
        (writing.write_shard, plans[0]),
        (writing.verify_shard, written[0]),
        (commit.commit, written),
    ]
    for step, element in repeats:
        list(step(job, element))
        assert all_bytes() == finished
    ok("verify out --expect 12")


@pytest.mark.parametrize("after", ["ReadRows", "SurveyRows", "EncodeParts", "VerifyShards"])
@pytest.mark.parametrize(
    "mishap",
    [lambda some: some[1:], lambda some: some[:-1], lambda some: some + some[-1:]],
    ids=["first", "last", "twice"],
)
def test_lost_work_is_noticed_in_the_graph(after, mishap):
    class_folders(each=10)
    job = plan("in", "out", shards=2)
    with pytest.raises(ShardwrightError, match="lost or repeated"), pipeline() as flow:
        for name in (
            "ReadRows",
            "SurveyRows",
            "OrderRows",
            "EncodeParts",
            "CutShards",
            "WriteShards",
            "VerifyShards",
            "CommitManifest",
        ):
            flow = flow | getattr(transforms, name)(job)
            if name == after:
                flow = flow | beam.combiners.ToList() | beam.FlatMap(mishap)
    assert not Path("out/manifest.json").exists()


def test_rows_from_a_pcollection():
    made = [
        {"path": str(save(f"img/{n}.png", flat(n))), "label": "ab"[n % 2], "vector": np.full(40, n / 3)}
        for n in range(20)
    ]
    for folder, some in (("out", made), ("reversed", [beam.Row(**row) for row in made[::-1]])):
        with pipeline() as flow:
            flow | beam.Create(some) | WriteDataset(folder, sample=made[:2], shards=2)
    assert sorted((row["image"].max(), row["label"], row["vector"][0]) for row in rows()) == [
        (n, n % 2, n / 3) for n in range(20)
    ]
    assert shard_bytes() == shard_bytes("reversed")
    with pytest.raises(ShardwrightError, match="no rows"), pipeline() as flow:
        flow | beam.Create(made) | beam.Filter(lambda row: False) | WriteDataset("empty", sample=made[:1])


def test_the_graph_has_one_size_for_any_number_of_rows():
    save("a.png", flat(1))
    sizes = []
    for count in (10, 1_000_000):
        write("m.csv", "path,label\n" + "a.png,cat\n" * count)
        graph = whole_job(plan("m.csv", "out"), FnApiRunner(), PipelineOptions([])).to_runner_api()
        sizes.append(graph.ByteSize())
    assert sizes[0] == pytest.approx(sizes[1], abs=64) and sizes[1] < 200_000


@pytest.mark.parametrize("source", ["in", "packed.npz"])
def test_no_pixels_cross_a_shuffle(source):
    class_folders(each=10, width=200, height=200)
    np.savez_compressed("packed.npz", x=np.stack([noise(n, 200, 200) for n in range(20)]))
    worker, shuffled = beam_internals.BundleRunner(), []

    def send(bundle):
        shuffled.append(worker.run(bundle))
        return shuffled[-1]

    with beam_internals.forwarding_runner(send, 1) as (runner, options):
        whole_job(plan(source, "out"), runner, options).run()
    assert shards()[0].stat().st_size > 2_400_000 and 1000 < sum(map(len, shuffled)) < 30_000


def test_a_lost_batch_of_a_pcollection_is_noticed():
    given = [{"image": str(save(f"in/{n}.png", flat(n)))} for n in range(6)]
    job = plan("in", "out")
    with pytest.raises(ShardwrightError, match="lost or repeated"), pipeline() as flow:
        batches = flow | beam.Create(given) | transforms.PackRows(job) | beam.combiners.ToList()
        fullest_lost = beam.FlatMap(lambda some: sorted(some, key=lambda batch: len(batch.rows))[:-1])
        batches | fullest_lost | transforms.SurveyRows(job)
