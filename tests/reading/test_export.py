"""`export`, and building from what it wrote."""

import csv
import json
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from detection import coco, photos, with_masks
from helpers import (
    ROOT,
    all_bytes,
    class_folders,
    every_kind,
    fails,
    flat,
    kinds,
    manifest,
    noise,
    ok,
    save,
    shell,
    write,
)
from PIL import Image
from shardwright.pipeline import build, export
from shardwright.pipeline.exporting import run
from shardwright.reader import open_dataset

FOR_ALL = ["folders", "parquet", "webdataset"]
FORMATS = [*FOR_ALL, "coco", "yolo"]


def content(folder, columns=None):
    """Each split's classes and rows, whatever their order and names."""

    def plain(value):
        value = np.asarray(value)
        return str(value.dtype), repr((value.round(3) + 0 if value.dtype.kind == "f" else value).tolist())

    found = {}
    for split in manifest(folder)["splits"]:
        dataset = open_dataset(folder, split, columns=columns)
        rows = sorted(sorted((name, plain(value)) for name, value in row.items()) for row in dataset)
        found[split] = dataset.class_names, rows
    return found


def assert_round_trip(to, flags="", columns=None, source="out"):
    shown = ok(f"export {source} -o copy --to {to}")
    assert "passed over" not in ok(f"build copy -o back --duplicates keep {flags}")
    assert content("back", columns) == content(source, columns)
    return shown


@pytest.mark.parametrize("to", FOR_ALL)
@pytest.mark.parametrize("flags", ["", "--encoding raw --channels 1 --bit-depth 16 --compression gzip"])
def test_every_kind_of_column_comes_back(to, flags):
    ok(f"build {every_kind()} -o out --split a=0.5,b=0.5 {flags}")
    assert "cannot hold (" not in assert_round_trip(to)


@pytest.mark.parametrize("to", FOR_ALL)
def test_classes_keep_their_order_and_images_their_bytes(to):
    class_folders("in/train", classes=["cat", "dog", "images"], each=2, suffix="jpg")
    class_folders("in/valid", classes=["rare"], each=1)
    ok("build in -o out --layout classes --labels", write("labels.txt", "rare\nimages\ndog\ncat\n"))
    shown = assert_round_trip(to)
    stored = [sorted(row["image"] for row in open_dataset(each, "train", decode=False)) for each in ("out", "back")]
    assert stored[0] == stored[1] == sorted(path.read_bytes() for path in Path("in/train").glob("*/*"))
    if to == "folders":
        assert len(list(Path("copy/train/cat").iterdir())) == 2 and "will give other ids" in shown
        assert Path("copy/classes.txt").read_text() == "rare\nimages\ndog\ncat\n"


@pytest.mark.parametrize("to", FORMATS)
def test_boxes_come_back_and_losses_are_named(to):
    with_masks()
    ok("build train=in fold-1=in --instance-masks -o out --duplicates keep --resize 50 --keep-classes dog,cat")
    if to == "yolo":
        shown = ok("export out -o copy --to yolo")
        assert "2 crowds are left out" in shown and "needs the splits" in shown
        ok("build copy -o back --instance-masks --duplicates keep")
        back = {Path(row["filename"]).name: row for row in open_dataset("back", "train", filenames=True)}
        for row in open_dataset("out", "train", filenames=True):
            kept, again = row["is_crowd"] == 0, back[row["filename"]]
            assert np.array_equal(again["masks"], row["masks"][kept])
            assert np.array_equal(again["labels"], row["labels"][kept])
        assert yaml.safe_load(Path("copy/data.yaml").read_text()) == {
            "train": "images/train",
            "names": {0: "dog", 1: "cat"},
        }
    else:
        assert "left out" not in assert_round_trip(to, "--instance-masks")
    assert open_dataset("back", "train").category_ids == [2, 1]


def test_category_ids_outlive_updates_merges_and_resharding():
    photos("a/1.jpg", "b/2.jpg")
    coco("a/coco.json", [("1.jpg", 64, 32)], [(1, 17, [1, 1, 9, 9])], first_id=17)
    coco("b/coco.json", [("2.jpg", 64, 32)], [(1, 17, [1, 1, 9, 9])], ["ant", "cat", "bee"], first_id=17)
    ok("build a -o first")
    ok("build b -o first --update --append")
    ok("reshard first -o second")
    ok("build second -o out")
    ok("export out -o copy --to coco")
    categories = json.loads(Path("copy/annotations/instances_train.json").read_text())["categories"]
    assert {each["name"]: each["id"] for each in categories} == {"cat": 17, "dog": 18, "bee": 19, "ant": 20}


