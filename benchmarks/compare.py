"""Shardwright against its peers, in turn, as whole processes on the same rows and cores."""

import argparse
import io
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from measure import SHARDWRIGHT, Cost, copy_many, photos_in, run, small_pngs, verdict
from PIL import Image, ImageOps
from shardwright.common import storage
from shardwright.records import example, framing

_PSNR_SAMPLES = 20
SLOW = ("tf.data", "beam", "tfds")


class Workload(NamedTuple):
    rows: int
    size: int
    entrants: tuple[str, ...]


WORKLOADS = {
    "photos": Workload(20_000, 224, ("ours", "opencv", "kernel", "pillow", *SLOW)),
    "kept": Workload(20_000, 0, ("ours", "opencv")),
    "camera": Workload(1_000, 224, ("ours", "opencv", "pillow-draft")),
    "large-pngs": Workload(4_000, 224, ("ours", "opencv")),
    "small-pngs": Workload(200_000, 0, ("ours", "opencv")),
    "masks": Workload(4_000, 224, ("ours", "opencv")),
    "few": Workload(20, 224, ("ours", "import-beam")),
}
# By workload, how many times as fast as the OpenCV pool we want to be.
TARGETS = {"photos": 1.2, "kept": 1.3, "masks": 1.2, "camera": 2.5, "large-pngs": 1.7, "small-pngs": 1.4}


def command(entrant: str, source: Path, out: Path, size: int) -> list[object]:
    if entrant == "import-beam":
        return [sys.executable, "-c", "import apache_beam"]
    if entrant == "ours":
        flags = ["--resize", size] if size else []
        if (masks := source.with_name("masks")).exists():
            flags += ["--join", f"mask={masks}", "--fit", "crop"]  # The peer crops too.
        return [*SHARDWRIGHT, "build", source, "-o", out, "--shards", 4, *flags]
    return [sys.executable, Path(__file__).with_name("peers.py"), entrant, source, out, size]


def psnr(data: bytes, original: Path, size: int) -> float:
    """Against Pillow's full decode and bicubic resize, after the entrant's JPEG encoding."""
    wanted = ImageOps.exif_transpose(Image.open(original)).convert("RGB")
    wanted = ImageOps.fit(wanted, (size, size)) if size else wanted
    error = np.mean((np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), float) - np.asarray(wanted)) ** 2)
    return float(10 * np.log10(255**2 / error)) if error else float("inf")


def check(entrant: str, out: Path, source: Path, size: int) -> str:
    """Stops at a repeated record or a wrong label. Gives the rows lost, the size of the shards and the PSNR."""
    expected = {f"{path.parent.name}/{path.name}": int(path.parent.name[-1]) for path in source.glob("*/*")}
    sampled = set(sorted(expected, key=lambda name: name.partition("/")[2])[:_PSNR_SAMPLES])
    megabytes, scores = 0.0, []
    for shard in out.rglob("*.tfrecord*"):
        megabytes += shard.stat().st_size / 1e6
        for record in framing.scan(storage.blocks(str(shard))):
            features = example.parse(record.payload).features
            name = features["image/filename"].values[0].decode()
            if expected.pop(name, None) != features["image/class/label"].values[0]:
                raise SystemExit(f"{shard} has {name} twice, or with the wrong label")
            scores += [psnr(features["image/encoded"].values[0], source / name, size)] if name in sampled else []
    if expected and entrant.startswith("ours"):
        raise SystemExit(f"{out} lacks {len(expected)} records")
    return f"{len(expected):,} | {megabytes:,.0f} | {median(scores):.1f}"


def warm_up(files: list[Path], entrants: list[str], folder: Path, size: int) -> None:
    """So that whoever runs first does not pay for reading the libraries from the disk."""
    source = copy_many(files, 20, folder / "source")
    for entrant in entrants:
        run(command(entrant, source, folder / entrant, size))


