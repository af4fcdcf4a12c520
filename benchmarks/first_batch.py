"""Importing the reader, opening ten million records and getting a late batch: python benchmarks/first_batch.py

One shard of 10,000 records is linked under 1,000 names, which the reader cannot tell from as many shards.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from measure import run, verdict
from shardwright.pipeline import build
from shardwright.records.manifest import catalogue_name, index_name

SHARDS, RECORDS = 1000, 10_000
READ = """import sys
from shardwright.reader import BatchSampler, open_dataset
ds = open_dataset(sys.argv[1])
batch = next(iter(BatchSampler(ds, 256, shuffle=True, epochs=90, start=3_000_000)))
assert len(ds) == 10_000_000 and len(ds.__getitems__(batch)) == 256
"""


def multiply(folder: Path) -> None:
    manifest = json.loads((folder / "manifest.json").read_text())
    split = manifest["splits"]["train"]
    (shard,) = split["shards"]
    split["shards"] = [shard | {"path": f"train-{n:05}-of-{SHARDS:05}.tfrecord"} for n in range(SHARDS)]
    split["records"] = SHARDS * RECORDS
    manifest["rows"] |= {"read": SHARDS * RECORDS, "written": SHARDS * RECORDS}
    manifest.pop("id", None)
    for each in split["shards"]:
        for name in (str, index_name, catalogue_name):
            os.link(folder / name(shard["path"]), folder / name(each["path"]))
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", image=np.random.default_rng(0).integers(0, 255, (RECORDS, 32, 32, 3), np.uint8))
        build(f"{folder}/in.npz", f"{folder}/out", shards=1)
        multiply(Path(folder, "out"))
        seconds = median(run([sys.executable, "-c", READ, f"{folder}/out"]).seconds for _ in range(5))
    verdict("seconds to the first batch", seconds, at_most=2)


if __name__ == "__main__":
    main()