@pytest.mark.parametrize("to", FOR_ALL)
def test_arrays_alone_and_unlabelled_rows_come_back(to):
    np.savez(
        "in.npz", x_train=np.ones((3, 2, 5), np.float16), y_train=[0, 2, 2], x_test=np.zeros((2, 2, 5), np.float16)
    )
    ok("build in.npz -o out")
    assert_round_trip(to)


@pytest.mark.parametrize("to", FOR_ALL)
def test_stored_names_lead_nowhere_and_shared_ones_all_survive(to):
    names = [
        "../../escape.png",
        str(Path("absolute.png").resolve()),
        "a/x.png",
        "b/X.jpg",
        "..",
        "c\\..\\d.e.png",
        "é" * 300,
    ]
    file = save("one.png", flat(0)).read_bytes()
    rows = [{"image": {"bytes": file, "path": name}, "label": "../up" if n else "a/b"} for n, name in enumerate(names)]
    pd.DataFrame(rows).to_parquet("in.parquet")
    build("in.parquet", "out", column={"label": "class"})
    before = set(Path().rglob("*"))
    assert "2 records have the name of another" in ok(f"export out -o deep/er/copy --to {to}")
    assert all(path.parts[:3] == ("deep", "er", "copy")[: len(path.parts)] for path in set(Path().rglob("*")) - before)
    ok("build deep/er/copy -o back")
    assert content("back") == content("out")


@pytest.mark.parametrize(
    ("caption", "table"),
    [('a; b, "c"', "csv"), ("=1+1", "jsonl"), ("007", "jsonl"), ("NA", "jsonl"), ("two\nlines ", "jsonl")],
)
def test_text_stays_text(caption, table):
    save("a.png", noise(0))
    write("in.jsonl", json.dumps({"image": "a.png", "caption": caption, "score": 0.1, "label": "no"}))
    ok("build in.jsonl -o out")
    assert_round_trip("folders")
    (path,) = Path("copy/train").glob("metadata.*")
    assert path.suffix == f".{table}"
    if table == "csv":
        (row,) = csv.DictReader(path.read_text().splitlines())
        assert row == {"file_name": "image/a.png", "caption": caption, "score": "0.1", "label": "no"}


@pytest.mark.parametrize("release", ["format-1", "format-2", "format-3"])
@pytest.mark.parametrize("to", FOR_ALL)
def test_datasets_of_earlier_releases_are_exported(release, to):
    for path in (ROOT / "tests" / release).rglob("manifest.json"):
        flags = "--instance-masks" if "instance_masks" in path.read_text() else ""
        assert_round_trip(to, flags, source=path.parent)
        shutil.rmtree("copy"), shutil.rmtree("back")


def test_an_export_that_was_edited_or_zipped_is_read_as_it_now_is():
    class_folders(each=2)
    ok("build in -o out")
    ok("export out -o copy --to folders")
    save("copy/train/ant/new.png", flat(1))
    save("copy/stray/other.png", flat(2))
    shutil.make_archive("copy", "zip", "copy")
    for name in ("copy", "copy.zip"):
        assert "stray/other.png" in ok(f"build {name} -o back --overwrite")
        assert open_dataset("back").class_names == ["cat", "dog", "ant"] and len(open_dataset("back")) == 5


@pytest.mark.parametrize("to", FOR_ALL)
def test_options_name_the_columns_of_the_dataset(to):
    ok(f"build {every_kind()} -o out")
    ok(f"export out -o copy --to {to}")
    ok("build copy -o back --rename mask=m --rename tags=topics --select image,m,topics")
    assert kinds("back") == {"image": "image", "m": "mask", "topics": "multilabel"}
    assert "not a column" in fails("build copy -o other --rename mask_file_name=m", status=2)


def test_labels_that_were_edited_are_followed_or_named():
    with_masks()
    ok("build in -o boxes")
    ok("export boxes -o coco --to coco")
    path = Path("coco/annotations/instances_train.json")
    write(path, path.read_text().replace('cat"', 'tiger"'))
    assert ok("build coco -o back") and open_dataset("back").class_names == ["tiger", "dog"]

    class_folders("pets", each=1)
    ok("build pets -o out --no-shuffle")
    ok("export out -o tars --to webdataset")
    (path,) = Path("tars/train").iterdir()
    write(path, path.read_bytes().replace(b'"label":"cat"', b'"label":"dog"'))
    write("tars/classes.txt", "tiger\ndog\n")
    assert ".cls member means 'cat'" in fails("build tars -o other")
    assert "tars/classes.txt has been changed" in ok("build -o other --max-bad 1", str(Path("tars").resolve()))
    assert str(Path.cwd()) not in Path("other/manifest.json").read_text()