def compare(name: str, source: Path, entrants: list[str], rounds: int, slow_rounds: int) -> None:
    rows, size, _ = WORKLOADS[name]
    costs: dict[str, list[Cost]] = {entrant: [] for entrant in entrants}
    checked = dict.fromkeys(entrants, "- | - | -")
    out = source.with_name("out")
    for number in range(rounds):
        for entrant in entrants:
            if number >= slow_rounds and entrant in SLOW:
                continue
            costs[entrant].append(run(command(entrant, source, out, size)))
            print(f"  {entrant}: {costs[entrant][-1].seconds:.1f} s", file=sys.stderr, flush=True)
            if number == 0 and entrant not in ("import-beam", "kernel"):
                checked[entrant] = check(entrant, out, source, size)
            shutil.rmtree(out, ignore_errors=True)

    def ratio(one: str, other: str) -> float:
        return median(a.seconds / b.seconds for a, b in zip(costs[one], costs[other], strict=False))

    print(
        f"\n{name}: {rows:,} rows\n\n| Entrant | Runs | Seconds | Against ours | CPU seconds | Peak MB | Rows lost "
        f"| Output MB | PSNR |\n{'|---' * 9}|"
    )
    for entrant, runs in costs.items():
        seconds, cpu, peak = (median(cost[place] for cost in runs) for place in range(3))
        print(
            f"| {entrant} | {len(runs)} | {seconds:.1f} | {ratio(entrant, 'ours'):.2f} | {cpu:.1f} | {peak:.0f} | "
            f"{checked[entrant]} |"
        )
    if "import-beam" in costs:
        verdict("ours / importing Beam", ratio("ours", "import-beam"), at_most=0.7)
    if "kernel" in costs:
        verdict("our kernel alone / ours", ratio("kernel", "ours"), at_least=0.9)
    if name in TARGETS and "opencv" in costs:
        verdict("opencv / ours", ratio("opencv", "ours"), at_least=TARGETS[name])


def large_pngs(photos: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    for number, photo in enumerate(photos[:100]):
        Image.open(photo).convert("RGB").save(folder / f"{number}.png", icc_profile=None)
    return sorted(folder.iterdir())


def add_masks(source: Path, photos: list[Path]) -> None:
    """For each image, a mask of a few smooth regions."""
    contents = []
    for photo in photos:
        image, file = Image.open(photo).convert("L"), io.BytesIO()
        image.resize((6, 6)).resize(image.size, Image.Resampling.BICUBIC).point(lambda value: value // 52).save(
            file, "PNG"
        )
        contents.append(file.getvalue())
    for path in source.glob("*/*"):
        mask = source.with_name("masks") / path.parent.name / f"{path.stem}.png"
        mask.parent.mkdir(parents=True, exist_ok=True)
        mask.write_bytes(contents[int(path.stem) % len(contents)])
        mask.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="any folder of JPEGs")
    parser.add_argument("--camera", type=Path, help="a folder of large JPEGs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--slow-rounds", type=int, default=3, help="for tf.data, beam and tfds")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--only", nargs="+", help="the entrants to run beside ours")
    given = parser.parse_args()
    for name in given.workloads:
        files = photos_in(given.photos) if name != "camera" else photos_in(given.camera) if given.camera else []
        if not files:
            print(f"\n{name}: not run, for want of JPEGs")
            continue
        with tempfile.TemporaryDirectory() as folder:
            if name.endswith("pngs"):
                files = (small_pngs if name == "small-pngs" else large_pngs)(files, Path(folder, "pngs"))
            source = copy_many(files, WORKLOADS[name].rows, Path(folder, "source"))
            if name == "masks":
                add_masks(source, files)
            entrants = [
                entrant for entrant in WORKLOADS[name].entrants if not given.only or entrant in ("ours", *given.only)
            ]
            warm_up(files, entrants, Path(folder, "warm-up"), WORKLOADS[name].size)
            compare(name, source, entrants, given.rounds, given.slow_rounds)


if __name__ == "__main__":
    main()
