"""--update keeps ids and splits, and decodes only what is new."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from detection import coco
from helpers import (
    ROOT,
    all_bytes,
    by_name,
    class_folders,
    every_kind,
    examples,
    fails,
    flat,
    manifest,
    noise,
    ok,
    rows,
    save,
    shard_bytes,
    shards,
    top_bytes,
    write,
)
from PIL import Image
from shardwright.pipeline import build, plan
from shardwright.pipeline.graph import whole_job
from shardwright.reader import open_dataset
from shardwright.records import catalogue
from shardwright.transforms.core import files
from shardwright.transforms.images import kernel

BUILD = "build in -o out --resize 8 --split train=0.6,val=0.4 --stratify --shards 2"


@pytest.fixture
def decoded(monkeypatch):
    """The files that builds decode from here on."""
    seen, decode = [], kernel.decode

    def spy(data, *more):
        seen.append(data)
        return decode(data, *more)

    monkeypatch.setattr(kernel, "decode", spy)
    return seen


def split_by_pixels(folder="out"):
    return {row["image"].tobytes(): split for split in manifest(folder)["splits"] for row in rows(folder, split)}


def change_the_input():
    class_folders(classes=["ant"], each=5, width=20)
    os.rename("in/cat/0.png", "in/dog/was-a-cat.png")
    os.rename("in/dog/1.png", "in/dog/renamed.png")
    os.remove("in/dog/2.png")


CHANGES = {"added": 5, "removed": 1, "relabelled": 1, "renamed": 2, "reused": 19}


@pytest.mark.parametrize("flags", ["", "--compression gzip", "--workers 2"])
def test_ids_and_splits_are_kept_and_only_new_images_are_decoded(flags, decoded):
    class_folders(each=10)
    ok(f"{BUILD} {flags}")
    before = split_by_pixels()
    change_the_input()
    assert "--update brings it up to date" in fails(f"{BUILD} {flags}")
    untouched = all_bytes()
    assert "5 added, 1 removed, 1 relabelled, 2 renamed, 19 reused" in ok(f"{BUILD} {flags} --update --dry-run")
    assert all_bytes() == untouched
    decoded.clear()
    assert "5 added, 1 removed, 1 relabelled, 2 renamed, 19 reused" in ok(f"{BUILD} {flags} --update")
    assert len(decoded) == (0 if "workers" in flags else 5)
    after = split_by_pixels()
    assert len(before.items() & after.items()) == 19 and len(after) == 24
    assert open_dataset("out", "val").class_names == ["cat", "dog", "ant"]
    assert open_dataset("out", "val").class_counts[2] == 2
    assert by_name()["dog/was-a-cat.png"]["image/class/label"] == [1]
    ok("verify out --deep")
    assert "up to date" in ok(f"{BUILD} {flags} --update") and "up to date" in ok(f"{BUILD} {flags}")


def test_a_copy_of_the_input_is_known_by_its_content(decoded):
    class_folders(each=5)
    build("in", "out", resize=8)
    written = shard_bytes()
    shutil.copytree("in", "copy")
    decoded.clear()
    assert build("copy", "out", resize=8, update=True).up_to_date
    assert not decoded and shard_bytes() == written


def test_unchanged_files_are_not_even_read(monkeypatch):
    class_folders(each=5)
    ok("build in -o out")
    save("in/cat/new.png", flat(1))
    read, paths = files.read, []
    monkeypatch.setattr(files, "read", lambda ref: paths.append(ref.name) or read(ref))
    ok("build in -o out --update")
    assert set(paths) == {"cat/new.png"}


def test_an_update_gives_the_records_of_a_build_for_every_kind(decoded):
    line = f"build {every_kind()} --resize 6 --fit pad"
    ok(f"{line} -o out")
    save("masks/3.png", noise(99, 13, 9, 1) % 3)
    write("all.jsonl", Path("all.jsonl").read_text().replace('"score": 4.5', '"score": 9'))
    decoded.clear()
    assert "0 added, 0 removed, 2 relabelled, 0 renamed, 10 reused" in ok(f"{line} -o out --update")
    assert not decoded
    ok(f"{line} -o fresh")
    assert shard_bytes() == shard_bytes("fresh")


def test_corrected_boxes_follow_an_image_that_is_not_decoded(decoded):
    exif = Image.Exif()
    exif[274] = 6
    save("a.jpg", noise(0, 32, 64), exif=exif)
    line = "build c.json --resize 24 --instance-masks"
    for left, flags in ((8, "-o out"), (20, "-o fresh"), (20, "-o out --update")):
        square = {"segmentation": [[left, 8, 40, 8, 40, 24, left, 24]]}
        coco("c.json", [("a.jpg", 64, 32)], [(1, 1, [left, 8, 40 - left, 16], square)])
        decoded.clear()
        shown = ok(f"{line} {flags}")
    assert "1 relabelled" in shown and not decoded and shard_bytes() == shard_bytes("fresh")


def test_a_changed_function_is_run_again():
    class_folders(each=2)
    build("in", "out", map_image=lambda pixels, row: pixels * 0)
    assert build("in", "out", map_image=lambda pixels, row: pixels * 0 + 1, update=True).changes["reused"] == 0
    assert {row["image"].max() for row in rows()} == {1}


def test_a_damaged_old_record_is_encoded_again():
    class_folders(each=3)
    ok("build in -o out")
    whole = shard_bytes()
    write(shards()[0], shards()[0].read_bytes().replace(b"IDAT", b"IDAX", 1))
    assert "5 reused" in ok("build in -o out --update") and shard_bytes() == whole


def test_a_dataset_without_a_catalogue_keeps_its_ids_and_splits():
    class_folders(each=10)
    ok(BUILD)
    before = split_by_pixels()
    change_the_input()
    write("out/catalogue/val-00000-of-00002.parquet", "damaged")
    assert "Delete that file" in fails(f"{BUILD} --update")
    os.remove("out/catalogue/val-00000-of-00002.parquet")
    assert "5 added, 1 removed, 1 relabelled, 2 renamed, 0 reused" in ok(f"{BUILD} --update")
    assert len(before.items() & split_by_pixels().items()) == 19


def test_a_dataset_of_the_release_is_updated():
    shutil.copytree(ROOT / "tests/format-1", "out")
    classes = open_dataset("out").class_names
    for number, row in enumerate(rows()):
        save(f"in/{classes[row['label']]}/{number}.png", row["image"])
    save("in/0-first/new.png", flat(1))
    ok("build in -o out --update --overwrite")
    assert open_dataset("out").class_names == [*classes, "0-first"] and manifest()["update"]["added"] < len(rows())


@pytest.mark.parametrize("flags", ["", "--compression gzip"])
def test_a_full_disk_leaves_the_old_dataset_with_its_ids_and_splits(flags, monkeypatch):
    class_folders(each=10)
    ok(f"{BUILD} {flags}")
    before = split_by_pixels()
    change_the_input()

    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(catalogue, "write", no_room)
        assert "No space" in fails(f"{BUILD} {flags} --update")
    assert split_by_pixels() == before and "OK" in ok("verify out")
    save("in/bee/0.png", flat(7))
    assert "6 added" in ok(f"{BUILD} {flags} --update --dry-run") and "6 added" in ok(f"{BUILD} {flags} --update")
    assert len(before.items() & split_by_pixels().items()) == 19
    assert open_dataset("out", "val").class_names == ["cat", "dog", "ant", "bee"]


def test_other_options_are_refused():
    class_folders(each=10)
    ok(f"{BUILD} --update")
    assert "other values of --resize" in fails(BUILD.replace("--resize 8", "--update"))


def test_an_edited_image_and_a_new_copy_stay_in_the_old_split():
    class_folders(each=10)
    ok(BUILD)
    names = list(by_name("out", "val"))
    for number, name in enumerate(names):
        shutil.copy(f"in/{name}", f"in/cat/copy{number}.png")
        save(f"in/{name}", flat(number))
    ok(f"{BUILD} --update")
    assert by_name("out", "val").keys() == {*names, *(f"cat/copy{number}.png" for number in range(8))}


def test_a_split_that_the_input_names_wins_with_a_warning():
    class_folders("in/train", each=3)
    save("in/val/cat/v.png", flat(1))
    ok("build in -o out")
    os.rename("in/train/dog", "in/val/dog")
    assert "3 old images are now in another split" in ok("build in -o out --update")


@pytest.mark.parametrize("flags", ["", "--stratify"])
def test_new_rows_join_their_groups(flags):
    def table(patients):
        for number in range(len(patients)):
            save(f"{number}.png", flat(number))
        write("m.csv", "path,label,patient\n" + "".join(f"{n}.png,{n % 2},{p}\n" for n, p in enumerate(patients)))

    line = f"build m.csv -o out --split train=0.5,val=0.5 --keep-together patient --update {flags}"
    table(range(12))
    ok(line)
    before = {each["patient"][0] for each in examples("out", "val")}
    table([*range(100, 112), *range(100, 112)])
    ok(line)
    assert sorted(each["patient"][0] - 100 for each in examples("out", "val")) == sorted([*before] * 2)
    table([1] * 24)
    assert "linked by the column 'patient'" in fails(line)


def test_labels_takes_a_dataset():
    class_folders(classes=["ant", "cat", "dog"], each=1)
    ok("build in -o first")
    shutil.rmtree("in/ant")
    ok("build in -o out --labels first")
    assert sorted(row["label"] for row in rows()) == [1, 2]


@pytest.mark.slow
def test_replayed_bundles_change_nothing_in_an_update():
    class_folders(each=10)
    build("in", "out", duplicates="drop")
    shutil.copytree("out", "once")
    change_the_input()
    shutil.copy("in/cat/1.png", "in/cat/again.png")
    build("in", "once", update=True, duplicates="drop")
    job = plan("in", "out", update=True, duplicates="drop")
    whole_job(job, FnApiRunner(bundle_repeat=1), PipelineOptions([])).run()
    assert top_bytes() == top_bytes("once")


def test_new_shares_do_not_move_old_images_and_that_is_said():
    class_folders(each=10)
    ok(BUILD)
    assert "only new ones follow the new --split" in ok(
        BUILD.replace("0.6,val=0.4", "0.9,val=0.1"), "--update", "--overwrite"
    )
    assert "--update leaves each old image" in fails(
        BUILD.replace("val=0.4", "val=0.2,test=0.2"), "--update", "--overwrite"
    )


def test_the_same_bytes_in_another_shape_are_not_reused():
    values = np.stack([noise(number, 600, 400, 1) for number in range(4)]).reshape(4, 400, 600)
    np.save("x.npy", values)
    ok("build x.npy -o out --column x=image --resize 3")
    np.save("x.npy", values.reshape(4, 600, 400))
    ok("build x.npy -o out --column x=image --resize 3 --update")
    ok("build x.npy -o fresh --column x=image --resize 3")
    assert shard_bytes() == shard_bytes("fresh")
