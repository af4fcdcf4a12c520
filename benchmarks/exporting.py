"""Exports against a build, and random access against ArrayRecord: python benchmarks/exporting.py PHOTOS"""

import json
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

import simplejpeg
from array_record.python.array_record_data_source import ArrayRecordDataSource
from array_record.python.array_record_module import ArrayRecordWriter
from measure import SHARDWRIGHT, copy_many, photos_in, run, verdict
from shardwright.reader import open_dataset
from shardwright.reader.dataset import records_in
from shardwright.reader.rows import decode_row, features_of
from shardwright.records import versions

ROWS = 20_000
FORMATS = ("folders", "parquet", "webdataset", "coco", "yolo")


def with_boxes(source: Path) -> Path:
    """A COCO file that gives each photo seven boxes, as COCO has on average."""
    names = sorted(str(path.relative_to(source)) for path in source.glob("*/*"))
    content = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [
            {"id": n, "image_id": n // 7, "category_id": n % 10, "bbox": [n % 7, 5, 20, 20]} for n in range(7 * ROWS)
        ],
        "categories": [{"id": number, "name": f"class{number}"} for number in range(10)],
    }
    (source.parent / "coco.json").write_text(json.dumps(content))
    return source.parent / "coco.json"


def exports(source: Path, root: Path) -> None:
    inputs = {"classes": [source], "boxes": [with_boxes(source), "--image-root", source]}
    builds = {
        name: run([*SHARDWRIGHT, "build", *each, "-o", root / name, "--resize", 224]) for name, each in inputs.items()
    }
    for name in inputs:  # This has four times the records, without encoding them again.
        run([*SHARDWRIGHT, "build", *(f"{split}={root / name}" for split in "abcd"), "-o", root / f"more {name}"])
    for to in FORMATS:
        name, costs = "boxes" if to in ("coco", "yolo") else "classes", []
        for dataset in (name, name, name, f"more {name}"):
            shutil.rmtree(root / "copy", ignore_errors=True)
            costs.append(run([*SHARDWRIGHT, "export", root / dataset, "-o", root / "copy", "--to", to]))
        seconds = median(cost.seconds for cost in costs[:3])
        print(f"  {to}: {seconds:.1f} s, {costs[0].peak_mb:.0f} MB; {costs[3].peak_mb:.0f} MB for 4x the records")
        verdict(f"{to} / a build of {builds[name].seconds:.1f} s", seconds / builds[name].seconds, at_most=1 / 3)


def array_record(path: Path, records: Iterable[bytes]) -> ArrayRecordDataSource:
    writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
    for record in records:
        writer.write(record)
    writer.close()
    return ArrayRecordDataSource(str(path))


def random_access(dataset: Path, root: Path) -> None:
    ours, schema = open_dataset(dataset), versions.require(str(dataset)).manifest.schema
    examples = array_record(root / "examples", (record.payload for record, _ in records_in(ours, 0, len(ours))))
    bare = array_record(
        root / "bare", (bytes([row["label"]]) + row["image"] for row in open_dataset(dataset, decode=False))
    )

    def bare_row(number: int) -> object:
        record = bare[number]
        return {"label": record[0], "image": simplejpeg.decode_jpeg(record[1:], "RGB")}

    readers = {
        "ours": ours.__getitem__,
        "ArrayRecord, with our records and decoder": lambda number: decode_row(schema, features_of(examples[number])),
        "ArrayRecord, with a label and a bare JPEG": bare_row,
    }

    def microseconds(read: Callable[[int], object], numbers: list[int]) -> float:
        started = time.perf_counter()
        for number in numbers:
            read(number)
        return (time.perf_counter() - started) / len(numbers) * 1e6

    samples = (random.Random(seed).sample(range(ROWS), 500) for seed in range(41))
    rounds = [{name: microseconds(read, some) for name, read in readers.items()} for some in samples][1:]
    for name in readers:
        print(f"  {name}: {median(each[name] for each in rounds):.0f} µs")
        if name != "ours":
            verdict("our speed over that", median(each[name] / each["ours"] for each in rounds), at_least=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        exports(copy_many(photos_in(Path(sys.argv[1])), ROWS, Path(folder, "in")), Path(folder))
        random_access(Path(folder, "classes"), Path(folder))
