"""Boxes follow their pixels, and readers give them back."""

import shutil
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from detection import coco, dropped, objects, only_objects, photos, with_masks
from helpers import ROOT, by_name, fails, manifest, noise, ok, pixels_of, rows, save, shard_bytes, write
from hypothesis import given, strategies
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from shardwright.pipeline import ReadInputs, ShardwrightError, WriteDataset, build
from shardwright.reader import open_dataset
from shardwright.reader.rows import decode_row, features_of
from shardwright.records.columns.base import WrongRecord
from shardwright.records.example import Feature
from shardwright.records.loading import load
from shardwright.records.schema import reader_columns
from shardwright.transforms.core.objects import Box
from shardwright.transforms.inputs.detection.segmentations import read_segmentation


def extent(is_object):
    ys, xs = np.nonzero(is_object)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


def annotation_of(image_id, picture):
    left, top, right, bottom = map(int, extent(np.asarray(picture)[:, :, 0] > 127))
    polygon = [left, top, right, top, right, bottom, left, bottom]
    return image_id, 1, [left, top, right - left, bottom - top], {"segmentation": [polygon]}


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--ignore-exif --resize 50",
        *(f"--resize 48 --fit {fit}" for fit in ("crop", "pad", "stretch", "short-side", "long-side")),
    ],
)
def test_boxes_and_masks_follow_every_orientation_and_fit(flags):
    pixels = np.zeros((40, 60, 3), np.uint8)
    pixels[6:16, 4:26] = 255
    images, annotations = [], []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        stored = Image.open(save(f"{orientation}.png", pixels, exif=exif))
        upright = ImageOps.exif_transpose(stored)
        # Where the sides swap, the declared size tells on which of the two the box was drawn.
        for drawn_on in ([upright, stored] if orientation > 4 else [stored]) if "ignore" in flags else [upright]:
            name = shutil.copy(f"{orientation}.png", f"copy{len(images)}.png")
            images.append((name, *drawn_on.size))
            annotations.append(annotation_of(len(images), drawn_on))
    ok(f"build {coco('c.json', images, annotations)} -o out --instance-masks {flags}")
    assert len(rows()) == len(images)
    for name, example in by_name().items():
        white = extent(pixels_of(example)[:, :, 0] > 127)
        mask = tf.io.decode_png(example["image/object/mask"][0]).numpy()[:, :, 0]
        assert objects()[name][0][1:] == pytest.approx(white, abs=1)
        assert extent(mask) == pytest.approx(white, abs=1) and mask.max() == 1


def test_yolos_boxes_are_upright_even_where_the_pixels_are_left_as_stored():
    exif = Image.Exif()
    exif[274] = 3
    save("in/images/a.jpg", noise(0, 64, 32), exif=exif)
    write("in/labels/a.txt", "0 0.25 0.25 0.5 0.5")
    ok("build in -o out --ignore-exif")
    assert objects() == {"a.jpg": [("0", 32, 16, 64, 32)]}


def test_the_fit_is_pad_and_a_crop_names_what_it_drops():
    photos("a.jpg")
    coco(
        "c.json",
        [("a.jpg", 64, 32)],
        [(1, 1, [0, 0, 8, 8]), (1, 2, [8, 0, 16, 8], {"area": 64}), (1, 1, [70, 0, 5, 5])],
    )
    ok("build c.json -o out --resize 32")
    assert objects() == {"a.jpg": [("cat", 0, 8, 4, 12), ("dog", 4, 8, 12, 12)]}
    assert by_name()["a.jpg"]["image/object/area"] == [16, 16]
    ok("build c.json -o out --resize 32 --fit crop --overwrite")
    assert objects() == {"a.jpg": [("dog", 0, 0, 8, 8)]} and manifest()["boxes"]["clipped"] == 1
    assert [reason.partition(": ")[2] for _, reason in dropped()] == [
        "it lies outside the crop",
        "it lies outside the image",
    ]


@pytest.mark.parametrize(
    ("outline", "reason"),
    [
        ([[1, 1, 3, 3]], "[1.0, 1.0, 3.0, 3.0]"),
        ([], "annotation 7"),
        ({"size": [32, 64], "counts": [5]}, "annotation 7"),
    ],
)
def test_an_object_without_a_usable_outline_makes_its_image_a_bad_row(outline, reason):
    photos("a.jpg", "b.jpg")
    square = {"segmentation": [1, 1, 3, 1, 3, 3, 1, 3]}
    annotations = [(1, 1, [1, 1, 2, 2], square), (2, 1, [1, 1, 2, 2], {"segmentation": outline})]
    coco("c.json", [("a.jpg", 64, 32), ("b.jpg", 64, 32)], annotations)
    assert reason in fails("build c.json -o out --instance-masks")
    ok("build c.json -o out --instance-masks --max-bad 1")
    assert [row["masks"].sum() for row in rows()] == [4]


@given(strategies.integers(0, 10**6), strategies.integers(1, 70), strategies.floats(0, 1))
def test_run_lengths_as_a_string(seed, height, density):
    mask = np.random.default_rng(seed).random((height, 40)) < density
    counts = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    runs = read_segmentation({"size": [height, 40], "counts": counts}, Box(), []).runs
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs), mask.ravel("F"))


