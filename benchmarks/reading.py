"""How fast datasets are verified, loaded and opened, with a warm cache: python benchmarks/reading.py PHOTOS"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from measure import SHARDWRIGHT, copy_many, photos_in, run, verdict
from shardwright.reader import open_dataset

ROUNDS = 3
_COUNT = """import glob, sys, tensorflow as tf
files = glob.glob(sys.argv[1] + "/*.tfrecord")
records = tf.data.TFRecordDataset(files, buffer_size={buffer}, num_parallel_reads={reads})
print(int(records.batch(256).reduce(0, lambda count, batch: count + tf.size(batch))))"""


def verifying(photos: list[Path], root: Path) -> None:
    rows = int(2e9 * len(photos) / sum(photo.stat().st_size for photo in photos))
    run([*SHARDWRIGHT, "build", copy_many(photos, rows, root / "many"), "-o", root / "2gb"])
    ways = [_COUNT.format(buffer=buffer, reads=reads) for buffer in (None, 1 << 22) for reads in (None, 2)]
    ratios, peak = [], 0.0
    for _ in range(ROUNDS):
        ours = run([*SHARDWRIGHT, "verify", root / "2gb", "--expect", rows])
        theirs = min(run([sys.executable, "-c", way, root / "2gb"]) for way in ways)
        assert int(theirs.output) == rows
        ratios.append(theirs.seconds / ours.seconds)
        peak = max(peak, ours.peak_mb)
        print(f"  verify {ours.seconds:.2f} s; the fastest of {len(ways)} tf.data counts {theirs.seconds:.2f} s")
    verdict("tf.data's count / verify", median(ratios), at_least=2)
    verdict("verify's peak MB", peak, at_most=150)


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def loading(photos: list[Path], root: Path) -> None:
    import tensorflow as tf

    source = copy_many(photos, 4000, root / "some")
    run([*SHARDWRIGHT, "build", source, "-o", root / "224", "--resize", 224, "--shards", 8])
    spec = {
        "image/encoded": tf.io.FixedLenFeature((), tf.string),
        "image/class/label": tf.io.FixedLenFeature((), tf.int64),
    }

    def parse(record: Any) -> Any:
        row = tf.io.parse_single_example(record, spec)
        pixels = tf.io.decode_jpeg(row["image/encoded"], 3, dct_method="INTEGER_ACCURATE")
        return tf.ensure_shape(pixels, (224, 224, 3)), row["image/class/label"]

    files = tf.data.Dataset.list_files(str(root / "224/*.tfrecord"))
    records = files.interleave(tf.data.TFRecordDataset, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False)
    by_hand = (
        records.shuffle(10_000).map(parse, tf.data.AUTOTUNE, deterministic=False).batch(64).prefetch(tf.data.AUTOTUNE)
    )
    ours = open_dataset(root / "224").to_tf(64, shuffle=True, as_supervised=True)

    def epoch(batches: Any) -> None:
        assert sum(len(labels) for _, labels in batches) == 4000

    ratios = [seconds(lambda: epoch(by_hand)) / seconds(lambda: epoch(ours)) for _ in range(8)]
    verdict("to_tf's speed / a hand-tuned pipeline's", median(ratios[1:]), at_least=0.95)


def opening(root: Path) -> None:
    times = []
    for rows in (1000, 1_000_000):
        np.savez(root / f"{rows}.npz", x=np.zeros((rows, 4, 4), np.uint8), y=np.arange(rows) % 10)
        run([*SHARDWRIGHT, "build", root / f"{rows}.npz", "-o", root / str(rows), "--encoding", "raw"])
        times.append(median(seconds(lambda: open_dataset(root / str(rows))[rows - 7]) for _ in range(200)))  # noqa: B023
    print(
        f"  opening and reading one record: {times[0] * 1e3:.2f} ms of a thousand, {times[1] * 1e3:.2f} ms of a million"
    )
    print(" ", run([*SHARDWRIGHT, "report", root / "1000000", "-o", root / "million.html"]).output.strip())
    verdict("a million / a thousand", times[1] / times[0], at_most=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        verifying(photos_in(Path(sys.argv[1])), Path(folder))
        opening(Path(folder))
        loading(photos_in(Path(sys.argv[1])), Path(folder))
