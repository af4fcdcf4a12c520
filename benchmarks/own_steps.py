"""What a user's own steps cost, in CPU time over a plain build's: python benchmarks/own_steps.py PHOTOS [ROUNDS]"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, copy_many, photos_in, run, verdict

ROWS = 20_000
PIPELINE = """import sys
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from shardwright.pipeline import ReadInputs, WriteDataset

with beam.Pipeline("FnApiRunner", PipelineOptions([])) as pipeline:
    schema = {"image": "image", "label": "class"}
    pipeline | ReadInputs(sys.argv[1]) | WriteDataset(sys.argv[2], schema=schema, resize=224, shards=4)
"""


def main(photos: str, rounds: str = "3") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, out = copy_many(photos_in(Path(photos)), ROWS, folder / "source"), folder / "out"
        (folder / "steps.py").write_text("def identity(row):\n    return row\n")
        build = [*SHARDWRIGHT, "build", source, "-o", out, "--resize", 224, "--shards", 4]
        commands = {
            "map": [*build, "--map", f"{folder}/steps.py:identity"],
            "build": build,
            "transforms": [sys.executable, "-c", PIPELINE, source, out],
        }
        costs: dict[str, list[float]] = {entrant: [] for entrant in commands}
        for _ in range(int(rounds)):
            for entrant, command in commands.items():
                costs[entrant].append(run(command).cpu_seconds)
                print(f"  {entrant}: {costs[entrant][-1]:.1f} CPU seconds", flush=True)
                shutil.rmtree(out)
    for entrant, most in (("transforms", 1.25), ("map", 1.05)):
        ratio = median(own / plain for own, plain in zip(costs[entrant], costs["build"], strict=True))
        verdict(f"{entrant} / build", ratio, at_most=most)


if __name__ == "__main__":
    main(*sys.argv[1:])
