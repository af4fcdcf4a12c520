"""Updates, resharding and archives: python benchmarks/updating.py PHOTOS [ROUNDS] [small]"""

import shutil
import sys
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, Cost, copy_many, photos_in, run, small_pngs, verdict

ROWS, SMALL_ROWS = 20_000, 200_000
CHANGED = ROWS // 20
COPY_WITH_TF_DATA = """import glob, os, sys
import tensorflow as tf
os.makedirs(sys.argv[2])
records = tf.data.TFRecordDataset(sorted(glob.glob(sys.argv[1] + "/*.tfrecord")), buffer_size=8 << 20)
writers = [tf.io.TFRecordWriter(f"{sys.argv[2]}/{number}.tfrecord") for number in range(16)]
for batch in records.shuffle(1000).batch(64).prefetch(2).as_numpy_iterator():
    for number, record in enumerate(batch):
        writers[number % 16].write(record)
for writer in writers:
    writer.close()
os.sync()
"""


def change(source: Path, round_number: int) -> None:
    """Gives 5% of the files new content."""
    for path in sorted(source.glob("*/*"))[round_number::20]:
        with path.open("ab") as file:
            file.write(b".")


def small_images(photos: Path, rounds: int) -> None:
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        source = copy_many(small_pngs(photos_in(photos), Path(name, "pngs")), SMALL_ROWS, Path(name, "source"))
        for number in range(rounds):
            command = [*SHARDWRIGHT, "build", source, "-o", Path(name, f"out{number}"), "--shards", 4]
            build = run(command)
            change(source, number)
            update = run([*command, "--update"])
            print(
                f"  build: {build.seconds:.1f} s; update: {update.seconds:.1f} s, {update.peak_mb:.0f} MB", flush=True
            )
            ratios.append(update.seconds / build.seconds)
    verdict("update / build, of small PNGs", median(ratios), at_most=0.7)


def main(photos: str, rounds: str = "3", size: str = "") -> None:
    if size == "small":
        small_images(Path(photos), int(rounds))
        return
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        source, out, records = copy_many(photos_in(Path(photos)), ROWS, root / "source"), root / "out", root / "records"
        with zipfile.ZipFile(root / "source.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in source.glob("*/*"):
                archive.write(path, path.relative_to(source))
        run([*SHARDWRIGHT, "build", source, "-o", root / "full-size", "--channels", 3])
        records.mkdir()
        for number, shard in enumerate((root / "full-size").glob("*.tfrecord")):
            shard.rename(records / f"{number}.tfrecord")
        costs: dict[str, list[Cost]] = defaultdict(list)

        def measure(entrant: str, *command: object) -> None:
            if entrant != "update":
                shutil.rmtree(out, ignore_errors=True)
            costs[entrant].append(cost := run(command))
            print(
                f"  {entrant}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.peak_mb:.0f} MB", flush=True
            )

        for number in range(int(rounds)):
            measure("zip", *SHARDWRIGHT, "build", root / "source.zip", "-o", out, "--resize", 224)
            measure("build", *SHARDWRIGHT, "build", source, "-o", out, "--resize", 224)
            change(source, number)
            measure("update", *SHARDWRIGHT, "build", source, "-o", out, "--resize", 224, "--update")
            assert f"{ROWS - CHANGED:,} reused" in costs["update"][-1].output
            measure("reshard", *SHARDWRIGHT, "reshard", records, "-o", out, "--shards", 16)
            measure("tf.data", sys.executable, "-c", COPY_WITH_TF_DATA, records, out)
        size = sum(path.stat().st_size for path in records.iterdir())

    def ratio(one: str, other: str) -> float:
        return median(a.seconds / b.seconds for a, b in zip(costs[one], costs[other], strict=True))

    verdict("update / build", ratio("update", "build"), at_most=0.15)
    verdict(f"tf.data / reshard, of {size / 1e9:.1f} GB", ratio("tf.data", "reshard"), at_least=1)
    verdict("folder / zip", ratio("build", "zip"), at_least=0.9)
    ours = [cost.peak_mb for entrant, runs in costs.items() for cost in runs if entrant != "tf.data"]
    verdict("the largest process's peak MB", max(ours), at_most=400)


if __name__ == "__main__":
    main(*sys.argv[1:])
