"""Tables as public datasets have them."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, fails, kinds, manifest, notes, ok, paste, pictures, rejects, rows, shard_bytes, write
from shardwright.pipeline import build
from shardwright.reader import open_dataset


def column(name, folder="out"):
    return [row[name].tolist() for row in rows(folder)]


def table(header, *cells):
    pictures("a.png")
    write("m.csv", f"path,caption,{header}\n" + "".join(f"a.png,c,{cell}\n" for cell in cells))
    return "build m.csv -o out --no-shuffle"


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "?"])
@pytest.mark.parametrize(("value", "kind"), [(61, "float"), (0.5, "float"), (2**24 + 1, "array")])
def test_blank_numbers_are_nan_and_are_counted(gap, value, kind):
    assert "2 numbers are blank in 'age', and stored as NaN (m.csv:3, m.csv:4)" in ok(table("age", value, gap, gap))
    first, *others = column("age")
    assert first == value and all(map(math.isnan, others)) and kinds()["age"] == kind and not rejects()


@pytest.mark.parametrize("cells", [("cat", ""), ("0.5", ""), ("0.5", "NA")])
def test_a_blank_label_is_still_bad(cells):
    assert "only a test split may be unlabelled" in fails(table("label", *cells))


@pytest.mark.parametrize("late", ["0.25", ""])
def test_a_late_fraction_or_gap_widens_the_column(late):
    line = table("brake", *[0] * 1000, 7, late)
    assert "rows: train 1,002" in ok(line, "--dry-run") and "'brake' is stored as float" in ok(line)
    assert repr(column("brake")[-2:]) == repr([7.0, float(late or "nan")]) and kinds()["brake"] == "float"
    error = fails(line.replace("out", "declared"), "--column", "brake=int")
    assert "--column brake=float" in error and "--max-bad" not in error


def test_widening_rounds_no_whole_number():
    assert "--column serial=array:float64" in fails(table("serial", *[2**24 + 1] * 1000, 0.5))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("#Image CLASS SPECIES\n#ID: 1:3\na_1 3 1\nb 4 2\n", "--header image,label,species"),
        ("3 a_1.png 1\n4   b.png  2\n", "--header label,image,species"),
        ("2\nLabel Species \na_1.png  3  1\nb.png  4  2\n", ""),
        ("label file species\n3 a_1.png 1\n4 b.png 2\n", ""),
        ("Label,Species\na_1.png,3,1\nb.png,4,2\n", ""),
    ],
)
def test_spaces_part_any_columns(content, flags):
    pictures("a_1.png", "b.png")
    ok(f"build {write('list.txt', content)} -o out --no-shuffle {flags}")
    assert (column("label"), column("species")) == ([3, 4], [1, 2]) and rows()[1]["image"].max() == 1


@pytest.mark.parametrize(
    ("content", "names"),
    [("1 a.png\n2 b.png\n", ["a.png", "b.png"]), ("3 c.png\n3 c.png\n", ["3 c.png"]), ("3 c.png 1\n", ["3 c.png"])],
)
def test_a_number_before_a_path_is_a_label_unless_it_is_part_of_the_name(content, names):
    pictures("a.png", "b.png", "3 c.png")
    ok("build -o out", write("list.txt", content))
    assert sorted(by_name()) == names


def test_several_numbers_after_a_path_get_both_readings():
    pictures("a.png")
    error = fails("build -o out", write("ids.txt", "a.png 89 201 178\na.png 7 3\n"), "--no-shuffle")
    paste(error)
    assert column("label") == [[89, 201, 178], [7, 3]]
    paste(error.replace("-o out", "-o set"), 1)
    assert kinds("set")["label"] == "multilabel"


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("0 fir\n1 maple\n", ("0", "1")),
        ("1:maple\n0:fir\n", ("fir", "maple")),
        ("1 fir\n2 maple\n", ("1", "2")),
        ("fir 0\nmaple 1\n", ("fir", "maple")),
        ("fir an evergreen, tall\nmaple red in autumn\n", ("fir", "maple")),
    ],
)
def test_a_list_of_classes_may_have_ids_or_descriptions(content, labels):
    ok(table("label", *labels), "--labels", write("classes.txt", content))
    assert open_dataset("out").class_names == ["fir", "maple"] and column("label") == [0, 1]


def test_a_class_name_may_start_with_a_number():
    ok(table("label", "2 dollars", "1 dollar"), "--labels", write("classes.txt", "1 dollar\n2 dollars\n"))
    assert open_dataset("out").class_names == ["1 dollar", "2 dollars"] and column("label") == [1, 0]


def test_split_names_that_only_mention_a_split():
    ok(table("usage", "Training", "Training", "PublicTest", "PrivateTest"), "--duplicates", "keep")
    assert list(manifest()["splits"]) == ["privatetest", "publictest", "training"]


@pytest.mark.parametrize("name", ["RoiX1", "Roi.Y2", "x_center", "left_eye_x"])
def test_coordinates_stop_a_resize(name):
    assert "looks like coordinates" in fails(table(name, 2), "--resize", 4)


def test_lists_in_a_text_column_get_a_note():
    assert "--column genre=multilabel" in ok(table("Genre", "\"['Comedy', 'Drama']\""))


@pytest.mark.parametrize("flag", ["--join word=pl.txt", "--labels pl.txt"])
def test_a_guessed_encoding_is_noted_for_every_file(flag):
    write("pl.txt", "żaba\n".encode("cp1250"))
    assert "1 file is read as Windows-1252 (¿aba in pl.txt)" in ok(f"{table('label', 0)} {flag}")


def test_any_column_name_can_be_declared():
    ok(table("km/h", 5), "--column", "km/h=float")
    assert kinds()["km/h"] == "float"


def test_a_column_may_not_take_anothers_tfds_file():
    assert "--rename" in fails(table("label,image.class.label", "a,b"), "--column", "image.class.label=class")


def test_paths_from_another_machine_get_a_command():
    pictures("IMG/a.png")
    paste(fails("build -o out", write("m.csv", "path\nC:\\Users\\Some One\\IMG\\a.png\n")))
    assert list(by_name()) == ["IMG/a.png"]


@pytest.mark.parametrize(
    ("cell", "flags", "dtype"),
    [
        (f"[1, {2**63 + 12345}]", "", "uint64"),
        (f"[0, {2**64 - 1}]", "--column v=array:uint64", "uint64"),
        (f"[{-(2**63)}, {2**63 - 1}]", "", "int64"),
        ("[5e-324, 1.7976931348623157e308]", "--column v=array:float64", "float64"),
    ],
)
@pytest.mark.parametrize("brackets", ["[]", "  "])
def test_numbers_in_text_are_exact_at_their_extremes(cell, flags, dtype, brackets):
    ok(table("v", f'"{brackets[0]}{cell[1:-1]}{brackets[1]}"'), *flags.split())
    assert column("v") == [json.loads(cell)] and rows()[0]["v"].dtype == dtype


@pytest.mark.parametrize(("cell", "dtype"), [(f"[-1, {2**63 + 1}]", "float64"), (f"[1, {2**53 + 1}]", "float64")])
def test_numbers_that_would_be_rounded_are_refused(cell, dtype):
    assert "bad" in fails(table("v", '"[1, 2]"', f'"{cell}"'), "--column", f"v=array:{dtype}")


FRAME = pd.DataFrame(
    {"Path": ["a.png", "b.png"], "label": [3, 10], "score": [0.1, np.nan], "code": ["007", "é"], "count": [1, 2**40]}
)


@pytest.mark.parametrize("name", ["m.xlsx", "m.ods"])
@pytest.mark.slow
def test_a_sheet_gives_the_same_shards_as_its_csv(name):
    pictures("a.png", "b.png")
    FRAME.to_csv("m.csv", index=False)
    with pd.ExcelWriter(name) as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame([["My labels"]]).to_excel(book, sheet_name="Data", header=False, index=False)
        FRAME.to_excel(book, sheet_name="Data", startrow=2)
    assert build(name, "out").records == build("m.csv", "expected").records == 2
    assert shard_bytes() == shard_bytes("expected") and "title" in notes()[0]
    ok(f"build '*.png' --join label={name} -o joined")
    assert by_name("joined")["b.png"]["image/class/label"] == [10]


def test_several_sheets_are_chosen_by_name():
    pictures("a.png", "b.png")
    with pd.ExcelWriter("m.xlsx") as book:
        FRAME[:1].to_excel(book, sheet_name="Train", index=False)
        FRAME[1:].to_excel(book, sheet_name="Val set", index=False)
    assert "'m.xlsx#Train'" in fails("build m.xlsx -o out") and "Train, Val set" in fails("build m.xlsx#No -o out")
    assert build(["m.xlsx#Train", "m.xlsx#Val set"], "out").splits == {"train": 1, "val": 1}
