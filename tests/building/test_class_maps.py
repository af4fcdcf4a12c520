"""Declared classes keep their order, and --class-map and --keep-classes change them in every kind of column."""

import csv

import numpy as np
import pytest
from detection import coco, dropped, objects, photos, voc
from helpers import by_name, class_folders, fails, flat, manifest, ok, paste, pixels_of, rejects, save, write
from shardwright.pipeline import UsageError, build
from shardwright.reader import open_dataset


def classes(folder="out"):
    return open_dataset(folder, "train").class_names


def dropped_labels():
    with open("out/dropped_labels.csv", newline="") as file:
        return [(line["file"], line["reason"]) for line in csv.DictReader(file)]


def zoo():
    photos("zoo/a.jpg", "zoo/b.jpg")
    boxes = [(1, 1, [0, 0, 8, 8]), (1, 3, [8, 8, 8, 8]), (2, 3, [4, 4, 8, 8])]
    coco("zoo/coco.json", [("a.jpg", 64, 32), ("b.jpg", 64, 32)], boxes, ("zebra", "unseen", "ant"))


def farm():
    photos("farm/c.jpg")
    voc("farm/c.xml", ("cow", 1, 1, 9, 9), ("Ant", 2, 2, 9, 9))


def test_declared_classes_keep_their_order_through_a_function_and_a_merge():
    zoo(), farm()
    build("zoo", "out", map=lambda row: row)
    assert classes() == ["zebra", "unseen", "ant"]
    assert "with the line `Ant,ant`" in ok("build farm zoo -o merged")
    assert classes("merged") == ["zebra", "unseen", "ant", "Ant", "cow"]
    build("merged", "again", map=lambda row: row)
    assert classes("again") == classes("merged")


def test_a_function_that_replaces_every_class_leaves_no_declared_one():
    class_folders(each=1)
    build("in", "first")
    build("first", "out", map=lambda row: {**row, "label": int(row["label"] == "cat")})
    assert classes() == ["0", "1"]


def test_boxes_are_renamed_merged_and_dropped():
    zoo(), farm()
    write("names.csv", "old,new\nAnt,ant\nzebra,\ncow,cattle\n")
    ok("build zoo farm -o out --class-map names.csv")
    assert classes() == ["unseen", "ant", "cattle"]
    assert {name: [box[0] for box in boxes] for name, boxes in objects().items()} == {
        "a.jpg": ["ant"],
        "b.jpg": ["ant"],
        "c.jpg": ["cattle", "ant"],
    }
    assert dropped() == [("a.jpg", "annotation 7 (zebra): the class 'zebra' is dropped by --class-map")]


def test_rows_of_a_dropped_class_are_listed_and_are_not_bad():
    class_folders(classes=("cat", "dog", "fox", "puppy"), each=2)
    result = build("in", "out", class_map={"puppy": "dog", "fox": None}, keep_classes=["dog"])
    assert (result.splits, result.dropped, classes()) == ({"train": 4}, 4, ["dog"])
    assert {line["file"][:3]: line["reason"] for line in rejects()} == {
        "cat": "the class 'cat' is not among --keep-classes",
        "fox": "the class 'fox' is dropped by --class-map",
    }
    ok("build in -o out --keep-classes fox,cat --overwrite")
    assert by_name()["cat/0.png"]["image/class/label"] == [1]
    assert "up to date" not in ok("build in -o out --keep-classes cat,fox --overwrite")


def test_several_labels_lose_only_those_that_are_dropped():
    save("a.png", flat(1)), save("b.png", flat(2))
    write("t.csv", "image,tags\na.png,x;y;z\nb.png,y\n")
    write("names.csv", "z;x\ny;None\n")
    assert "Dropped 2 labels" in ok("build t.csv -o out --class-map names.csv")
    assert [row["tags"].sum() for row in open_dataset("out")] in ([1, 0], [0, 1]) and classes() == ["x"]
    assert dropped_labels() == [(name, "tags: the class 'y' is dropped by --class-map") for name in ("a.png", "b.png")]


