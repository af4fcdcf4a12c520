"""--map and --map-image."""

import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    by_name,
    class_folders,
    counts,
    fails,
    flat,
    labels_by_split,
    noise,
    ok,
    pictures,
    pixels_of,
    rejects,
    rows,
    save,
    shard_bytes,
    shell,
    write,
)
from PIL import Image
from shardwright.pipeline import ShardwrightError, UsageError, build


def steps(body, arguments="row"):
    write("steps.py", f"def step({arguments}):\n    {body}\n")
    return "steps.py:step"


@pytest.mark.slow
def test_dropped_rows_are_listed_and_counted_but_are_not_bad():
    class_folders(classes=("cat", "dog", "eel"), each=3)
    shown = shell("build in -o out --map", steps("return None if row['label'] == 'eel' else row")).out
    assert "dropped 3 of 9 rows" in shown and "label: 2 classes (cat, dog)" in shown
    assert counts("rows") == {"read": 9, "written": 6, "rejected": 3, "dropped": 3}
    assert [(each["file"], each["reason"]) for each in rejects()] == [
        (f"eel/{n}.png", "your --map function dropped it") for n in range(3)
    ]
    ok("verify out --deep")


def test_a_bad_row_still_counts_beside_dropped_ones():
    class_folders()
    write("in/cat/bad.png", "x")
    assert "1 of 13 rows is bad" in fails("build in -o out --map", steps("return None if '0' in row['image'] else row"))


@pytest.mark.slow
def test_kinds_are_inferred_from_what_the_function_returns():
    pictures("in/cat.0.png", "in/dog.1.png")
    build("in", "out", map=lambda row: {**row, "label": row["image"].split(".")[0], "weight": 0.5}, workers=2)
    assert labels_by_split() == {"train": {"cat.0.png": "cat", "dog.1.png": "dog"}}
    assert [row["weight"] for row in rows()] == [0.5, 0.5]


def test_the_first_thousand_rows_may_all_be_dropped():
    pictures("a.png")
    write("m.csv", "image,age\n" + "".join(f"a.png,{n}\n" for n in range(1200)))
    assert build("m.csv", "out", map=lambda row: row if int(row["age"]) >= 1190 else None).records == 10
    with pytest.raises(ShardwrightError, match="dropped every row"):
        build("m.csv", "none", map=lambda row: None)


@pytest.mark.parametrize("more", ["", "--dry-run", "--max-bad 100%"])
@pytest.mark.parametrize(("flag", "arguments"), [("--map", "row"), ("--map-image", "pixels, row")])
def test_an_exception_stops_the_build_with_the_row_and_the_users_traceback(flag, arguments, more):
    pictures("a.png", "b.png")
    write("m.csv", "image,label\na.png,x\nb.png,y\n")
    function = steps(f"return {arguments.split(',')[0]} if row['label'] == 'x' else 1 / 0", arguments)
    error = fails(f"build m.csv -o out {flag} {function} {more}")
    assert "m.csv:3" in error and "'b.png'" in error and "ZeroDivisionError" in error
    assert 'steps.py", line 2, in step' in error and "1 / 0" in error and "functions.py" not in error
    assert not Path("out/manifest.json").exists()


@pytest.mark.parametrize(
    ("written", "problem"),
    [("steps.py", "name of a function"), ("no.py:f", "does not exist"), ("steps.py:f", "no function f")],
)
def test_a_function_that_is_not_there(written, problem):
    steps("return row")
    assert problem in fails("build in -o out --map", written, status=2)


def test_a_wrong_result_is_named():
    class_folders(each=1)
    assert "returned a str" in fails("build in -o out --map", steps("return 'x'"))
    assert "returned float64" in fails("build in -o out --map-image", steps("return pixels / 2", "pixels, row"))


def test_a_changed_function_redoes_saved_work():
    class_folders()
    write("in/cat/bad.png", "x")
    fails("build in -o out --map-image", steps("return pixels * 0 + 1", "pixels, row"))
    assert "Reused" not in ok("build in -o out --max-bad 1 --map-image", steps("return pixels * 0 + 2", "pixels, row"))
    assert {row["image"].max() for row in rows()} == {2}
    assert "up to date" in ok("build in -o out --max-bad 1 --map-image steps.py:step")
    assert "--overwrite" in fails("build in -o out --max-bad 1 --map-image", steps("return pixels", "pixels, row"))


def test_the_function_gets_upright_pixels_and_records_keep_their_names_and_formats():
    exif = Image.Exif()
    exif[274] = 6
    save("in/photo.jpg", flat(100, 40, 20), exif=exif)
    save("in/drawing.png", flat(7, 20, 40))
    build("in", "out", map_image=lambda pixels, row: pixels[:10] if pixels.shape == (40, 20, 3) else None)
    stored = {name: (e["image/format"][0], pixels_of(e).shape) for name, e in by_name().items()}
    assert stored == {"photo.jpg": (b"jpeg", (10, 20, 3)), "drawing.png": (b"png", (10, 20, 3))}


def test_functions_that_change_nothing_give_the_same_shards():
    class_folders(suffix="jpg")
    build("in", "plain")
    build("in", "out", map=lambda row: row, map_image=lambda pixels, row: pixels)
    assert shard_bytes() == shard_bytes("plain")


def test_a_change_of_size_is_refused_beside_a_mask():
    save("images/a.png", noise(0))
    save("masks/a.png", noise(0, channels=1) % 3)
    with pytest.raises(ShardwrightError, match="would no longer fit"):
        build("images", "out", join={"mask": "masks"}, map_image=lambda pixels, row: pixels[1:])
    build("images", "out", join={"mask": "masks"}, map_image=lambda pixels, row: 255 - pixels)
    assert np.array_equal(rows()[0]["image"], 255 - noise(0))


def test_a_function_that_cannot_be_pickled():
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to the workers"):
        build("in", "out", map=lambda row: lock and row)
