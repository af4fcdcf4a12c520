import multiprocessing
import os
import pickle
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, by_name, class_folders, every_kind, flat, ok, rows, save, shards, write
from shardwright.reader import ShardwrightError, UsageError, open_dataset


def same(one, other):
    assert one.keys() == other.keys()
    for name, value in one.items():
        theirs = other[name].decode() if isinstance(other[name], bytes) else other[name]
        assert np.asarray(value).dtype == np.asarray(theirs).dtype and np.array_equal(value, theirs), name


def numbered(count=10, flags="--shards 3"):
    for number in range(count):
        save(f"in/{number}/a.png", flat(number))
    ok(f"build in -o out {flags}")
    return open_dataset("out")


def labels(dataset):
    return [int(row["label"]) for row in dataset]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--encoding raw",
        "--resize 8",
        "--encoding raw --resize 8 --channels 4",
        "--bit-depth 16 --channels 1",
        "--compression gzip",
    ],
)
def test_numpy_and_tensorflow_agree_on_every_kind(flags):
    ok(f"build {every_kind()} -o out --shards 3 {flags}")
    dataset = open_dataset("out")
    from_tf = list(dataset.to_tf().as_numpy_iterator())
    assert len(dataset) == len(from_tf) == len(dataset.to_tf()) == 10
    for number, row in enumerate(dataset):
        same(row, from_tf[number])
        same(row, dataset[number])
    assert ("--resize" in flags) == dataset.to_tf().element_spec["image"].shape.is_fully_defined()


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_indexes_and_slices_work_as_in_a_list(compression):
    dataset = numbered(flags=f"--shards 3 --no-shuffle --compression {compression}")
    for part in (slice(None), slice(2, 8, 3), slice(None, None, -2), slice(7, 2), slice(-3, 99)):
        assert labels(dataset[part]) == list(range(10))[part]
    assert (dataset[-1]["label"], dataset[np.int64(4)]["label"]) == (9, 4)
    with pytest.raises(IndexError, match="0 to 9"):
        dataset[10]


def test_splits_by_name():
    class_folders("in/train", each=2)
    class_folders("in/val", each=1)
    ok("build in -o out --duplicates keep")
    assert len(open_dataset(Path("out"), "Validation")) == len(open_dataset("out", "valid")) == 2
    for split in (None, "test"):
        with pytest.raises(UsageError, match="one of: train, val"):
            open_dataset("out", split)


@pytest.mark.slow
def test_shuffling_is_seeded_and_changes_each_epoch():
    dataset = numbered(30)
    one, other = dataset.to_tf(shuffle=True, seed=4), dataset.to_tf(shuffle=True, seed=4)
    first, second = labels(one), labels(one)
    assert first != second and sorted(first) == sorted(second) == list(range(30))
    assert [labels(other), labels(other)] == [first, second] and labels(dataset.to_tf(shuffle=True, seed=5)) != first


@pytest.mark.parametrize("hosts", [2, 4, 10])
@pytest.mark.slow
def test_hosts_see_each_record_once(hosts):
    dataset = numbered()
    parts = [dataset.to_tf(shuffle=True, shard=(host, hosts)) for host in range(hosts)]
    assert sorted(label for part in parts for label in labels(part)) == list(range(10))
    assert [len(part) for part in parts] == [len(labels(part)) for part in parts]


def test_batches_of_mixed_sizes_are_padded_on_request():
    ok(f"build {every_kind()} -o out --no-shuffle")
    dataset = open_dataset("out")
    with pytest.raises(UsageError, match="pad=True"):
        dataset.to_tf(4)
    batches = dataset.to_tf(4, pad=True)
    first = next(batches.as_numpy_iterator())
    assert len(batches) == 3 and first["image"].shape == (4, 9, 13, 3)
    assert (first["mask"][0, :, 10:] == 255).all() and not first["image"][0, :, 10:].any()
    pairs = dataset.to_tf(4, as_supervised=(["vector", "score"], "label"), drop_remainder=True)
    assert len(pairs) == 2 and [spec.shape for spec in tf.nest.flatten(pairs.element_spec)] == [(4, 2), (4,), (4,)]
    with pytest.raises(UsageError, match="by name"):
        dataset.to_tf(as_supervised=True)


@pytest.mark.parametrize("damage", ["delete", "shorten"])
def test_a_missing_or_short_shard_is_an_error(damage):
    dataset = numbered()
    made_before, shard = dataset.to_tf(), shards()[1]
    first_length = int(Path(f"out/index/{shard.stem}.idx").read_text().split()[1])
    shard.unlink() if damage == "delete" else os.truncate(shard, first_length)
    for read in (dataset.to_tf, lambda: list(dataset), lambda: dataset[5]):
        with pytest.raises(ShardwrightError, match=shard.name):
            read()
    with pytest.raises(tf.errors.OpError):
        list(made_before)


