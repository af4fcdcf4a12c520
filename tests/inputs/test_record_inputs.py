"""TFRecords as input: `reshard`, and `build` from datasets and from other people's Examples."""

from pathlib import Path

import numpy as np
import pytest
from detection import coco, photos
from helpers import (
    ROOT,
    class_folders,
    every_kind,
    fails,
    flat,
    kinds,
    manifest,
    ok,
    payloads,
    rejects,
    rows,
    save,
    shards,
    write,
    write_records,
)
from shardwright.reader import open_dataset


def all_payloads(folder="out", split="*"):
    return [payload for shard in shards(folder, split) for payload in payloads(shard)]


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.slow
def test_reshard_copies_any_payload_unchanged(compression):
    given = [b"", b"twice", b"twice", *(np.random.default_rng(n).bytes(n * 300) for n in range(1, 40))]
    write_records("in/part-0.tfrecord", given[:37], compression)
    write_records("in/part-1.tfrecord", given[37:], compression)
    write_records("in/val-0.tfrecord", [b"held out"], compression)
    ok("reshard in -o out --shards 4")
    copied = all_payloads(split="train")
    assert sorted(copied) == sorted(given) and copied != given and all_payloads(split="val") == [b"held out"]
    assert {len(payloads(shard)) for shard in shards("out", "train")} == {10, 11}
    assert [row["payload"] for row in rows("out", "train")] == copied
    assert [row["payload"] for row in open_dataset("out", "train").to_tf().as_numpy_iterator()] == copied
    ok("verify out --deep")
    ok("report out -o r.html")
    assert "up to date" in ok("reshard in -o out --shards 4")
    ok("reshard train=in/part-0.tfrecord train=in/part-1.tfrecord -o same --no-shuffle --compression gzip --workers 2")
    assert all_payloads("same") == given


@pytest.mark.parametrize(
    ("name", "records"),
    [("tfx_cifar10_test.tfrecord", 128), ("tfx_taxi.gz", 424), ("tfx_sequence_eval.gz", 4500), ("nucleus*", 4)],
)
@pytest.mark.slow
def test_reshard_of_real_files(name, records, data):
    (path,) = (data / "tfrecords").glob(name)
    ok("reshard -o out --shards 3", path)
    assert sorted(all_payloads()) == sorted(payloads(path)) and len(all_payloads()) == records
    assert f"{records:,} records in 3 files" in ok("info out")


@pytest.mark.parametrize("size", [10, 9000])
@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: data[:15] + b"?" + data[16:]])
def test_reshard_stops_at_damage(size, damage):
    write_records("a.tfrecord", [bytes(size)] * 3)
    write("a.tfrecord", damage(Path("a.tfrecord").read_bytes()))
    assert "a.tfrecord" in fails("reshard a.tfrecord -o out") and not Path("out/manifest.json").exists()


def test_reshard_notices_lost_shards_and_spares_its_input():
    write_records("in/train-00000-of-00002.tfrecord", [b"a"])
    assert "the shard is missing" in fails("reshard in -o out")
    write_records("in/train-00001-of-00002.tfrecord", [b"b"])
    assert "another output" in fails("reshard in -o in --overwrite", status=2)


@pytest.mark.parametrize("version", ["format-1", "format-2", "format-3"])
def test_our_datasets_keep_their_schema_when_resharded(version):
    original = ROOT / "tests" / version
    ok("reshard -o out --shards 1", original)
    assert sorted(all_payloads()) == sorted(all_payloads(original)) and len(shards()) == 1
    assert manifest()["schema"] == manifest(original)["schema"]
    ok("verify out --deep")
    assert "Name it alone" in fails("reshard -o other out", original, status=2)


def test_a_resharded_dataset_can_be_updated():
    class_folders(each=10)
    ok("build in -o first --split train=0.5,val=0.5 --stratify --resize 8")
    ok("reshard first -o out --shards 3")
    save("in/ant/0.png", flat(1))
    assert "1 added, 0 removed" in ok(
        "build in -o out --split train=0.5,val=0.5 --stratify --resize 8 --shards 3 --update"
    )


