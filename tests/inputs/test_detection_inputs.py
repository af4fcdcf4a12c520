"""COCO, Pascal VOC, YOLO and tables of boxes."""

import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from detection import coco, dropped, objects, photos, voc
from helpers import by_name, counts, examples, fails, kinds, manifest, ok, paste, rejects, write
from shardwright.pipeline import build
from shardwright.reader import open_dataset

CAT, DOG = ("cat", 8, 4, 24, 20), ("dog", 32, 0, 64, 32)
YOLO_CAT, YOLO_DOG = "0 0.25 0.375 0.25 0.5\n", "1 0.75 0.5 0.5 1\n"


def classes():
    return manifest()["schema"][1]["classes"]


@pytest.mark.parametrize(
    ("line", "records", "boxes"),
    [
        ("raccoon", 49, 54),
        ("raccoon/data/test_labels.csv --boxes xyxy --image-root {}/raccoon/images", 40, 44),
        ("labelme-voc", 3, 9),
        ("labelme-voc/Annotations", 3, 9),
        ("tiny-coco --instance-masks --resize 64", 16, 197),
        ("coco-keypoints-captions", 24, 269),
        ("coco-keypoints-captions/annotations/instances_val2017.json", 12, 121),
        ("roboflow-coco-chess", 12, 136),
        ("yolo-coco8", 8, 30),
        ("yolo-coco8-seg/coco8-seg.yaml --instance-masks", 8, 30),
        ("yolo-coco8-pose", 8, 21),
        ("yolo-dota8", 8, 133),
        ("hf-objects-jsonl --boxes xywh", 24, 41),
    ],
)
def test_real_sets(line, records, boxes, data):
    split = "train=" if line == "raccoon" else ""  # It has tables of splits beside its annotations.
    ok(f"build {split}{{}}/{line} -o out".replace("{}", str(data / "detection")))
    found = objects()
    assert (len(found), sum(map(len, found.values()))) == (records, boxes)
    assert manifest()["boxes"]["read"] == boxes and str(data) not in Path("out/manifest.json").read_text()
    assert len({example["image/source_id"][0] for example in examples()}) == records


def test_the_faults_of_a_messy_export_are_named(data):
    error = fails("build -o out", data / "detection/roboflow-yolo-ships-messy")
    assert "'../valid/images', which is not there" in error and "validate/images" in error
    error = fails(re.search("`shardwright (.*)` is not enough", error)[1])
    assert "has the class 3, and the dataset names 1 class" in error and "--max-bad" not in error
    assert sum("no image matches the annotation" in reject["reason"] for reject in rejects()) == 2


def test_coco_in_its_own_layout_with_one_label_map():
    photos("in/train2017/1.jpg", "in/train2017/2.jpg", "in/val2017/1.jpg", "in/test2017/9.jpg")
    coco(
        "in/annotations/instances_train2017.json", [("1.jpg", 64, 32), ("2.jpg", 64, 32)], [(1, 2, [32, 0, 32, 32])] * 2
    )
    coco(
        "in/annotations/instances_val2017.json",
        [("1.jpg", 64, 32)],
        [(1, 1, [8, 4, 16, 16], {"keypoints": [1, 1, 2]})],
        ["eel", "cat"],
        0,
    )
    shown = ok("build in -o out --duplicates keep")
    assert objects(split="train") == {"1.jpg": [DOG, DOG], "2.jpg": []} and objects(split="val") == {"1.jpg": [CAT]}
    assert classes() == ["cat", "dog", "eel"]
    assert (
        "1 object has keypoints, which are left out" in shown
        and "(test2017/9.jpg)" in shown
        and "Images with no boxes: 1" in shown
    )


