"""Every file under an input is read, or is clutter, or is listed."""

import logging
import os
import random
import shutil
from pathlib import Path

import apache_beam as beam
import pytest
from direct import outputs_of
from helpers import fails, manifest, ok, rejects, run, shard_bytes, write
from shardwright.pipeline import ReadInputs, ShardwrightError, build, plan
from shardwright.transforms.links import Grouped, run_here
from shardwright.transforms.steps.accounting import file_totals
from trees import LAYOUTS, draw, passed_over, result, stored_files

PAPERWORK = ["LICENSE", "LICENSE.txt", "README.dataset.txt", "split_labels.py", "requirements.txt"]
STRAYS = ["stray.png", "stray.csv", "stray.json", "stray.xml", "stray.txt", "stray.zip", "stray.mat", "stray.dat"]


def places(chance):
    folders = sorted(path for path in [Path("in"), *Path("in").rglob("*")] if path.is_dir())
    return [chance.choice(folders), chance.choice(folders) / "misc"]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_stray_file_anywhere_is_read_or_named(name):
    words, texts, built, _ = LAYOUTS[name]
    chance = random.Random(name)
    for stray in ["stray.png", *chance.sample(STRAYS, int(os.environ.get("STRAYS", 2)))]:
        for folder in ("in", "out"):
            shutil.rmtree(folder, ignore_errors=True)
        draw(words, texts)
        place = chance.choice(places(chance))
        draw(stray, root=place)
        ran = run("build in -o out")
        assert "bug in" not in ran.err, (place, stray)
        if ran.status:
            assert any(each in ran.err for each in (stray, place.name, f"{place.parent} has", "several ways")), (
                place,
                stray,
                ran.err,
            )
            continue
        is_listed = str((place / stray).relative_to("in")) in passed_over()
        is_unannotated = Path("out/rejected.csv").exists() and any(row["file"].endswith(stray) for row in rejects())
        is_stored = any(each.endswith(stray) for each in stored_files())
        assert is_listed + is_unannotated + is_stored == 1, (place, stray)
        assert not is_listed or result() == built, (place, stray)
        assert not is_listed or stray == "stray.dat" or "warning: " in ran.out, (place, stray)


@pytest.mark.parametrize("name", LAYOUTS)
def test_paperwork_never_stops_a_build(name):
    words, texts, built, _ = LAYOUTS[name]
    chance = random.Random(name)
    draw(words, texts)
    added = [write(chance.choice(places(chance)) / each, "a.png 1.png\nb.png 2.png\n") for each in PAPERWORK]
    write("in/.DS_Store", "")
    write("in/.git/a.png", "")
    ok("build in -o out")
    assert result() == built and {str(path.relative_to("in")) for path in added} <= set(passed_over())
    assert not [each for each in passed_over() if each.startswith(".")]


def test_the_list_follows_the_input_and_goes_when_it_is_empty():
    draw(*LAYOUTS["metadata"][:2])
    ok("build in -o out")
    assert "up to date" in ok("build in -o out") and manifest()["passed_over"]["files"] == 1
    records = shard_bytes()
    draw("d.png")
    assert "2 images are not read (c.png, d.png)" in ok("build in -o out --update") and passed_over() == [
        "c.png",
        "d.png",
    ]
    for name in "cd":
        Path(f"in/{name}.png").unlink()
    ok("build in -o out --update")
    assert shard_bytes() == records and not Path("out/passed_over.csv").exists() and ok("verify out")


def test_files_that_options_name_and_rows_that_are_dropped_count_as_read():
    draw("{a,b}.png", {"a.txt": "one", "b.txt": "two", "t.csv": "image,label\na.png,x\nb.png,y\n", "c.lst": "y\nx\n"})
    write("in/f.py", "def f(row):\n    return row if row['label'] == 'x' else None\n")
    ok("build in -o out --join in/t.csv --join caption=in --labels in/c.lst --map in/f.py:f")
    assert len(rejects()) == 1 and not passed_over()


def test_a_table_may_choose_some_images_but_one_of_boxes_names_the_rest():
    draw("images/{a,b}.jpg", {"t.csv": "image,xmin,ymin,xmax,ymax\na.jpg,8,6,24,30\n"})
    os.symlink("images", "in/link")
    ok("build in/t.csv --image-root in/images -o plain")
    ok("build in/t.csv --image-root in/link -o out --boxes xyxy")
    assert (passed_over("plain"), passed_over()) == ([], ["b.jpg"])


def test_a_name_in_the_list_stays_text_and_someone_elses_list_stays():
    draw("a.png")
    write("in/=1+1.dat", "")
    write("other/passed_over.csv", "mine")
    ok("build in -o out")
    assert passed_over() == ["'=1+1.dat"] and "never replaced" in fails("build in -o other")


def test_lost_names_are_noticed():
    draw("a.png b.dat")
    job = plan("in", "out")
    batches = outputs_of(job, "Check")
    scattered = [pair for batch in batches for pair in file_totals.scatter_files(batch)]
    with pytest.raises(ShardwrightError, match="accounting for files"):
        finding = Grouped("Find", file_totals.find_remainder, lambda pair: [pair])
        list(file_totals.add_up_files(job, run_here(job, [finding], scattered[:-1])))


@pytest.mark.slow
def test_every_way_of_building_gives_the_same_notes(caplog):
    words, texts, *_ = LAYOUTS["coco"]
    draw(f"{words} LICENSE", texts)
    dry, built = build("in", "out", dry_run=True), build("in", "out", workers=2)
    assert dry.notes == built.notes and "image is not read" in built.notes[1]
    with caplog.at_level(logging.WARNING, "shardwright"), beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | ReadInputs("in")
    assert tuple(each.message for each in caplog.records if each.name == "shardwright") == built.notes
    lines = [
        [line for line in ok(f"build in -o b {more}").splitlines() if line.startswith(("note", "warn"))]
        for more in ("--dry-run", "")
    ]
    # The command says what it recognised in its first line, and not in a note.
    shown = [each for each in manifest()["messages"] if each["code"] != "read-as-boxes"]
    assert lines[0] == lines[1] == [f"{each['severity']}: {each['text']}" for each in shown]


def test_a_dry_run_makes_the_checks_of_the_build():
    draw("{cat,dog}/{1,2,3}.png")
    line = "build in -o out --split train=0.999,val=0.001"
    assert "would be empty" in fails(line, "--dry-run") and not Path("out").exists()
    assert fails(line, "--dry-run") == fails(line)


def test_a_repeated_option_is_not_dropped_silently():
    draw("a.png")
    assert "warning: --seed is given more than once, and only its last value, '2'" in ok(
        "build in -o out --seed 1 --seed 2"
    )
