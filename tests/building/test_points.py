"""Keypoints and oriented corners, from every source and through everything that handles boxes."""

import json
import random
import re
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
import yaml
from detection import coco, name_points, objects, photos, points, voc, with_points
from direct import write_rows_directly
from helpers import ROOT, by_name, fails, flat, manifest, notes, ok, paste, rejects, rows, save, shard_bytes, write
from PIL import Image, ImageOps
from shardwright.pipeline import ReadDataset, ReadInputs, WriteDataset, build, export, read_dataset
from shardwright.reader import collate, open_dataset
from shardwright.records import skeleton

FACE = [(16, 16, 2), (12, 10, 1), (0, 0, 0)]
NOTHING = [(0, 0, 0)] * 3
SQUARE = [(8, 8), (24, 8), (24, 24), (8, 24)]
TURNED = [(52, 8), (52, 24), (44, 24), (44, 8)]


def test_points_are_stored_under_the_object_detection_apis_keys():
    ok(f"build {with_points()} -o out")
    assert points() == {"a.jpg": FACE + NOTHING, "b.jpg": FACE, "c.jpg": []}
    assert points(kind="corner") == {"a.jpg": SQUARE + TURNED, "b.jpg": SQUARE, "c.jpg": []}
    example = by_name()["a.jpg"]
    assert example["image/object/keypoint/num"] == [2, 0]
    assert example["image/object/keypoint/text"] == [b"nose", b"left_eye", b"right_eye"] * 2
    found = open_dataset("out").skeleton
    assert (found.names, found.edges, found.flip_pairs) == (
        ("nose", "left_eye", "right_eye"),
        ((0, 1), (0, 2)),
        ((1, 2),),
    )
    assert "with 3 keypoints and four corners" in ok("info out")
    ok("verify out --deep")


def test_without_the_flags_the_notes_name_them():
    with_points()
    ok("build in -o out")
    said = " ".join(notes())
    assert "--keypoints" in said and "--oriented-boxes" in said
    assert open_dataset("out").skeleton is None
    assert not [key for key in by_name()["a.jpg"] if "keypoint" in key or "corner" in key]


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch", "short-side", "long-side"])
def test_points_follow_their_pixels_through_every_orientation(fit):
    chance, annotations, images = random.Random(1), [], []
    for orientation in range(1, 9):
        pixels = np.zeros((60, 90, 3), np.uint8)
        x, y = chance.randint(32, 52), chance.randint(18, 36)
        pixels[y : y + 6, x : x + 6] = 255
        exif = Image.Exif()
        exif[0x0112] = orientation
        save(f"in/{orientation}.png", pixels, exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(f"in/{orientation}.png")))
        x, y = _bright_centre(upright)
        more = {"keypoints": [x, y, 2], "segmentation": [[x, y, x + 9, y + 1, x + 8, y + 9, x - 1, y + 8]]}
        images.append((f"{orientation}.png", upright.shape[1], upright.shape[0]))
        annotations.append((orientation, 1, [x - 3, y - 3, 12, 12], more))
    coco("in/coco.json", images, annotations)
    ok(f"build in -o out --keypoints --oriented-boxes --fit {fit} --resize", "44" if "side" in fit else "48x40")
    assert len(rows()) == 8
    for row in rows():
        centre = _bright_centre(row["image"])
        assert row["keypoints"][0, 0] == pytest.approx([*centre, 2], abs=0.5)
        assert row["corners"][0, 0] == pytest.approx(centre, abs=0.5)


def _bright_centre(pixels):
    weights = pixels[:, :, 0].astype(float)
    return [float(np.average(np.arange(len(sums)) + 0.5, weights=sums)) for sums in (weights.sum(0), weights.sum(1))]


def test_a_point_that_leaves_the_crop_is_unlabelled_and_counted_and_padding_moves_no_unlabelled_one():
    ok(f"build {with_points()} -o out --resize 32 --fit crop")
    assert points()["b.jpg"] == [(0, 16, 2), (0, 0, 0), (0, 0, 0)]
    assert points(kind="corner")["b.jpg"][0] == (-8, 8)
    assert any("2 keypoints lie outside" in note for note in notes())
    ok("build in --keypoints -o padded --resize 64")
    assert points("padded")["b.jpg"][2] == (0, 0, 0)