@pytest.mark.parametrize(("category", "expected"), [(1, ["cat"]), (0, ["pets", "cat"])])
def test_roboflows_parent_category_is_a_class_only_if_it_is_used(category, expected):
    photos("in/train/a.jpg")
    path = coco(
        "in/train/_annotations.coco.json", [("a.jpg", 64, 32)], [(1, category, [1, 1, 2, 2])], ["pets", "cat"], 0
    )
    write(path, path.read_text().replace('"name": "cat"', '"name": "cat", "supercategory": "pets"'))
    ok("build in -o out")
    assert classes() == expected


def test_an_image_with_a_faulty_annotation_is_a_bad_row():
    photos("a.jpg", "b.jpg", "c.jpg")
    good = [(image, 1, [8, 4, 16, 16]) for image in (1, 2, 3)]
    faulty = [(2, 9, [1, 1, 2, 2]), (3, 1, [1, float("nan"), 2, 2]), (5, 1, [1, 1, 2, 2])]
    coco("c.json", [(f"{name}.jpg", 64, 32) for name in "abc"], good + faulty)
    error = fails("build c.json -o out")
    assert all(text in error for text in ("category, '9'", "not four numbers", "image '5', which is not listed"))
    ok("build c.json -o out --max-bad 3")
    assert objects() == {"a.jpg": [CAT]} and manifest()["boxes"]["read"] == 6 and len(dropped()) == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_coco_in_other_encodings_with_images_elsewhere(encoding):
    photos("far/away/é.jpg")
    path = coco("in/c.json", [("é.jpg", 64, 32)], [(1, 1, [8, 4, 16, 16])])
    write(path, json.dumps(json.loads(path.read_text()), ensure_ascii=False, indent=1).encode(encoding))
    ok("build in/c.json --image-root far/away -o out")
    assert objects() == {"é.jpg": [CAT]}
    write(path, path.read_bytes()[:-40])
    assert "cut short" in fails("build in/c.json --image-root far/away -o other")


def test_cocos_own_ids_are_kept_while_they_are_unique():
    photos("in/a.jpg", "in/b.jpg")
    path = coco("in/c.json", [("a.jpg", 64, 32), ("b.jpg", 64, 32)], [(1, 1, [1, 1, 2, 2])])
    write(path, path.read_text().replace('{"id": 2, "file', '{"id": 4711, "file'))
    ok("build in -o out")
    assert by_name()["b.jpg"]["image/source_id"] == [b"4711"]
    coco("in/d.json", [("a.jpg", 64, 32)], [(1, 1, [1, 1, 2, 2])])
    paste(fails("build in -o other"))


def test_voc_with_its_lists_parts_and_odd_numbers():
    photos(*(f"in/VOC2007/JPEGImages/{name}.jpg" for name in "abcde"))
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
    voc("in/VOC2007/Annotations/a.xml", CAT, more=f"{part}<difficult>1</difficult>")
    voc(
        "in/VOC2007/Annotations/b.xml", ("dog", 0, 2.5, 65, 30), ("cat", 24, 4, 8, 20), ("cat", 3, 3, 3, 9), size=(0, 0)
    )
    voc("in/VOC2007/Annotations/c.xml")
    voc("in/VOC2007/Annotations/e.xml", CAT)
    for name, stems in {"train": "a\nb\n", "val": "c\nd", "trainval": "a\nb\nc\nd", "cat_train": "a 1"}.items():
        write(f"in/VOC2007/ImageSets/Main/{name}.txt", stems)
    shown = ok("build in -o out --duplicates keep")
    assert objects(split="train") == {"a.jpg": [CAT], "b.jpg": [("dog", 0, 2.5, 64, 30), CAT]}
    assert objects(split="val") == {"c.jpg": []} and by_name()["a.jpg"]["image/object/difficult"] == [1]
    assert counts("boxes") == {
        "read": 4,
        "written": 3,
        "dropped": 1,
        "clipped": 1,
        "reordered": 1,
        "empty_records": 1,
    }
    assert dropped() == [("b.jpg", "object 3 (cat): it has no area")]
    assert [row["file"] for row in rejects()] == ["d.jpg"] and "(VOC2007/Annotations/e.xml, " in shown


