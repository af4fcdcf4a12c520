"""Layouts propose, one function chooses, and the user can say it outright."""

import pickle
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, fails, labels_by_split, manifest, ok, paste, rejects, rows, save, shard_bytes, write
from hypothesis import given
from hypothesis import strategies as st
from shardwright.pipeline import ShardwrightError, build, plan
from shardwright.transforms.core.path_columns import PathColumns
from shardwright.transforms.inputs.layouts import choose
from trees import LAYOUTS, YAML, draw, expand, passed_over, result, stored_files


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_folder_its_zip_and_its_glob_are_read_alike_in_any_order_of_the_layouts(name, monkeypatch):
    words, texts, built, unread = LAYOUTS[name]
    draw(words, texts)
    ok("build in -o out")
    assert (result(), passed_over()) == (built, list(expand(unread)))
    shuffled = list(choose.LAYOUTS.items())
    random.Random(name).shuffle(shuffled)
    monkeypatch.setattr(choose, "LAYOUTS", dict(shuffled))
    ok("build -o zipped", shutil.make_archive("packed", "zip", ".", "in"))
    assert shard_bytes("zipped") == shard_bytes() and passed_over("zipped") == passed_over()
    for glob in ("in/*", "in/**"):
        ok("build -o matched --overwrite", glob)
        assert (result("matched"), passed_over("matched")) == (built, passed_over())


def test_a_glob_that_chooses_files_or_datasets_keeps_its_meaning():
    draw("{art,photo}/{bed,pen}/1.png")
    ok("build 'in/**/*' -o files")
    ok("build 'in/*' -o out")
    assert result("files") == "image: train 4" and manifest()["schema"][1]["classes"] == ["bed", "pen"]


@pytest.mark.parametrize("folders", [7, 21, 35])
def test_the_number_of_folders_and_files_decides_nothing(folders):
    numbers = ",".join(map(str, range(folders)))
    draw(f"images/train_{{{numbers}}}/a.jpg labels/train_{{{numbers}}}/a.txt", {"classes.txt": "cat"})
    draw(f"images/a.jpg {{{numbers}}}.json", {"c.json": ["a.jpg"]}, root="coco")
    ok("build in coco -o out")
    assert result() == f"image boxes: train {folders + 1}"


def test_an_unrelated_option_does_not_change_the_reading():
    draw("images/{a,b}.jpg labels/{a,b}.txt")
    ok("build in -o out --join", write("weather.csv", "image,weather\na.jpg,wet\nb.jpg,dry\n"))
    assert result() == "image boxes weather: train 2"
    draw("{a,b}.png", {"a.txt": "a cat", "b.txt": "a dog"}, root="captions")
    assert "would be passed over (a.txt, b.txt)" in fails("build train=captions -o other")


def test_two_readings_of_equal_strength_stop_with_a_command_for_each():
    draw("images/{train,val}/a.jpg labels/{train,val}/a.txt", {"data.yaml": YAML, "c.json": ["images/train/a.jpg"]})
    error = fails("build in -o out --overwrite")
    assert "several ways" in error and not Path("out").exists()
    assert "Recognised COCO: images from in; labels from in/c.json" in paste(error, 0)
    assert "Recognised YOLO: images from in/images/train, in/images/val" in paste(error, 1)
    assert passed_over() == ["c.json"]


def test_the_photos_are_stored_and_not_their_trimaps():
    draw(*LAYOUTS["voc-and-trimaps"][:2])
    assert "images from in/images; labels from in/annotations/xmls" in ok("build in -o out")
    assert sorted(stored_files()) == ["a.jpg", "b.jpg"]


LISTS = {"labels/train1.txt": "a/1.png\nb/1.png\n", "labels/test1.txt": "a/2.png\nb/2.png\n"}
VAL_TABLE = {"val/val_annotations.txt": "v1.png\tn1\t0\t3\nv2.png\tn2\t0\t3\n"}


@pytest.mark.parametrize(
    ("words", "texts", "cause", "built"),
    [
        ("a/{abbey,alley}/1.png s/{stadium,shop}/1.png", {}, "either level", "image label: train 4"),
        (
            "train/n{1,2}/images/1.png val/images/v{1,2}.png",
            VAL_TABLE,
            "val_annotations",
            "image label: train 2, val 2",
        ),
        (
            "train/a_{1,2}.jpg train_masks/a_{1,2}_mask.png test/a_3.jpg",
            {},
            "several kinds",
            "image mask: test 1, train 2",
        ),
        (
            "{Train,Val}/{Rural,Urban}/{images,masks}_png/1.png Test/Urban/images_png/1.png",
            {},
            "several kinds",
            "image label mask: test 1, train 2, val 2",
        ),
        ("images/a.jpg", {"c.json": ["..\\upload\\4\\a.jpg"]}, "--strip-prefix ../upload/4/", "image boxes: train 1"),
        (
            "train/p{0,1}/a.jpg",
            {"c.json": ["v1/p0/a.jpg", "v2/p1/a.jpg"]},
            "v1/ --strip-prefix v2/",
            "image boxes: train 2",
        ),
    ],
)
def test_a_stop_names_the_cause_and_its_first_command_works(words, texts, cause, built):
    draw(words, texts)
    error = fails("build in -o out")
    assert cause in error and (cause == "either level" or cause in fails("build 'in/*' -o out"))
    paste(error)
    assert result() == built


