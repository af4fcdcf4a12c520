import contextlib
import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image
from shardwright.launch import cli
from shardwright.reader import open_dataset

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [str(Path(sys.executable).with_name("shardwright"))]


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def run(line, *more):
    """The command, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.run([*shlex.split(line), *map(str, more)])
    return Ran(status, out.getvalue(), err.getvalue())


def ok(line, *more):
    ran = run(line, *more)
    assert ran.status == 0, ran.err + ran.out
    return ran.out


def fails(line, *more, status=1):
    ran = run(line, *more)
    assert ran.status == status, ran.err + ran.out
    assert "Traceback" not in ran.err and "bug in" not in ran.err
    return ran.err


def paste(error, number=0):
    """Runs one of the commands that an error suggests."""
    return ok(re.findall(r"^  shardwright (build .*)", error, re.MULTILINE)[number])


def pictures(*names):
    """Each has a value of its own, which is its place in the list."""
    for value, name in enumerate(names):
        save(name, flat(value))


def labels_by_split(folder="out"):
    """Each record's file name and class, by split."""
    return {
        split: {name: e.get("image/class/text", [b""])[0].decode() for name, e in by_name(folder, split).items()}
        for split in manifest(folder)["splits"]
    }


def shell(line, *more, **settings):
    """The command, as a process of its own."""
    done = subprocess.run(
        [*COMMAND, *shlex.split(line), *map(str, more)], capture_output=True, text=True, timeout=120, **settings
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def save(path, pixels, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **settings)
    return Path(path)


def flat(value, width=8, height=8):
    return np.full((height, width, 3), value, np.uint8)


def noise(seed, width=16, height=12, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8).squeeze()


def class_folders(root="in", classes=("cat", "dog"), each=6, suffix="png", **size):
    for label, name in enumerate(classes):
        for number in range(each):
            save(f"{root}/{name}/{number}.{suffix}", noise([label, number], **size))


def cut_in_half(path):
    write(path, Path(path).read_bytes()[: Path(path).stat().st_size // 2])


def shards(folder="out", split="*"):
    return sorted(Path(folder).glob(f"{split}-*.tfrecord*"))


def shard_bytes(folder="out"):
    found = {path.name: path.read_bytes() for path in shards(folder)}
    assert found
    return found


def all_bytes(folder="out"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def top_bytes(folder="out"):
    """The files that the top of a dataset shows."""
    return {name: content for name, content in all_bytes(folder).items() if not name.startswith(".")}


def payloads(shard):
    return list(tf.data.TFRecordDataset(str(shard), "GZIP" if shard.suffix == ".gz" else "").as_numpy_iterator())


def examples(folder="out", split="*"):
    """Each record as TensorFlow reads it: lists of values by key."""
    parsed = (tf.train.Example.FromString(payload) for shard in shards(folder, split) for payload in payloads(shard))
    return [
        {key: list(getattr(f, f.WhichOneof("kind")).value) for key, f in example.features.feature.items()}
        for example in parsed
    ]


def by_name(folder="out", split="*"):
    return {example["image/filename"][0].decode(): example for example in examples(folder, split)}


def pixels_of(example, key="image", dtype="uint8"):
    """Decoded by TensorFlow, which is told nothing of the channels."""
    data, shape = (
        example[f"{key}/encoded"][0],
        [example[f"{key}/{side}"][0] for side in ("height", "width", "channels")],
    )
    if example[f"{key}/format"] == [b"raw"]:
        return tf.reshape(tf.io.decode_raw(data, dtype), shape).numpy()
    assert data.startswith({b"jpeg": b"\xff\xd8", b"png": b"\x89PNG"}[example[f"{key}/format"][0]])
    pixels = (
        tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE")
        if data[0] == 255
        else tf.io.decode_png(data, dtype=dtype)
    )
    assert list(pixels.shape) == shape
    return pixels.numpy()


def rows(folder="out", split=None):
    return list(open_dataset(folder, split))


def manifest(folder="out"):
    return json.loads(Path(folder, "manifest.json").read_text())


def counts(what, folder="out"):
    """The manifest's counts of rows or boxes, without those that are zero."""
    return {name: count for name, count in manifest(folder)[what].items() if count}


def notes(folder="out"):
    return [note["text"] for note in manifest(folder)["messages"]]


def kinds(folder="out"):
    return {column["name"]: column["kind"] for column in manifest(folder)["schema"]}


def rejects(folder="out"):
    with open(f"{folder}/rejected.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_records(path, records, compression=""):
    """Someone else's TFRecords: payloads, or dicts of lists."""

    def feature(values):
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        return tf.train.Feature(**{kind: {"value": values}})

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            if isinstance(record, dict):
                record = tf.train.Example(
                    features={"feature": {k: feature(v) for k, v in record.items()}}
                ).SerializeToString()
            writer.write(record)


def every_kind(count=10):
    """A manifest, all.jsonl, with a column of each kind, and the flags that it needs."""
    lines = []
    for n in range(count):
        save(f"img/{n}.{'jpg' if n % 2 else 'png'}", noise(n, 10 + n, 9))
        save(f"masks/{n}.png", noise(n, 10 + n, 9, 1) % 3)
        np.save(f"img/{n}.npy", np.arange(6, dtype=np.float64).reshape(2, 3) + n / 3)
        lines.append(
            {
                "file_name": f"img/{n}.{'jpg' if n % 2 else 'png'}",
                "mask": f"masks/{n}.png",
                "label": "ab"[n % 2],
                "tags": ["x", "y", "z"][: n % 4],
                "caption": f"नमस्ते {n}",
                "count": n - 3,
                "score": n + 0.5,
                "vector": [n + 0.25, 1.0],
                "grid": f"img/{n}.npy",
                "steps": list(range(n % 3 + 1)),
            }
        )
    write("all.jsonl", "\n".join(map(json.dumps, lines)))
    return "all.jsonl --column steps=ragged"