def test_numbers_that_get_names_keep_their_order_and_a_list_may_have_the_new_names():
    save("a.png", flat(1)), save("b.png", flat(2))
    write("t.csv", "image,label\na.png,2\nb.png,10\n")
    build("t.csv", "out", class_map={2: "zebra", 10: "ant"})
    assert classes() == ["zebra", "ant"]
    class_folders(classes=("ant", "foal"), each=1)
    build("in", "test", class_map={"foal": "zebra"}, labels="out")
    assert by_name("test")["foal/0.png"]["image/class/label"] == [0]


@pytest.mark.parametrize(
    ("options", "ids", "names", "listed"),
    [
        ({"class_map": {1: 3, 2: None}}, [0, 3, 255, 3, 255], [], 1),
        ({"class_map": {255: 1}}, [0, 1, 2, 3, 1], [], 0),
        ({"class_map": {1: "way", 3: "way"}}, [0, 1, 2, 1, 255], ["0", "way"], 0),
        ({"keep_classes": "3,1"}, [255, 1, 255, 0, 255], ["3", "1"], 2),
        ({"labels": "ids.txt", "class_map": {"road": "void", 2: None}}, [0, 0, 255, 1, 255], ["void", "car"], 1),
        ({"labels": "ids.txt", "class_map": {"sky": "car"}, "keep_classes": "car"}, [255, 255, 0, 0, 255], ["car"], 2),
    ],
)
def test_the_ids_of_masks_are_mapped(options, ids, names, listed):
    save("in/images/a.png", flat(1, 5, 1)), save("in/masks/a.png", np.array([[0, 1, 2, 3, 255]], np.uint8))
    write("ids.txt", "void\nroad\nsky\ncar\n")
    for update in (False, True):
        build("in/images", "out", join="mask=in/masks", update=update, seed=int(update), overwrite=True, **options)
        (example,) = by_name().values()
        assert pixels_of(example, "image/segmentation/class").ravel().tolist() == ids
        assert classes() == names
        assert (len(dropped_labels()) if manifest()["dropped_labels"] else 0) == listed


def test_a_name_that_matches_no_class_offers_the_nearest():
    class_folders(classes=("cat", "dining table"), each=1)
    write("names.csv", "diningtable,table\n")
    assert "Did you mean 'dining table'?" in fails("build in -o out --class-map names.csv", status=2)
    with pytest.raises(UsageError, match=r"keep_classes names 'cat', which is not a class\. Did you mean 'cats'"):
        build("in", "out", class_map={"cat": "cats"}, keep_classes=["cat"])


@pytest.mark.parametrize("table", ["New,Old\npet,cat\n", "old,,new,why\ncat,,pet,too few\n"])
def test_a_header_says_which_columns_hold_the_names(table):
    class_folders(classes=("cat", "dog"), each=1)
    write("names.csv", table)
    build("in", "out", class_map="names.csv")
    assert sorted(classes()) == ["dog", "pet"]


@pytest.mark.parametrize(
    ("table", "words"), [("cat,a\ncat,b\n", "another new name"), ("cat,a,b\ndog,c,d\n", "does not hold two names")]
)
def test_an_unclear_table_is_refused(table, words):
    class_folders(each=1)
    write("names.csv", table)
    assert words in fails("build in -o out --class-map names.csv")


def test_the_command_for_a_forgotten_map_has_the_maps_of_all_batches():
    class_folders("first", ["cat", "dog"], each=1)
    class_folders("second", ["ant", "bee"], each=2, width=9)
    ok("build first -o out --class-map", write("one.csv", "cat,pet\ndog,pet\n"))
    ok("build second -o out --update --append --class-map", write("two.csv", "ant,insect\nbee,insect\n"))
    assert "is up to date" in paste(fails("build first second -o out --update"))
    assert manifest()["schema"][1]["classes"] == ["pet", "insect"]


def test_a_class_that_merges_into_a_listed_one_need_not_be_listed():
    class_folders("in", ("cat", "dog", "fox"), each=1)
    write("names.csv", "cat,pet\ndog,pet\n")
    ok("build in -o out --class-map names.csv --labels", write("list.txt", "fox\ncat\n"))
    assert manifest()["schema"][1]["classes"] == ["fox", "pet"]
    assert manifest()["splits"]["train"]["class_counts"] == {"label": [1, 2]}