@pytest.mark.parametrize(
    ("words", "texts", "said", "line", "built"),
    [
        (
            "{box_train,box_test,query}/1_a.png",
            {},
            "give the folders as the inputs",
            "train=in/box_train test=in/box_test test=in/query",
            "image: test 2, train 1",
        ),
        ("{a,b,c}.png old/d.png", {}, "add --layout images", "in --layout images", "image: train 4"),
        (
            "train/{a,b}.png test/c.png",
            {"train.csv": "code,grade\na,1\nb,2\n"},
            "add --join train=in/train.csv",
            "in --join train=in/train.csv",
            "image grade: test 1, train 2",
        ),
        (
            "{a,b}.png",
            {"labels.txt": "x\ny\n"},
            "--join NAME=in/labels.txt",
            "in --join label=in/labels.txt",
            "image label: train 2",
        ),
        (
            "images/{a,b}/{1,2}.png",
            LISTS,
            "as in train=in/labels/train1.txt test=in/labels/test1.txt",
            "train=in/labels/train1.txt test=in/labels/test1.txt --image-root in/images --from-path {label}/*",
            "image label: test 2, train 2",
        ),
    ],
)
def test_no_command_is_offered_that_would_leave_a_part_of_the_folder_out(words, texts, said, line, built):
    draw(words, texts)
    error = fails("build in -o out")
    assert said in error and "shardwright build" not in error
    ok(f"build {line} -o out")
    assert result() == built


@pytest.mark.parametrize(
    "texts",
    [
        {f"label_2/{name}.txt": "Car 0.00 0 -1.50 8.00 6.00 24.00 30.00 1.60\n" for name in "ab"},
        {"_annotations.json": '[{"image": "a.jpg", "annotations": [{"label": "cat"}]}, {"image": "b.jpg"}]'},
        {"_annotations.txt": "a.jpg 8,6,24,30,0\nb.jpg 8,6,24,30,0 1,2,3,4,1\n"},
        {"annotations.xml": '<annotations>\n<image name="a.jpg"/>\n<image name="b.jpg"/></annotations>'},
        {"devkit/cars_train_annos.mat": "MATLAB"},
        {"p.json": '{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"segments_info": []}]}'},
    ],
)
def test_annotations_in_another_format_are_called_that(texts):
    draw("images/{a,b}.jpg", texts)
    error = fails("build in -o out")
    assert "in no format that Shardwright reads" in error and "--map" in error and min(texts) in error
    assert "--join" not in error and "--image-root" not in error
    assert f"warning: {len(texts)} annotation or data file" in ok(
        "build in -o out --layout images"
    ) and passed_over() == sorted(texts)


