"""Seeded faults: kills that must resume to the same bytes, and damage that `verify` must catch."""

import argparse
import glob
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
from typing import NamedTuple

import psutil
from measure import SHARDWRIGHT, environment
from PIL import Image
from shardwright.reader import verify
from shardwright.records import versions
from shardwright.records.export import find_export
from shardwright.records.manifest import MANIFEST

# Kills come after the work starts, or after the shards are cut: that last stretch is short, and has the most at stake.
MARKS = (".shardwright", ".shardwright/*/runs/*/draft")


def draw(folder: Path, chance: random.Random) -> None:
    for number in range(300):
        path = folder / "abc"[number % 3] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.frombytes("RGB", (24, 16), chance.randbytes(24 * 16 * 3)).save(path)
    (folder / "a/broken.jpg").write_bytes(b"not an image")


def launch(*arguments: object) -> subprocess.Popen[bytes]:
    command = [*SHARDWRIGHT, *map(str, arguments)]
    return subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def building(source: Path, *flags: str) -> tuple[object, ...]:
    return "build", source, "--max-bad", 1, "--workers", 2, *flags


def start(source: Path, out: Path, *flags: str) -> subprocess.Popen[bytes]:
    return launch(*building(source, *flags), "-o", out)


def content(folder: Path) -> dict[Path, bytes]:
    """It leaves out the versions' folders, whose names and times differ from run to run."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".versions" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def opened(folder: Path) -> dict[Path, bytes]:
    """The files of the version that a reader would get."""
    found = versions.newest(str(folder))
    names = [MANIFEST, *found.manifest.files()] if found else []
    return {Path(name): Path(found.folder, name).read_bytes() for name in names}


def wait_for(build: subprocess.Popen[bytes], folder: Path, pattern: str) -> float:
    while build.poll() is None and not glob.glob(str(folder / pattern)):
        time.sleep(0.002)
    return time.monotonic()


class Scene(NamedTuple):
    before: Path | None  # The dataset that the output holds at the start.
    command: tuple[object, ...]  # Without its output.
    seconds_left: dict[str, float]  # From each mark to the end of a build that nothing stops.
    expected: dict[Path, bytes]


def _restore(before: Path | None, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    if before:
        shutil.copytree(before, out)


def _scene(root: Path, before: Path | None, command: tuple[object, ...], marks: tuple[str, ...] = MARKS) -> Scene:
    out = root / "unbroken"
    _restore(before, out)
    build = launch(*command, "-o", out)
    reached = {mark: wait_for(build, out, mark) for mark in marks}
    assert build.wait() == 0
    return Scene(before, command, {mark: time.monotonic() - when for mark, when in reached.items()}, content(out))


def kills(root: Path, rounds: int, chance: random.Random) -> None:
    """The six kinds of run take turns."""
    source, out = root / "source", root / "out"
    shaping = ("--resize", "320", "--shards", "12", "--split", "train=0.7,val=0.3", "--stratify")
    assert start(source, root / "to-overwrite", "--shards", "20").wait() == 0
    shutil.copytree(source, root / "earlier", ignore=shutil.ignore_patterns("a", "1?.jpg"))
    assert start(root / "earlier", root / "to-update", *shaping).wait() == 0
    shutil.copytree(source / "a", root / "batch/a")
    shutil.copytree(source / "b", root / "batch/b", ignore=shutil.ignore_patterns("??.jpg", "???.jpg"))
    scenes = {
        "build": _scene(root, None, building(source, *shaping, "--overwrite")),
        "overwrite": _scene(root, root / "to-overwrite", building(source, *shaping, "--overwrite")),
        "update": _scene(root, root / "to-update", building(source, *shaping, "--update")),
        "append": _scene(root, root / "to-update", building(root / "batch", *shaping, "--update", "--append")),
        "tiles": _scene(root, None, building(source, "--tile", "12", "--resize", "128", *shaping[2:])),
        "export": _scene(root, None, ("export", root / "to-update", "--to", "folders"), marks=("",)),
    }
    outcomes = Counter[str]()
    while outcomes.total() < rounds:
        name = list(scenes)[outcomes.total() % len(scenes)]
        before, command, seconds_left, expected = scenes[name]
        _restore(before, out)
        old = content(out)
        build = launch(*command, "-o", out)
        wait_for(build, out, mark := chance.choice(list(seconds_left)))
        time.sleep(chance.uniform(0, seconds_left[mark]))
        workers = psutil.Process(build.pid).children() if build.poll() is None else []
        how = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM, None])
        with suppress(psutil.NoSuchProcess):
            build.send_signal(how) if how else workers and chance.choice(workers).kill()
        if build.wait(30) == 0:
            continue  # it had finished
        for worker in psutil.wait_procs(workers, timeout=2)[1]:
            assert worker.status() == psutil.STATUS_ZOMBIE, "a worker outlived its driver"
        left = {name: data for name, data in content(out).items() if name.parts[0] != ".shardwright"}
        if name == "export":
            export = find_export(str(out))
            assert bool(export and export.finished) == (left == expected), "an export is wrongly marked as finished"
        else:
            assert opened(out) in (old, expected), f"{name}: a reader gets neither the old dataset nor the new"
            assert not verify(out) or left in (old, expected), f"{name}: a mixed top passes for a dataset"
        assert launch(*command, "-o", out).wait(60) == 0 and content(out) == expected, "resuming gave other bytes"
        stage = "after the manifest" if left == expected else "before shards" if left in ({}, old) else "among shards"
        outcomes[f"{name}, {stage}"] += 1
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
