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
from shardwright.reader import Dataset, open_dataset, verify
from shardwright.records import versions
from shardwright.records.export import find_export
from shardwright.records.manifest import MANIFEST

# Kills come after the work starts, or after the shards are cut: that last stretch is short, and has the most at stake.
MARKS = (".shardwright", ".shardwright/*/runs/*/draft")
SHAPING = ("--resize", "320", "--shards", "12", "--split", "train=0.7,val=0.3", "--stratify")
APPENDING = (*SHAPING, "--update", "--append")
TRY_AGAIN = 75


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


def stop_somehow(process: subprocess.Popen[bytes], chance: random.Random) -> bool:
    """Signals the process, or kills one of its workers. Returns False if it succeeded all the same."""
    how = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM, None])
    workers = []
    with suppress(psutil.NoSuchProcess):
        workers = psutil.Process(process.pid).children()
        if how:
            process.send_signal(how)
        elif workers:
            chance.choice(workers).kill()
    if process.wait(60) == 0:
        return False
    for worker in psutil.wait_procs(workers, timeout=2)[1]:
        assert worker.status() == psutil.STATUS_ZOMBIE, "a worker outlived its driver"
    return True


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
    command: tuple[object, ...]
    seconds_left: dict[str, float]  # From each mark to the end of a build that nothing stops.
    expected: dict[Path, bytes]


def _reset(before: Path | None, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    if before:
        shutil.copytree(before, out)


def _scene(out: Path, before: Path | None, command: tuple[object, ...], marks: tuple[str, ...] = MARKS) -> Scene:
    _reset(before, out)
    build = launch(*command)
    reached = {mark: wait_for(build, out, mark) for mark in marks}
    assert build.wait() == 0
    return Scene(before, command, {mark: time.monotonic() - when for mark, when in reached.items()}, content(out))


def _scenes(root: Path, out: Path) -> dict[str, Scene]:
    source, to_out = root / "source", ("-o", out)
    assert start(source, root / "to-overwrite", "--shards", "20").wait() == 0
    shutil.copytree(source, root / "earlier", ignore=shutil.ignore_patterns("a", "1?.jpg"))
    assert start(root / "earlier", root / "to-update", *SHAPING).wait() == 0
    shutil.copytree(root / "to-update", root / "to-restore")
    assert start(source, root / "to-restore", *SHAPING, "--update").wait() == 0
    shutil.copytree(source / "a", root / "batch/a")
    shutil.copytree(source / "b", root / "batch/b", ignore=shutil.ignore_patterns("??.jpg", "???.jpg"))
    shutil.copytree(source / "c", root / "rival/c")
    whole = (*building(source, *SHAPING), *to_out)
    return {
        "build": _scene(out, None, (*whole, "--overwrite")),
        "overwrite": _scene(out, root / "to-overwrite", (*whole, "--overwrite")),
        "update": _scene(out, root / "to-update", (*whole, "--update")),
        "append": _scene(out, root / "to-update", (*building(root / "batch", *APPENDING), *to_out)),
        "tiles": _scene(out, None, (*building(source, "--tile", "12", "--resize", "128", *SHAPING[2:]), *to_out)),
        "export": _scene(out, None, ("export", root / "to-update", "--to", "folders", *to_out), marks=("",)),
        "restore": _scene(out, root / "to-restore", ("versions", f"{out}@1", "--restore"), marks=(".versions/3*",)),
    }


def kill_one_run(name: str, scene: Scene, out: Path, chance: random.Random) -> str | None:
    """Returns how far the run had come, or None if it finished before the kill."""
    _reset(scene.before, out)
    old, expected = content(out), scene.expected
    run = launch(*scene.command)
    wait_for(run, out, mark := chance.choice(list(scene.seconds_left)))
    time.sleep(chance.uniform(0, scene.seconds_left[mark]))
    if not stop_somehow(run, chance):
        return None
    left = {path: data for path, data in content(out).items() if path.parts[0] != ".shardwright"}
    if name == "export":
        export = find_export(str(out))
        assert bool(export and export.finished) == (left == expected), "an export is wrongly marked as finished"
    else:
        assert opened(out) in (old, expected), f"{name}: a reader gets neither the old dataset nor the new"
        assert not verify(out) or left in (old, expected), f"{name}: a mixed top passes for a dataset"
    assert launch(*scene.command).wait(120) == 0 and content(out) == expected, f"{name}: resuming gave other bytes"
    if left == expected:
        return "after the manifest"
    return "before shards" if left in ({}, old) else "among shards"


def _names(dataset: Dataset) -> Counter[str]:
    return Counter(row["filename"] for row in dataset)


def _open(folder: Path) -> Dataset:
    return open_dataset(folder, ["train", "val"], filenames=True, decode=False)


def kill_one_of_two(root: Path, append: Scene, out: Path, chance: random.Random) -> str | None:
    """Two appends overlap while a reader is open. Each batch must be in the dataset wholly or not at all."""
    _reset(append.before, out)
    reader = _open(out)
    old = _names(reader)
    folders = chance.sample([root / "batch", root / "rival"], 2)
    batches = [Counter(f"{path.parent.name}/{path.name}" for path in each.glob("*/[0-9]*")) for each in folders]
    victim = start(folders[0], out, *APPENDING)
    wait_for(victim, out, MARKS[0])
    time.sleep(chance.uniform(0, append.seconds_left[MARKS[0]]))
    rival = start(folders[1], out, *APPENDING)
    wait_for(victim, out, mark := chance.choice(MARKS))
    time.sleep(chance.uniform(0, append.seconds_left[MARKS[1]] if mark == MARKS[1] else 0.5))
    was_stopped = stop_somehow(victim, chance) and victim.returncode != TRY_AGAIN
    assert rival.wait(120) in (0, TRY_AGAIN), "the second writer failed"
    least = old | batches[1] if rival.returncode == 0 else old
    assert _names(_open(out)) in (least, least | batches[0]), "a batch was lost, or is there in part"
    for folder, run in zip(folders, (victim, rival), strict=True):
        if run.returncode:
            assert start(folder, out, *APPENDING).wait(120) == 0
    assert _names(_open(out)) == old | batches[0] | batches[1] and verify(out), "running both again lost a batch"
    assert _names(reader) == old, "the open reader left its version"
    return f"the second exited with {rival.returncode}" if was_stopped else None


def kills(root: Path, rounds: int, chance: random.Random) -> None:
    """The eight kinds of run take turns."""
    out = root / "out"
    scenes = _scenes(root, out)
    kinds = [*scenes, "two writers"]
    outcomes = Counter[str]()
    while outcomes.total() < rounds:
        name = kinds[outcomes.total() % len(kinds)]
        if name in scenes:
            outcome = kill_one_run(name, scenes[name], out, chance)
        else:
            outcome = kill_one_of_two(root, scenes["append"], out, chance)
        if outcome:
            outcomes[f"{name}, {outcome}"] += 1
    print(f"{rounds} kills, and the same command finished each job: {dict(sorted(outcomes.items()))}")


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
