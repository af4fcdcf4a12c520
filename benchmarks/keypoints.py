"""What --keypoints costs: python benchmarks/keypoints.py COCO_ROOT [ROUNDS] [EARLIER]

COCO_ROOT has COCO's own layout. EARLIER is a folder that holds an earlier checkout under the name `shardwright`, with
which boxes alone are compared.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from detection import PHOTOS, repeat
from measure import SHARDWRIGHT, run, verdict


def compare(what: str, command: list[object], baseline: list[object], out: Path, rounds: int, most: float) -> None:
    ratios = []
    for number in range(rounds):
        seconds = {}
        # The order alternates, because the machine's speed drifts.
        for place, each in list(enumerate((command, baseline)))[:: 1 if number % 2 else -1]:
            seconds[place] = run(each).seconds
            shutil.rmtree(out)
        print(f"  {what}: {seconds[0]:.1f} s, against {seconds[1]:.1f} s", flush=True)
        ratios.append(seconds[0] / seconds[1])
    verdict(what, median(ratios), at_most=most)


def main(root: str, rounds: str = "5", earlier: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "out")

        def build(task: str) -> list[object]:
            annotations = repeat(Path(root), PHOTOS, Path(name, task), task=task)
            return [*SHARDWRIGHT, "build", annotations, "--image-root", annotations.with_name("images"), "-o", out]

        people = build("person_keypoints")
        compare("keypoints / boxes alone", [*people, "--keypoints"], people, out, int(rounds), 1.1)
        if earlier:
            boxes = build("instances")
            compare("boxes / earlier boxes", boxes, ["env", f"PYTHONPATH={earlier}", *boxes], out, int(rounds), 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