def test_splits_that_hugging_face_would_lose_are_named():
    class_folders()
    save("bare/0.png", flat(0))
    ok("build holdout=in test=bare -o out")
    shown = ok("export out -o copy --to folders")
    assert "drop or merge holdout" in shown and "has no labels, as in test" in shown


def test_an_export_that_lacks_a_file_is_refused():
    class_folders()
    ok("build in -o out --shards 3")
    ok("export out -o copy --to parquet")
    os.remove("copy/data/train-00001-of-00003.parquet")
    assert "lacks some of the files copy/data/train-*" in fails("build copy -o back")


def test_what_cannot_be_exported_is_refused_before_anything_is_written():
    class_folders()
    ok("build in -o out --shards 2")
    assert "holds other files, such as" in fails("export out -o in --to folders")
    assert "is for boxes" in fails("export out -o copy --to yolo", status=2)
    assert "one of folders, coco" in fails("export out -o copy --to lmdb", status=2)
    ok("export out -o whole --to folders")
    assert "already" in ok("export out -o whole --to folders")
    assert "holds another export" in fails("export out -o whole --to parquet")
    shard = Path("out/train-00001-of-00002.tfrecord")
    write(shard, shard.read_bytes()[:500] + b"?" + shard.read_bytes()[501:])
    assert "train-00001-of-00002.tfrecord" in fails("export out -o copy --to folders") and not Path("copy").exists()


@pytest.mark.parametrize(("owner", "name", "calls"), [(run, "_write", 1), (os, "rename", 1), (run, "_describe", 1)])
def test_an_interrupted_export_is_not_taken_for_a_whole_one_and_is_finished(owner, name, calls):
    with_masks()
    ok("build in -o out --shards 2")
    export("out", "whole", to="yolo")
    real, remaining = getattr(owner, name), iter(range(calls))

    def stop_later(*arguments, **keywords):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        return real(*arguments, **keywords)

    with patch.object(owner, name, stop_later), pytest.raises(KeyboardInterrupt):
        export("out", "copy", to="yolo")
    assert "was not finished" in fails("build copy -o back")
    assert name != "_write" or all(each.startswith(".") for each in os.listdir("copy"))
    assert export("out", "copy", to="yolo").records == 3 and all_bytes("copy") == all_bytes("whole")


@pytest.mark.slow
@pytest.mark.parametrize("to", FOR_ALL)
def test_workers_write_what_one_process_does(to, monkeypatch):
    np.savez("in.npz", x=noise(0, 8, 8 * 1200).reshape(1200, 8, 8, 3), y=np.arange(1200) % 3)
    ok("build in.npz -o out --shards 3")
    ran = shell(f"export out -o copy --to {to}")
    logged = [line.partition("Z ")[2] for line in ran.err.splitlines()]
    assert ran.status == 0 and logged == ["Checking: 1,200/1,200 records", "Exporting: 1,200/1,200 records"]
    monkeypatch.setattr(run, "_FEWEST_RECORDS_FOR_WORKERS", 9999)
    export("out", "alone", to=to)
    assert all_bytes("copy") == all_bytes("alone")


def test_pycocotools_scores_the_datasets_own_boxes_and_masks_as_perfect():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    ok(f"build {with_masks()} -o out --resize 48 --shards 3")
    ok("export out -o copy --to coco")
    truth, dataset = (
        COCO("copy/annotations/instances_train.json"),
        open_dataset("out", image_info=True, box_format="xywh"),
    )
    found = []
    for row in dataset:
        (image,) = truth.loadImgs(int(row["image_id"]))
        assert np.array_equal(np.asarray(Image.open(f"copy/images/train/{image['file_name']}")), row["image"])
        assert np.array_equal([truth.annToMask(each) for each in truth.imgToAnns[image["id"]]], list(row["masks"]))
        for box, label in zip(row["boxes"].tolist(), row["labels"], strict=True):
            found.append({"image_id": image["id"], "category_id": dataset.category_ids[label], "bbox": box, "score": 1})
    scores = COCOeval(truth, truth.loadRes(found), "bbox")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert len(truth.anns) == 3 and scores.stats[0] == pytest.approx(1)
