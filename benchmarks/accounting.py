"""The cost of accounting for files, and of planning many classes: python benchmarks/accounting.py PHOTOS [ROUNDS]"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, copy_many, photos_in, run, small_pngs, verdict

# No option switches the accounting off, so this runs the command with no folder to account for.
WITHOUT_ACCOUNTING = """from shardwright.launch.cli import main
from shardwright.transforms.inference import schema
schema.scopes_of = lambda *_: []
main()
"""
# A whole build varies by more than the target, so the work that accounting adds is also timed on its own.
STEPS_ALONE = """import glob, sys, time
from shardwright.pipeline import plan
from shardwright.transforms.links import Grouped, run_here
from shardwright.transforms.steps.accounting import file_names, file_totals
job, paths = plan(sys.argv[1], sys.argv[2]), sorted(glob.glob(sys.argv[1] + "/*/*"))
started = time.process_time()
sent = [each for listed, _ in file_names.files_in(job, job.scopes[0]) for each in listed]
for start in range(0, len(paths), 4096):
    sent += file_names.files_read(job, paths[start : start + 4096])
run_here(job, [Grouped("Find", file_totals.find_remainder, lambda each: [(each.partition, each)])], sent)
print(time.process_time() - started)
"""
PLANNING = """import sys, time
from shardwright.pipeline import plan, planning
started = time.process_time()
plan(sys.argv[1], sys.argv[2])
print(time.process_time() - started)
"""


def building(pngs: list[Path], folder: Path, rounds: int) -> None:
    out = folder / "out"
    for count in (20_000, 200_000):
        source = copy_many(pngs, count, folder / f"pngs-{count}")
        (source / "LICENSE").write_text("")
        arguments = ["build", source, "-o", out, "--shards", 4]
        commands = {
            "with": [*SHARDWRIGHT, *arguments],
            "without": [sys.executable, "-c", WITHOUT_ACCOUNTING, *arguments],
        }
        costs: dict[str, list] = {name: [] for name in commands}
        run(commands["without"])  # The first build after the files are made is always the slowest.
        shutil.rmtree(out)
        for number in range(rounds):
            for name in sorted(commands, reverse=number % 2 == 1):
                costs[name].append(cost := run(commands[name]))
                print(
                    f"  {count:,} {name}: {cost.seconds:.2f} s, {cost.cpu_seconds:.2f} CPU s, {cost.peak_mb:.0f} MB",
                    flush=True,
                )
                shutil.rmtree(out)
        pairs = list(zip(costs["with"], costs["without"], strict=True))
        print(f"{count:,} files: peak memory {median(own.peak_mb - plain.peak_mb for own, plain in pairs):+.1f} MB")
    verdict(
        "CPU with / without accounting",
        median(own.cpu_seconds / plain.cpu_seconds for own, plain in pairs),
        at_most=1.03,
    )
    verdict("time with / without accounting", median(own.seconds / plain.seconds for own, plain in pairs), at_most=1.03)
    alone = median(float(run([sys.executable, "-c", STEPS_ALONE, source, out]).output) for _ in range(rounds))
    verdict(
        "its steps alone, in % of a build's CPU", 100 * alone / median(each.cpu_seconds for _, each in pairs), at_most=3
    )


def planning(png: Path, folder: Path, rounds: int) -> None:
    sources = [folder / f"classes-{count}" for count in (10_000, 100_000)]
    for source, count in zip(sources, (10_000, 100_000), strict=True):
        for number in range(count):
            (source / f"id{number}").mkdir(parents=True)
            shutil.copyfile(png, source / f"id{number}/0.png")
    ratios = []
    for _ in range(rounds):
        # The short run is repeated around the long one, so that both meet the same drift in the machine's speed.
        order = [sources[0]] * 5 + [sources[1]] + [sources[0]] * 5
        seconds = [float(run([sys.executable, "-c", PLANNING, source, folder / "out"]).output) for source in order]
        many = seconds.pop(5)
        few = sum(seconds) / len(seconds)
        print(f"  planning: {few:.2f} and {many:.2f} CPU s", flush=True)
        ratios.append(many / few)
    verdict("100,000 / 10,000 classes", median(ratios), at_most=12)


def main(photos: str, rounds: str = "5") -> None:
    with tempfile.TemporaryDirectory() as name:
        pngs = small_pngs(photos_in(Path(photos)), Path(name, "small"))
        building(pngs, Path(name), int(rounds))
        planning(pngs[0], Path(name), int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
