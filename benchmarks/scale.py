"""How time and memory grow with the input: python benchmarks/scale.py PHOTOS"""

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

MILLION = 1_000_000


def profile(source: Path, out: Path) -> dict[str, Any]:
    figures = json.loads(run([sys.executable, Path(__file__).with_name("stages.py"), source, out]).output)
    shutil.rmtree(out, ignore_errors=True)
    stages = ", ".join(f"{name} {stage['wall']:.1f}" for name, stage in figures["stages"].items())
    print(
        f"  {source.name}: {figures['seconds']:.1f} s ({stages}); driver {figures['driver_mb']:.0f} MB, worker "
        f"{figures['worker_mb']:.0f} MB",
        flush=True,
    )
    return figures


def serial_seconds(figures: dict[str, Any]) -> float:
    """The driver's own time, and the stages that have one element."""
    return figures["seconds"] - sum(stage["wall"] for stage in figures["stages"].values() if stage["elements"] > 1)


def growth(photos: list[Path], root: Path) -> None:
    source = copy_many(small_pngs(photos, root / "pngs"), MILLION, root / "images")
    names = [
        f"images/{folder}/{name},{folder}\n"
        for folder in sorted(os.listdir(source))
        for name in sorted(os.listdir(source / folder))
    ]
    (root / "tenth.csv").write_text("path,label\n" + "".join(names[::10]))
    (root / "million.csv").write_text("path,label\n" + "".join(names))
    small, large = profile(root / "tenth.csv", root / "out"), profile(root / "million.csv", root / "out")
    verdict("time for 1,000,000 / for 100,000", large["seconds"] / small["seconds"], at_most=11)
    verdict("a worker's peak for 1,000,000 / for 100,000", large["worker_mb"] / small["worker_mb"], at_most=1.1)
    verdict("the driver's peak MB", large["driver_mb"], at_most=1000)
    print(f"  serial at 1,000,000 rows: {serial_seconds(large):.1f} s")
    few, more = (
        run([*SHARDWRIGHT, "build", copy_many(photos, n, root / f"photos{n}"), "-o", root / f"out{n}", "--resize", 224])
        for n in (500, 5500)
    )
    encoding = (more.seconds - few.seconds) / 5000 * MILLION
    before = large["seconds"] - sum(
        large["stages"][name]["wall"] for name in ("encode", "duplicates", "cut", "write", "commit", "delete")
    )
    print(f"  reading and ordering 1,000,000 rows: {before:.1f} s; encoding as many photos would take {encoding:.0f} s")
    verdict("reading and ordering, in % of encoding", 100 * before / encoding, at_most=3)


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
        for part in (large_files, growth):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(photos_in(Path(sys.argv[1])), Path(folder))