def test_categories_and_inputs_are_matched_by_the_names_of_their_points():
    photos("one/a.jpg", "two/b.jpg")
    coco("one/c.json", [("a.jpg", 64, 32)], [(1, n, [0, 0, 9, 9], {"keypoints": [1, 1, 2, 2, 2, 2]}) for n in (1, 2)])
    name_points("one/c.json", ["nose", "tail"], ["tail", "paw"])
    coco("two/c.json", [("b.jpg", 64, 32)], [(1, 1, [0, 0, 9, 9], {"keypoints": [3, 3, 1, 4, 4, 2]})])
    name_points("two/c.json", ["paw", "nose"], skeleton=[[1.0, "2"]])
    expected = {
        "a.jpg": [(1, 1, 2), (2, 2, 2), (0, 0, 0), (0, 0, 0), (1, 1, 2), (2, 2, 2)],
        "b.jpg": [(4, 4, 2), (0, 0, 0), (3, 3, 1)],
    }
    ok("build one two -o out --keypoints")
    assert points() == expected and open_dataset("out").skeleton.names == ("nose", "tail", "paw")
    assert open_dataset("out").skeleton.edges == ((2, 0),)
    ok("build one -o first --keypoints")
    ok("build two -o second --keypoints")
    ok("build first second -o merged")
    assert points("merged") == expected
    assert "--append needs" in fails("build two -o first --keypoints --update --append --overwrite")
    assert "keypoints or corners" in fails("build two -o first --keypoints --update")


@pytest.mark.parametrize(
    ("keypoints", "reason"),
    [
        ([1, 2, 2], "it has 1 keypoints, and the dataset's objects have 3"),
        ([1, 2, 3] * 3, "is not 0, 1 or 2"),
        ([1, 2], "are not an x, a y and a visibility"),
        ("nose", "are not an x, a y and a visibility"),
        ([1e300, 2, 2] * 3, "infinitely far"),
    ],
)
def test_an_object_with_malformed_keypoints_is_named(keypoints, reason):
    with_points()
    content = json.loads(Path("in/coco.json").read_text())
    content["annotations"][2]["keypoints"] = keypoints
    write("in/coco.json", json.dumps(content))
    assert reason in fails("build in -o out --keypoints")
    (bad,) = rejects()
    assert bad["file"] == "b.jpg" and bad["reason"].startswith("boxes: annotation 7 (cat)")


def test_flags_that_find_nothing_are_refused():
    photos("in/a.jpg")
    assert "needs annotations of objects" in fails("build in -o out --oriented-boxes", status=2)
    voc("in/a.xml", ("cat", 1, 1, 9, 9))
    assert "found no object with keypoints" in fails("build in -o out --keypoints")


def test_yolo_poses_with_and_without_visibilities():
    photos("in/images/train/a.jpg")
    write("in/labels/train/a.txt", "0 0.5 0.5 0.5 0.5 0.5 0.25 0 0\n")
    write("in/data.yaml", "train: images/train\nnames: [fish]\nkpt_shape: [2, 2]\nflip_idx: [1, 0]\n")
    ok("build in -o out --keypoints")
    assert points() == {"a.jpg": [(32, 8, 2), (0, 0, 0)]}
    assert open_dataset("out").skeleton == skeleton.Skeleton(2, flip_pairs=((0, 1),))
    write("in/data.yaml", "train: images/train\nnames: [fish]\n")
    paste(fails("build in -o asked --keypoints"))
    assert points("asked") == points()
    write("in/labels/train/a.txt", "0 0.5 0.5 0.5 0.5 0.5 0.25 1.000 0.25 0.5 2.000\n")
    ok("build in -o found --keypoints")
    assert points("found") == {"a.jpg": [(32, 8, 1), (16, 16, 2)]}


def test_a_rotated_voc_box_turns_clockwise_and_an_unknown_angle_is_not_guessed():
    photos("in/a.jpg", "in/b.jpg")
    rotated = "<robndbox><cx>30</cx><cy>16</cy><w>20</w><h>10</h><angle>0.6435011</angle></robndbox>"
    unknown = "<angle>30</angle><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for name, box in {"a": rotated, "b": unknown}.items():
        write(f"in/{name}.xml", f"<annotation><object><name>ship</name>{box}</object></annotation>")
    ok("build in -o out --oriented-boxes --max-bad 1")
    assert points(kind="corner") == {"a.jpg": [(25, 6), (41, 18), (35, 26), (19, 14)]}
    assert "'angle' are not known" in rejects()[0]["reason"]