def test_a_command_whose_rows_would_be_bad_is_not_offered_for_pasting():
    draw("images/a.jpg")
    mask = np.zeros((48, 64), np.uint8)
    mask[5:30, 9:27] = 255
    save("in/masks/a.jpg", mask, quality=60)
    error = fails("build in -o out")
    assert "'mask=masks/{_n}.jpg'` is not enough" in error and "--mask-colors" in error
    shown = ok("build in/images --join mask=in/masks -o out --mask-colors", write("c.txt", "0,0,0\n255,255,255\n"))
    assert "takes the nearest" in shown and (rows()[0]["mask"][:, :, 0] == mask // 255).all()


def test_data_files_of_several_formats_are_all_read_or_named():
    draw("a.png", root="loose")
    Path("in").mkdir()
    pd.DataFrame({"image": [Path("loose/a.png").read_bytes()], "cls": [0]}).to_parquet("in/train.parquet")
    write("loose/a.cls", "1")
    shutil.make_archive("in/val", "tar", "loose")
    write("in/test.csv", "image\nb.png\n")
    ok("build in -o out --duplicates keep")
    assert (result(), passed_over()) == ("image cls: train 1, val 1", ["test.csv"])
    draw("cover.png")
    assert "--layout data" in fails("build in -o other --duplicates keep")


def test_layout_says_it_outright():
    draw("{cat,dog}/a.{jpg,xml}")
    assert "--layout voc" in fails("build in -o classes")
    ok("build in -o classes --layout classes")
    assert build("in", "out", layout="voc").records == 2 and result() == "image boxes: train 2"
    ok("build 'in/*/*.jpg' --layout classes -o matched")
    assert shard_bytes("matched") == shard_bytes("classes")
    assert "holds nothing that --layout coco reads" in fails("build in --layout coco -o other", status=2)
    assert "no input is" in fails("build 'in/*/*.jpg' --layout coco -o other", status=2)


def test_a_lone_class_folder_stays_a_class_where_others_are_known():
    draw("cat/1.png")
    draw("dog/1.png", root="more")
    ok("build in more -o out")
    ok("build more -o out --update")
    assert labels_by_split() == {"train": {"dog/1.png": "dog"}}


@pytest.mark.parametrize("named", ["in", "packed.zip", "'in/**/*.png'", "in/list.csv", "in/c.json", "dataset"])
def test_from_path_serves_every_input_that_has_paths(named):
    paths = ["train/x/cat/1.png", "train/y/dog/1.png", "val/x/cat/1.png"]
    draw(" ".join(paths))
    shutil.make_archive("packed", "zip", "in")
    ok("build in --layout images -o dataset")
    if named.startswith("in/"):
        draw("", {"list.csv": "path\n" + "\n".join(paths), "c.json": paths})
    ok(f"build {named} -o out --from-path", "{split}/*/{label}/*")
    assert result().endswith("train 2, val 1")
    assert {row["label"] for row in rows(split="train")} == {0, 1} and rows(split="val")[0]["label"] == 0


def test_test_images_whose_paths_hold_no_label_can_be_kept():
    draw("train/{cat,dog}.1.jpg test1/7.jpg")
    assert "--allow-unlabelled" in fails("build in -o out --from-path", "{label}.*.jpg")
    ok("build in -o out --allow-unlabelled --from-path", "{label}.*.jpg")
    assert labels_by_split()["test"] == {"test1/7.jpg": ""} and manifest()["schema"][1]["classes"] == ["cat", "dog"]


def test_a_path_that_does_not_match_is_a_bad_row():
    draw("{cat,dog}.{1,2}.jpg odd.jpg")
    assert "--from-path '{label}.*.jpg'" not in ok("build in -o plain")
    assert "its path, odd.jpg, does not match" in fails("build in -o out --from-path", "{label}.*.jpg")
    build("in", "out", from_path="{label}.{age}.jpg", max_bad=1, split={"train": 0.5, "val": 0.5}, stratify=True)
    assert [each["file"] for each in rejects()] == ["odd.jpg"] and by_name()["dog.2.jpg"]["age"] == [2]
    Path("in/odd.jpg").rename("in/ant.1.jpg")
    build(
        "in",
        "out",
        from_path="{label}.{age}.jpg",
        update=True,
        max_bad=1,
        split={"train": 0.5, "val": 0.5},
        stratify=True,
    )
    assert manifest()["schema"][1]["classes"] == ["cat", "dog", "ant"]
    assert "--from-path '{label}.*.jpg'" in ok("build in -o plain --overwrite")
    for pattern in ("*.jpg", "{a}/{a}", "**/{label}", "{label"):
        assert "--from-path is" in fails("build in -o other --from-path", pattern, status=2)


@given(st.lists(st.sampled_from(["*", "{}", "a", "_", "/"]), max_size=6), st.text("a_/", max_size=8))
def test_a_pattern_takes_as_little_as_a_plain_regular_expression_does(tokens, path):
    pattern = "".join(f"{{c{number}}}" if token == "{}" else token for number, token in enumerate(tokens))
    plain = "".join({"*": "[^/]*?", "{}": "([^/]+?)"}.get(token, token) for token in tokens)
    match = re.fullmatch(plain, "/".join(path.split("/")[-tokens.count("/") - 1 :]))
    cells = PathColumns(pattern).cells(path)
    assert (None if cells is None else tuple(cells.values())) == (match.groups() if match else None)


def test_rows_without_a_mask_can_be_kept_in_any_split():
    draw("{a,b}.png masks/a.png", {"t.csv": "image,mask,split\na.png,masks/a.png,train\nb.png,,valid\n"})
    assert "--allow-unlabelled" in fails("build in/t.csv -o out")
    ok("build in/t.csv -o out --allow-unlabelled")
    assert rows(split="valid")[0]["mask"].min() == 255


def test_the_job_of_a_glob_of_annotations_has_one_size():
    sizes = []
    for names in ("a,b", ",".join(map(str, range(60)))):
        draw(f"{{{names}}}.{{jpg,xml}}")
        sizes.append(len(pickle.dumps(plan("in/*.xml", "out"))))
    assert sizes[1] - sizes[0] < 20 and build("in/*.xml", "out").records == 62


def test_an_offer_to_python_is_a_call():
    draw("a/{abbey,alley}/1.png s/{stadium,shop}/1.png")
    with pytest.raises(ShardwrightError) as stop:
        build("in", "out")
    assert "--" not in str(stop.value) and eval(str(stop.value).splitlines()[-1]).records == 4
