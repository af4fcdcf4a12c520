"""Following an error's advice never gives a wrong dataset."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from direct import all_but_the_commit
from helpers import all_bytes, by_name, class_folders, fails, manifest, ok, paste, pictures, write
from PIL import Image
from shardwright.common import limits
from shardwright.pipeline import ShardwrightError, build, plan
from shardwright.pipeline.runners import local
from shardwright.transforms.steps.surveying import changes


def offers_to_drop_rows(error):
    return "--max-bad" in error or "--skip-missing" in error


def test_scattered_bad_files_are_grouped_by_cause_and_may_be_dropped():
    class_folders(each=20)
    for number in range(5):
        write(f"in/cat/{number}.png", "")
    for number in range(2):
        write(f"in/dog/{number}.png", "text")
    error = fails("build in -o out")
    assert "5   the file is empty\n          2   the file is not an image" in error and "--max-bad 7" in error


def test_a_whole_class_that_fails_is_named_and_never_goes_unnoticed():
    class_folders(classes="abc", each=10)
    for number in range(10):
        write(f"in/b/{number}.png", "")
    error = fails("build in -o out")
    assert "all of the class 'b' in train" in error and not offers_to_drop_rows(error)
    assert "1 class has only rejected rows, and still takes an id (b in train)" in ok("build in -o out --max-bad 10")


def test_a_whole_input_or_much_of_one_that_fails_is_named():
    pictures(*(f"{n}.png" for n in range(30)))
    write("good.csv", "path\n" + "".join(f"{n}.png\n" for n in range(30)))
    write("junk/0.png", "")
    error = fails("build good.csv junk -o out")
    assert "Every row of junk is bad" in error and not offers_to_drop_rows(error)
    error = fails("build -o other", write("half.csv", "path\n" + "".join(f"{n}.png\n" for n in range(60))))
    assert "50% of half.csv" in error and "--image-root" in error and "--max-bad" not in error


@pytest.mark.parametrize("early_rows", [0, 1000])
def test_labels_that_count_from_one(early_rows):
    pictures("a.png", "b.png")
    write("m.txt", "a.png 1\n" * (early_rows + 1) + "b.png 2\n")
    write("classes.txt", "fir\noak\n")
    line = "build m.txt -o out --labels classes.txt"
    error = fails(line)
    assert "--labels-from 1" in error and not offers_to_drop_rows(error)
    ok(line, "--labels-from", 1) if early_rows else paste(error)
    assert {name: e["image/class/text"] for name, e in by_name().items()} == {"a.png": [b"fir"], "b.png": [b"oak"]}


def test_a_class_that_the_list_lacks_is_to_be_added():
    class_folders(classes="abc")
    error = fails("build in -o out --labels", write("classes.txt", "a\nb\n"))
    assert "a list that has every class, such as 'c'" in error and not offers_to_drop_rows(error)


def test_overwriting_warns_of_ids_that_shift():
    class_folders()
    ok("build in -o out")
    old_list = Path("out/image.class.label.labels.txt").read_text()
    class_folders(classes=["ant"])
    assert "cat from 0 to 1, dog from 1 to 2" in fails("build in -o out")
    assert "differ" not in ok("build in -o out --overwrite --labels", write("kept.txt", old_list + "ant\n"))
    assert "ant from 2 to 0" in "".join(build("in", "out", overwrite=True).notes)


def test_a_rebuild_says_what_changed(monkeypatch):
    class_folders()
    ok("build in -o out")
    shutil.copytree("in", "copy")
    assert "as after a copy" in fails("build copy -o out")
    Path("copy/cat/0.png").rename("copy/cat/9.png")
    assert "some rows" in fails("build copy -o out")
    Path("copy/cat/9.png").unlink()
    assert "from 12 rows, and the input now has 11" in fails("build copy -o out")
    monkeypatch.setattr(changes, "library_versions", lambda: manifest()["libraries"] | {"pillow": "99"})
    assert "now 99" in fails("build copy -o out")


def test_a_manifest_that_would_be_too_large_is_refused_before_anything_is_removed(monkeypatch):
    class_folders()
    ok("build in -o out")
    old = all_bytes()
    monkeypatch.setattr(limits, "MANIFEST_BYTES", len(old["manifest.json"]) + 500)
    assert "manifest.json would have" in fails("build in -o out --overwrite --shards 12")
    assert old.items() <= all_bytes().items()


def test_an_emptied_list_of_rejects_gets_a_plain_message():
    class_folders()
    write("in/cat/bad.png", "")
    ok("build in -o out --max-bad 1")
    write("out/rejected.csv", "")
    assert "1 of 13 rows is bad" in fails("build in -o out") and ok("report out -o page.html")


@pytest.mark.parametrize("changed", ["x.npy", "label.npy"])
def test_arrays_that_are_saved_again_during_a_build_are_an_error(changed):
    np.save("x.npy", np.zeros((6, 9, 9), np.uint8))
    np.save("label.npy", np.arange(6))
    job = plan("x.npy", "out", join="label=label.npy")
    np.save(changed, np.load(changed)[::-1])
    with pytest.raises(ShardwrightError, match=f"{changed} changed while"):
        all_but_the_commit(job)


def test_notes_about_the_run_reach_python_too():
    class_folders(each=1)
    assert "does not use --project" in build("in", "out", beam_args=["--project=p"]).notes[0]


def test_large_images_mean_fewer_workers(monkeypatch):
    pictures("in/a.png")
    Image.new("1", (10_000, 5000)).save("in/large.png")
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setattr(local, "_CONTAINER_MEMORY_LIMITS", [write("memory.max", "3200000000")])
    assert (local.usable_workers(), local.usable_workers(plan("in", "out").overview.most_pixels)) == (7, 4)