def test_a_function_gives_points_and_their_names():
    photos("in/a.jpg")
    given = {"labels": ["cat"], "corners": [SQUARE], "keypoints": np.array([[[16, 16], [np.nan, np.nan]]])}
    named = given | {"keypoint_names": ["L_ear", "R_ear"]}
    build("in", "out", map=lambda row: row | named, keypoints=True, oriented_boxes=True)
    assert objects() == {"a.jpg": [("cat", 8, 8, 24, 24)]} and points(kind="corner") == {"a.jpg": SQUARE}
    assert points() == {"a.jpg": [(16, 16, 2), (0, 0, 0)]}
    assert open_dataset("out").skeleton.flip_pairs == ((0, 1),)


def test_without_the_flag_a_functions_keypoints_stay_an_array():
    photos("in/a.jpg")
    build("in", "out", map=lambda row: row | {"labels": ["cat"], "boxes": [[1, 1, 9, 9]], "keypoints": [[1, 2, 2]]})
    assert [column["kind"] for column in manifest()["schema"]] == ["image", "boxes", "array"]


def test_every_reader_gives_the_same_points():
    ok(f"build {with_points()} -o out --no-shuffle")
    dataset = open_dataset("out", box_format="rel_xyxy")
    first = dataset[0]
    assert first["keypoints"].dtype == np.float32 and first["keypoints"].tolist() == np.array([FACE, NOTHING]).tolist()
    assert first["corners"].tolist() == np.array([SQUARE, TURNED]).tolist()
    batch, in_tf = collate(list(dataset)), next(iter(dataset.to_tf(batch_size=3, shuffle=False)))
    assert batch["keypoints"].shape == (3, 2, 3, 3) and batch["corners"].shape == (3, 2, 4, 2)
    for key in ("keypoints", "corners"):
        assert np.array_equal(batch[key], in_tf[key])
    assert dataset.to_tf().element_spec["keypoints"] == tf.TensorSpec((None, 3, 3))


@pytest.mark.slow
def test_tfds_reads_the_points():
    import tensorflow_datasets as tfds

    ok(f"build {with_points()} -o out --no-shuffle")
    first = next(iter(tfds.builder_from_directory("out").as_dataset(split="train")))
    assert first["image/object/keypoint/visibility"].numpy().tolist() == [2, 1, 0, 0, 0, 0]
    assert (first["image/object/corner/x"].numpy() * 64).tolist() == [x for x, _ in SQUARE + TURNED]


def test_rows_of_the_reader_are_written_again_whatever_the_format_of_their_boxes():
    ok(f"build {with_points()} -o out")

    splits = ReadDataset("out", box_format="rel_xyxy", filenames=True)._splits
    stored = [row for run in read_dataset._list_runs(0, splits, 1000) for row in read_dataset._read_run(run, splits)]
    for row in stored:
        row["keypoints"] = row["keypoints"] + np.float32([1, 0, 0])
    write_rows_directly(WriteDataset("again", like="out")._job, stored)
    assert points("again")["b.jpg"] == [(17, 16, 2), (13, 10, 1), (0, 0, 0)]
    assert points("again", "corner") == points(kind="corner")


def test_an_update_sees_a_moved_point_and_a_forgotten_flag():
    ok(f"build {with_points()} -o out")
    write("in/coco.json", Path("in/coco.json").read_text().replace("16, 16, 2", "17, 16, 2", 1))
    assert build("in", "out", keypoints=True, oriented_boxes=True, update=True).changes["relabelled"] == 1
    assert points()["a.jpg"][0] == (17, 16, 2)
    paste(fails("build in -o out --update"))
    assert points()["a.jpg"][0] == (17, 16, 2)


def test_shards_without_their_manifest_give_their_points():
    ok(f"build {with_points()} -o out")
    write("bare/train.tfrecord", b"".join(shard_bytes().values()))
    ok("build bare/train.tfrecord -o again --keypoints --oriented-boxes")
    assert points("again") == points() and points("again", "corner") == points(kind="corner")
    assert open_dataset("again").skeleton.names == ("nose", "left_eye", "right_eye")


@pytest.mark.parametrize("to", ["coco", "yolo", "parquet", "folders", "webdataset"])
def test_an_export_gives_the_points_back(to):
    ok(f"build {with_points()} -o out")
    notes = " ".join(export("out", "copy", to=to).notes)
    ok("build copy -o again")
    assert sorted(points("again").values()) == sorted(points().values())
    assert open_dataset("again").skeleton == open_dataset("out").skeleton
    assert ("the oriented corners are left out" in notes) == (to == "yolo")
    if to != "yolo":
        assert sorted(points("again", "corner").values()) == sorted(points(kind="corner").values())


