"""Hostile and oversized input is refused quickly, under a cap on memory and time."""

import gzip
import os
import resource
import struct
import sys
import zlib
from pathlib import Path

import pytest
from helpers import class_folders, fails, flat, ok, pictures, rejects, rows, save, shell, write
from PIL import Image
from shardwright.common import limits
from shardwright.records import framing, png


def capped(line):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    ran = shell(line, preexec_fn=cap)
    assert "Traceback" not in ran.err and "bug in" not in ran.err and "memory" not in ran.err
    return ran


def bomb(content, start=b""):
    """Two gigabytes, as two megabytes of gzip."""
    return gzip.compress(start) + gzip.compress(content * (20_000_000 // len(content))) * 100


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.slow
def test_hostile_files_are_named_bad_rows():
    save("in/good.png", flat(1))
    header = struct.pack(">IIBBBBB", 100_000, 100_000, 8, 2, 0, 0, 0)
    write(
        "in/wide.png",
        png.MAGIC
        + png._chunk(b"IHDR", header)
        + png._chunk(b"IDAT", zlib.compress(bytes(99)))
        + png._chunk(b"IEND", b""),
    )
    jpeg = save("in/wide.jpg", flat(1)).read_bytes()
    write("in/wide.jpg", jpeg.replace(b"\x08\x00\x08\x00\x08\x03", b"\x08\xf0\x00\xf0\x00\x03"))
    os.truncate(write("in/heavy.jpg", ""), limits.FILE_BYTES + 1)
    os.mkfifo("in/pipe.jpg")
    os.symlink("loop.jpg", "in/loop.jpg")
    os.symlink(".", "in/circle")
    Path(os.fsdecode(b"in/caf\xe9.png")).write_bytes(Path("in/good.png").read_bytes())
    ran = capped("build in -o out --max-bad 6")
    assert ran.status == 0 and "1 link leads in a circle" in ran.out and len(rows()) == 1
    reasons = {reject["file"]: reject["reason"] for reject in rejects()}
    assert "limit is 300,000,000" in reasons["wide.png"] and "limit is 300,000,000" in reasons["wide.jpg"]
    assert "limit is 1,000,000,000" in reasons["heavy.jpg"] and "UTF-8" in reasons["caf\\udce9.png"]
    assert "not a regular file" in reasons["pipe.jpg"] and "not a regular file" in reasons["loop.jpg"]


@pytest.mark.slow
def test_a_200_megapixel_photo_passes():
    save("in/huge.jpg", Image.new("L", (16384, 12288), 77))
    assert capped("build in -o out --resize 224").status == 0 and rows()[0]["image"].max() == 77


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("line.csv.gz", lambda: bomb(b"a", b"path,caption\na.png,"), "longer than the limit"),
        ("blank.csv.gz", lambda: bomb(b"\n", b"path\na.png\n"), "blank characters"),
        ("zeros.csv.gz", lambda: bomb(b"\0"), "not text"),
        ("row.json.gz", lambda: bomb(b"a", b'[{"path": "'), "over 16,000,000"),
        ("deep.json", lambda: b"[" * 1_000_000, "nested more than 32"),
        (
            "deep.jsonl",
            lambda: b'{"path": "a.png"}\n' * 2 + b'{"path": ' + b"[" * 40 + b"]" * 40 + b"}",
            "nested more than 32",
        ),
        ("classes.csv", lambda: b"path,label\na.png,1000000000000\n", "would give 1,000,000,000,001 classes"),
        (
            "huge.npy",
            lambda: (
                b"\x93NUMPY\x01\x00\x50\x00"
                + b"{'descr':'u1','fortran_order':False,'shape':(1000000000000000000,9,9)}".ljust(80)
            ),
            "truncated",
        ),
    ],
)
@pytest.mark.slow
def test_hostile_manifests_get_a_message(name, content, message):
    save("a.png", flat(1))
    write(name, content())
    ran = capped(f"build {name} -o out")
    assert ran.status == 1 and message in ran.err


@pytest.mark.slow
def test_hostile_records_get_a_message():
    def header(length):
        size = struct.pack("<Q", length)
        return size + struct.pack("<I", framing._mask(framing.google_crc32c.value(size)))

    write("theirs/exabytes.tfrecord", header(2**62) + b"abc")
    write("theirs/short.tfrecord", header(1_900_000_000) + b"abc")
    write("theirs/bomb.tfrecord.gz", bomb(b"\0"))
    os.mkfifo("theirs/pipe.tfrecord")
    os.symlink(".", "theirs/circle")
    ran = capped("verify theirs")
    assert ran.status == 1
    assert all(
        words in ran.out
        for words in ("claims 4,611,686", "ends inside this record", "length fails its CRC", "Not a regular file")
    )


def test_a_pipe_is_not_a_manifest():
    os.mkfifo("m.csv")
    assert "neither a regular file nor a folder" in fails("build m.csv -o out")


def test_counts_have_limits(monkeypatch):
    class_folders(classes="abc", each=1)
    assert "99,999" in fails("build in -o out --shards 100000", status=2)
    with monkeypatch.context() as patched:
        patched.setattr(limits, "CLASSES", 2)
        assert "limit of 2 classes" in fails("build in -o out")
    with monkeypatch.context() as patched:
        patched.setattr(limits, "SHARDS_PER_SPLIT", 2)
        assert "Raise --shard-size" in fails("build in -o out --shard-size 1", status=2)
    monkeypatch.setattr(limits, "RECORD_BYTES", 500)
    assert "the record would have" in fails("build in -o other")
    ok("build in -o small --resize 2")


def test_a_class_id_past_the_limit_is_refused():
    pictures("a.png")
    write("m.csv", "path,label\na.png,1000000000000\n")
    assert "limit is 1,000,000 classes" in fails("build m.csv -o out --column label=class")
