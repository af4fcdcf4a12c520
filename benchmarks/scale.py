"""How time and memory grow with the input: python benchmarks/scale.py PHOTOS [large_files one_worker memory]"""

import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import SHARDWRIGHT, copy_many, photos_in, run, small_pngs, verdict
from PIL import Image

MILLION = 1_000_000


def profile(name: str, *arguments: object, out: Path) -> dict[str, Any]:
    figures = json.loads(
        run([sys.executable, Path(__file__).with_name("stages.py"), "build", *arguments, "-o", out]).output
    )
    shutil.rmtree(out)
    steps = ", ".join(f"{step} {cost['cpu']:.1f}" for step, cost in figures["steps"].items())
    print(
        f"  {name}: {figures['seconds']:.1f} s; CPU seconds: driver {figures['driver_cpu']:.1f}, {steps}; "
        f"driver {figures['driver_mb']:.0f} MB, worker {figures['worker_mb']:.0f} MB",
        flush=True,
    )
    return figures


def one_worker(photos: list[Path], root: Path) -> None:
    """A CSV of a million small PNGs, with its labels in a second CSV in another order, and a stratified split."""
    source = copy_many(small_pngs(photos, root / "pngs"), MILLION, root / "images")
    files = [(folder, name) for folder in sorted(os.listdir(source)) for name in sorted(os.listdir(source / folder))]
    (root / "images.csv").write_text("path\n" + "".join(f"images/{folder}/{name}\n" for folder, name in files))
    (root / "labels.csv").write_text("file,label\n" + "".join(f"{name},{folder}\n" for folder, name in files[::-1]))
    flags = ["--join", root / "labels.csv", "--split", "train=0.8,validation=0.2", "--stratify"]
    figures = profile("1,000,000 rows", root / "images.csv", *flags, out=root / "out")
    total = figures["driver_cpu"] + sum(step["cpu"] for step in figures["steps"].values())
    lone_steps = sum(step["cpu"] for step in figures["steps"].values() if step["elements"] == 1)
    verdict("steps that one worker does alone, in % of the CPU time", 100 * lone_steps / total, at_most=2)
    for what, seconds in (("Those steps", lone_steps), ("With the driver, they", lone_steps + figures["driver_cpu"])):
        serial = seconds / total
        print(f"  {what} take {serial:.1%}, so 64 workers can be {64 / (63 * serial + 1):.0f} times as fast as one.")
    shutil.rmtree(source)


def memory(photos: list[Path], root: Path) -> None:
    """Parquet files of distinct PNGs of 8 px, in row groups of a million rows, which is pyarrow's default."""
    originals = []
    for path in small_pngs(photos, root / "crops", 250):
        Image.open(path).resize((8, 8)).save(file := io.BytesIO(), "PNG")
        originals.append(file.getvalue())
    peaks = []
    for rows in (300_000, 3 * MILLION):
        images = pa.array([originals[number % 250] + b"%d" % number for number in range(rows)])
        pq.write_table(pa.table({"image": images, "label": np.arange(rows) % 10}), root / "rows.parquet")
        figures = profile(f"{rows:,} rows", root / "rows.parquet", out=root / "out")
        peaks.append(max(figures["driver_mb"], figures["worker_mb"]))
    verdict("the largest process at 3,000,000 rows / at 300,000", peaks[1] / peaks[0], at_most=1.25)


def large_files(photos: list[Path], root: Path) -> None:
    chance = np.random.default_rng(0)
    # Bytes after a JPEG's end change no pixel, and keep Parquet from noticing that the photos repeat.
    originals = [photo.read_bytes() for photo in photos[:250]]
    rows = int(2e9 * len(originals) / sum(map(len, originals)))
    images = ({"bytes": originals[n % len(originals)] + chance.bytes(8), "path": f"{n}.jpg"} for n in range(rows))
    kind = pa.struct([("bytes", pa.large_binary()), ("path", pa.string())])
    table = pa.table({"image": pa.array(images, kind), "label": np.arange(rows) % 10})
    pq.write_table(table, root / "2gb.parquet", compression="none")
    del table
    pixels = np.lib.format.open_memmap(root / "2gb.npy", "w+", np.uint8, (13_300, 224, 224, 3))
    pixels[:] = chance.integers(0, 256, (224, 224, 3), np.uint8)
    del pixels
    for name, flags in (("2gb.parquet", ["--resize", 64]), ("2gb.npy", ["--encoding", "raw"])):
        cost = run([*SHARDWRIGHT, "build", root / name, "-o", root / "out", *flags])
        verdict(f"{name}, in {cost.seconds:.0f} s: the largest process's peak MB", cost.peak_mb, at_most=600)
        shutil.rmtree(root / "out")
        (root / name).unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (large_files, one_worker, memory):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(photos_in(Path(sys.argv[1])), Path(folder))
