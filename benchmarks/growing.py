"""--append, --class-map, and updates of many copies: python benchmarks/growing.py PHOTOS [ROUNDS]"""

import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import SHARDWRIGHT, Cost, copy_many, photos_in, run, verdict
from PIL import Image

ROWS = 20_000
FEW_COPIES, MANY_COPIES = 4_000, 32_000


def new_batch(photos: str, folder: Path) -> Path:
    """Its files have content of their own, so that no old record can be reused for them."""
    for number, path in enumerate(sorted(copy_many(photos_in(Path(photos)), ROWS // 20, folder).glob("*/*"))):
        path.with_stem(f"new-{number}").write_bytes(path.read_bytes() + b"new %d" % number)
        path.unlink()
    return folder


def seconds_to_update(folder: Path, copies: int) -> float:
    """The CPU time for one image that is there many times, when every copy has been renamed."""
    (folder / "in").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(folder / "one.png")
    for number in range(copies):
        shutil.copy(folder / "one.png", folder / "in" / f"{number}.png")
    run([*SHARDWRIGHT, "build", folder / "in", "-o", folder / "out"])
    for number in range(copies):
        (folder / "in" / f"{number}.png").rename(folder / "in" / f"a{number}.png")
        shutil.copy(folder / "one.png", folder / "in" / f"b{number}.png")
    return run([*SHARDWRIGHT, "build", folder / "in", "-o", folder / "out", "--update"]).cpu_seconds


def main(photos: str, rounds: str = "3") -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        source, out = copy_many(photos_in(Path(photos)), ROWS, root / "source"), root / "out"
        batch, names = new_batch(photos, root / "batch"), root / "names.csv"
        names.write_text("".join(f"{folder.name},new {folder.name}\n" for folder in source.iterdir()))
        costs: dict[str, list[Cost]] = defaultdict(list)

        def measure(entrant: str, *arguments: object) -> None:
            if entrant != "append":
                shutil.rmtree(out, ignore_errors=True)
            costs[entrant].append(cost := run([*SHARDWRIGHT, "build", *arguments, "-o", out, "--resize", 224]))
            print(f"  {entrant}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU", flush=True)

        for _ in range(int(rounds)):
            measure("class map", source, "--class-map", names)
            measure("build", source)
            measure("append", batch, "--update", "--append")
            assert f"{ROWS // 20:,} added, 0 removed" in costs["append"][-1].output
        few, many = (seconds_to_update(root / str(copies), copies) for copies in (FEW_COPIES, MANY_COPIES))

    def ratio(entrant: str) -> float:
        return median(a.seconds / b.seconds for a, b in zip(costs[entrant], costs["build"], strict=True))

    verdict("append of 5% / build", ratio("append"), at_most=0.2)
    verdict("class map / build", ratio("class map"), at_most=1.02)
    verdict(f"CPU time to update {MANY_COPIES:,} copies / {FEW_COPIES:,}", many / few, at_most=MANY_COPIES / FEW_COPIES)


if __name__ == "__main__":
    main(*sys.argv[1:])
