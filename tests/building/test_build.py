"""The main job: folders and CSVs in, balanced and verified shards out."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    COMMAND,
    all_bytes,
    by_name,
    class_folders,
    counts,
    cut_in_half,
    examples,
    fails,
    flat,
    manifest,
    noise,
    ok,
    payloads,
    pixels_of,
    rejects,
    rows,
    save,
    shard_bytes,
    shards,
    shell,
    write,
)
from shardwright.pipeline import ShardwrightError, UsageError, build
from shardwright.reader import open_dataset


def test_real_photos(data):
    out = ok("build -o out --resize 224 --shards 4", data / "sets/hymenoptera")
    assert [len(payloads(shard)) for shard in shards()] == [10, 11, 10, 11, 4, 4, 4, 4]
    for name, example in by_name().items():
        assert pixels_of(example).shape == (224, 224, 3)
        assert example["image/class/text"] == [name.split("/")[1].encode()]
    assert 'open_dataset("out", split="train")' in out
    assert "OK: 58 records in 8 shards" in ok("verify out")


@pytest.mark.parametrize("encoding", ["auto", "jpeg", "png", "raw"])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_tensorflow_reads_the_right_pixels_and_labels(encoding, compression):
    for label in range(8):
        save(f"in/{label}/a.png", flat(30 * label, 20 + label, 40 - 3 * label))
    ok(f"build in -o out --resize 16 --fit long-side --shards 3 --encoding {encoding} --compression {compression}")
    found = examples()
    assert sorted(example["image/class/label"][0] for example in found) == list(range(8))
    assert len({pixels_of(example).shape for example in found}) > 3
    for example in found:
        assert max(pixels_of(example).shape) == 16
        assert np.abs(pixels_of(example).astype(int) - 30 * example["image/class/label"][0]).max() <= (
            encoding == "jpeg"
        )


def test_labels_match_pixels_with_two_workers():
    for label in range(8):
        save(f"in/{label}/a.png", flat(30 * label))
    assert shell("build in -o out --workers 2").status == 0
    assert {(e["image/class/label"][0], pixels_of(e).max()) for e in examples()} == {(n, 30 * n) for n in range(8)}


def test_shuffle_is_global_and_seeded():
    class_folders(each=20)
    ok("build in -o out --shards 4")
    for shard in shards():
        assert {b"cat" in payload for payload in payloads(shard)} == {True, False}
    ok("build in -o other --shards 4 --seed 1")
    assert list(by_name()) != list(by_name("other")) and sorted(by_name()) == sorted(by_name("other"))


def test_no_shuffle_keeps_the_order_of_the_input():
    class_folders(each=30)
    names = [f"{kind}/{n}.png" for n in range(30) for kind in ("dog", "cat")]
    write("in/list.csv", "path\n" + "\n".join(names))
    ok("build in/list.csv -o out --no-shuffle --shards 3")
    assert list(by_name()) == names


def test_repeated_rows_are_kept_and_scattered():
    class_folders(each=5)
    write("in/list.csv", "path\n" + "".join(f"cat/{n}.png\n" * 10 for n in range(5)))
    ok("build in/list.csv -o out")
    names = [example["image/filename"][0] for example in examples()]
    assert len(names) == 50 and sum(names[n] == names[n + 1] for n in range(49)) < 20


def test_a_bad_row_stops_the_build_until_it_is_tolerated():
    for name in "abc":
        save(f"in/{name}.jpg", noise(1, 64, 64))
    cut_in_half("in/b.jpg")
    write("in/list.csv", "path,label\na.jpg,x\nb.jpg,x\nc.jpg,y\n")
    error = fails("build in/list.csv -o out")
    assert "in/list.csv:3   b.jpg   the file is truncated" in error and "--max-bad 1" in error
    assert not shards() and not Path("out/manifest.json").exists()
    assert "Reused 3 of 3 rows" in ok("build in/list.csv -o out --max-bad 1")
    assert sorted(by_name()) == ["a.jpg", "c.jpg"]
    assert rejects() == [
        {"source": "in/list.csv", "row": "3", "split": "train", "file": "b.jpg", "reason": "the file is truncated"}
    ]
    assert counts("rows") == {"read": 3, "written": 2, "rejected": 1}
    assert manifest()["splits"]["train"]["class_counts"] == {"label": [1, 1]}


def test_balance_holds_after_bad_rows_are_dropped():
    class_folders(classes=["a"], each=103)
    for number in range(7):
        write(f"in/a/{number}.png", "not an image")
    assert "--max-bad is 6%" in fails("build in -o out --shards 8 --max-bad 6%")
    ok("build in -o out --shards 8 --max-bad 7")
    assert [len(payloads(shard)) for shard in shards()] == [12] * 8


def test_balance_by_bytes_and_shard_size():
    for number in range(60):
        save(f"in/{number}.png", noise(number, 4 + number**2 // 40, 30))
    ok("build in -o out --balance bytes --shard-size 40kB")
    sizes, largest = (
        [shard.stat().st_size for shard in shards()],
        max(len(p) + 16 for s in shards() for p in payloads(s)),
    )
    assert len(sizes) == -(-sum(sizes) // 40_000) > 3
    assert all(abs(size - np.mean(sizes)) <= largest for size in sizes)


def test_no_shard_is_empty():
    assert "nothing matches" in fails("build '*.jpg' -o out")
    assert "does not exist" in fails("build nowhere -o out")
    write("in/readme.txt", "hello")
    assert "holds no images" in fails("build in -o out")
    assert not Path("out").exists()
    class_folders(each=1)
    assert "2 shards, not 4" in ok("build in -o out --shards 4")
    assert [shard.name for shard in shards()] == ["train-00000-of-00002.tfrecord", "train-00001-of-00002.tfrecord"]


def test_clutter_is_neither_row_nor_class():
    class_folders(each=2)
    for name in (".DS_Store", "cat/._a.jpg", "cat/Thumbs.db", "cat/notes.txt"):
        write(f"in/{name}", "x")
    for name in (".ipynb_checkpoints/a.png", "dog/.ipynb_checkpoints/a.png", "__MACOSX/a.png"):
        save(f"in/{name}", flat(1))
    assert "1 annotation or data file is not read (cat/notes.txt)" in ok("build in -o out")
    assert len(rows()) == 4 and open_dataset("out").class_names == ["cat", "dog"]


def test_files_are_read_by_content():
    save("in/png.jpg", flat(9), format="PNG")
    save("in/gif.jpg", flat(9), format="GIF")
    ok("build in -o out")
    assert [(e["image/format"], pixels_of(e).max()) for e in examples()] == [([b"png"], 9)] * 2
    assert list(rows()[0]) == ["image"]


@pytest.mark.slow
def test_one_label_map_for_all_splits_whatever_the_hash_seed():
    class_folders("in/train", "abc", 2)
    class_folders("in/Test", "ac", 2, width=20)
    for seed in "12":
        assert shell(f"build in -o out{seed}", env={**os.environ, "PYTHONHASHSEED": seed}).status == 0
    assert all_bytes("out1") == all_bytes("out2")
    assert {(e["image/class/text"][0], e["image/class/label"][0]) for e in examples("out1", "test")} == {
        (b"a", 0),
        (b"c", 2),
    }


@pytest.mark.parametrize(
    ("folders", "ids"),
    [
        (["1", "2", "10"], [1, 2, 10]),
        (["00", "07"], [0, 7]),
        (["b", "a10", "a9", "Z"], [3, 1, 2, 0]),
        (["10", "9", "A"], [0, 1, 2]),
        (["train", "bus"], [1, 0]),
    ],
)
def test_numbers_keep_their_value_and_names_sort_as_in_keras(folders, ids):
    class_folders(classes=folders, each=1)
    ok("build in -o out")
    assert [by_name()[f"{name}/0.png"]["image/class/label"][0] for name in folders] == ids


def test_a_file_that_needs_no_change_keeps_its_bytes():
    photo = save("in/a.jpg", noise(0, 300, 200), quality=60).read_bytes()
    ok("build in -o out")
    assert examples()[0]["image/encoded"] == [photo] and shards()[0].stat().st_size < len(photo) + 300


@pytest.mark.slow
def test_same_bytes_with_any_workers_and_after_a_move():
    class_folders(each=130, suffix="jpg")
    options = "--resize 8 --shards 3 --compression gzip"
    assert shell(f"build in -o one --workers 1 {options}").status == 0
    shutil.move("in", "else where")
    assert shell(f"build 'else where' -o four --workers 4 {options}").status == 0
    ok(f"build 'else where' -o spawned --workers 2 {options}")
    assert shard_bytes("one") == shard_bytes("four") == shard_bytes("spawned")


def test_globs_and_lists_of_files_have_no_labels():
    class_folders(each=2)
    ok("build 'in/**/*.png' -o out")
    ok("build in/cat/0.png in/cat/1.png in/dog/0.png in/dog/1.png -o listed")
    assert sorted(by_name()) == ["cat/0.png", "cat/1.png", "dog/0.png", "dog/1.png"] and list(rows()[0]) == ["image"]
    assert shard_bytes() == shard_bytes("listed")


def test_a_wrong_image_root_fails_before_any_work():
    class_folders("pictures")
    write("list.csv", "path,label\ncat/0.png,cat\n")
    assert "shardwright build list.csv -o out --image-root pictures\n" in fails("build list.csv -o out")
    assert "nowhere/cat/0.png" in fails("build list.csv -o out --image-root nowhere")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--resise 3", "Did you mean --resize?"),
        ("--res 3", "no option --res"),
        ("--label x", "Did you mean --labels?"),
        ("--dry_run=true", "--dry-run"),
        ("--resize 0", "size in pixels"),
        ("--shards -1", "whole number"),
        ("--max-bad lots", "number of rows"),
        ("--fit pad", "Add --resize"),
        ("--split train=0.5", "add up to 1"),
        ("--shards 2 --shard-size 1MB", "Use one"),
        ("--encoding jpeg --channels 4", "JPEG holds"),
        ("--shards tset=2", "'tset'"),
        ("--column nope=int", "not a column"),
        ("--resize nope=3", "'nope'"),
        ("--runner Nope", "not available"),
    ],
)
def test_a_wrong_command_exits_with_2(flags, message):
    class_folders(each=1)
    assert message in fails(f"build in -o out {flags}", status=2)
    assert not Path("out").exists()


def test_python_api():
    class_folders()
    result = build({"train": Path("in")}, Path("out"), resize=(6, 4), shards={"train": 2}, max_bad="1%")
    assert (result.records, result.splits, result.up_to_date) == (12, {"train": 12}, False)
    assert rows()[0]["image"].shape == (4, 6, 3)
    with pytest.raises(UsageError, match="Did you mean 'resize'"):
        build("in", "other", resise=3)
    with pytest.raises(ShardwrightError, match="overwrite=True"):
        build("in", "out")


@pytest.mark.slow
def test_output_is_quiet_and_plain_without_a_terminal():
    class_folders()
    ran = shell("build in -o out --runner DirectRunner")
    assert "Z Encoding: 12/12 rows, " in ran.err and ran.err.count("\n") == 1 and "\x1b" not in ran.out + ran.err
    assert "apache_beam" in shell("build in -o other --verbose").err


@pytest.mark.slow
def test_a_terminal_gets_a_bar():
    class_folders()
    ours, theirs = pty.openpty()
    subprocess.run(
        [*COMMAND, "build", "in", "-o", "out"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        check=True,
    )
    shown = os.read(ours, 1 << 16).decode()
    assert "━" in shown and "12/12 rows" in shown and "0 rejected" in shown


def test_dry_run_writes_nothing_and_estimates_well():
    class_folders(each=50)
    write("in/cat/broken.png", "x")
    assert "the build would fail" in fails("build in -o out --dry-run")
    out = ok("build in -o out --dry-run --max-bad 1")
    assert not Path("out").exists() and "cat/0.png" in out and "101 rows: train 101" in out
    ok("build in -o out --max-bad 1")
    assert float(out.split("about ")[1].split()[0]) * 1000 == pytest.approx(shards()[0].stat().st_size, rel=0.05)


def test_dry_run_counts_embedded_images_in_the_work_folder():
    np.savez_compressed("packed.npz", x=np.zeros((100, 100, 100, 3), np.uint8))
    assert "3.0 MB more in the work folder" in ok("build packed.npz -o out --resize 4 --dry-run")
