"""Annotations that would be accepted as they stand, and would give wrong boxes or classes."""

import io
import json
import tarfile
from pathlib import Path

import pytest
from detection import coco, objects, voc
from helpers import by_name, fails, manifest, ok, paste, write
from trees import BOX, YOLO_LINE, draw, result


def classes(folder="out"):
    return manifest(folder)["schema"][1]["classes"]


def changed_coco(change):
    draw("a.jpg")
    path = coco("in/c.json", [("a.jpg", 64, 48)], [(1, 1, [8, 6, 16, 24])])
    content = json.loads(path.read_text())
    write(path, json.dumps(content | change(content)))


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda c: {"annotations": {"7": c["annotations"][0]}}, "cat"),
        (lambda c: {"categories": c["categories"][0]}, "cat"),
        (lambda c: {"categories": {"1": "cat"}}, "cat"),
        (lambda c: {"categories": [{"id": 1, "name": "ant, NaN, bee", "x": float("nan")}]}, "ant, NaN, bee"),
        (lambda c: {"annotations": [c["annotations"][0] | {"id": 2**70}]}, "cat"),
    ],
)
def test_coco_as_tools_write_it(change, name):
    changed_coco(change)
    ok("build in -o out")
    assert objects() == {"a.jpg": [(name, *BOX[1:])]}


def test_a_dataset_without_any_box_is_an_error():
    changed_coco(lambda c: {"annotations": []})
    voc("v/a.xml", size=(64, 48))
    draw("a.jpg", root="v")
    for line in ("build in/c.json -o out", "build v -o out", "build v -o out --dry-run"):
        assert "no box at all" in fails(line)


def test_boxes_under_a_pixel_stop_in_every_format():
    changed_coco(lambda c: {"annotations": [c["annotations"][0] | {"bbox": [0.125, 0.125, 0.25, 0.5]}]})
    voc("v/a.xml", ("cat", 0.125, 0.125, 0.375, 0.625), size=(64, 48))
    draw("a.jpg", root="v")
    draw("a.jpg", {"t.csv": "image,x1,y1,x2,y2\na.jpg,.125,.125,.375,.625\n"}, root="t")
    for named in ("in", "v", "t --boxes xyxy"):
        error = fails(f"build {named} -o out")
        assert "under one pixel" in error
    paste(error)
    assert objects() == {"a.jpg": [("object", *BOX[1:])]}


def test_a_rotated_box_gives_its_extent_and_an_unknown_angle_a_bad_row():
    turned = {"bbox": [12, 18, 40, 12], "attributes": {"rotation": 90}}
    changed_coco(lambda c: {"annotations": [c["annotations"][0] | turned]})
    draw("b.jpg", root="v")
    rotated = "<robndbox><cx>16</cx><cy>18</cy><w>24</w><h>16</h><angle>1.570796</angle></robndbox>"
    write("v/b.xml", f"<annotation><object><name>cat</name>{rotated}</object></annotation>")
    assert "2 rotated boxes are stored only by the upright extent" in ok("build in v -o out")
    assert objects() == {"a.jpg": [("cat", 26, 4, 38, 44)], "b.jpg": [BOX]}
    changed_coco(lambda c: {"annotations": [c["annotations"][0] | {"angle": 1}]})
    voc("v/b.xml", BOX, size=(64, 48), more="<rotation>30</rotation>")
    write("in/t.csv", "image,x1,y1,x2,y2,angle\na.jpg,8,6,24,30,45\n")
    for named in ("in", "v", "in/t.csv --boxes xyxy"):
        assert "are not known; give its four corners" in fails(f"build {named} -o out --overwrite")


@pytest.mark.parametrize(("encoding", "name"), [("gb2312", "猫"), ("shift_jis", "犬"), ("windows-1251", "кот")])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding, name):
    draw("a.jpg")
    text = voc("in/a.xml", (name, *BOX[1:]), size=(64, 48)).read_text()
    write("in/a.xml", f'<?xml version="1.0" encoding="{encoding}"?>{text}'.encode(encoding))
    assert "Windows-1252" not in ok("build in -o out") and classes() == [name]


def test_each_folder_of_labels_has_its_own_list_of_classes():
    draw("train/a.{jpg,txt} val/b.{jpg,txt}", {"train/classes.txt": "cat\ndog\n", "val/classes.txt": "dog\n"})
    ok("build in -o out")
    assert objects() == {"a.jpg": [BOX], "b.jpg": [("dog", *BOX[1:])]}