@pytest.mark.parametrize(
    ("box_format", "square"),
    [
        ("xyxy", [8, 8, 24, 24]),
        ("xywh", [8, 8, 16, 16]),
        ("center_xywh", [16, 16, 16, 16]),
        ("rel_yxyx", [0.25, 0.125, 0.75, 0.375]),
    ],
)
@pytest.mark.slow
def test_numpy_and_tf_data_give_the_same_objects(box_format, square):
    ok(f"build {with_masks()} -o out --no-shuffle")
    dataset = open_dataset("out", box_format=box_format)
    first = dataset[0]
    assert first["boxes"][0].tolist() == square and first["boxes"].dtype == np.float32
    assert (first["labels"].tolist(), first["is_crowd"].tolist()) == ([1, 0], [False, True])
    assert first["masks"].sum(axis=(1, 2)).tolist() == [256, 64] and dataset[2]["masks"].shape == (0, 32, 64)
    for row, tensors in zip(dataset, dataset.to_tf(), strict=True):
        assert row.keys() == tensors.keys() and all(np.array_equal(row[key], tensors[key]) for key in row)
    assert (dataset.class_names, dataset.class_counts) == (["cat", "dog"], [2, 1])


@pytest.mark.slow
def test_batches_are_padded_as_keras_takes_them_and_tfds_loads_them():
    ok(f"build {with_masks()} -o out --no-shuffle")
    ((images, target),) = open_dataset("out").to_tf(3, as_supervised=True)
    assert images.shape == (3, 32, 64, 3) and target["labels"].numpy().tolist() == [[1, 0], [0, -1], [-1, -1]]
    assert target.keys() == {"boxes", "labels"} and (target["boxes"][2] == -1).numpy().all()
    assert next(iter(open_dataset("out").to_tf(3)))["masks"].shape == (3, 2, 32, 64)
    builder = tfds.builder_from_directory("out")
    loaded = list(builder.as_dataset("train"))
    assert [each["image/object/class/label"].numpy().tolist() for each in loaded] == [[2, 1], [1], []]
    assert loaded[0]["image/object/mask"].shape == (2, 32, 64, 1)
    assert builder.info.features["image/object/class/label"].names == ["background", "cat", "dog"]


@pytest.mark.parametrize(
    ("key", "values", "problem"),
    [
        ("bbox/xmax", [0.5, 1.5], "between 0 and 1"),
        ("area", [1.0], "differ in length"),
        ("class/label", [1, 3], "not among its 2 classes"),
        ("mask", [], "0 masks for 2 objects"),
    ],
)
def test_records_with_impossible_objects_are_refused(key, values, problem):
    ok(f"build {with_masks()} -o out --no-shuffle")
    features = features_of(next(tf.data.TFRecordDataset(next(Path("out").glob("*.tfrecord"))).as_numpy_iterator()))
    features[f"image/object/{key}"] = Feature(features[f"image/object/{key}"].type, values)
    with pytest.raises(WrongRecord, match=problem):
        decode_row(reader_columns(load("out").schema), features)


def test_the_label_map_info_and_report():
    photos("a.jpg")
    coco("c.json", [("a.jpg", 64, 32)], [(1, 2, [1, 1, 9, 9]), (1, 2, [1, 1, 0, 0])], ['<b>"é', "dog"])
    ok("build c.json -o out")
    label_map = " ".join(Path("out/label_map.pbtxt").read_text().split())
    assert label_map == 'item { id: 1 name: "<b>\\"é" } item { id: 2 name: "dog" }'
    assert "2 boxes read: 1 written, 1 dropped" in ok("info out")
    ok("report out -o r.html")
    assert "it has no area" in Path("r.html").read_text() and "<b>" not in Path("r.html").read_text()


def test_format_version_2_opens_and_verifies():
    folder = ROOT / "tests/format-2"
    assert "OK: 3 records" in ok("verify --deep", folder) and manifest(folder)["format_version"] == 2
    row = open_dataset(folder)[0]
    assert (row["boxes"].tolist(), row["labels"].tolist(), row["masks"].sum()) == (
        [[8, 8, 24, 24], [0, 0, 2, 32]],
        [1, 0],
        320,
    )


@pytest.mark.slow
def test_own_steps_see_the_objects_and_may_not_change_the_size():
    with_masks()
    build("in", "built", instance_masks=True)
    with beam.Pipeline("FnApiRunner") as flow:
        schema = {"image": "image", "boxes": "boxes", "masks": "instance_masks"}
        flow | ReadInputs("in", instance_masks=True) | WriteDataset("piped", schema=schema)
    assert shard_bytes("piped") == shard_bytes("built")

    def only_cats(row):
        return only_objects(row, "cat")

    build("in", "out", instance_masks=True, map=only_cats, no_shuffle=True)
    assert [row["masks"].sum() for row in rows()] == [64, 256, 0]
    with pytest.raises(ShardwrightError, match="boxes would no longer fit"):
        build("in", "other", map_image=lambda pixels, row: pixels[1:])


@pytest.mark.parametrize("flags", ["--labels names.txt", "--mask-colors colours.txt"])
def test_semantic_masks_get_class_names(flags):
    photos("images/a.jpg")
    save("masks/a.png", np.ones((32, 64), np.uint8))
    write("names.txt", "sky\ntraffic light\n")
    write("colours.txt", "0 0 0 sky\n1 1 1 traffic light\n")
    ok(f"build images --join mask=masks -o out {flags}")
    assert open_dataset("out").class_names == ["sky", "traffic light"]
    assert "traffic light" in ok("info out") and ok("verify out --deep")
