"""Inputs that could be stored wrongly without anyone noticing. Each gives the right result, or a stop."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from detection import coco, name_points, objects, photos, voc, with_points
from helpers import (
    by_name,
    class_folders,
    fails,
    flat,
    labels_by_split,
    noise,
    ok,
    paste,
    pictures,
    rejects,
    rows,
    save,
    write,
    write_records,
)
from PIL import Image
from shardwright.pipeline import build
from shardwright.reader import open_dataset


def table(header, *lines):
    pictures(*(f"{number}.png" for number in range(len(lines))))
    write("t.csv", "\n".join([f"image,{header}", *(f"{number}.png,{line}" for number, line in enumerate(lines))]))
    return "build t.csv -o out --no-shuffle"


def test_a_measurement_is_not_taken_for_classes():
    command = table("calories", 120, 9100, 450)
    assert "--column calories=float" in fails(command)
    ok(f"{command} --column calories=float")
    assert [row["calories"] for row in rows()] == [120, 9100, 450]


def test_folders_whose_numbers_lie_far_apart_are_names():
    class_folders(classes=("1990", "2020"), each=1)
    ok("build in -o out")
    assert open_dataset("out").class_names == ["1990", "2020"]


def test_a_class_for_nearly_every_row_needs_the_users_word():
    command = table("label", *(f"word{number}" for number in range(30)))
    assert "--column label=text" in fails(command)
    ok(f"{command} --column label=class")
    assert len(open_dataset("out").class_names) == 30


@pytest.mark.parametrize("blank", ["NA", "nan", "null"])
def test_a_missing_label_is_no_class_unless_it_is_declared(blank):
    command = table("label", "cat", blank, "dog")
    assert "no label" in fails(command)
    ok(f"{command} --allow-unlabelled")
    assert [row["label"] for row in rows()] == [0, -1, 1]
    ok(f"{command} --overwrite --labels", write("names.txt", f"cat\ndog\n{blank}\n"))
    assert [row["label"] for row in rows()] == [0, 2, 1]


def test_a_class_that_only_validation_spells_so_stops_the_build():
    pictures("in/train/cat/0.png", "in/train/dog/0.png", "in/val/Cat/0.png", "in/val/dog/0.png")
    assert "`Cat,cat`" in fails("build in -o out")
    ok("build in -o out --class-map", write("map.csv", "Cat,cat\n"))
    assert labels_by_split()["val"]["val/Cat/0.png"] == "cat"


def test_line_numbers_without_a_zero_may_count_from_either():
    write("names.txt", "ant\nbee\ncow\n")
    command = table("label", 1, 2) + " --labels names.txt"
    assert "--labels-from 1" in fails(command)
    ok(f"{command} --labels-from 1")
    assert list(labels_by_split()["train"].values()) == ["ant", "bee"]


@pytest.mark.parametrize(("encoding", "names"), [("cp1251", ["кошка", "собака"]), ("cp1253", ["γάτα", "σκύλος"])])
def test_another_script_is_not_read_as_western(encoding, names):
    command = table("label", *names)
    write("t.csv", Path("t.csv").read_text().encode(encoding))
    assert "--text-encoding" in fails(command)
    ok(f"{command} --text-encoding {encoding}")
    assert open_dataset("out").class_names == names


def test_columns_that_are_aligned_with_spaces_stay_apart():
    pictures("a.png", "b.png")
    write("t.txt", "a.png   0.0      mono\nb.png   0.3333   poly\n")
    assert "--header" in fails("build t.txt -o out")
    ok("build t.txt -o out --no-shuffle --header image,damage,label")
    assert labels_by_split() == {"train": {"a.png": "mono", "b.png": "poly"}}


@pytest.mark.parametrize(
    ("content", "name"), [(pickle.dumps({"data": [1]}, 2), "pickle"), (b"\0\0\x08\x03\0\0\0\1" + bytes(99), "IDX")]
)
def test_a_format_that_is_not_read_is_named(content, name):
    assert name in fails("build -o out", write("data", content))


def test_a_joined_caption_is_read_in_utf16_and_a_binary_one_is_one_bad_row():
    pictures("in/a.png", "in/b.png")
    write("captions/a.txt", "日本の山".encode("utf-16"))
    write("captions/b.txt", bytes(range(256)))
    ok("build in --join caption=captions -o out --max-bad 1")
    assert [row["caption"] for row in rows()] == ["日本の山"] and [row["file"] for row in rejects()] == ["b.png"]


def test_a_function_on_pixels_sees_the_same_cells_whatever_is_selected():
    table("label,code", "cat,007", "dog,012")

    def only_text(pixels, row):
        return pixels if row["code"] in ("007", "012") else None

    assert build("t.csv", "out", map_image=only_text, select=["image", "label"]).records == 2


def test_a_glob_over_hives_folders_keeps_their_splits():
    for split in ("train", "test"):
        Path(f"split={split}").mkdir()
        image = save("a.png", noise(len(split))).read_bytes()
        pd.DataFrame({"image": [image], "label": ["cat"]}).to_parquet(f"split={split}/0.parquet")
    assert build("split=*/*.parquet", "out").splits == {"train": 1, "test": 1}


def test_parquets_columns_are_renamed_and_mapped_before_they_are_selected():
    pictures("a.png")
    pd.DataFrame({"image": ["a.png"], "emb": [[1.0, 2.0]]}).to_parquet("t.parquet")
    ok("build t.parquet -o out --rename emb=vector --select image,vector")
    build("t.parquet", "mapped", map=lambda row: row | {"total": sum(row["emb"]) + 0.5}, select=["image", "total"])
    assert rows()[0]["vector"].tolist() == [1, 2] and rows("mapped")[0]["total"] == 3.5


def test_images_that_nobody_annotated_are_not_background():
    photos("in/a.jpg", "in/b.jpg", "in/unfinished.jpg")
    voc("in/a.xml", ("cat", 1, 1, 9, 9))
    voc("in/b.xml")
    assert "--allow-unlabelled" in ok("build in -o out")
    assert objects().keys() == {"a.jpg", "b.jpg"} and [row["file"] for row in rejects()] == ["unfinished.jpg"]
    ok("build in -o out --update --allow-unlabelled")
    assert objects()["unfinished.jpg"] == []


def test_a_join_keeps_labelmes_boxes():
    photos("in/a.jpg")
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    write("in/a.json", json.dumps({"shapes": [shape], "imagePath": "a.jpg", "imageWidth": 64, "imageHeight": 32}))
    ok("build in -o out --join", write("weather.csv", "image,degrees\na.jpg,3.5\n"))
    assert objects() == {"a.jpg": [("cat", 1, 1, 9, 9)]} and rows()[0]["degrees"] == 3.5


def test_one_image_in_two_tables_is_one_record():
    photos("a.jpg")
    for name, box in {"cat": "1,1,9,9", "dog": "11,11,19,19"}.items():
        write(f"{name}.csv", f"image,label,x1,y1,x2,y2\na.jpg,{name},{box}\n")
    ok("build cat.csv dog.csv -o out --boxes xyxy")
    assert len(rows()) == 1 and objects() == {"a.jpg": [("cat", 1, 1, 9, 9), ("dog", 11, 11, 19, 19)]}


def test_numbers_in_another_box_format_stop_the_build():
    command = table("label,bbox", *['cat,"[5, 4, 2, 3]"'] * 4)
    paste(fails(f"{command} --boxes xyxy"))
    assert objects()["0.png"] == [("cat", 5, 4, 7, 7)]


def test_a_thousands_mark_in_a_box_is_no_decimal_comma():
    assert "1,234" in fails(table("label,x1,y1,x2,y2", 'cat,1,1,"1,234",6') + " --boxes xyxy")


def test_one_image_proves_for_all_that_a_tool_ignores_exif():
    for name, orientation in {"sideways.jpg": 6, "upside-down.jpg": 3}.items():
        exif = Image.Exif()
        exif[274] = orientation
        save(name, flat(9, 64, 32), exif=exif)
    coco("c.json", [("upside-down.jpg", 64, 32), ("sideways.jpg", 64, 32)], [(n, 1, [0, 0, 8, 4]) for n in (1, 2)])
    ok("build c.json -o out")
    assert objects()["upside-down.jpg"] == [("cat", 56, 28, 64, 32)]


def test_a_tile_has_only_the_part_of_a_mask_that_lies_in_it():
    save("a.png", noise(0, 64, 64))
    corner = {"segmentation": [[2, 2, 60, 2, 60, 6, 6, 6, 6, 60, 2, 60]]}
    coco("c.json", [("a.png", 64, 64)], [(1, 1, [2, 2, 58, 58], corner)])
    ok("build c.json -o out --tile 32 --instance-masks")
    assert objects()["a.png#32,0"] == [("cat", 0, 2, 28, 6)] and objects()["a.png#32,32"] == []
    assert by_name()["a.png#32,0"]["image/object/area"] == [112]


def test_imported_boxes_keep_the_order_of_their_ids():
    record = {"image/encoded": [save("a.jpg", flat(9)).read_bytes()]}
    record |= {f"image/object/bbox/{edge}": [0.1, 0.2] for edge in ("xmin", "ymin")}
    record |= {f"image/object/bbox/{edge}": [0.8, 0.9] for edge in ("xmax", "ymax")}
    record |= {"image/object/class/text": [b"cat", b"dog"], "image/object/class/label": [2, 1]}
    write_records("in.tfrecord", [record])
    ok("build in.tfrecord -o out")
    assert open_dataset("out").class_names == ["dog", "cat"]


def test_a_skeletons_edges_to_points_that_it_lacks_are_left_out():
    with_points()
    names = ["nose", "left_eye", "right_eye"]
    name_points("in/coco.json", names, names, skeleton=[[1, 2], [3, 17]])
    assert "edges" in ok("build in -o out --keypoints")
    assert open_dataset("out").skeleton.edges == ((0, 1),)


def test_a_stray_zero_does_not_turn_a_caption_into_utf16():
    pictures("in/a.png")
    write("captions/a.txt", "a cat on a mat.\0")
    assert "--text-encoding" in fails("build in --join caption=captions -o out")


def test_relative_run_lengths_are_named_also_beside_an_empty_mask():
    assert "relative" in fails(table("EncodedPixels", " -1", " 9 2 3 2 3 2") + " --run-lengths columns")
