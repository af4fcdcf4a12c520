import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from helpers import class_folders, manifest, noise, ok, payloads, run, save, shards, write, write_records
from shardwright.reader import verify

NAMES = [f"train-0000{n}-of-00003.tfrecord" for n in range(3)]


@pytest.fixture
def built():
    class_folders()
    ok("build in -o out --shards 3")
    return shards()


def offsets(shard):
    return [int(line.split()[0]) for line in Path(f"out/index/{shard.stem}.idx").read_text().splitlines()]


def flip(path, at):
    data = bytearray(Path(path).read_bytes())
    data[at] ^= 1
    write(path, data)


def faults(line="out"):
    ran = run(f"verify {line}")
    assert ran.status == 1 and "FAILED" in ran.out, ran
    return "\n".join(line for line in ran.out.splitlines() if line.startswith("fault:"))


def test_json_and_table(built):
    report = json.loads(ok("verify out --json --expect 12"))
    assert (report["ok"], report["records"]) == (True, 12)
    assert [(Path(shard["path"]).name, shard["records"]) for shard in report["shards"]] == [(name, 4) for name in NAMES]
    assert ok("verify out").split()[:3] == ["shard", "expected", "found"]
    assert "12 sound records, and 13 were expected" in faults("out --expect 13")
    assert verify(built[0]).records == 4 and verify("out/*.tfrecord").records == 12


def test_every_fault_is_reported_with_its_record_and_offset(built):
    flip(built[0], offsets(built[0])[1] + 40)
    flip(built[0], offsets(built[0])[2] + 1)
    os.truncate(built[1], built[1].stat().st_size - 5)
    os.truncate(built[2], offsets(built[2])[3])
    found = faults()
    assert f"{NAMES[0]}, record 1, offset {offsets(built[0])[1]:,}: the data fails its CRC" in found
    assert f"{NAMES[0]}, record 2, offset {offsets(built[0])[2]:,}: the record's length fails its CRC" in found
    assert f"{NAMES[1]}, record 3, offset {offsets(built[1])[3]:,}: the file ends inside this record" in found
    assert f"{NAMES[2]}, record 3, offset {offsets(built[2])[3]:,}: the file ends after 3 of its 4 records" in found
    assert [shard.records for shard in verify("out").shards] == [2, 3, 3]


def test_missing_stray_and_swapped_shards(built):
    shutil.copy(built[0], "out/train-00003-of-00003.tfrecord")
    shutil.copy(built[0], "out/backup")
    built[0].unlink()
    one, other = built[1].read_bytes(), built[2].read_bytes()
    write(built[1], other)
    write(built[2], one)
    found = faults()
    assert (
        f"{NAMES[0]}: the shard is missing" in found
        and "00003-of-00003.tfrecord: a stray" in found
        and "backup: a stray" in found
    )
    assert all(f"{name}: its SHA-256" in found for name in NAMES[1:])


def test_a_dataset_without_its_manifest_does_not_pass(built):
    write("out/manifest.json", Path("out/manifest.json").read_text()[:-30])
    assert "manifest.json: it is damaged" in faults()
    os.remove("out/manifest.json")
    assert "manifest.json is missing" in faults()
    assert "nothing is there" in faults("nowhere") and "no TFRecord files" in faults("in")


def rewrite(shard, change):
    """A fault that only --deep can see: the manifest is made to agree with the changed file."""
    records = [tf.train.Example.FromString(payload) for payload in payloads(shard)]
    change(records[3].features.feature)
    write_records(shard, [record.SerializeToString() for record in records])
    content = manifest()
    size, sha256 = shard.stat().st_size, hashlib.sha256(shard.read_bytes()).hexdigest()
    content["splits"]["train"]["shards"][0].update(bytes=size, file_bytes=size, sha256=sha256)
    write("out/manifest.json", json.dumps(content))


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("image/class/label", [2], "not among its 2 classes"),
        ("image/class/label", [], "is absent, or is not one int64"),
        ("image/class/text", [b"cow"], "not the name of its label"),
        ("image/height", [5], "its shape is [5, 16, 3]"),
        ("image/encoded", [b"\x89PNG"], "cannot be decoded"),
    ],
)
def test_deep_looks_inside_records(key, values, message, built):
    def change(features):
        getattr(features[key], features[key].WhichOneof("kind")).value[:] = values

    rewrite(built[0], change)
    ok("verify out")
    assert any("record 3" in line and message in line for line in faults("out --deep").splitlines())


def test_deep_checks_class_totals_and_the_index(built):
    content = manifest()
    content["splits"]["train"]["class_counts"]["label"] = [5, 7]
    write("out/manifest.json", json.dumps(content))
    assert "5 of 'cat', and there are 6" in faults("out --deep")
    flip(f"out/index/{built[1].stem}.idx", 25 + 12)
    assert ".idx, record 1" in faults("out --deep")
    os.remove(f"out/index/{built[1].stem}.idx")
    assert "the index is missing" in faults()


def test_real_files_of_others(data):
    counts = {
        Path(shard.path).name: shard.records for shard in verify(data / "tfrecords", deep=True).shards if shard.ok
    }
    assert counts == {
        "tfx_cifar10_test.tfrecord": 128,
        "tfx_taxi.gz": 424,
        "tfrecorder_validation.tfrecord.gz": 2,
        "tfx_sequence_eval.gz": 4500,
        "nucleus_reads.fastq.tfrecord": 4,
    }


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_compression_is_told_by_content_and_a_cut_is_a_fault(compression):
    write_records("theirs/data", [b"any payload"] * 7, compression)
    (shard,) = verify("theirs").shards
    assert (shard.records, shard.compression, shard.ok) == (7, compression.lower() or "none", True)
    os.truncate("theirs/data", os.path.getsize("theirs/data") - 3)
    assert ("stream is truncated" if compression else "ends inside") in faults("theirs")


def test_gaps_and_balance():
    for number in (0, 1, 3):
        write_records(f"theirs/train-0000{number}-of-00004", [b"x"] * (number + 1))
    assert faults("theirs") == faults("'theirs/train*'") == "fault: theirs/train-00002-of-00004: the shard is missing"
    assert "7 records in 3 shards, 1 to 4 in each" in run("verify theirs").out
    ok("verify theirs/train-00000-of-00004")
    write_records("theirs/train-00000-of-00001", [b"x"])
    assert "different runs" in faults("theirs")


def test_tfds_counts_are_expected():
    write_records("theirs/pets-train.tfrecord-00000-of-00002", [b"x"] * 3)
    write_records("theirs/pets-train.tfrecord-00001-of-00002", [b"x"] * 2)
    info = {
        "name": "pets",
        "splits": [{"name": "train", "shardLengths": ["2", "3"]}, {"name": "test", "shardLengths": ["1"]}],
    }
    write("theirs/dataset_info.json", json.dumps(info))
    found = faults("theirs")
    assert (
        "3 sound records; dataset_info.json says 2" in found
        and "pets-test.tfrecord-00000-of-00001: the shard is missing" in found
    )


def test_deep_decodes_the_images_of_others():
    photo = save("a.jpg", noise(0, 99, 99)).read_bytes()
    write_records("a.tfrecord", [{"img": [photo]}, {"img": [photo[:2000]]}, b"\xff not an Example"])
    found = faults("a.tfrecord --deep")
    assert "record 1" in found and "'img' cannot be decoded" in found and "not an Example" in found
