"""--split divides groups, and held-out data never reaches train."""

import csv
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from detection import coco
from helpers import (
    all_bytes,
    by_name,
    class_folders,
    fails,
    manifest,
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
from science import dicom
from shardwright.reader import open_dataset
from shardwright.transforms.core.assign_splits import split_by_hash
from shardwright.transforms.inference import sampling
from shardwright.transforms.steps.encoding import part_file
from shardwright.transforms.steps.surveying import survey

HALVES = "--split train=0.5,val=0.5"


def scene(seed, size=48):
    return Image.fromarray(noise(seed, 12, 12)).resize((size, size), Image.Resampling.BICUBIC)


def split_of(folder="out"):
    return {name: split for split in manifest(folder)["splits"] for name in by_name(folder, split)}


def parted(folder="out"):
    """How many groups lie in two splits. The names in a group agree up to a hyphen."""
    found = {(Path(name).name.partition("-")[0], split) for name, split in split_of(folder).items()}
    return len(found) - len({group for group, _ in found})


def records(folder="out"):
    return {name: split["records"] for name, split in manifest(folder)["splits"].items()}


def identical(number, copy):
    save(f"in/{number}-{copy}.png", np.full((8, 8), number, np.uint8))


def resized(number, copy):
    save(f"in/{number}-{copy}.jpg", scene(number, 48 + 16 * copy))


def roboflow(number, copy):
    save(f"in/{number}-photo_jpg.rf.{copy}a{number}.png", noise([number, copy]))


def patients(number, copy):
    dicom(f"in/{number}-{copy}.dcm", noise([number, copy], channels=1).astype(np.uint16) * 16, PatientID=f"Doe{number}")


def twelve_pairs(make):
    for number in range(12):
        make(number, 0), make(number, 1)


@pytest.mark.parametrize("more", ["", "--stratify", "--no-shuffle --compression gzip", "--tile 8"])
@pytest.mark.parametrize(
    ("make", "words"),
    [(identical, "the same file"), (resized, "their looks"), (roboflow, "Roboflow's names"), (patients, "patient id")],
)
def test_each_kind_of_evidence_keeps_its_rows_together(make, words, more):
    twelve_pairs(make)
    if more == "--stratify":
        more += " --from-path {label}-* "
    line = f"build in -o out {HALVES} {more}".replace("--tile 8", "--tile 32" if make is resized else "--tile 8")
    shown = ok(line)
    assert words in shown and " in 12 groups " in shown and not parted()
    assert not any(b"Doe" in content for content in all_bytes().values())
    ok("verify out --deep")


@pytest.mark.slow
def test_through_the_real_graph_a_row_without_links_keeps_its_split_and_none_is_encoded_twice():
    twelve_pairs(resized)
    for number in range(12, 40):
        resized(number, 0)
    with patch.object(part_file, "add_record", wraps=part_file.add_record) as made:
        ok(f"build in -o out {HALVES}")
    by_hash = {name: split_by_hash(name, (("train", 0.5), ("val", 0.5))) for name in split_of()}
    moved = [name for name, split in split_of().items() if split != by_hash[name]]
    assert made.call_count == 52 and moved and all(int(name.partition("-")[0]) < 12 for name in moved)
    ok(f"build in -o pool {HALVES} --workers 2")
    ok(f"build in -o none {HALVES} --keep-together none")
    assert manifest("pool")["id"] == manifest()["id"] and split_of("none") == by_hash


def test_a_function_that_reads_the_split_sees_the_one_that_the_row_ends_in():
    twelve_pairs(identical)
    write("f.py", "def f(pixels, row):\n    return pixels * 0 + (row['split'] == 'val')\n")
    ok(f"build in -o out {HALVES} --map-image f.py:f")
    assert [{row["image"].max() for row in rows("out", split)} for split in ("train", "val")] == [{0}, {1}]


@pytest.mark.parametrize("first", ["", HALVES])
def test_a_dataset_that_is_split_again_keeps_its_patients_together(first):
    twelve_pairs(patients)
    ok(f"build in -o first {first}")
    ok("reshard first -o copy --shards 2")
    ok("build train=copy -o out --split a=0.3,b=0.3,c=0.4")
    assert not parted()


def test_groups_of_a_column_that_was_not_stored_are_inherited():
    pictures(*(f"{n // 2}-{n}.png" for n in range(40)))
    write("t.csv", "image,visit\n" + "".join(f"{n // 2}-{n}.png,v{n // 2}\n" for n in range(40)))
    ok(f"build t.csv -o first {HALVES} --keep-together visit --select image")
    assert "the groups of their dataset" in ok("build train=first -o out --split a=0.5,b=0.5") and not parted()


def test_a_group_that_is_too_large_stops_the_build_and_the_work_is_kept():
    for number in range(30):
        frame = np.array(scene(0))
        frame[0, 0] = number
        save(f"in/frame{number}.png", frame)
    error = fails(f"build in -o out {HALVES}")
    assert "has 30, linked by their looks" in error and "frame0.png" in error and "--keep-together none" in error
    assert "Reused 30 of 30" in ok(f"build in -o out {HALVES} --keep-together none")


@pytest.mark.parametrize("rows_sampled", [1000, 5])
def test_a_repeating_column_of_patients_needs_a_choice(rows_sampled, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", rows_sampled)
    pictures(*(f"{n % 10}-{n}.png" for n in range(30)))
    lines = [f"{n % 10}-{n}.png,P{n % 10}\n" for n in range(30)]
    write("t.csv", "image,Patient ID\n" + "".join(lines))
    assert "--keep-together none" in fails(f"build t.csv -o out {HALVES}")
    ok(f"build t.csv -o out {HALVES} --keep-together 'patient id'")
    assert not parted()
    write("once.csv", "image,Patient ID\n" + "".join(lines[:10] * 2))
    ok(f"build once.csv -o once {HALVES}")


def test_a_patient_in_a_named_split_too_stops_the_build():
    pictures(*(f"{n}.png" for n in range(24)))
    lines = [f"{n}.png,p{n // 2},{'test' if n < 3 else 'train'}\n" for n in range(24)]
    write("t.csv", "image,patient,split\n" + "".join(lines))
    assert "as 3.png is to 2.png" in fails(f"build t.csv -o out {HALVES} --keep-together patient")
    ok(f"build train=t.csv -o out {HALVES} --keep-together patient")


@pytest.mark.parametrize("append", ["", "--append"])
def test_a_new_image_that_would_join_two_old_splits_is_left_out(append):
    for number in range(12):
        resized(number, 0)
    old = [f"in/{number}-0.jpg,p{number}\n" for number in range(12)]
    write("t.csv", "image,patient\n" + "".join(old))
    line = f"build t.csv -o out {HALVES} --keep-together patient --update"
    ok(line)
    before = split_of()
    one, other = (next(n for n in range(12) if before[f"in/{n}-0.jpg"] == split) for split in ("train", "val"))
    resized(one, 1), resized(50, 0), resized(other, 2)
    new = [f"in/{one}-1.jpg,p{other}\n", f"in/50-0.jpg,p{other}\n", f"in/{other}-2.jpg,new\n"]
    write("t.csv", "image,patient\n" + "".join(new if append else old + new))
    assert "2 added, 0 removed" in ok(f"{line} {append}")
    assert split_of() == before | {"in/50-0.jpg": "val", f"in/{other}-2.jpg": "val"}
    assert [(row["file"], "two splits" in row["reason"]) for row in rejects()] == [(f"in/{one}-1.jpg", True)]


def test_old_records_that_leak_already_stop_an_update():
    twelve_pairs(resized)
    ok(f"build in -o out {HALVES} --keep-together none")
    before, line = split_of(), f"build in -o out {HALVES} --update --overwrite"
    assert parted() and "are linked by their looks" in fails(line)
    resized(20, 0)
    ok(line, "--duplicates", "keep")
    assert before.items() < split_of().items()


def test_an_append_to_a_dataset_of_an_earlier_release_finds_its_groups_in_the_records():
    for number in range(16):
        resized(number, 0)
    write("t.csv", "image,label,patient\n" + "".join(f"in/{n}-0.jpg,{n % 2},00{n}\n" for n in range(16)))
    line = f"build t.csv -o out {HALVES} --keep-together patient --stratify"
    ok(line)
    for path in Path("out/catalogue").iterdir():
        pq.write_table(pq.read_table(path).drop_columns(["look", "links", "row_hash", "tally"]), path)
    for number in range(8):
        resized(number, 1), save(f"in/{number + 8}-1.jpg", scene(100 + number))
    batch = [f"in/{n}-1.jpg,{n % 2},{f'00{n}' if n >= 8 else 500 + n}\n" for n in range(16)]
    write("t.csv", "image,label,patient\n" + "".join(batch))
    ok(line, "--update", "--append")
    assert len(split_of()) == 32 and not parted()


def with_one_leak():
    class_folders("in/train", each=10)
    pictures("in/val/cat/a.png", "in/val/dog/b.png")
    shutil.copy("in/train/cat/3.png", "in/val/cat/again.png")


@pytest.mark.parametrize("more", ["", "--workers 2", "--split train=0.5,test=0.5", "--tile 8"])
def test_a_training_copy_of_a_held_out_file_is_left_out_and_listed(more, monkeypatch):
    monkeypatch.setattr(survey, "_RECORDS_IN_A_PARTITION", 7)
    with_one_leak()
    assert "as duplicates or leaks" in ok(f"build in -o out {more}")
    assert {row["file"].partition("#")[0] for row in rejects()} == {"train/cat/3.png"}
    assert "val/cat/again.png" in rejects()[0]["reason"] and not any("train/cat/3" in name for name in split_of())
    lines = csv.DictReader(Path("out/duplicates.csv").read_text().splitlines())
    assert {(line["file"].partition("#")[0], line["kept"]) for line in lines} == {
        ("train/cat/3.png", "no"),
        ("val/cat/again.png", "yes"),
    }
    assert sum(open_dataset("out", list(records())).class_counts) == sum(records().values())
    assert "up to date" in ok(f"build in -o out {more}") and "OK" in ok("verify out --deep")


def test_the_boxes_of_a_leak_are_listed_too():
    for split, seeds in (("train", range(11)), ("val", [0])):
        for seed in seeds:
            save(f"in/{split}/{seed}.png", noise(seed))
        boxes = [(number, 1, [1, 1, 4, 4]) for number in range(1, len(seeds) + 1)]
        coco(f"in/{split}/_annotations.coco.json", [(f"{seed}.png", 16, 12) for seed in seeds], boxes, ["cat"])
    ok("build in -o out")
    assert [manifest()["boxes"][name] for name in ("read", "written", "dropped")] == [12, 11, 1]


def test_over_a_tenth_of_train_stops_the_build():
    with_one_leak()
    shutil.copy("in/train/cat/4.png", "in/val/cat/more.png")
    ok("build in -o tenth")
    shutil.copy("in/train/cat/5.png", "in/val/cat/most.png")
    assert "3 of the 20 training rows" in fails("build in -o out")
    assert "Reused 25 of 25" in ok("build in -o out --duplicates keep")


def test_an_update_removes_the_old_training_copy_and_an_append_leaves_out_the_new_one():
    with_one_leak()
    shutil.move("in/val/cat/again.png", save("batch/cat/again.png", noise(0)))
    ok("build in -o out"), ok("build in -o appended")
    ok("build val=batch -o appended --update --append")
    assert records("appended") == {"train": 20, "val": 2} and rejects("appended")[0]["file"] == "cat/again.png"
    shutil.copy("batch/cat/again.png", "in/val/cat")
    ok("build in -o out --update")
    assert records() == {"train": 19, "val": 3}


def test_an_append_stops_if_old_records_leak():
    with_one_leak()
    ok("build in -o out --duplicates keep")
    save("batch/cat/new.png", noise(77))
    assert "can remove neither" in fails("build batch -o out --update --append")


def parquet_files(*names):
    for place, name in enumerate(names):
        image = save("x.png", noise(place)).read_bytes()
        pd.DataFrame({"image": [image], "label": ["a"]}).to_parquet(write(f"in/{name}-00000-of-00001.parquet", ""))


@pytest.mark.parametrize("name", ["holdout", "hold_out", "held-out"])
def test_holdout_is_a_split(name):
    parquet_files("train", "validation", name)
    ok("build in -o out")
    assert records() == {"train": 1, "validation": 1, name.replace("_", "").replace("-", ""): 1}


@pytest.mark.parametrize("line", ["in", "in/*.parquet", "pets --from-path {label}.*.png", "pets/**/*.png", "pets/*"])
def test_what_lies_beside_train_without_a_split_stops_the_build(line):
    parquet_files("train", "validation", "external")
    pictures(*(f"pets/{folder}/{name}.1.png" for folder in ("train", "val", "external") for name in ("cat", "dog")))
    assert "external" in fails(f"build {line} -o out")


def test_reshard_knows_holdout_and_stops_at_other_names():
    for name in ("train", "holdout"):
        write_records(f"in/{name}.tfrecord", [{"number": [1]}])
    ok("reshard in -o out")
    assert records() == {"holdout": 1, "train": 1}
    write_records("in/external.tfrecord", [{"number": [1]}])
    assert "external.tfrecord names no split" in fails("reshard in -o other")


@pytest.mark.parametrize(
    ("column", "yes"), [("is_valid", "validation"), ("test", "test"), ("in_test_set", "test"), ("is_training", "train")]
)
def test_a_column_that_answers_yes_or_no_may_hold_the_splits(column, yes):
    pictures(*(f"{n}.png" for n in range(4)))
    write("t.csv", f"image,label,{column}\n" + "".join(f"{n}.png,a,{n == 3}\n" for n in range(4)))
    paste(fails("build t.csv -o out"))
    assert records()[yes] == 1 and sum(records().values()) == 4 and len(records()) == 2


def test_the_folders_of_a_tables_paths_give_splits_unless_they_are_its_classes():
    pictures("data/train/a.png", "data/train/b.png", "data/test/c.png", "data/bus/d.png")
    write("t.csv", "image,label\ndata/train/a.png,x\ndata/train/b.png,y\ndata/test/c.png,x\n")
    ok("build t.csv -o out")
    assert records() == {"test": 1, "train": 2}
    write("v.csv", "image,label\ndata/train/a.png,train\ndata/bus/d.png,bus\n")
    ok("build v.csv -o vehicles")
    write("m.csv", "image,label\ndata/train/a.png,x\ndata/bus/d.png,y\n")
    assert "data/bus/d.png" in fails("build m.csv -o mixed")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "image,label,split\ncat/0.png,cat,train\ncat/1.png,cat,test\ndog/2.png,dog,train\n"),
        ("test.txt", "cat/0.png\ndog/1.png\n"),
        ("meta/partition.csv", "image,is_valid\ncat/0.png,0\ncat/1.png,1\ndog/2.png,0\n"),
    ],
)
def test_a_file_of_splits_beside_class_folders_stops_the_build(name, text):
    class_folders()
    write(f"in/{name}", text)
    error = fails("build in -o out")
    assert name in error
    ok("build train=in -o out")
    assert records() == {"train": 12}


