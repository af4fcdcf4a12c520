"""--corrections: a fix that lasts through builds, updates and appends."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from detection import with_masks
from helpers import (
    class_folders,
    fails,
    labels_by_split,
    manifest,
    noise,
    ok,
    paste,
    payloads,
    rejects,
    save,
    shards,
    write,
)
from shardwright.reader import open_dataset
from shardwright.transforms.encoders.pictures import ImageEncoder

LINE = "build in -o out --resize 8 --corrections fixes.csv"


def labels(folder="out"):
    return labels_by_split(folder)["train"]


def stored_records(folder):
    return sorted(payload for shard in shards(folder) for payload in payloads(shard))


@pytest.mark.parametrize(
    "text",
    [
        "cat/0.png,dog\ndog/1.png,\n",
        "\ufefffile;label;why\r\ncat\\0.png;dog;barks\r\n;;\r\ndog/1.png;;blurred\r\n",
        "label,filename\n dog ,cat/0.png\n,dog/1.png",
    ],
)
def test_a_line_overrules_a_label_or_drops_its_row(text):
    class_folders(each=2)
    write("fixes.csv", text)
    assert "Dropped, as asked, 1 of 4 rows" in ok(LINE)
    assert labels() == {"cat/0.png": "dog", "cat/1.png": "cat", "dog/0.png": "dog"}
    assert [(row["file"], "dropped it" in row["reason"]) for row in rejects()] == [("dog/1.png", True)]


def test_an_update_encodes_nothing_and_may_not_forget_them():
    class_folders()
    ok("build in -o out --resize 8")
    write("fixes.csv", "cat/0.png,dog\ndog/1.png,\n")
    with patch.object(ImageEncoder, "encode", side_effect=AssertionError):
        assert "0 added, 1 removed, 1 relabelled, 0 renamed, 11 reused" in ok(LINE, "--update")
    assert "cat/0.png" in ok("diff out@1 out")
    assert "up to date" in paste(fails("build in -o out --resize 8 --update"))
    write("fixes.csv", "file,label\n")
    assert "1 added, 0 removed, 1 relabelled" in ok(LINE, "--update")


@pytest.mark.parametrize("more", ["", "--compression gzip", "--workers 2 --split train=0.5,val=0.5"])
def test_an_append_corrects_records_whose_files_are_gone_as_a_build_would(more):
    class_folders()
    ok(f"build in -o out --resize 8 {more}")
    shutil.move("in", "all")
    for name in ("cat/new.png", "cat/bad.png"):
        save(f"in/{name}", noise(list(name.encode()))), shutil.copy(f"in/{name}", f"all/{name}")
    write("fixes.csv", "cat/0.png,dog\ndog/1.png,\ncat/new.png,dog\ncat/bad.png,\n")
    assert "1 added, 1 removed, 1 relabelled" in ok(f"{LINE} {more} --update --append")
    ok(f"build all -o fresh --resize 8 --corrections fixes.csv {more}")
    whole = [open_dataset(folder, list(manifest()["splits"])) for folder in ("out", "fresh")]
    assert stored_records("out") == stored_records("fresh") and whole[0].class_counts == whole[1].class_counts == [5, 7]
    ok("verify out --deep")
    assert "relabelled" in ok("diff out@1 out") and "up to date" in ok(f"{LINE} {more} --update --append")
    shutil.rmtree("in"), save("in/dog/later.png", noise(77))
    assert "1 added, 0 removed, 0 relabelled" in ok(f"{LINE} {more} --update --append")
    write("fixes.csv", Path("fixes.csv").read_text() + "cat/2.png,dog\n")
    assert "0 added, 0 removed, 1 relabelled" in ok(f"{LINE} {more} --update --append")
    assert "--corrections" in fails(f"build in -o out --resize 8 {more} --update --append")


def test_a_name_that_a_batch_uses_again_is_not_corrected_blindly():
    class_folders(each=2)
    write("fixes.csv", "cat/0.png,dog\n")
    ok(LINE)
    save("in/cat/0.png", noise(50))
    assert "several different images are called cat/0.png" in fails(LINE, "--update", "--append")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cat/1.png,dog\ncat/0.jpg,dog\n", "fixes.csv:2: no row is called 'cat/0.jpg'. The nearest is 'cat/0.png'"),
        ("cat/0.png,Dog\n", "much like 'dog'"),
        ("cat/0.png,dgo\n", "much like 'dog'"),
        ("cat/0.png\n", "does not hold a file and a label"),
        ("cat/0.png,dog\ncat/0.png,\n", "line 1 gives"),
    ],
)
def test_a_line_that_cannot_be_meant_stops_the_build(text, words):
    class_folders(each=2)
    write("fixes.csv", text)
    assert words in fails(LINE) and not Path("out/manifest.json").exists()


def test_a_correction_mends_a_blank_label_may_add_a_class_and_comes_before_the_class_map():
    class_folders(each=2)
    write("t.csv", "image,label\nin/cat/0.png,\nin/cat/1.png,cat\nin/dog/0.png,dog\nin/dog/1.png,dog\n")
    write("fixes.csv", "in/cat/0.png,dog\nin/dog/1.png,zebra\n")
    ok("build t.csv -o out --corrections fixes.csv --class-map", write("map.csv", "dog,hound\n"))
    assert [label for _, label in sorted(labels().items())] == ["hound", "cat", "hound", "zebra"]


def test_the_source_tells_images_of_one_name_apart():
    for number, site in enumerate("ab"):
        save(f"{site}/ok/0.png", noise(number)), save(f"{site}/bad/{site}.png", noise(number + 9))
    line = "build a b -o out --corrections"
    assert "`source`" in fails(line, write("fixes.csv", "ok/0.png,bad\n"))
    ok(line, write("fixes.csv", "file,label,source\nok/0.png,bad,b\n"))
    lines = open_dataset("out").catalogue().to_pylist()
    assert {each["source"]: each["labels"] for each in lines if each["filename"] == "ok/0.png"} == {
        "a": ["ok"],
        "b": ["bad"],
    }


def test_an_image_with_boxes_can_be_dropped_with_all_its_tiles_but_not_relabelled():
    with_masks()
    assert "no column holds one label" in fails("build in -o out --corrections", write("fixes.csv", "a.jpg,cat\n"))
    ok("build in -o out --tile 16 --corrections", write("fixes.csv", "a.jpg,\n"))
    names = open_dataset("out").catalogue()["filename"].to_pylist()
    assert names and not any(name.startswith("a.jpg") for name in names)
