"""Versions: readers that stay open, tags, pruning, restoring, and the differences between two datasets."""

import errno
import json
import os
import pickle
import re
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    ROOT,
    all_bytes,
    cut_in_half,
    examples,
    fails,
    flat,
    manifest,
    ok,
    rejects,
    rows,
    run,
    save,
    shards,
    top_bytes,
    write,
)
from shardwright.pipeline import build
from shardwright.pipeline.locking import alone_in
from shardwright.reader import ShardwrightError, open_dataset
from shardwright.reader.differences import CHANGES
from shardwright.records import committing

UPDATE = "build in -o out --update --encoding raw --shards 2"


def add(*numbers, folder="in/cat"):
    for number in numbers:
        save(f"{folder}/{number}.png", flat(number))


def values(rows):
    return sorted(int(np.asarray(row["image"]).max()) for row in rows)


def listed(path="out"):
    return {each["version"]: each for each in json.loads(ok(f"versions {path} --json"))["versions"]}


def grow(times, first=100):
    for number in range(first, first + times):
        add(number)
        ok(UPDATE)


@pytest.fixture(autouse=True)
def first_version():
    add(1, 2, 3), add(4, 5, 6, folder="in/dog")
    return ok(UPDATE)


def test_a_dataset_that_was_built_once_is_a_plain_folder(first_version):
    assert all_bytes() == top_bytes() and sorted(Path("out").glob(".*")) == []
    assert f"Version 1 has the id {open_dataset('out').id}, and lies in out\n" in first_version
    assert list(listed()) == [1] and values(open_dataset("out@1")) == [1, 2, 3, 4, 5, 6]


def test_each_version_is_a_plain_dataset_and_the_top_shows_the_newest():
    first = all_bytes()
    add(7)
    folder = re.search(r"Version 2 .* lies in (.*)", ok(UPDATE))[1]
    assert all_bytes(folder) == top_bytes() and all_bytes(listed()[1]["folder"]) == first
    assert len(examples(folder)) == len(examples()) == 7 and open_dataset(folder).version == 2
    assert all(shard.samefile(Path(folder, shard.name)) for shard in shards())
    assert (listed()[2]["parent"], listed()[2]["id"]) == (1, open_dataset("out").id)
    assert listed()[2]["changes"]["added"] == 1 and "1 added" in ok("versions out")


@pytest.mark.parametrize("earlier_updates", [0, 1])
@pytest.mark.parametrize("way", ["iterating", "indexing", "to_tf", "pickled"])
def test_a_reader_stays_on_its_version_until_that_is_pruned(way, earlier_updates):
    grow(earlier_updates)
    dataset = open_dataset("out")
    expected, as_tf, pickled = values(dataset), dataset.to_tf(), pickle.dumps(dataset)
    for _ in range(60):  # After this, it reads by the catalogue.
        dataset[0]
    start = {
        "iterating": lambda: iter(dataset),
        "indexing": lambda: (dataset[number] for number in range(len(dataset))),
        "to_tf": lambda: iter(as_tf),
        "pickled": lambda: iter(pickle.loads(pickled)),
    }[way]
    reading = start()
    read = [next(reading)]
    grow(2, first=110)
    assert values([*read, *reading]) == values(start()) == expected and dataset.version == 1 + earlier_updates
    grow(1, first=120)
    with pytest.raises((ShardwrightError, tf.errors.OpError), match="was pruned"):
        list(start())


@pytest.mark.parametrize("way", ["python", "to_tf"])
@pytest.mark.slow
def test_a_long_shard_goes_on_where_it_was_when_the_top_changes(way):
    for count in (300, 301):
        np.save("x.npy", np.arange(count, dtype=np.uint8)[:, None, None, None].repeat(200, 1).repeat(200, 2))
        ok("build x.npy -o", "lo[n]g", "--update", "--encoding", "raw", "--shards", 1, "--seed", count)
        if count == 300:
            dataset = open_dataset("lo[n]g")
            expected = [int(row["image"].max()) for row in dataset]
            reading = iter(dataset.to_tf() if way == "to_tf" else dataset)
            read = [next(reading) for _ in range(50)]
    assert [int(np.max(row["image"])) for row in [*read, *reading]] == expected


