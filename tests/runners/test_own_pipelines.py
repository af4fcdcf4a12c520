"""ReadInputs, WriteDataset and ReadDataset, among a user's own transforms."""

import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import numpy as np
import pandas as pd
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.util import assert_that, equal_to
from helpers import by_name, class_folders, flat, noise, ok, pictures, rejects, rows, save, shard_bytes, shards, write
from shardwright.pipeline import ReadDataset, ReadInputs, ShardwrightError, UsageError, WriteDataset, read_dataset
from shardwright.transforms.core.work_folder import WorkFolder

SCHEMA = {"image": "image", "label": "class"}


def pipeline():
    return beam.Pipeline("FnApiRunner", PipelineOptions([]))


@pytest.mark.slow
def test_reading_and_writing_gives_the_shards_of_build_and_always_the_path():
    class_folders("in/train")
    class_folders("in/val", each=2)
    ok("build in -o built --duplicates keep --resize 8")
    for _ in range(2):  # The second time it is up to date.
        with pipeline() as flow:
            written = flow | ReadInputs("in") | WriteDataset("out", schema=SCHEMA, resize=8, duplicates="keep")
            assert_that(written, equal_to([str(Path("out").resolve())]))
        assert shard_bytes() == shard_bytes("built")


@pytest.mark.slow
def test_rows_are_plain_and_join_with_beams_own_transforms():
    pictures("images/a.png", "images/b.png")
    write("m.csv", "id,age,tags\na,3,x;y\nb,4,y\n")
    with pipeline() as flow:
        read = flow | ReadInputs("m.csv", image_root="images")
        plain = read | beam.Map(lambda row: {**row, "image": (row["image"].name, row["image"].read()[:4])})
        assert_that(
            plain,
            equal_to(
                [
                    {"image": ("a", b"\x89PNG"), "age": 3, "tags": ["x", "y"]},
                    {"image": ("b", b"\x89PNG"), "age": 4, "tags": ["y"]},
                ]
            ),
        )
        labels = flow | beam.Create([("a", "cat"), ("b", "dog")])
        groups = (read | beam.Map(lambda row: (row["image"].name, row["image"])), labels) | beam.CoGroupByKey()
        joined = groups | beam.MapTuple(lambda _, both: {"image": both[0][0], "label": both[1][0]})
        joined | WriteDataset("out", schema=SCHEMA)
    assert {name: e["image/class/text"] for name, e in by_name().items()} == {"a": [b"cat"], "b": [b"dog"]}


@pytest.mark.slow
def test_a_row_that_cannot_be_read_reaches_the_rejects_with_its_line():
    pictures("a.png")
    write("m.csv", "image,label\na.png,x\na.png,x,y,z\ngone.png,x\na.png,y\n")
    with pipeline() as flow:
        flow | ReadInputs("m.csv") | WriteDataset("out", schema=SCHEMA, max_bad=2)
    found = [(each["source"], each["row"], each["reason"][:19]) for each in rejects()]
    assert found == [("m.csv", "3", "the row has 4 cells"), ("m.csv", "4", "the file is missing")]


@pytest.mark.parametrize("source", ["t.parquet", "x.npz", "table"])
@pytest.mark.slow
def test_embedded_images_and_arrays_pass_through(source):
    table = pd.DataFrame({"image": [save(f"{n}.png", noise(n)).read_bytes() for n in range(3)], "label": [0, 1, 1]})
    table.to_parquet("t.parquet")
    np.savez("x.npz", image=np.stack([noise(n) for n in range(3)]), label=[0, 1, 1])
    with pipeline() as flow:
        flow | ReadInputs(table if source == "table" else source) | WriteDataset("out", schema=SCHEMA)
    assert {row["image"].tobytes(): row["label"] for row in rows()} == {noise(n).tobytes(): min(n, 1) for n in range(3)}