def test_voc_beside_its_images_and_files_that_cannot_be_used():
    photos(*(f"in/train/{name}.jpg" for name in "abcd"), "in/valid/a.jpg")
    voc("in/train/a.xml", CAT)
    voc("in/valid/a.xml", DOG)
    voc("in/train/b.xml", CAT, size=(60, 40))
    write("in/train/c.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]><annotation>&e;</annotation>')
    write("in/train/d.xml", "<annotation><object>")
    voc("in/train/gone.xml", CAT)
    ok("build in -o out --duplicates keep --max-bad 4")
    assert objects(split="train") == {"a.jpg": [CAT]} and objects(split="valid") == {"a.jpg": [DOG]}
    expected = ["an image of 60x40, and the image is 64x32", "XML entities", "not valid XML", "no image matches"]
    assert all(text in reject["reason"] for text, reject in zip(expected, rejects(), strict=True))


def test_class_folders_beside_boxes_need_a_choice():
    photos("in/cat/a.jpg", "in/dog/b.jpg")
    voc("in/cat/a.xml", CAT)
    voc("in/dog/b.xml", DOG)
    paste(fails("build in -o classes"), -1)
    assert kinds("classes") == {"image": "image", "label": "class"}
    ok("build 'in/*/*.xml' -o out")
    assert objects() == {"cat/a.jpg": [CAT], "dog/b.jpg": [DOG]}


def test_yolo_reads_each_line_by_its_length_and_runs_nothing():
    photos("in/train/images/a.jpg", "in/train/images/empty.jpg", "in/valid/images/b.jpg")
    write("in/train/labels/a.txt", YOLO_CAT + "1 0.5 0 1 0 1 1\n\n" + YOLO_CAT.replace("\n", " 0.9\n"))
    write("in/valid/labels/b.txt", YOLO_DOG)
    write(
        "in/any.yaml",
        "path: /elsewhere\ntrain: ../train/images\nval: [../valid/images]\ntest: ../test/images\n"
        "names: {1: dog, 0: cat, 2: no}\n"
        "download: !!python/object/apply:os.mkdir [ran]\n",
    )
    assert "1 split has no folder, and is left out (test)" in ok("build in -o out --duplicates keep")
    assert objects(split="train") == {"a.jpg": [CAT, DOG, CAT], "empty.jpg": []} and objects(split="val") == {
        "b.jpg": [DOG]
    }
    assert classes() == ["cat", "dog", "no"] and not Path("ran").exists()
    write("in/valid/labels/b.txt", YOLO_DOG + "0 1 2\n")
    assert "line 2 of b.txt (cat): its 2 numbers are not a box" in fails("build in -o other --duplicates keep")


def test_yolo_labels_in_a_wrong_folder_and_a_class_beyond_the_names():
    photos("in/images/train/a.jpg", "in/images/train/b.jpg")
    write("in/label/train/a.txt", YOLO_CAT)
    write("in/label/train/b.txt", YOLO_DOG)
    write("in/data.yaml", "train: images/train\nnc: 1\n")
    assert "looked for in in/labels/train" in fails("build in -o out")
    Path("in/label").rename("in/labels")
    assert "line 1 of b.txt has the class 1" in fails("build in -o out")


@pytest.mark.parametrize("with_description", [True, False])
def test_darknet(with_description):
    photos("in/obj/a.jpg", "in/obj/b.jpg")
    write("in/obj/a.txt", YOLO_CAT)
    write("in/obj/b.txt", YOLO_DOG)
    write("in/obj.names", "cat\r\ndog\r\n")
    write("in/train.txt", "data/obj/a.jpg\n")
    write("in/valid.txt", "data/obj/b.jpg\n")
    if with_description:
        write("in/obj.data", "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names\n")
    ok("build in -o out --duplicates keep")
    assert objects(split="train") == {"obj/a.jpg": [CAT]} and objects(split="valid") == {"obj/b.jpg": [DOG]}


@pytest.mark.parametrize(
    ("box_format", "table"),
    [
        (
            "xyxy",
            "filename,width,height,class,xmin,xmax,ymin,ymax\na.jpg,64,32,cat,8,24,4,20\nb.jpg,64,32,,,,,\na.jpg,64,32,dog,32,64,0,32",
        ),
        ("rel_xyxy", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,.125,.375,.125,.625\na,dog,.5,1,0,1\nb,,,,,"),
        (
            "xywh",
            'image_id,width,height,bbox,label\na,64,32,"[8, 4, 16, 16]",cat\na,64,32,"[32,0,32,32]",dog\nb,64,32,,',
        ),
        ("yxyx", "file;box;name\na.jpg;4 8 20 24;cat\na.jpg;0 32 32 64;dog\nb.jpg;;"),
        ("center_xywh", "path;cx;cy;w;h;category\na.jpg;16,0;12;16;16;cat\na.jpg;48;16;32;32;dog\nb.jpg;;;;;"),
        (
            "xyxy",
            '{"image":"a.jpg","boxes":[[8,4,24,20],[32,0,64,32]],"labels":["cat","dog"]}\n{"image":"b.jpg","boxes":[],"labels":[]}',
        ),
        (
            "xyxy",
            '{"image":"a.jpg","objects":[{"bbox":[8,4,24,20],"label":"cat"},{"bbox":[32,0,64,32],"label":"dog"}]}\n{"image":"b.jpg"}',
        ),
    ],
)
def test_tables(box_format, table):
    photos("a.jpg", "b.jpg")
    ok("build -o out --boxes", box_format, write("t.txt", table))
    assert {name[0]: found for name, found in objects().items()} == {"a": [CAT, DOG], "b": []}
    assert kinds() == {"image": "image", "boxes": "boxes"}


def test_a_table_keeps_its_records_without_the_flag_and_its_other_columns_with_it():
    photos("in/train/a.jpg")
    table = write(
        "in/train/_annotations.csv",
        "filename,class,xmin,ymin,xmax,ymax,city,score\na.jpg,cat,8,4,24,20,Oslo,1\na.jpg,dog,32,0,64,32,Oslo,2\n",
    )
    assert "--boxes FORMAT" in ok("build -o plain", table) and len(examples("plain")) == 2
    assert "1 column is left out, having a value for each box (score)" in ok("build in -o out")
    assert objects() == {"a.jpg": [CAT, DOG]} and by_name()["a.jpg"]["city"] == [b"Oslo"]
    assert "--boxes xyxy" in fails("build -o other --boxes rel_xyxy", table)


def test_hugging_faces_parquet_with_class_names_and_a_dataframe():
    photos("a.jpg")
    row = {
        "image": {"bytes": Path("a.jpg").read_bytes(), "path": "a.jpg"},
        "objects": {"bbox": [[32.0, 0, 32, 32]], "category": [1]},
    }
    features = {"objects": {"feature": {"category": {"names": ["cat", "dog"]}}}}
    table = pa.Table.from_pylist([row], metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, "t.parquet")
    ok("build t.parquet --boxes xywh -o out")
    assert objects() == {"a.jpg": [DOG]} and classes() == ["cat", "dog"]
    ok("build t.parquet --boxes xywh --rename objects=things -o out --overwrite")
    assert classes() == ["cat", "dog"]
    build(pd.DataFrame([{"path": "a.jpg", "x": 8, "y": 4, "w": 16, "h": 16, "label": "cat"}]), "frame", boxes="xywh")
    assert objects("frame") == {"a.jpg": [CAT]}


def test_a_description_with_carriage_returns_keeps_its_names():
    photos("in/images/a.jpg")
    write("in/labels/a.txt", "1 0.5 0.5 0.2 0.2")
    write("in/data.yaml", "train: images\rnames: [cat, dog]\r")
    ok("build in -o out")
    assert open_dataset("out").class_names == ["cat", "dog"]