@pytest.mark.parametrize("flags", ["", "--encoding raw --channels 1 --bit-depth 16"])
def test_a_build_from_our_dataset_gives_the_same_rows(flags):
    ok(f"build {every_kind()} -o first {flags}")
    ok("build first -o out")
    first, second = (
        sorted(open_dataset(each, filenames=True), key=lambda row: row["filename"]) for each in ("first", "out")
    )
    np.testing.assert_equal(second, first)
    assert kinds() == kinds("first") and "another output" in fails("build out -o out --overwrite", status=2)


def test_boxes_and_their_masks_follow_a_resize_of_our_dataset():
    photos("a.jpg")
    coco("c.json", [("a.jpg", 64, 32)], [(1, 1, [8, 8, 16, 16], {"segmentation": [[8, 8, 24, 8, 24, 24, 8, 24]]})])
    ok("build c.json -o first --instance-masks")
    ok("build first -o out --resize 32")
    ok("build c.json -o direct --instance-masks --resize 32")
    np.testing.assert_equal(rows(), rows("direct"))
    assert manifest()["schema"] == manifest("direct")["schema"]


def test_datasets_merge_by_the_names_of_classes_and_split_again():
    class_folders("a", ["dog", "1.0"], each=4)
    class_folders("b", ["ant", "dog"], each=4, width=9)
    save("more/bee/0.png", flat(1))
    save("more/dog/0.png", flat(2))
    ok("build a -o one")
    ok("build b -o two --split train=0.5,val=0.5 --stratify")
    ok("build one train=two more -o out --split train=0.5,test=0.5 --stratify --resize 4")
    both = open_dataset("out", ["train", "test"], filenames=True)
    assert both.class_names == ["1.0", "dog", "ant", "bee"] and both.class_counts == [4, 9, 4, 1]
    assert all(row["filename"].startswith(both.class_names[row["label"]]) for row in both)


def test_other_peoples_examples():
    def record(number):
        return {
            "image/encoded": [save("a.png", flat(number)).read_bytes()],
            "image/height": [8],
            "image/filename": [b"%d.png" % number],
            "image/class/label": [number + 1],
            "weights": [0.5, 1.5],
            "blob": [b"\0\1"],
        }

    write_records("in/train-0.tfrecord", [record(0), record(1), b"no example"], "GZIP")
    write_records("in/test-0.tfrecord", [record(2)])
    assert "3 values are left out, from features that have no column (blob)" in ok(
        "build in -o out --resize 4 --max-bad 1"
    )
    (row,) = open_dataset("out", "test", filenames=True)
    assert (row["label"], row["filename"], row["image"].shape, list(row["weights"])) == (
        3,
        "2.png",
        (4, 4, 3),
        [0.5, 1.5],
    )
    assert [(each["row"], each["reason"]) for each in rejects()] == [("3", "the record is not a tf.train.Example")]


def test_only_the_height_of_an_image_is_left_out():
    picture = save("a.png", flat(1)).read_bytes()
    features = {"left/encoded": [picture], "left/height": [8], "plant/height": [31], "width": [2.5], "channels": [3]}
    write_records("in.tfrecord", [features])
    assert "1 value is left out, from features that have no column (channels)" in ok("build in.tfrecord -o out")
    (row,) = rows()
    assert set(row) == {"image", "plant_height", "width"} and (row["plant_height"], row["width"]) == (31, 2.5)


def test_other_peoples_boxes():
    edges = {
        f"image/object/bbox/{name}": [value]
        for name, value in {"xmin": 0.25, "ymin": 0.0, "xmax": 0.5, "ymax": 1.0}.items()
    }
    image = {"image/encoded": [save("a.png", flat(1)).read_bytes()]}
    write_records("a.record", [image | edges | {"image/object/class/text": [b"cat"]}])
    ok("build a.record -o out")
    assert rows()[0]["boxes"].tolist() == [[2, 0, 4, 8]] and open_dataset("out").class_names == ["cat"]


def test_real_examples(data):
    ok("build -o out", data / "tfrecords/tfx_cifar10_test.tfrecord")
    assert len(rows()) == 128 and rows()[0]["image"].shape == (32, 32, 3) and len(open_dataset("out").class_names) == 10
    assert "shardwright reshard" in fails("build -o taxi", data / "tfrecords/tfx_taxi.gz")
