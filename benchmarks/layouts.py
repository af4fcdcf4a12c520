"""What it costs to recognise a folder, and to state its layout: python benchmarks/layouts.py PHOTOS [ROUNDS]"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from compare import add_masks
from measure import SHARDWRIGHT, copy_many, photos_in, run, small_pngs, verdict

PLANNING = """import sys, time
from shardwright.pipeline import plan, planning
started = time.process_time()
plan(sys.argv[1], sys.argv[2], layout=sys.argv[3] or None)
print(time.process_time() - started)
"""


def seconds_to_plan(source: Path, layout: str, rounds: int) -> float:
    command = [sys.executable, "-c", PLANNING, source, source.with_name("out"), layout]
    return median(float(run(command).output) for _ in range(rounds))


def seconds_to_recognise(source: Path, rounds: int) -> float:
    """With --layout, a folder is not described."""
    return seconds_to_plan(source, "", rounds) - seconds_to_plan(source, "classes", rounds)


def patterns_beside_a_join(photos: list[Path], root: Path, rounds: int) -> None:
    add_masks(copy_many(photos, 4000, root / "images"), photos)
    patterns = ["--files", "image=images/{label}/{_n}.*", "--files", "mask=masks/{label}/{_n}.png"]
    ratios = []
    for _ in range(rounds):
        seconds = []
        for arguments in ([root, *patterns], [root / "images", "--join", f"mask={root / 'masks'}"]):
            seconds.append(run([*SHARDWRIGHT, "build", *arguments, "--resize", 224, "-o", f"{root}-out"]).seconds)
            shutil.rmtree(f"{root}-out")
        ratios.append(seconds[0] / seconds[1])
    verdict("--files / --join", median(ratios), at_most=1)


def main(folder: str, rounds: str = "3") -> None:
    photos = photos_in(Path(folder))
    with tempfile.TemporaryDirectory() as name:
        few = copy_many(photos, 20, Path(name, "few"))
        verdict("seconds to recognise 20 photos", seconds_to_recognise(few, int(rounds)), at_most=0.1)
        many = copy_many(small_pngs(photos, Path(name, "pngs")), 200_000, Path(name, "many"))
        build = run([*SHARDWRIGHT, "build", many, "-o", Path(name, "built")])
        share = 100 * seconds_to_recognise(many, int(rounds)) / build.seconds
        verdict("to recognise 200,000 small PNGs, in % of the build", share, at_most=3)
        patterns_beside_a_join(photos, Path(name, "pairs"), int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
