"""Timing whole processes, and making the inputs that the benchmarks share."""

import io
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

SHARDWRIGHT = [sys.executable, "-m", "shardwright.launch"]
OFFLINE = {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}
CLASSES = 10
# A child's peak memory starts at its parent's, so a small process stands between us and what is measured.
_TIMER = """import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {used.ru_utime + used.ru_stime} {used.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest single process
    output: str


def environment(more: Mapping[str, str] | None = None) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return {**kept, **OFFLINE, **(more or {})}


def run(command: Sequence[object], more_environment: Mapping[str, str] | None = None) -> Cost:
    os.sync()  # so that no run pays for the writes of the one before
    time.sleep(0.2)
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = [sys.executable, "-S", "-c", _TIMER, figures.name, *map(str, command)]
        done = subprocess.run(timed, env=environment(more_environment), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
        seconds, cpu_seconds, peak = map(float, figures.read().split())
    return Cost(seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)


def photos_in(folder: Path) -> list[Path]:
    return sorted(path.resolve() for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))


def copy_many(files: Sequence[Path], count: int, root: Path) -> Path:
    """Class folders of `count` files. A number after each image's end changes no pixel, and makes it distinct."""
    for label in range(CLASSES):
        (root / f"class{label}").mkdir(parents=True)
    contents = [file.read_bytes() for file in files]
    for number in range(count):
        name = f"class{number % CLASSES}/{number:07d}{files[number % len(files)].suffix}"
        (root / name).write_bytes(contents[number % len(files)] + b"%d" % number)
    for path in root.glob("*/*"):
        path.read_bytes()  # The first read of a file also writes its access time, which no entrant should pay for.
    return root


def small_pngs(photos: Sequence[Path], folder: Path, count: int = 2000) -> list[Path]:
    """Crops of 32 pixels, like CIFAR's."""
    folder.mkdir(parents=True)
    chance = random.Random(0)
    scenes = [Image.open(photo).convert("RGB").resize((64, 64)) for photo in photos[:250]]
    for number in range(count):
        left, top, file = chance.randrange(32), chance.randrange(32), io.BytesIO()
        scenes[number % len(scenes)].crop((left, top, left + 32, top + 32)).save(file, "PNG", icc_profile=None)
        (folder / f"{number}.png").write_bytes(file.getvalue())
    return sorted(folder.iterdir())


def verdict(name: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
    print(f"{name}: {value:.2f} (target: {target}): {'met' if met else 'MISSED'}", flush=True)
