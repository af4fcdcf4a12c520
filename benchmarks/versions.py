"""`diff` of two datasets of a million records: python benchmarks/versions.py [RECORDS]

The first pair differs in 5% of its labels, and the second in all of them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import SHARDWRIGHT, run, verdict


def main(records: str = "1000000") -> None:
    chance = np.random.default_rng(0)
    images = chance.integers(0, 256, (int(records), 4, 4), np.uint8)
    labels = chance.integers(0, 10, len(images))
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "set.npz")
        for share in (0, 5, 100):
            np.savez(source, x=images, y=(labels + (chance.random(len(images)) < share / 100)) % 10)
            run([*SHARDWRIGHT, "build", source, "-o", Path(name, str(share)), "--encoding", "raw", "--shards", 16])
        for share in (5, 100):
            cost = run([*SHARDWRIGHT, "diff", Path(name, "0"), Path(name, str(share))])
            verdict(f"{share}% relabelled, seconds", cost.seconds, at_most=10)
            verdict(f"{share}% relabelled, peak MB", cost.peak_mb, at_most=500)


if __name__ == "__main__":
    main(*sys.argv[1:])