def test_the_rows_that_a_function_makes_of_one_stay_together():
    for number in range(16):
        save(f"in/{number}.png", noise(number, 16, 16))
    code = "import numpy, PIL.Image\ndef f(row):\n    pixels = numpy.asarray(PIL.Image.open('in/' + row['image']))\n"
    write("f.py", code + "    return [{'image': pixels[n:n + 8], 'of': int(row['image'][:-4])} for n in (0, 8)]\n")
    assert "32 records in 16 groups" in ok(f"build in -o out {HALVES} --map f.py:f")
    assert not {row["of"] for row in rows(split="train")} & {row["of"] for row in rows(split="val")}


@pytest.mark.parametrize("more", ["--append", "", "--append --tile 32"])
def test_a_batch_may_use_the_names_of_the_last_one(more):
    line = f"build t.csv -o out {HALVES} --keep-together patient --update --max-removed 100%"
    for night in range(2):
        for number in range(12):
            save(f"in/{number}.png", scene([night, number], 64))
        patient = [f"p{night}{number // (3 if night else 2)}" for number in range(12)]
        write("t.csv", "image,patient\n" + "".join(f"in/{number}.png,{patient[number]}\n" for number in range(12)))
        ok(line, *more.removeprefix("--append" * (not night)).split())
    each_night = 48 if "--tile" in more else 12
    assert sum(records().values()) == each_night * (2 if more else 1)
    assert manifest()["groups"]["groups"] == (10 if more else 4)
    assert not {row["patient"] for row in rows(split="train")} & {row["patient"] for row in rows(split="val")}


