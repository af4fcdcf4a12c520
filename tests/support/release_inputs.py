"""Inputs whose output is pinned in tests/release/*/written.json, and how that output is summarised.

The summary holds decoded pixels, not encoded bytes, so that a faster encoder may replace a slower one.
"""

import hashlib
import json
import shutil
from pathlib import Path

import apache_beam as beam
import numpy as np
import pandas as pd
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions
from detection import coco, photos, voc, with_masks, with_points
from helpers import (
    class_folders,
    every_kind,
    examples,
    flat,
    manifest,
    noise,
    ok,
    payloads,
    pixels_of,
    save,
    write,
    write_records,
)
from science import bands, dicom, geotiff
from shardwright.pipeline import WriteDataset, build


def all_kinds(flags):
    ok(f"build {every_kind(6)} -o out {flags}")


def folders(flags):
    class_folders("in/train", ("dog", "cat", "10"), each=7)
    class_folders("in/test", ("cat",), each=2)
    write("in/train/cat/bad.png", "not an image")
    ok(f"build in -o out --max-bad 1 --duplicates keep {flags}")  # Its test images are in train too.


def captions(flags):
    for number in range(8):
        save(f"img/{number}.png", flat(number))
    lines = [f"img/{n // 3}.png,caption {n},p{n // 6},{n % 4}.0,img/gone.png\n" for n in range(24)]
    write("m.csv", "path,caption,patient,label,note\n" + "".join(lines) + "img/gone.png,lost,p0,1,\n")
    if "--split" in flags and "--keep-together" not in flags:
        flags += " --keep-together none"  # The changelog has this step.
    ok(f"build m.csv -o out --skip-missing --column note=text {flags}")


def joined(flags):
    for number in range(5):
        save(f"img/{number}.png", noise(number))
        save(f"masks/{number}.png", noise(number, channels=1).astype(np.uint16) * 200)
        save(f"small/{number}.png", noise(number, 4, 3))
    write("labels.txt", "b\na\nb\nc\na\n")
    ok(f"build img --join mask=masks --join lr=small --join label=labels.txt -o out {flags}")


def arrays(flags):
    images = np.stack([noise(number, 9, 9, 1) for number in range(8)])
    signal = np.arange(24, dtype=np.int16).reshape(8, 3)
    np.savez("set.npz", x_train=images, y_train=np.arange(8) % 3, signal_train=signal)
    ok(f"build set.npz -o out {flags}")


def vectors_in_json(flags):
    write("m.json", json.dumps([{"vector": [n, 0.5], "label": "ab"[n % 2]} for n in range(10)], indent=1))
    ok(f"build m.json -o out {flags}")


def embedded(options):
    files = [{"bytes": save("x.png", noise(n)).read_bytes(), "path": f"{n}.png"} for n in range(8)]
    build(pd.DataFrame({"picture": files, "label": list("abcabcab")}), "out", **options)


def write_rows(rows, options):
    with beam.Pipeline("FnApiRunner", PipelineOptions([])) as pipeline:
        pipeline | beam.Create(rows) | WriteDataset("out", sample=rows[:4], **options)


