"""Updates, duplicates, resharding and archives: python benchmarks/updating.py PHOTOS [ROUNDS]"""

import io
import shutil
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, Cost, copy_many, photos_in, run, verdict
from shardwright.common.errors import ShardwrightError
from shardwright.pipeline import plan
from shardwright.records import catalogue
from shardwright.transforms.core import files
from shardwright.transforms.core.rows import content_hash
from shardwright.transforms.steps import in_process
from shardwright.transforms.steps.elements import Copies
from shardwright.transforms.steps.publishing.duplicates import deal_copies, find_duplicates
from shardwright.transforms.steps.recording.entries import Describer

ROWS = 20_000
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
"""


def change(source: Path, round_number: int) -> None:
    """Gives 5% of the files new content."""
    for path in sorted(source.glob("*/*"))[round_number :: ROWS // CHANGED]:
        with path.open("ab") as file:
            file.write(b".")


def seconds_on_duplicates(source: Path) -> float:
    """The work that a build does for them, repeated here on one core: hashing, describing, dealing and comparing."""
    job = plan(source, source.with_name("unused"))
    describer = Describer(job)
    rows = [row for group in in_process.surveyed(job) for name in group.batch_names for row in job.work.load_rows(name)]
    seconds, entries = 0.0, []
    for row in rows:
        data = files.read(row.files[0])
        started = time.process_time()
        entries.append(describer.entry(row, [content_hash(data)]))
        seconds += time.process_time() - started
    started = time.process_time()
    lines = catalogue.to_lines(entries)
    catalogue.write(io.BytesIO(), lines.splitlines(keepends=True))
    copies = Copies("unsaved", 0, deal_copies("train", catalogue.from_lines(lines), [], 1)[0])
    with suppress(ShardwrightError):  # It compares them all, and then finds no survey to report to.
        list(find_duplicates(job, [copies]))
    return seconds + time.process_time() - started


def main(photos: str, rounds: str = "3") -> None:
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
        duplicates_share = seconds_on_duplicates(source) / median(cost.cpu_seconds for cost in costs["build"])
        size = sum(path.stat().st_size for path in records.iterdir())

    def ratio(one: str, other: str) -> float:
        return median(a.seconds / b.seconds for a, b in zip(costs[one], costs[other], strict=True))

    verdict("update / build", ratio("update", "build"), at_most=0.15)
    verdict("duplicates and the catalogue, in % of a build's CPU time", 100 * duplicates_share, at_most=3)
    verdict(f"tf.data / reshard, of {size / 1e9:.1f} GB", ratio("tf.data", "reshard"), at_least=1.1)
    verdict("folder / zip", ratio("build", "zip"), at_least=0.9)
    ours = [cost.peak_mb for entrant, runs in costs.items() for cost in runs if entrant != "tf.data"]
    verdict("the largest process's peak MB", max(ours), at_most=400)


if __name__ == "__main__":
    main(*sys.argv[1:])