def test_a_record_is_left_out_if_the_file_that_it_was_made_from_is_held_out():
    for number in range(24):
        resized(number, 0)
    ok("build in -o small --resize 16")
    Path("held").mkdir()
    shutil.copy("in/3-0.jpg", "held/x.jpg")
    ok("build train=small test=held -o out --resize 16")
    assert records() == {"train": 23, "test": 1} and [row["file"] for row in rejects()] == ["3-0.jpg"]


@pytest.mark.parametrize("in_a_partition", [2, 1000])
def test_a_dicom_patient_in_two_named_splits_stops_the_build(in_a_partition, monkeypatch):
    monkeypatch.setattr(survey, "_RECORDS_IN_A_PARTITION", in_a_partition)
    for number in range(12):
        patients(number, 0)
    patients(3, 1)
    Path("test").mkdir()
    shutil.move("in/3-1.dcm", "test")
    assert "as 3-0.dcm is to 3-1.dcm" in fails("build train=in test -o out")
    ok("build train=in test -o out --duplicates keep")


def visits(name, numbers, column, value_of):
    for number in numbers:
        resized(number, 0)
    return write(name, f"image,label,{column}\n" + "".join(f"in/{n}-0.jpg,a,v{value_of(n)}\n" for n in numbers))


def test_new_rows_beside_a_dataset_join_its_groups_or_stop():
    ok(f"build -o first {HALVES} --keep-together site", visits("a.csv", range(16), "site", lambda n: n % 8))
    visits("b.csv", range(16, 32), "site", lambda n: n % 8)
    paste(fails(f"build train=first b.csv -o out {HALVES}"))
    assert not {row["site"] for row in rows(split="train")} & {row["site"] for row in rows(split="val")}