def test_the_id_depends_on_no_path_or_time_and_an_update_that_changes_nothing_makes_no_version():
    shutil.copytree("in", "moved")
    assert build("moved", "other", encoding="raw", shards=2).id == open_dataset("out").id
    before = all_bytes()
    for path in Path("in").rglob("*.png"):
        path.touch()
    for source in ("in", "moved", "moved --append"):
        assert "is up to date" in ok(UPDATE.replace(" in ", f" {source} ")) and all_bytes() == before
    assert build("moved", "other", encoding="raw", shards=3, overwrite=True).id != open_dataset("out").id


def test_a_batch_that_was_appended_before_makes_no_version():
    add(7, folder="batch/cat")
    for source in ("batch", "in", "batch"):
        ok(UPDATE.replace(" in ", f" {source} "), "--append")
    assert list(listed()) == [1, 2]


def test_a_new_reject_is_a_change():
    write("in/cat/torn.png", "torn")
    ok(UPDATE, "--max-bad", 1)
    assert [each["id"] for each in listed().values()] == [open_dataset("out").id] * 2 and len(rejects()) == 1


def test_only_the_newest_and_the_tagged_stay():
    ok("versions out --tag first")
    grow(4)
    assert list(listed()) == [1, 3, 4, 5] and listed()[1]["tags"] == ["first"]
    assert "was pruned" in fails("verify out@2") and "no version '9'" in fails("versions out@9")
    ok("versions out@3 --tag paper")
    assert "never moves" in fails("versions out --tag paper") and "cannot be a tag" in fails(
        "versions out --tag 7", status=2
    )
    ok("build in -o out --overwrite --resize 4")
    assert list(listed()) == [1, 3, 6] and len(open_dataset("out@paper")) == 8
    assert len(list(Path("out/.versions").glob("*-*"))) == 3


def test_a_command_with_nothing_to_do_prunes_only_when_asked():
    grow(2)
    ok(UPDATE.replace(" --update", ""))
    assert list(listed()) == [1, 2, 3]
    ok(UPDATE, "--keep-versions", 1)
    assert list(listed()) == [3]


def test_an_image_can_be_erased_from_every_version():
    ok("versions out --tag first")
    Path("in/cat/2.png").unlink()
    ok("versions out --untag first")
    ok(UPDATE, "--keep-versions", 1)
    assert not any(flat(2).tobytes() in content for content in all_bytes().values())


def test_a_restore_is_a_new_version_that_an_update_builds_on():
    first = top_bytes()
    grow(2)
    assert "Restored version 1 as version 4" in ok("versions out@1 --restore")
    assert top_bytes() == first and list(listed()) == [1, 2, 3, 4] and listed()[4]["restored"] == 1
    assert "already the same" in ok("versions out@1 --restore") and "needs a version" in fails(
        "versions out --restore", status=2
    )
    assert "2 added" in ok(UPDATE) and list(listed()) == [3, 4, 5]


def test_a_version_is_named_wherever_a_dataset_is_read():
    ok("versions out --tag paper")
    add(7, folder="in/ant")
    ok(UPDATE)
    for number, line in enumerate(["build out@1", "reshard out@paper", "export out@1 --to folders"]):
        assert "6 records" in ok(f"{line} -o copy{number}")
    assert "6 records" in ok("verify out@1 --deep") and "ant" not in ok("info out@paper --stats")
    ok("report out@1 -o page.html")
    assert "ant" in fails("build in -o other --labels out@1")
    assert "never changes" in fails("build in -o out@1", status=2) and "both" in fails("build out@1 -o out", status=2)
    shutil.copytree("copy0", "out@2")
    assert len(open_dataset("out@2")) == 6


def test_a_damaged_top_is_shown_again_and_a_lost_folder_is_made_again():
    grow(1)
    whole = top_bytes()
    shards()[0].unlink()
    assert run("verify out").status == 1 and len(rows()) == 7
    assert "up to date" in ok(UPDATE) and top_bytes() == whole
    shutil.rmtree(listed()[2]["folder"])
    dataset = open_dataset("out")
    grow(1, first=110)
    assert len(values(dataset)) == len(values(open_dataset("out@2"))) == 7


