"""The polygons of a YOLO export."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from detection import coco
from helpers import noise, ok, save
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from shardwright.pipeline.exporting.polygons import outline, within_image
from shardwright.reader import open_dataset


def drawn_by_coco(points, shape):
    return coco_masks.decode(coco_masks.frPyObjects([points.ravel().tolist()], *shape))[:, :, 0]


def drawn_by_opencv(points, shape):
    return cv2.fillPoly(np.zeros(shape, np.uint8), [points.astype(np.int32)], 1)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.2, 0.5, 0.9]))
def test_any_mask_is_drawn_again_with_its_holes_and_parts(seed, height, width, share):
    mask = (np.random.default_rng(seed).random((height, width)) < share).astype(np.uint8)
    mask[0, 0] = 1
    points = outline(mask)
    assert points.min() > 0 and (points < (width, height)).all()
    assert np.array_equal(drawn_by_coco(points, mask.shape), mask)
    assert (drawn_by_opencv(points, mask.shape) >= mask).all()


@pytest.mark.parametrize("source", ["tiny-coco", "yolo-coco8-seg"])
def test_the_polygons_of_real_masks_overlap_them(source, data):
    ok("build -o out --instance-masks --duplicates keep", data / "detection" / source)
    ok("export out -o copy --to yolo")
    overlaps = []
    for row in open_dataset("out", "train", filenames=True):
        lines = Path("copy/labels/train", Path(row["filename"]).stem + ".txt").read_text().splitlines()
        for line, mask in zip(lines, row["masks"][row["is_crowd"] == 0], strict=True):
            points = np.array(line.split()[1:], float).reshape(-1, 2) * mask.shape[::-1]
            if mask.any():
                both = drawn_by_coco(points, mask.shape), drawn_by_opencv(points, mask.shape)
                overlaps.append([(drawn & mask).sum() / (drawn | mask).sum() for drawn in both])
    by_coco, by_opencv = np.transpose(overlaps)
    # OpenCV also draws the lines that join an object's parts.
    assert len(overlaps) > 10 and by_coco.min() > 0.99 and by_opencv.mean() > 0.99 and by_opencv.min() > 0.85


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.floats(0.05, 2), st.floats(0.05, 2), st.floats(0, 180))
def test_an_oriented_box_is_cut_to_most_of_what_is_seen_of_it(x, y, width, height, angle):
    corners = cv2.boxPoints(((x, y), (width, height), angle)).astype(np.float64)
    cut = within_image(corners)
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    seen, _ = cv2.intersectConvexConvex(np.float32(corners * 1000), square * 1000)
    assert cut.shape == (4, 2) and cut.min() >= 0 and cut.max() <= 1
    assert 0.6 * seen <= cv2.contourArea(np.float32(cut * 1000)) <= 1.001 * seen


def test_the_oriented_boxes_of_tiles_stay_inside_them():
    save("in/a.png", noise(0, 64, 32))
    diamond = {"segmentation": [[30, 2, 44, 16, 30, 30, 16, 16]]}
    coco("in/c.json", [("a.png", 64, 32)], [(1, 1, [16, 2, 28, 28], diamond)])
    ok("build in -o out --oriented-boxes --tile 32")
    assert "cut at the edge of the image" in ok("export out -o copy --to yolo")
    numbers = [float(word) for path in Path("copy/labels/train").iterdir() for word in path.read_text().split()[1:]]
    assert len(numbers) == 16 and min(numbers) == 0 and max(numbers) == 1