def test_elements_that_are_no_rows_are_named_and_windows_do_not_matter():
    good = [{"image": flat(n), "label": "a"} for n in range(4)]
    elements = [*good, None, 7, {"image": flat(9), "label": "a", "lable": "b"}]
    with pipeline() as flow:
        stamped = (
            flow | beam.Create(enumerate(elements)) | beam.MapTuple(lambda n, row: beam.window.TimestampedValue(row, n))
        )
        stamped | beam.WindowInto(beam.window.FixedWindows(2)) | WriteDataset("out", schema=SCHEMA, max_bad=3)
    assert len(rows()) == 4
    assert sorted(each["reason"].partition(". ")[0] for each in rejects()) == [
        "the element is None, and not a row",
        "the element is of the type int, and not a row",
        "the key 'lable' is not a column",
    ]


@pytest.mark.slow
def test_a_schema_declares_every_kind():
    schema = {
        "image": "image",
        "mask": "mask",
        "tags": "multilabel",
        "note": "text",
        "n": "int",
        "v": "array:int64[2,?]",
    }
    row = {"image": flat(1), "mask": flat(2)[:, :, 0], "tags": ["a"], "note": "x", "n": 3, "v": np.ones((2, 3), int)}
    with pipeline() as flow:
        flow | beam.Create([row]) | WriteDataset("out", schema=schema)
    (found,) = rows()
    assert (found["mask"].max(), found["note"], found["n"], found["v"].shape) == (2, "x", 3, (2, 3))
    with pytest.raises(UsageError, match="needs schema="):
        WriteDataset("other")


def test_a_dry_run_writes_nothing():
    with pipeline() as flow:
        flow | beam.Create([{"image": flat(1), "label": "a"}]) | WriteDataset("out", schema=SCHEMA, dry_run=True)
    assert not Path("out").exists()


@pytest.mark.slow
def test_the_sample_stays_out_of_the_graph_and_images_are_spilled_together(monkeypatch):
    def made(n):
        return {"image": noise(n, 200, 200)}

    save_spill, spills = WorkFolder.save_spill, []
    monkeypatch.setattr(WorkFolder, "save_spill", lambda *arguments: spills.append(save_spill(*arguments)))
    flow = pipeline()
    flow | beam.Create(range(30)) | beam.Map(made) | WriteDataset("out", sample=[made(n) for n in range(10)])
    assert flow.to_runner_api().ByteSize() < 300_000
    flow.run()
    assert len(rows()) == 30 and len(spills) == 1


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_dataset_is_read_back_in_runs(compression, monkeypatch):
    class_folders(each=10)
    ok("build in -o out --shards 2 --compression", compression)
    monkeypatch.setattr(read_dataset, "_BYTES_PER_RUN", 2000)
    expected = [(name, e["image/class/label"][0]) for name, e in by_name().items()]
    reading = ReadDataset("out", filenames=True)
    assert len(list(read_dataset.runs_of(reading._splits[0].dataset, 2000))) > 2 or compression == "gzip"
    with pipeline() as flow:
        assert_that(flow | reading | beam.Map(lambda row: (row["filename"], row["label"])), equal_to(expected))
    damaged = bytearray(shards()[1].read_bytes())
    damaged[len(damaged) // 2] ^= 1
    shards()[1].write_bytes(damaged)
    with pytest.raises(ShardwrightError, match="00001-of-00002"), pipeline() as flow:
        flow | ReadDataset("out")


SEVERAL_PROCESSES = """
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from shardwright.pipeline import ReadDataset, ReadInputs, WriteDataset

options = PipelineOptions(["--direct_running_mode=multi_processing", "--direct_num_workers=2"])
schema = {"image": "image", "label": "class"}
with beam.Pipeline("FnApiRunner", options) as flow:
    flow | ReadInputs("in") | WriteDataset("out", schema=schema)
with beam.Pipeline("FnApiRunner", options) as flow:
    flow | ReadDataset("out") | WriteDataset("again", schema=schema)
"""


@pytest.mark.slow
def test_beams_own_worker_processes():
    class_folders()
    ok("build in -o built")
    subprocess.run([sys.executable, "-c", SEVERAL_PROCESSES], check=True, timeout=200)
    assert shard_bytes() == shard_bytes("built")
    assert sorted((r["image"].tobytes(), r["label"]) for r in rows("again")) == sorted(
        (r["image"].tobytes(), r["label"]) for r in rows()
    )