def test_a_disk_without_hard_links_gets_copies(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    grow(1)
    assert [len(open_dataset(name)) for name in ("out@1", "out")] == [6, 7] and "OK" in ok("verify out")


@pytest.mark.parametrize("released", ["format-1", "format-2", "format-3"])
def test_an_earlier_releases_dataset_becomes_version_1(released):
    shutil.copytree(ROOT / "tests" / released, "old")
    dataset, before = open_dataset("old"), all_bytes("old")
    ok("build in -o old --overwrite --keep-versions 2")
    assert all_bytes(listed("old")[1]["folder"]) == before and len(list(dataset)) == len(open_dataset("old@1"))
    assert json.loads(ok("diff old@1 old --json"))["counts"]["added"] == 6


def test_diff_names_each_file_with_its_labels_and_splits():
    lines = [
        "0.png,cat,train",
        "1.png,cat,train",
        "2.png,cat,train",
        "3.png,dog,train",
        "4.png,dog,val",
        "5.png,dog,val",
    ]
    add(*range(8), folder=".")
    ok("build -o old", write("t.csv", "\n".join(["image,label,split", *lines])))
    lines[:5] = ["7.png,cat,train", "1.png,dog,train", "2.png,cat,train", "3.png,dog,val", "renamed.png,dog,val"]
    Path("4.png").rename("renamed.png")
    save("2.png", flat(99))
    ok("build -o new --shards 2", write("t.csv", "\n".join(["image,label,split", *lines])))
    ok("reshard new -o copy --shards 1")
    assert sorted(ok("diff old copy").splitlines()) == [
        "1 added, 1 removed, 1 relabelled, 1 edited, 2 moved.",
        "added       7.png (train: cat)",
        "edited      2.png (train: cat) -> (train: cat)",
        "moved       3.png (train: dog) -> (val: dog)",
        "moved       4.png (val: dog) -> renamed.png (val: dog)",
        "relabelled  1.png (train: cat) -> (train: dog)",
        "removed     0.png (train: cat)",
    ]
    found = json.loads(ok("diff old new --json"))
    assert found["files"][0] == {
        "change": "added",
        "old": None,
        "new": {"file": "7.png", "labels": ["cat"], "split": "train"},
    }
    assert "same files and labels" in ok("diff new copy") and json.loads(ok("diff new new --json"))["files"] == []
    shutil.rmtree("old/catalogue")
    assert json.loads(ok("diff old new --json"))["counts"] == found["counts"]


def test_an_update_that_names_only_a_new_batch_stops():
    add(7, folder="batch/cat")
    assert "add --append" in fails(UPDATE.replace(" in ", " batch ")) and list(listed()) == [1]


def test_an_append_from_a_reused_folder_keeps_both_images_of_a_name():
    for path in Path("in").rglob("*.png"):
        save(path, flat(10 + int(path.stem)))
    assert "6 added, 0 removed" in ok(UPDATE, "--append")
    assert json.loads(ok("diff out@1 out --json"))["counts"] == dict.fromkeys(CHANGES, 0) | {"added": 6}


def test_an_append_keeps_the_record_whose_new_row_is_bad():
    save("masks/1.png", np.eye(8, dtype=np.uint8))
    write("t.csv", "image,mask\nin/cat/1.png,masks/1.png\nin/cat/2.png,masks/1.png\n")
    ok("build t.csv -o masked")
    write("masks/torn.png", Path("masks/1.png").read_bytes()[:40])
    write("t.csv", "image,mask\nin/cat/1.png,masks/torn.png\nin/cat/3.png,masks/1.png\n")
    ok("build t.csv -o masked --update --append --max-bad 1")
    assert values(rows("masked")) == [1, 2, 3] and len(rejects("masked")) == 1


def test_an_append_cannot_change_what_old_records_mean():
    save("mask.png", np.eye(8, dtype=np.uint8))
    write("t.csv", "image,mask\nin/cat/1.png,mask.png\n")
    ok("build t.csv -o masked --labels", write("ids.txt", "ground\ncat\n"))
    write("t.csv", "image,mask\nin/dog/4.png,mask.png\n")
    assert "cat" in fails("build t.csv -o masked --update --append --labels", write("ids.txt", "ground\ndog\n"))
    write("t.csv", "image,weather\nin/cat/1.png,rain\nin/dog/4.png,sun\n")
    assert "needs the columns" in fails(UPDATE.replace(" in ", " t.csv "), "--append")


def test_a_mistyped_class_can_give_up_its_id():
    add(7, folder="in/bat")
    ok(UPDATE)
    Path("in/bat/7.png").rename("in/cat/7.png")
    Path("in/bat").rmdir()
    assert "another id than in the old dataset" in ok(UPDATE, "--overwrite", "--keep-classes", "dog,cat")
    assert open_dataset("out").class_names == ["dog", "cat"] and open_dataset("out").class_counts == [3, 4]


@pytest.mark.parametrize("update", [False, True])
def test_overwrite_encodes_again_when_a_function_may_read_something_else(update):
    def paint(pixels, row):
        return pixels * 0 + int(Path("value.txt").read_text())

    for value, version in ((8, 1), (9, 2), (9, 2)):
        write("value.txt", str(value))
        result = build("in", "painted", map_image=paint, overwrite=True, update=update)
        assert values(rows("painted")) == [value] * 6 and result.version == version


def test_options_that_change_no_record_need_no_overwrite():
    ok("build in -o out --update --encoding raw --shards 3 --compression gzip --seed 1")
    assert len(shards()) == 3 and values(rows()) == [1, 2, 3, 4, 5, 6]


def test_a_held_lock_exits_with_75():
    with alone_in(os.path.abspath("out")):
        assert "another build" in fails(UPDATE, status=75)


def test_format_version_4_opens_with_its_versions():
    folder = ROOT / "tests/format-4"
    assert "OK: 3 records" in ok("verify --deep", folder) and list(listed(folder)) == [1, 2]
    assert [values(open_dataset(f"{folder}{name}")) for name in ("@first", "")] == [[1, 2], [1, 2, 3]]
    assert open_dataset(folder).id == manifest(folder)["id"]


def test_a_repair_mends_the_top_and_keeps_the_history():
    plain = UPDATE.replace(" --update", "")
    whole = top_bytes()
    shards()[0].unlink()
    assert "Wrote" in ok(plain) and top_bytes() == whole and list(listed()) == [2]
    add(7, folder="batch/cat")
    ok(UPDATE.replace(" in ", " batch "), "--append")
    ok("versions out@2 --restore")
    cut_in_half(shards()[0])
    assert "Wrote" in ok(plain) and top_bytes() == whole and len(open_dataset("out@3")) == 7


def test_a_restore_mends_a_damaged_copy_of_its_version():
    grow(1)
    ok("versions out@1 --restore")
    shards(listed()[3]["folder"])[0].unlink()
    assert "as version 4" in ok("versions out@1 --restore") and "OK" in ok("verify out")


def test_a_dataset_that_was_copied_over_the_top_is_noticed():
    shutil.copytree("out", "backup")
    grow(1)
    shutil.copytree("backup", "out", dirs_exist_ok=True)
    assert "--restore" in fails(UPDATE) and "were replaced" in fails("verify out@2")
    ok("versions out@1 --restore")
    assert "1 added" in ok(UPDATE)


def test_a_top_that_is_none_of_the_versions_is_never_replaced():
    grow(1)
    add(7)
    ok(UPDATE.replace("-o out", "-o other"))
    for name in all_bytes("other"):
        os.replace(f"other/{name}", f"out/{name}")
    assert "none of its versions" in fails(UPDATE) and "none of its versions" in fails("versions out@1 --restore")
    assert len(examples()) == 8


def test_what_a_killed_update_wrote_is_erased_too():
    add(7)
    with patch.object(committing, "commit", side_effect=KeyboardInterrupt):
        run(UPDATE)
    Path("in/cat/7.png").unlink()
    assert "up to date" in ok(UPDATE) and all_bytes() == top_bytes()


def test_a_tag_of_a_dataset_that_was_deleted_by_hand_is_free_again():
    ok("versions out --tag paper")
    for name in top_bytes():
        Path("out", name).unlink()
    ok("build in -o out")
    assert "no version 'paper'" in fails("info out@paper")
    ok("versions out --tag paper")
    assert open_dataset("out@paper").id == open_dataset("out").id