def test_a_description_may_lead_to_another_dataset():
    description = {"main/data.yaml": "train: [images/train, ../extra/images/train]\nnames: [cat]\n"}
    draw("{main,extra}/images/train/a.jpg {main,extra}/labels/train/a.txt", description)
    assert "2 boxes read" in ok("build in/main -o out")
    Path("in/extra").rename("in/gone")
    assert "Mend the path" in fails("build in/main -o other")


@pytest.mark.parametrize("description", ["", "kpt_shape: [2, 2]"])
def test_keypoints_are_no_polygon(description):
    line = YOLO_LINE.strip()
    texts = {"labels/a.txt": f"{line} .2 .2 2 .3 .5 1", "data.yaml": f"train: images\nnames: [cat]\n{description}"}
    draw("images/a.jpg", texts)
    ok("build in -o out")
    assert objects() == {"a.jpg": [BOX]}
    if description:
        write("in/labels/a.txt", f"{line}\n{line} .2 .2 .3 .5 .2 .4")
        assert "line 2 of a.txt" in fails("build in -o other")


def test_a_line_that_may_be_a_pose_or_a_polygon_stops():
    draw("images/a.jpg", {"labels/a.txt": "0 .8 .8 .2 .2 .75 .75 .85 .85"})
    error = fails("build in -o out --overwrite")
    paste(error, 0)
    assert objects() == {"a.jpg": [("0", 44.8, 33.6, 57.6, 43.2)]}
    paste(error, 1)
    assert objects() == {"a.jpg": [("0", 12.8, 9.6, 54.4, 40.8)]}


def test_an_image_that_another_split_or_input_annotates_is_not_background():
    draw("train/images/x/a.jpg val/images/x/{b,empty}.jpg train/annotations/a.xml val/annotations/b.xml")
    ok("build in --image-root 'in/*/images/*' -o out --allow-unlabelled")
    assert (objects(split="train"), objects(split="val")) == ({"a.jpg": [BOX]}, {"b.jpg": [BOX], "empty.jpg": []})
    draw("photos/c.jpg", {"c.json": ["c.jpg"]}, root="more")
    ok("build more/c.json in/train/annotations --image-root more/photos --image-root in/train/images/x -o both")
    assert result("both") == "image boxes: train 2" and len(objects("both")["c.jpg"]) == 1


def test_a_column_that_first_varies_late_is_left_out():
    draw(
        "{a,b}.jpg", {"t.csv": "id,x1,y1,x2,y2,inside\n" + "a,8,6,24,30,0\n" * 1001 + "b,8,6,24,30,0\na,8,6,24,30,1\n"}
    )
    assert "1 column is left out, having a value for each box (inside)" in ok("build in/t.csv --boxes xyxy -o out")


def test_labels_reads_the_class_lists_of_other_tools_and_our_own():
    draw("a.jpg", {"label_map.pbtxt": "item {\n id: 2 # last\n name: 'cat'\n}\nitem { name: \"b\\303\\244r\" id: 1 }"})
    draw("a.xml")
    assert "label_map.pbtxt, name that file with --labels" in ok("build in -o sorted")
    ok("build in -o first --labels in/label_map.pbtxt")
    coco("c.json", [], [], ["bär", "cat"])
    for listed in ("first/label_map.pbtxt", "c.json", write("d.yaml", "names: [bär, cat]")):
        ok("build in -o out --overwrite --labels", listed)
        assert classes() == classes("first") == ["bär", "cat"]


@pytest.mark.parametrize(("key", "count"), [("{}", 3), ("{}", 210), ("x{0}_jpg.rf.a{0}f", 3), ("x{0}_jpg.rf.{0}f", 3)])
def test_the_members_of_a_tar_are_paired_by_name(key, count):
    draw("a.png")
    members = {f"{key.format(n)}.png": Path("in/a.png").read_bytes() for n in range(count)}
    members |= {f"{key.format(n)}.cls": b"%d" % (n % 3) for n in reversed(range(count))}
    with tarfile.open("a.tar", "w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    ok("build a.tar -o out")
    assert {name: each["image/class/label"] for name, each in by_name().items()} == {
        f"{key.format(n)}.png": [n % 3] for n in range(count)
    }


def test_notes_name_their_input_without_the_folders_above_it():
    draw("a.jpg a.xml", {"label_map.pbtxt": "item { id: 1 name: 'cat' }"})
    printed = ok("build -o out", str(Path("in").resolve()))
    assert "the label map of in is not read" in printed
    assert str(Path.cwd()) not in Path("out/manifest.json").read_text()