def pcollection_of_files(options):
    write_rows([{"path": str(save(f"{n // 2}.png", flat(n // 2))), "caption": f"c{n}"} for n in range(12)], options)


def pcollection_of_vectors(options):
    write_rows([{"vector": [n, 1.5], "label": "ab"[n % 2], "tags": ["x", "y"][: n % 3]} for n in range(12)], options)


def instances(flags):
    ok(f"build {with_masks()} -o out {flags}")


def voc_and_yolo(flags):
    photos("voc/a.jpg", "yolo/images/train/b.jpg")
    voc("voc/a.xml", ("dog", 8, 8, 80, 24), ("cat", 5, 5, 5, 5))
    write("yolo/labels/train/b.txt", "1 0.5 0.5 0.25 0.5\n")
    write("yolo/data.yaml", "train: images/train\nnames: [cat, dog]\n")
    ok(f"build voc yolo -o out {flags}")


def zip_with_a_table(flags):
    for number in range(6):
        save(f"img/{number}.png", noise(number % 5))
    shutil.make_archive("img", "zip", "img")
    write("labels.csv", "id,a,b\n" + "".join(f"{n},{n % 5 % 2},{1 - n % 5 % 2}\n" for n in range(6)))
    ok(f"build img.zip --join labels.csv --combine label=a:b -o out {flags}")


def updated(flags):
    class_folders(each=6)
    ok(f"build in -o out --split {HALVES} --stratify")
    shutil.rmtree("in/cat")
    save("in/ant/new.png", noise(99))
    ok(f"build in -o out --split {HALVES} --stratify --update {flags}")


def resharded(flags):
    write_records("in/a.tfrecord", [{"number": [n]} for n in range(9)])
    ok(f"reshard in -o out {flags}")


def points(flags):
    ok(f"build {with_points()} -o out --keypoints --oriented-boxes {flags}")


def tiled_bands(flags):
    geotiff("in/a.tif", bands(width=64, height=32), no_data=5)
    coco("in/c.json", [("a.tif", 64, 32)], [(1, 1, [8, 8, 30, 16])])
    ok(f"build in -o out --bands 3,1 {flags}")


def scans(flags):
    dicom("in/a.dcm", bands(dtype="uint16")[:, :, 0], photometric="MONOCHROME1")
    ok(f"build in -o out {flags}")


def run_lengths(flags):
    save("a.png", noise(0))
    write("runs.csv", "image,class,rle\na.png,ship,3 20\na.png,dock,30 4\n")
    ok(f"build runs.csv -o out {flags}")


def stated_layout(flags):
    for number in range(4):
        save(f"in/before/{number}.png", noise(number))
        save(f"in/after/{number}.png", noise(number + 10))
        save(f"in/changed/{number}.png", (noise(number, channels=1) > 127).astype(np.uint8) * 255)
    patterns = "--files image=before/{_n}.png --files after=after/{_n}.png --files mask=changed/{_n}.png"
    ok(f"build in -o out {patterns} {flags}")


def corrected(flags):
    class_folders(each=3)
    ok("build in -o out")
    write("fixes.csv", "file,label\ncat/0.png,dog\ndog/1.png,\n")
    ok(f"build in -o out --update --corrections fixes.csv {flags}")


def restored(flags):
    updated(flags)
    ok("versions out@1 --restore")


def visits(flags):
    for number in range(12):
        save(f"{number}.png", noise(number % 10))
    write("m.csv", "image,label,patient\n" + "".join(f"{n}.png,{'ab'[n % 2]},p{n // 2}\n" for n in range(12)))
    ok(f"build m.csv -o out {flags}")


def leaking(flags):
    class_folders("in/train", each=6)
    save("in/test/cat/copy.png", noise([0, 0]))
    ok(f"build in -o out {flags}")


HALVES = "train=0.5,val=0.5"
CASES = {
    "every kind": (all_kinds, "--shards 2"),
    "every kind, raw and padded": (all_kinds, "--encoding raw --resize 8x6 --fit pad --no-shuffle"),
    "every kind, 16 bits and gzip": (all_kinds, "--bit-depth 16 --channels 1 --compression gzip --seed 3"),
    "folders": (folders, "--shards 4"),
    "folders, split by hash": (folders, f"--split {HALVES} --encoding raw --shard-size 2kB --balance bytes"),
    "folders, stratified": (folders, f"--split {HALVES} --stratify --shards train=3 --resize 4"),
    "captions": (captions, f"--split {HALVES} --shards 2"),
    "captions, grouped": (captions, f"--split {HALVES} --keep-together patient"),
    "joins": (joined, "--resize 8 --resize lr=2 --fit crop"),
    "arrays": (arrays, f"--split {HALVES} --shards 2"),
    "vectors in JSON": (vectors_in_json, f"--split {HALVES}"),
    "embedded": (embedded, {"split": HALVES}),
    "PCollection of files": (pcollection_of_files, {"split": HALVES}),
    "PCollection of vectors": (pcollection_of_vectors, {"split": HALVES}),
    "0.2: instance masks": (instances, "--instance-masks --resize 32"),
    "0.2: VOC and YOLO": (voc_and_yolo, "--shards 2"),
    "0.2: a zip, joined, without copies": (zip_with_a_table, "--duplicates drop"),
    "0.2: updated": (updated, ""),
    "0.2: resharded": (resharded, "--shards 2"),
    "0.3: points": (points, "--resize 48x16 --fit stretch"),
    "0.3: tiled bands": (tiled_bands, "--tile 24 --tile-overlap 4"),
    "0.3: DICOM": (scans, "--window 10,100 --channels 1"),
    "0.3: run lengths": (run_lengths, "--run-lengths columns"),
    "0.3: appended": (updated, "--append"),
    "0.3: similar, with one class": (folders, f"--split {HALVES} --similar --keep-classes cat"),
    "0.4: patterns, with masks of black and white": (stated_layout, "--resize 8"),
    "0.4: corrected": (corrected, ""),
    "0.4: restored": (restored, ""),
    "0.4: copies and patients kept together": (visits, f"--split {HALVES} --keep-together patient"),
    "0.4: a test image that train has too": (leaking, ""),
}


def summarise_record(example):
    summary = {}
    for key, values in example.items():
        if key.endswith("/encoded"):
            column = key.removesuffix("/encoded")
            dtype = next(entry["dtype"] for entry in manifest()["schema"] if entry["key"] == column)
            summary[key] = hashlib.sha256(pixels_of(example, column, dtype).tobytes()).hexdigest()[:16]
        elif key == "image/object/mask":
            summary[key] = [hashlib.sha256(tf.io.decode_png(each).numpy()).hexdigest()[:16] for each in values]
        else:
            summary[key] = repr(values)
    return json.dumps(summary, sort_keys=True)


def summarise_output():
    content = manifest()
    return {
        "schema": [json.dumps(column, sort_keys=True) for column in content["schema"]],
        "rows": {
            key: count for key, count in content["rows"].items() if count or key not in ("dropped", "kept", "extra")
        },
        "rejected": Path("out/rejected.csv").read_text(),
        "tfds": {name: hashlib.sha256(Path("out", name).read_bytes()).hexdigest() for name in content["tfds_files"]},
        "splits": {
            name: {
                "class_counts": json.dumps(split["class_counts"], sort_keys=True),
                "shards": {shard["path"]: len(payloads(Path("out", shard["path"]))) for shard in split["shards"]},
                "records": [summarise_record(example) for example in examples("out", name)],
            }
            for name, split in content["splits"].items()
        },
    }
