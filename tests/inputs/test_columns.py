"""What each kind of column holds, and how it is inferred."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from helpers import (
    by_name,
    class_folders,
    examples,
    fails,
    flat,
    kinds,
    noise,
    ok,
    pixels_of,
    rejects,
    rows,
    save,
    write,
)
from PIL import Image
from shardwright.pipeline import build
from shardwright.reader import open_dataset


def table(**columns):
    save("a.png", flat(1))
    with open("m.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["path", *columns], *(["a.png", *cells] for cells in zip(*columns.values(), strict=True))]
        )
    return "build m.csv -o out --no-shuffle --duplicates keep"


@pytest.mark.parametrize(
    ("name", "cells", "kind", "read"),
    [
        ("id", ["007", "12"], "text", ["007", "12"]),
        ("label", ["Na", "nil"], "class", [0, 1]),
        ("label", ["1.0", "3.0"], "class", [1, 3]),
        ("label", ["-1", "1"], "class", [0, 1]),
        ("label", ["0.5", "1"], "float", [0.5, 1]),
        ("animal", ["dog", "cat"], "class", [1, 0]),
        ("labels", ["dog", "cat"], "class", [1, 0]),
        ("label", ["1 0 1", "0 1 0"], "array", [[1, 0, 1], [0, 1, 0]]),
        ("n", ["0\x1d", "20000"], "int", [0, 20000]),
        ("age", ["31", "7"], "int", [31, 7]),
        ("n", ["9007199254740993", "-1"], "int", [9007199254740993, -1]),
        ("caption", [" 12 ", "1 2"], "text", [" 12 ", "1 2"]),
        (
            "remark",
            ["a dog runs on the grass", "a cat sits on a mat"],
            "text",
            ["a dog runs on the grass", "a cat sits on a mat"],
        ),
        ("vector", ["[1, 2.5]", "[3. 4.]"], "array", [[1, 2.5], [3, 4]]),
        ("vector", ["1 2 3", "4 5 6"], "array", [[1, 2, 3], [4, 5, 6]]),
        ("labels", ["[0, 1, 0]", "[1, 0, 0]"], "array", [[0, 1, 0], [1, 0, 0]]),
        ("labels", ["[0, 2]", "[1]"], "multilabel", [[1, 0, 1], [0, 1, 0]]),
        *(
            ("tags", [both, "b", ""], "multilabel", [[1, 1], [0, 1], [0, 0]])
            for both in ("a b", "a;b", "a|b", "b, a", "['a', 'b']", "['a' 'b']", '["a","b"]')
        ),
        ("tags", ["hot dog;bun", "hot dog"], "multilabel", [[1, 1], [0, 1]]),
        ("tags", ["a b", "a;b", "a|b", "['a', 'b']"], "multilabel", [[1, 1]] * 4),
    ],
)
def test_inference(name, cells, kind, read):
    assert kind in ok(table(**{name: cells})).split("Wrote")[0]
    assert kinds()[name] == kind
    assert [np.asarray(row[name]).tolist() for row in rows()] == read


def test_a_declared_kind_overrules_and_select_narrows():
    ok(
        table(label=["1", "2"], size=["3", "4"], junk=["x", "y"]),
        "--column",
        "label=text",
        "--column",
        "Size=float",
        "--select",
        "path,label,size",
    )
    assert kinds() == {"image": "image", "label": "text", "size": "float"}


def test_a_late_row_that_breaks_the_kind_is_a_bad_row():
    good = {"label": "3", "count": "1", "score": "0.5", "vector": "[1, 2]"}
    late = [
        ("label", "oops"),
        ("count", "many"),
        ("count", str(2**63)),
        ("score", "1e60"),
        ("score", "high"),
        ("vector", "[1, 2.5]"),
    ]
    ok(
        table(
            **{
                name: [cell] * 1000 + [bad if broken == name else cell for broken, bad in late]
                for name, cell in good.items()
            }
        ),
        "--max-bad",
        6,
    )
    assert [(int(reject["row"]) - 1002, reject["reason"].split(":")[0]) for reject in rejects()] == list(
        enumerate(name for name, _ in late)
    )
    assert {row["label"] for row in rows()} == {3}


def test_a_label_outside_the_list_is_a_bad_row_with_a_suggestion():
    write("labels.txt", "dog\ncat\n")
    assert "did you mean 'cat'?" in fails(table(label=["cat", "Cat", "0", "2"]), "--labels", "labels.txt")
    ok("build m.csv -o out --no-shuffle --labels labels.txt --max-bad 2")
    assert [row["label"] for row in rows()] == [1, 0]


def test_only_a_test_split_may_be_unlabelled():
    assert "only a test split" in fails(table(label=["a", "", ""], split=["train", "train", "test"]))
    class_folders("in/train")
    save("in/test/x.png", flat(1))
    ok("build in -o other --duplicates keep")
    assert examples("other", "test")[0]["image/class/label"] == [-1]


def test_a_short_vector_is_named_unless_lengths_may_vary():
    line = table(vector=[str([0.5] * length) for length in (1024, 1023, 1024)])
    assert "m.csv:3   a.png   vector: its shape is [1023], where the column has [1024]" in fails(line)
    ok(line, "--column", "vector=ragged")
    assert [row["vector"].shape for row in rows()] == [(1024,), (1023,), (1024,)]


def test_two_images_and_a_vector_stay_together():
    lines = []
    for n in range(30):
        save(f"l/{n}.png", flat(n))
        save(f"r/{n}.png", flat(100 + n, 5, 3))
        lines.append(json.dumps({"left": f"l/{n}.png", "right": f"r/{n}.png", "pose": [[n, 0.5], [1, 2]]}))
    ok("build -o out --shards 3", write("m.jsonl", "\n".join(lines)))
    assert sorted((pixels_of(e).max(), pixels_of(e, "right").max(), e["pose"][0]) for e in examples()) == [
        (n, 100 + n, n) for n in range(30)
    ]
    assert {(row["pose"].dtype.name, row["pose"].shape, *row) for row in rows()} == {
        ("float32", (2, 2), "left", "right", "pose")
    }


def test_coordinates_must_be_declared_when_images_are_resized():
    assert "--column bbox=array" in fails(table(bbox=["[1, 2, 3, 4]"]), "--resize", 4)
    ok("build m.csv -o out --resize 4 --column bbox=array")
    assert rows()[0]["bbox"].tolist() == [1, 2, 3, 4]


def test_rounding_to_float32_is_said_and_avoidable():
    assert "rounded to float32" in ok(table(score=["0.123456789012", "0.5"]))
    ok("build m.csv -o exact --column score=array:float64 --no-shuffle")
    assert rows("exact")[0]["score"] == 0.123456789012


def test_numbers_that_float32_would_merge_stay_exact():
    ok(table(time=["1700000000.125", "1700000001.5"]))
    assert [row["time"] for row in rows()] == [1700000000.125, 1700000001.5]


def test_a_dataframe_may_hold_images_and_arrays():
    frame = pd.DataFrame(
        {
            "picture": [Image.fromarray(noise(n)) for n in range(3)],
            "depth": [np.full((4, 5), n / 3) for n in range(3)],
            "label": [1, 2, 0],
        }
    )
    build(frame, "out", no_shuffle=True)
    for n, row in enumerate(rows()):
        assert (row["image"] == noise(n)).all() and (row["depth"] == n / 3).all() and row["label"] == frame.label[n]


def test_pairs_by_glob_each_with_its_own_size():
    for n in range(3):
        save(f"in/{n}_HR.png", flat(n, 40, 40))
        save(f"in/{n}_LR.png", flat(n + 10, 10, 10))
    ok("build 'in/*_HR.png' --join 'lr=in/*_LR.png' --resize 16 --resize lr=4 -o out")
    assert sorted((r["image"].shape[0], r["image"].max(), r["lr"].shape[0], r["lr"].max()) for r in rows()) == [
        (16, n, 4, n + 10) for n in range(3)
    ]


def test_several_label_columns_have_their_own_classes():
    ok(table(label=["b", "a"], species=["x", "y"]))
    assert open_dataset("out").class_names == ["a", "b"] and open_dataset("out").classes_of("species") == ["x", "y"]
    assert by_name()["a.png"]["species"] == [1]


@pytest.mark.parametrize("marker", ["NA", "nan", "-1"])
def test_a_missing_value_marker_does_not_renumber_the_labels(marker):
    ok(table(label=["2", "10", marker, "2", marker], split=["train", "train", "val", "val", "test"]), "--max-bad", 1)
    assert [row["label"] for split in ("train", "test") for row in rows(split=split)] == [2, 10, -1]
    assert [reject["row"] for reject in rejects()] == ["4"]


@pytest.mark.parametrize("join", ["in", "in/*.txt"])
def test_captions_beside_their_images(join):
    for name in "abc":
        save(f"in/{name}.png", flat(1))
    write("in/a.txt", "one\ntwo\n")
    write("in/b.txt", "three")
    ok(f"build in -o out --no-shuffle --skip-missing --join caption={join}")
    assert [row["caption"] for row in rows()] == ["one\ntwo", "three"] and rejects()[0]["file"] == "c.png"


def test_files_of_unclear_order_are_not_joined_by_position():
    for number in (1, 2, 10):
        save(f"in/{number}.png", flat(1))
    assert "10.png or 2.png comes first" in fails(
        "build in -o out --join", f"label={write('l.txt', 'a b c'.replace(' ', chr(10)))}"
    )


def test_suspect_layouts_get_a_note():
    class_folders("in/train", ["images", "masks"], 1)
    class_folders("in/val", ["other"], 1)
    assert "holds several kinds of image" in fails("build in -o out --duplicates keep")
    assert "val shares no class" in ok("build in -o out --duplicates keep --layout classes")


def test_nan_in_a_dataframe_stays_nan():
    build(
        pd.DataFrame({"path": [str(save("a.png", flat(1)))], "label": [1.0], "score": [np.nan]}),
        "out",
        column="score=float",
    )
    assert np.isnan(rows()[0]["score"]) and rows()[0]["label"] == 1
