"""LabelMe, DOTA and COCO's captions."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
from detection import coco, dropped, objects, photos, points, voc
from helpers import (
    by_name,
    examples,
    fails,
    kinds,
    labels_by_split,
    notes,
    ok,
    paste,
    rejects,
    rows,
    save,
    write,
)
from shardwright.pipeline import build
from shardwright.reader import open_dataset


def shape(label, kind, *corners, group=None, **more):
    return {"label": label, "shape_type": kind, "points": corners, "group_id": group, **more}


def labelme(path, *shapes, **more):
    content = {"version": "5", "flags": {}, "shapes": shapes, "imagePath": "stale.jpg", "imageData": None}
    return write(path, json.dumps(content | {"imageWidth": 64, "imageHeight": 32} | more))


def in_base64(path):
    return base64.b64encode(Path(path).read_bytes()).decode()


def test_every_kind_of_shape_has_its_box_and_its_mask():
    photos("in/a.jpg")
    save("patch.png", np.eye(4, dtype=np.uint8) * 255)
    labelme(
        "in/a.json",
        shape("rectangle", "rectangle", (12, 10), (2, 4)),
        shape("polygon", None, (0, 0), (20, 0), (0, 20)),
        shape("circle", "circle", (40, 16), (46, 24)),
        shape("line", "line", (10, 10), (30, 10)),
        shape("strip", "linestrip", (10, 10), (30, 10), (30, 25)),
        shape("point", "point", (50, 10)),
        shape("mask", "mask", (5, 6), (8, 9), mask=in_base64("patch.png")),
    )
    ok("build in -o out --instance-masks")
    assert objects()["a.jpg"] == [
        ("rectangle", 2, 4, 12, 10),
        ("polygon", 0, 0, 20, 20),
        ("circle", 30, 6, 50, 26),
        ("line", 10, 5, 30, 15),
        ("strip", 10, 5, 35, 25),
        ("point", 45, 5, 55, 15),
        ("mask", 5, 6, 9, 10),
    ]
    masks = rows()[0]["masks"]
    assert masks.sum(axis=(1, 2)).tolist() == pytest.approx([60, 200, 314, 200, 325, 79, 4], rel=0.06)
    assert np.array_equal(masks[-1, 6:10, 5:9], np.eye(4))


def test_groups_are_objects_and_faulty_shapes_make_bad_rows_and_give_no_class():
    photos(*(f"in/{name}.jpg" for name in ("a", "b", "c", "d", "unfinished")))
    labelme(
        "in/a.json",
        shape("cat", "rectangle", (0, 0), (4, 4), group=1),
        shape("dog", "rectangle", (9, 9), (12, 12), group=1),
        shape("cat", "rectangle", (20, 0), (24, 4), group=1),
        shape("__ignore__", "rectangle", (0, 0), (9, 9)),
    )
    write("in/b.json", '{"shapes": [')
    labelme("in/c.json", shape("bird", "polygon", (0, 0), (9, 9)))
    labelme("in/d.json", {"label": "fish", "points": "here"})
    ok("build in -o out --instance-masks --max-bad 3")
    assert objects() == {"a.jpg": [("cat", 0, 0, 24, 4), ("dog", 9, 9, 12, 12)]}
    assert open_dataset("out").class_names == ["cat", "dog"]
    assert max(row["masks"][:1].sum() for row in rows()) == 32
    assert [why.partition(":")[0] for file, why in dropped() if file == "a.jpg"] == ["shape 4 (__ignore__)"]
    reasons = {row["file"]: row["reason"] for row in rejects()}
    assert "b.json: it is not JSON as LabelMe writes it" in reasons["b.jpg"]
    assert "shape 1 (bird)" in reasons["c.jpg"] and "shape 1" in reasons["d.jpg"]
    assert "no annotation file" in reasons["unfinished.jpg"]


def test_points_become_the_keypoints_of_their_group_or_of_the_one_object_around_them():
    photos("in/a.jpg", "in/b.jpg")
    shapes = (
        shape("cat", "rectangle", (0, 0), (20, 20), group=0),
        shape("cat", "rectangle", (10, 0), (40, 20)),
        shape("p10", "point", (30, 5), group=0, difficult=True),
        shape("p2", "point", (30, 6)),
    )
    labelme("in/a.json", *shapes)
    labelme("in/b.json", shape("p10", "point", (10, 10)), shape("p2", "point", (20, 12)))
    ok("build in -o out --keypoints")
    assert open_dataset("out").skeleton.names == ("p2", "p10")
    assert points() == {"a.jpg": [(0, 0, 0), (30, 5, 1), (30, 6, 2), (0, 0, 0)], "b.jpg": [(20, 12, 2), (10, 10, 2)]}
    assert objects()["b.jpg"] == [("object", 5, 5, 25, 17)]
    for place, reason in {(15, 7): "of 2 objects", (31, 8): "already"}.items():
        labelme("in/a.json", *shapes, shape("p2", "point", place))
        assert reason in fails("build in -o other --keypoints")


def test_an_image_is_found_by_its_stem_then_by_its_path_and_then_inside_the_file():
    photos("in/a.jpg", "in/b.jpg", "lost.jpg")
    cat = shape("cat", "rectangle", (0, 0), (4, 4))
    labelme("in/a.json", cat, imagePath="b.jpg")
    labelme("in/renamed.json", cat, cat, imagePath="..\\pictures\\b.jpg", imageData=in_base64("lost.jpg"))
    labelme("in/c.json", cat, cat, cat, imageData=in_base64("lost.jpg"))
    labelme("in/d.json", cat)
    ok("build in -o out --max-bad 1 --skip-missing")
    assert {name: len(found) for name, found in objects().items()} == {"a.jpg": 1, "b.jpg": 2, "c.json": 3}
    assert by_name()["c.json"]["image/encoded"] == [Path("lost.jpg").read_bytes()]
    assert "no image matches the annotation d.json" in rejects()[0]["reason"]


def test_flags_are_a_class_or_several_and_stand_beside_shapes():
    photos("in/a.jpg", "in/b.jpg")
    labelme("in/a.json", flags={"__ignore__": False, "cat": True, "dog": False})
    labelme("in/b.json", flags={"cat": False, "dog": True})
    ok("build in -o out")
    assert labels_by_split() == {"train": {"a.jpg": "cat", "b.jpg": "dog"}}
    labelme("in/b.json", flags={"cat": True, "dog": True})
    ok("build in -o several")
    assert kinds("several") == {"image": "image", "label": "multilabel"}
    labelme("in/b.json", shape("cat", "rectangle", (0, 0), (4, 4)))
    ok("build in -o both")
    assert kinds("both") == {"image": "image", "boxes": "boxes", "flags": "multilabel"}
    assert sorted(row["flags"].sum() for row in rows("both")) == [0, 1]


def test_a_function_keeps_the_annotations_and_layout_chooses_between_two_kinds():
    photos("in/a.jpg")
    labelme("in/a.json", shape("cat", "rectangle", (0, 0), (4, 4)))
    build("in", "mapped", map=lambda row: row | {"weight": 0.5})
    assert kinds("mapped") == {"image": "image", "boxes": "boxes", "weight": "float"}
    voc("in/a.xml", ("dog", 1, 1, 9, 9))
    ok("build in -o out")
    assert objects() == {"a.jpg": [("dog", 1, 1, 9, 9)]}
    ok("build in -o named --layout labelme")
    assert objects("named") == {"a.jpg": [("cat", 0, 0, 4, 4)]}


def test_dota_in_splits_with_a_header_a_difficulty_and_bad_lines():
    photos("in/train/images/a.png", "in/val/images/b.png")
    lines = ["imagesource:GoogleEarth", "gsd:null", "10 2 20 12 10 22 0 12 small vehicle 1"]
    write("in/train/labelTxt/a.txt", "\r\n".join(lines))
    write("in/val/labelTxt/b.txt", "-4 1 9 1 9 9 -4 9 ship\n")
    ok("build in -o out --duplicates keep --oriented-boxes")
    assert objects(split="train") == {"a.png": [("small vehicle", 0, 2, 20, 22)]}
    assert objects(split="val") == {"b.png": [("ship", 0, 1, 9, 9)]}
    assert points(kind="corner")["b.png"] == [(-4, 1), (9, 1), (9, 9), (-4, 9)]
    assert by_name()["a.png"]["image/object/difficult"] == [1]
    for bad in ("1 2 3 ship 0", "1 1 9 1 9 9 1 9 0.9 ship 0"):
        write("in/train/labelTxt/a.txt", "\r\n".join([*lines, bad]))
        assert "line 4 of a.txt" in fails("build in -o other --duplicates keep --oriented-boxes")
    ok("build in/val/labelTxt -o upright --duplicates keep")
    assert "--oriented-boxes" in " ".join(notes("upright"))


def captions(path, names, *image_and_caption):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names)]
    annotations = [{"image_id": image, "caption": caption} for image, caption in image_and_caption]
    write(path, json.dumps({"images": images, "annotations": annotations}))


def test_captions_give_a_row_each_when_they_are_named_or_alone():
    photos("in/images/a.jpg", "in/images/b.jpg")
    captions("in/captions.json", ["a.jpg", "b.jpg"], (0, "A cat."), (0, "12"), (0, None), (5, "A dog."))
    ok("build in -o out --max-bad 2")
    assert sorted(example["caption"] for example in examples()) == [[b"12"], [b"A cat."]]
    assert [each["reason"][:15] for each in rejects()] == ["its caption, No", "the caption is "]
    assert "1 listed image has no caption" in " ".join(notes())
    coco("in/instances.json", [("a.jpg", 64, 32)], [(1, 1, [0, 0, 4, 4])])
    ok("build in -o boxes")
    assert "boxes" in kinds("boxes")
    assert "its caption, None, is not text" in fails("build in/captions.json -o named")


def test_the_captions_of_one_image_stay_in_one_split():
    for number in range(12):
        save(f"in/{number}.png", np.full((4, 4), number, np.uint8))
    captions("in/c.json", [f"{n}.png" for n in range(12)], *((n % 12, f"Caption {n}.") for n in range(48)))
    ok("build in -o out --split train=0.5,val=0.5")
    assert not by_name(split="train").keys() & by_name(split="val").keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "records", "boxes", "labelled"),
    [
        ("detection/coco-keypoints-captions", 24, 269, None),
        ("detection/coco-keypoints-captions/annotations/captions_val2017.json", 60, None, None),
        ("detection/yolo-coco8-pose --keypoints", 8, 21, None),
        ("detection/yolo-dota8 --oriented-boxes", 8, 133, None),
        ("aerial/dota-devkit --oriented-boxes", 2, 600, None),
        ("aerial/aerial-coco-sahi --oriented-boxes", 2, 12, None),
        ("labelling/keypoints-ap10k --keypoints", 2, 2, 32),
        ("labelling/labelme-anylabeling --keypoints", 2, 3, 16),
        ("labelling/labelme-examples/rectangles", 3, 9, None),
        # Of its 18 shapes, 2 are to be ignored, and 7 are parts of 3 objects.
        ("labelling/labelme-examples/polygons --instance-masks", 3, 12, None),
        ("labelling/labelme-examples/primitives --instance-masks", 1, 8, None),
        ("labelling/labelme-examples/tutorial", 1, 4, None),
        ("labelling/labelme-examples/flags", 2, None, None),
    ],
)
def test_real_sets(data, command, records, boxes, labelled):
    ok(f"build {data}/{command} -o out")
    ok("verify out --deep")
    found = examples()
    assert len(found) == records
    assert boxes is None or sum(len(each["image/object/class/label"]) for each in found) == boxes
    assert labelled is None or sum(sum(each["image/object/keypoint/num"]) for each in found) == labelled


def test_a_damaged_file_or_shape_is_named():
    photos("in/a.jpg")
    point = shape("nose", "point", (2, 2), group=1)
    labelme(
        "in/a.json",
        shape("cat", "rectangle", ("n/a", 0), (4, 4), group=1),
        point,
        shape("dog", "circle", (9, 9), (9, 12)),
    )
    assert "shape 1: it is not a shape as LabelMe writes one" in fails("build in -o out --keypoints")
    write("in/a.json", Path("in/a.json").read_text()[:-1] + ",}")
    assert "trailing comma" in fails("build in -o other")


def test_a_stray_file_does_not_make_a_folder_of_images_a_detection_dataset():
    photos(*(f"in/{number}.jpg" for number in range(40)))
    labelme("in/0.json", shape("cat", "rectangle", (0, 0), (4, 4)))
    ok("build in -o out")
    assert kinds() == {"image": "image"}


def test_dota_lines_beside_a_yolo_description_and_with_numbered_classes():
    photos("in/train/images/a.png")
    write("in/data.yaml", "train: train/images\nnames: [ship]\n")
    write("in/train/labelTxt/a.txt", "1 1 9 1 9 9 1 9 3 0\n")
    paste(fails("build in -o out --oriented-boxes"))
    assert objects() == {"a.png": [("3", 1, 1, 9, 9)]}