def test_exports_are_what_other_tools_expect():
    from pycocotools.coco import COCO

    ok(f"build {with_points()} -o out --no-shuffle")
    export("out", "coco", to="coco")
    read = COCO(next(Path("coco/annotations").iterdir()))
    assert (read.anns[1]["keypoints"], read.anns[1]["num_keypoints"]) == ([16, 16, 2, 12, 10, 1, 0, 0, 0], 2)
    assert read.cats[1]["skeleton"] == [[1, 2], [1, 3]]
    export("out", "pose", to="yolo")
    described = yaml.safe_load(Path("pose/data.yaml").read_text())
    assert (described["kpt_shape"], described["flip_idx"]) == ([3, 3], [0, 2, 1])
    ok("build in -o turned --oriented-boxes")
    export("turned", "obb", to="yolo")
    assert np.loadtxt("obb/labels/train/b.txt").tolist() == [0, *(np.array(SQUARE) / (64, 32)).ravel()]


def test_the_report_draws_points_and_corners():
    from shardwright.reader.report.objects import DrawnObjects

    drawn = DrawnObjects(np.array([[0.1, 0.1, 0.9, 0.9]]), [(0, "")], edges=[(0, 1), (0, 2)])
    drawn.oriented = np.array([[[0.5, 0.1], [0.9, 0.5], [0.5, 0.9], [0.1, 0.5]]])
    drawn.keypoints = np.array([[[0.4, 0.5, 2], [0.6, 0.5, 2], [0, 0, 0]]])
    is_drawn = np.asarray(drawn.over(Image.fromarray(flat(0, 540, 540)), 540)).any(axis=2)
    assert is_drawn[162, 378] and is_drawn[270, 270] and is_drawn[272, 216]
    assert not is_drawn[54, 54] and not is_drawn[0, 0]
    ok(f"build {with_points()} -o out")
    ok("build in -o plain")
    for folder in ("out", "plain"):
        ok(f"report {folder} -o {folder}.html")
    with_them, plain = (set(re.findall('src="(.*?)"', Path(f"{name}.html").read_text())) for name in ("out", "plain"))
    assert len(with_them - plain) == 2


def test_format_version_3_opens_and_verifies():
    folder = ROOT / "tests/format-3"
    assert "OK: 3 records" in ok("verify --deep", folder) and manifest(folder)["format_version"] == 3
    dataset = open_dataset(folder)
    assert dataset[0]["keypoints"].tolist() == np.array([FACE, NOTHING]).tolist()
    assert dataset[0]["corners"].tolist() == np.array([SQUARE, TURNED]).tolist()
    assert dataset.skeleton == skeleton.Skeleton(3, ("nose", "left_eye", "right_eye"), ((0, 1), (0, 2)), ((1, 2),))


@pytest.mark.slow
def test_a_beam_pipeline_gives_the_same_shards():
    ok(f"build {with_points()} -o out")
    flags = {"keypoints": True, "oriented_boxes": True}
    with beam.Pipeline("FnApiRunner") as flow:
        flow | ReadInputs("in", **flags) | WriteDataset("piped", like="in", **flags)
    assert shard_bytes("piped") == shard_bytes() and manifest("piped")["schema"] == manifest()["schema"]


def test_corners_from_a_closed_polygon_and_from_eight_columns():
    photos("in/a.jpg")
    diamond = [10, 2, 20, 12, 10, 22, 5, 12]
    coco("in/c.json", [("a.jpg", 64, 32)], [(1, 1, [5, 2, 15, 20], {"segmentation": [diamond + diamond[:2]]})])
    write("in/t.csv", "image,label,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,cat," + ",".join(map(str, diamond)))
    for command in ("in/c.json", "in/t.csv --boxes xyxy"):
        ok(f"build {command} -o out --oriented-boxes --overwrite")
        assert objects() == {"a.jpg": [("cat", 5, 2, 20, 22)]}
        assert np.ravel(points(kind="corner")["a.jpg"]).tolist() == diamond


def test_keypoints_that_look_like_fractions_are_refused_and_flip_pairs_must_agree():
    photos("in/a.jpg")
    coco("in/c.json", [("a.jpg", 64, 32)], [(1, 1, [5, 2, 15, 20], {"keypoints": [0.2, 0.4, 2]})])
    assert "look like fractions" in fails("build in -o out --keypoints")
    both = skeleton.union([skeleton.Skeleton(3, flip_pairs=((0, 1),)), skeleton.Skeleton(3, flip_pairs=((1, 2),))])
    assert "two partners" in both.problem()