def test_a_damaged_record_or_index_is_never_returned():
    dataset = numbered(flags="")
    index = Path("out/index/train-00000-of-00001.idx")
    lines = index.read_bytes().splitlines(keepends=True)
    index.write_bytes(b"".join([*lines[:4], lines[5], lines[4], *lines[6:]]))
    with pytest.raises(ShardwrightError, match="line 5"):
        dataset[4]
    write(shards()[0], shards()[0].read_bytes().replace(b"IHDR", b"IHDr", 1))
    with pytest.raises(ShardwrightError, match=r"record 0, offset 0.*CRC"):
        dataset[0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_safe_across_pickling_threads_and_fork():
    dataset = numbered()
    expected = labels(dataset)
    assert labels(pickle.loads(pickle.dumps(dataset))) == expected
    with ThreadPoolExecutor(4) as threads, multiprocessing.get_context("fork").Pool(2) as processes:
        assert (
            labels(threads.map(dataset.__getitem__, range(10)))
            == labels(processes.map(dataset.__getitem__, range(10)))
            == expected
        )


@pytest.mark.slow
def test_grain_workers_see_each_record_once():
    numbered()
    script = """if __name__ == "__main__":
        import grain, sys
        from absl import flags
        from shardwright.reader import open_dataset
        flags.FLAGS(sys.argv)
        sampler = grain.samplers.IndexSampler(10, shuffle=True, seed=1, num_epochs=1)
        loader = grain.DataLoader(data_source=open_dataset("out"), sampler=sampler, worker_count=2)
        print(sorted((int(row["label"]), int(row["image"].max())) for row in loader))"""
    printed = subprocess.run([sys.executable, write("load.py", script)], capture_output=True, text=True, timeout=120)
    assert printed.stdout.strip() == str([(n, n) for n in range(10)]), printed.stderr


@pytest.mark.slow
def test_keras_learns_the_demo_set():
    runpy.run_path(ROOT / "examples/draw_shapes.py")["draw_all"](Path("shapes"))
    ok("build shapes -o out --resize 64 --shards 4 --workers 1")
    assert runpy.run_path(ROOT / "examples/train_keras.py")["train"]("out") > 0.9


def tfds_builder():
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds.builder_from_directory(os.path.abspath("out"))


def test_tfds_gives_class_names_lengths_and_slices():
    class_folders("in/train", each=10)
    class_folders("in/val", each=2)
    ok("build in -o out --duplicates keep --shards 3")
    builder = tfds_builder()
    assert (
        builder.info.features["image/class/label"].names == ["cat", "dog"]
        and builder.info.splits["val"].num_examples == 4
    )
    half = builder.as_dataset(split="train[:50%]", as_supervised=True)
    assert len(half) == 10
    assert {(i.tobytes(), label) for i, label in half.as_numpy_iterator()} == {
        (r["image"].tobytes(), r["label"]) for r in rows(split="train")[:10]
    }


@pytest.mark.parametrize("flags", ["--encoding png", "--encoding raw --resize 8", "--bit-depth 16"])
def test_tfds_reads_every_kind(flags):
    ok(f"build {every_kind()} -o out {flags}")
    for theirs, ours in zip(tfds_builder().as_dataset(split="train").as_numpy_iterator(), rows(), strict=True):
        renamed = {"image/encoded": "image", "image/segmentation/class/encoded": "mask", "image/class/label": "label"}
        assert theirs.pop("tags").tolist() == ours.pop("tags").nonzero()[0].tolist() and theirs.pop("image/filename")
        same(ours, {renamed.get(key, key): value for key, value in theirs.items()})


def test_gzip_gets_no_tfds_metadata_and_says_so():
    class_folders()
    assert (
        "no metadata for TensorFlow Datasets" in ok("build in -o out --compression gzip")
        and not Path("out/features.json").exists()
    )


def test_the_tfrecord_package_reads_through_our_index():
    numbered(flags="")
    # It cannot share a process with TensorFlow.
    script = f"""from tfrecord.reader import tfrecord_loader
for half in range(2):
    for row in tfrecord_loader("{shards()[0]}", "out/index/{shards()[0].stem}.idx", shard=(half, 2)):
        print(row["image/filename"].decode())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == list(by_name())


def test_format_version_1_opens_and_verifies():
    assert "OK: 4 records in 2 shards" in ok("verify --deep", ROOT / "tests/format-1")
    dataset = open_dataset(ROOT / "tests/format-1")
    row = dataset[3]
    assert dataset.class_names == ["a", "b"] and len(dataset.to_tf()) == 4
    assert (row["label"], row["caption"], row["count"], row["score"]) == (1, "नमस्ते 3", 0, 3.5)
    assert (row["image"].shape, row["mask"].shape, row["grid"][0, 1]) == ((9, 13, 3), (9, 13, 1), 2.0)
    assert (row["tags"].tolist(), row["vector"].tolist(), row["steps"].tolist()) == ([1, 1, 1], [3.25, 1], [0])
