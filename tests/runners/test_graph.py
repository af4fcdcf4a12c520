"""The graph on Beam's own runner: replayed, composed and measured."""

import pickle
from pathlib import Path

import apache_beam as beam
import numpy as np
import pandas as pd
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from direct import all_but_the_commit, commit_and_clean_up
from helpers import all_bytes, class_folders, flat, noise, ok, rows, save, shard_bytes, shards, write
from shardwright import transforms
from shardwright.pipeline import ShardwrightError, WriteDataset, plan
from shardwright.pipeline.graph import whole_job
from shardwright.transforms.chain import whole_chain
from shardwright.transforms.steps import running
from shardwright.transforms.steps.encoding import encode, order
from shardwright.transforms.steps.publishing import commit, cut, lists
from shardwright.transforms.steps.publishing import write as writing


def pipeline(**runner):
    return beam.Pipeline(FnApiRunner(**runner), PipelineOptions([]))


@pytest.mark.parametrize("options", [{}, {"split": "train=0.5,val=0.5", "stratify": True, "balance": "bytes"}])
@pytest.mark.slow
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


def test_of_two_builds_with_no_lock_the_overtaken_one_does_not_commit():
    class_folders()
    first, second = plan("in", "out"), plan("in", "out", seed=1)
    overtaken, winner = all_but_the_commit(first), all_but_the_commit(second)
    commit_and_clean_up(second, winner.written)
    finished = all_bytes()
    with pytest.raises(ShardwrightError, match="another run"):
        commit_and_clean_up(first, overtaken.written)
    assert all_bytes() == finished
    ok("verify out")


def test_late_repeats_after_the_clean_up_do_no_harm():
    class_folders()
    job = plan("in", "out", shards=2)
    groups, parts, encoded, datasets, plans, written = all_but_the_commit(job)
    commit_and_clean_up(job, written)
    finished = all_bytes()
    repeats = [
        (order.deal_rows, groups[0]),
        (encode.encode_part, parts[:1]),
        (cut.cut_shards, encoded),
        (lists.write_lists, datasets[0]),
        (writing.write_shard, plans[0]),
        (writing.verify_shard, written[0]),
        (commit.commit_manifest, written),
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
@pytest.mark.slow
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


@pytest.mark.slow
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


def rows_in_csv(count):
    return write("m.csv", "path,label\n" + "a.png,cat\n" * count)


def rows_in_a_table(count):
    return pd.DataFrame({"path": ["a.png"] * count, "label": "cat"})


def rows_in_parquet(count):
    rows_in_a_table(count).to_parquet("m.parquet", row_group_size=10)
    return "m.parquet"


def rows_in_an_array(count):
    np.save("x.npy", np.zeros((count, 2, 2), np.uint8))
    return "x.npy"


def rows_in_a_folder(count):
    for number in range(count):
        write(f"in/{number % 50}/{number}.png", "")
    return "in"


@pytest.mark.parametrize(
    ("make", "many"),
    [
        (rows_in_csv, 1_000_000),
        (rows_in_a_table, 100_000),
        (rows_in_parquet, 5000),
        (rows_in_an_array, 1_000_000),
        (rows_in_a_folder, 2000),
        (lambda count: rows_in_a_folder(count) + "/*/*.png", 2000),
    ],
)
def test_the_graph_has_one_size_for_any_number_of_rows(make, many):
    save("a.png", flat(1))
    few, more = (
        whole_job(plan(make(count), "out"), FnApiRunner(), PipelineOptions([])).to_runner_api().ByteSize()
        for count in (10, many)
    )
    assert few == pytest.approx(more, abs=500) and more < 200_000


@pytest.mark.parametrize("source", ["in", "packed.npz"])
def test_no_pixels_cross_a_shuffle(source, monkeypatch):
    class_folders(each=10, width=200, height=200)
    np.savez_compressed("packed.npz", x=np.stack([noise(n, 200, 200) for n in range(20)]))
    run_step, given_to_beam = running.run_step, []

    def spy(*arguments):
        outputs = list(run_step(*arguments))
        given_to_beam.extend(outputs)
        return outputs

    monkeypatch.setattr(running, "run_step", spy)
    whole_job(plan(source, "out"), FnApiRunner(), PipelineOptions([])).run()
    assert shards()[0].stat().st_size > 2_400_000 and 1000 < len(pickle.dumps(given_to_beam)) < 40_000


@pytest.mark.slow
def test_a_lost_batch_of_a_pcollection_is_noticed():
    given = [{"image": str(save(f"in/{n}.png", flat(n)))} for n in range(6)]
    job = plan("in", "out")
    with pytest.raises(ShardwrightError, match="lost or repeated"), pipeline() as flow:
        batches = flow | beam.Create(given) | transforms.PackRows(job) | beam.combiners.ToList()
        one_lost = beam.FlatMap(lambda some: sorted(some, key=lambda batch: batch.name)[:-1])
        batches | one_lost | transforms.SurveyRows(job)


def test_the_graph_is_the_chain_in_plain_transforms_until_the_local_runner_replaces_them():
    class_folders()
    job = plan("in", "out", update=True)
    parts = whole_job(job, FnApiRunner(), PipelineOptions([])).to_runner_api().components.transforms
    leaves = [each for each in parts.values() if not each.subtransforms]
    kinds = {each.spec.urn.split(":")[2] for each in leaves if "Seed" not in each.unique_name}
    assert kinds == {"pardo", "group_by_key"}
    steps = [each.unique_name.split("/")[-2] for each in leaves if each.unique_name.endswith("/Run")]
    assert sorted(steps) == sorted(link.name for link in whole_chain(job))
