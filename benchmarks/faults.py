"""Seeded faults: kills that must resume to the same bytes, and damage that `verify` must catch."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from measure import SHARDWRIGHT, environment
from PIL import Image
from shardwright.reader import verify

# Kills come after the work starts, or after the shards are cut: that last stretch is short, and has the most at stake.
MARKS = (".shardwright", ".shardwright/draft")


def draw(folder: Path, chance: random.Random) -> None:
    for number in range(300):
        path = folder / "abc"[number % 3] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (24, 16), chance.randbytes(24 * 16 * 3)).save(path)
    (folder / "a/broken.jpg").write_bytes(b"not an image")


def start(source: Path, out: Path, *flags: str) -> subprocess.Popen[bytes]:
    command = [*SHARDWRIGHT, "build", str(source), "-o", str(out), "--max-bad", "1", "--workers", "2", *flags]
    return subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def content(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(build: subprocess.Popen[bytes], path: Path) -> float:
    while build.poll() is None and not path.exists():
        time.sleep(0.002)
    return time.monotonic()


def kills(root: Path, rounds: int, chance: random.Random) -> None:
    source, out = root / "source", root / "out"
    flags = ("--resize", "320", "--shards", "12", "--overwrite")
    unbroken = start(source, root / "unbroken", *flags)
    reached = {mark: wait_for(unbroken, root / "unbroken" / mark) for mark in MARKS}
    assert unbroken.wait() == 0
    ended, outcomes = time.monotonic(), Counter[str]()
    assert start(source, root / "old", "--shards", "20").wait() == 0
    expected, old = content(root / "unbroken"), content(root / "old")
    while outcomes.total() < rounds:
        shutil.rmtree(out, ignore_errors=True)
        if chance.random() < 0.5:
            shutil.copytree(root / "old", out)
        build = start(source, out, *flags)
        wait_for(build, out / (mark := chance.choice(MARKS)))
        time.sleep(chance.uniform(0, ended - reached[mark]))
        workers = psutil.Process(build.pid).children() if build.poll() is None else []
        how = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM, None])
        with suppress(psutil.NoSuchProcess):
            build.send_signal(how) if how else workers and chance.choice(workers).kill()
        if build.wait(30) == 0:
            continue  # it had finished
        for worker in psutil.wait_procs(workers, timeout=2)[1]:
            assert worker.status() == psutil.STATUS_ZOMBIE, "a worker outlived its driver"
        left = {name: data for name, data in content(out).items() if name.parts[0] != ".shardwright"}
        assert bool(verify(out)) == (left in (expected, old)), (
            "what was left passes for a dataset, or a whole one does not"
        )
        assert start(source, out, *flags).wait(60) == 0 and content(out) == expected, "resuming gave other bytes"
        stage = "after the manifest" if left == expected else "before shards" if left in ({}, old) else "among shards"
        outcomes[f"{how.name if how else 'worker SIGKILL'} {stage}"] += 1
    print(f"{rounds} kills, each resumed to identical bytes: {dict(sorted(outcomes.items()))}")


def damage(root: Path, rounds: int, chance: random.Random) -> None:
    for compression in ("none", "gzip"):
        assert start(root / "source", root / compression, "--shards", "4", "--compression", compression).wait() == 0
    outcomes = Counter[str]()
    while outcomes.total() < rounds:
        folder = root / chance.choice(["none", "gzip"])
        shard, other = (chance.choice(sorted(folder.glob("train-*"))) for _ in range(2))
        whole, donor, how = shard.read_bytes(), other.read_bytes(), chance.choice(["flip", "cut", "splice"])
        at, start_at = chance.randrange(len(whole)), chance.randrange(len(donor))
        damaged = {
            "flip": whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :],
            "cut": whole[:at],
            "splice": whole[:at]
            + donor[start_at : start_at + chance.randrange(3000)]
            + whole[at + chance.randrange(3000) :],
        }[how]
        if damaged != whole:
            shard.write_bytes(damaged)
            assert {fault.path for fault in verify(folder).faults} == {str(shard)}, f"a {how} at {at} was not caught"
            shard.write_bytes(whole)
            outcomes[how] += 1
    print(f"{rounds} damaged shards, each caught and named by verify: {dict(sorted(outcomes.items()))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--damages", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or, as a background job, builds would ignore it
    chance = random.Random(given.seed)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(os.path.realpath(folder))
        draw(root / "source", chance)
        damage(root, given.damages, chance)
        kills(root, given.kills, chance)


if __name__ == "__main__":
    main()
