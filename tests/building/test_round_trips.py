"""Rows that pass through the user's own code, or through another dataset, come back as they were."""

from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
from detection import dropped, objects, only_objects, photos, with_masks
from helpers import by_name, class_folders, every_kind, fails, labels_by_split, manifest, ok, rejects, rows, save, write
from shardwright.pipeline import BadRow, ReadDataset, ReadInputs, UsageError, WriteDataset, build
from shardwright.reader import open_dataset


def assert_same(folder, other):
    assert manifest(folder)["schema"] == manifest(other)["schema"]
    assert list(manifest(folder)["splits"]) == list(manifest(other)["splits"])
    for split in manifest(folder)["splits"]:
        assert by_name(folder, split) == by_name(other, split)


def deep_grey():
    for number in range(3):
        save(f"in/{number}.png", np.arange(48, dtype=np.uint16).reshape(6, 8) * 1000 + number)
    return "in --bit-depth 16 --channels 1 --encoding raw"


INPUTS = {
    "every kind": lambda: every_kind() + " --split train=0.5,val=0.5 --stratify",
    "objects": lambda: with_masks() or "in --instance-masks --resize 40",
    "deep grey": deep_grey,
}


@pytest.mark.slow
@pytest.mark.parametrize("make", INPUTS.values(), ids=INPUTS)
def test_a_dataset_that_is_read_and_written_is_the_same(make):
    ok(f"build {make()} -o out")
    with beam.Pipeline("FnApiRunner") as pipeline:
        read = pipeline | ReadDataset("out", filenames=True)
        read | "Same" >> WriteDataset("copy", like="out")
        read | beam.Map(dict) | "Plain" >> WriteDataset("plain", like="out", encoding="png")
    assert_same("out", "copy")
    for split in manifest()["splits"]:
        first, second = (
            sorted(open_dataset(each, split, filenames=True), key=lambda row: row["filename"])
            for each in ("out", "plain")
        )
        for row, other in zip(first, second, strict=True):
            assert row.keys() == other.keys()
            for name, value in row.items():
                assert np.allclose(value, other[name], atol=1e-4) if name == "boxes" else np.all(value == other[name])


@pytest.mark.slow
def test_changed_values_are_stored_and_the_rest_is_kept():
    class_folders(classes=("9", "10"), each=1, suffix="jpg")
    ok("build in -o out")

    def relabel(row):
        row["label"] = "new" if row["label"] == 9 else np.int64(9)
        return row

    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | ReadDataset("out") | beam.Map(relabel) | WriteDataset("copy", like="out")
    assert labels_by_split("copy") == {"train": {"9/0.jpg": "new", "10/0.jpg": "9"}}
    assert by_name("copy")["9/0.jpg"]["image/encoded"] == [Path("in/9/0.jpg").read_bytes()]


@pytest.mark.slow
def test_declared_classes_pass_from_read_inputs_to_the_dataset_that_gets_their_rows():
    with_masks()
    class_folders("a", ("zebra", "ant"), each=1), class_folders("b", ("zebra", "bee"), each=1)
    write("names.txt", "zebra\nunseen\nant\n")
    with beam.Pipeline("FnApiRunner") as pipeline:
        schema = {"image": "image", "label": "class"}
        first, second = pipeline | "A" >> ReadInputs("a", labels="names.txt"), pipeline | "B" >> ReadInputs("b")
        first | "WriteA" >> WriteDataset("out", schema=schema)
        second | "WriteB" >> WriteDataset("other", schema=schema)
        pipeline | "C" >> ReadInputs("in") | "WriteC" >> WriteDataset("boxes", like="in")
    assert open_dataset("out").class_names == ["zebra", "unseen", "ant"]
    assert open_dataset("other").class_names == ["bee", "zebra"]
    ok("build in -o direct")
    assert_same("direct", "boxes")


def test_the_shards_of_two_datasets_merge_by_name():
    class_folders("a", ("cat", "dog"), each=1), class_folders("b", ("ant", "bee", "cat"), each=1, width=9)
    ok("build a -o first"), ok("build b -o second")
    ok("build first/train-* second/train-* -o out")
    assert open_dataset("out").class_names == ["cat", "dog", "ant", "bee"]
    assert open_dataset("out").class_counts == [2, 1, 1, 1]


def test_no_build_reads_the_shards_that_it_replaces():
    class_folders(each=1)
    ok("build in -o out")
    assert "would replace them" in fails("build out/*.tfrecord -o out --overwrite", status=2)
    for reader in (ReadDataset, ReadInputs):
        with pytest.raises(UsageError, match="would replace them"):
            beam.Pipeline("FnApiRunner") | reader("out") | WriteDataset("out", like="out", overwrite=True)


def test_a_function_returns_boxes_as_the_reader_gives_them_and_may_find_a_row_bad():
    photos(*(f"in/{name}.jpg" for name in "abcd"))

    def annotate(row):
        if row["image"] == "c.jpg":
            raise BadRow("its {annotation} is torn")
        boxes = {"a.jpg": [[1, 2, 9, 8], [0, 0, 0, 3]], "b.jpg": [], "d.jpg": [[1, 1, 2, 2]]}[row["image"]]
        return {**row, "boxes": boxes, "labels": ["car", "van"] if boxes else []}

    build("in", "out", map=annotate, max_bad=2)
    assert objects() == {"a.jpg": [("car", 1, 2, 9, 8)], "b.jpg": []}
    assert [(line["file"], line["reason"]) for line in rejects()] == [
        ("c.jpg", "its {annotation} is torn"),
        ("d.jpg", "the lists of its objects differ in length: 1 boxes, 2 labels"),
    ]
    assert "no area" in dropped()[0][1]


def test_boxes_that_a_function_leaves_out_are_counted_and_listed():
    with_masks()

    def only_dogs(row):
        return only_objects(row, "dog") if "dog" in row["labels"] else None

    build("in", "out", map=only_dogs)
    assert [manifest()["boxes"][name] for name in ("read", "written", "dropped")] == [3, 1, 2]
    assert sorted(dropped()) == [
        ("a.jpg", "annotation 7 (cat): your function left it out"),
        ("b.jpg", "box 1: its row is rejected: your --map function dropped it"),
    ]


def test_a_function_may_return_several_rows():
    class_folders(each=2)
    build("in", "out", map=lambda row: [{**row, "turn": n} for n in range(3)] if row["label"] == "cat" else [])
    assert sorted(row["turn"] for row in rows()) == [0, 0, 1, 1, 2, 2]
    assert len(rejects()) == 2