def test_a_patient_who_first_repeats_in_a_batch_joins_the_old_record():
    ok(f"build -o out {HALVES}", visits("a.csv", range(12), "patient", lambda n: n))
    line = f"build {visits('b.csv', range(12, 24), 'patient', lambda n: n - 12)} -o out {HALVES} --update --append"
    assert "--keep-together patient" in fails(line)
    ok(line, "--keep-together", "patient")
    assert sum(records().values()) == 24
    assert not {row["patient"] for row in rows(split="train")} & {row["patient"] for row in rows(split="val")}


def test_another_spelling_of_a_split_moves_no_record():
    for number in range(16):
        resized(number, 0)
    ok(f"build in -o out {HALVES}")
    before = split_of()
    ok("build in -o out --split train=0.9,validation=0.1 --update --overwrite")
    assert split_of() == before


def test_tables_of_one_name_take_their_splits_from_their_folders():
    pictures("train/a.png", "valid/b.png")
    ok("build -o out", write("train/rows.csv", "image\na.png\n"), write("valid/rows.csv", "image\nb.png\n"))
    assert records() == {"train": 1, "valid": 1}


@pytest.mark.parametrize("source", ["in", "labels.csv"])
def test_file_names_that_start_with_their_splits_stop_the_build(source):
    files = [f"in/{split}_{number}.png" for split in ("train", "test") for number in range(3)]
    for seed, file in enumerate(files):
        save(file, noise(seed))
    write("labels.csv", "image,label\n" + "".join(f"{file},a\n" for file in files))
    assert "--from-path '{split}*'" in fails(f"build {source} -o out")
    ok(f"build {source} -o out --from-path '{{split}}*'")
    assert sorted(by_name(split="test")) == [file.removeprefix(f"{source}/") for file in files[3:]]
    assert "6 records" in ok(f"build train={source} -o all")
