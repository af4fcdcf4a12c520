"""Model Garden's decoders and parsers take our records unchanged."""

from importlib import import_module

import model_garden
import numpy as np
import pytest
import tensorflow as tf
from detection import photos, with_masks
from helpers import class_folders, ok, rows, save, shards

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def garden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("garden")
    model_garden.install(folder)
    model_garden.make_importable(folder)
    return lambda name: import_module(f"official.vision.dataloaders.{name}")


def parsed(decoder, parser=None, is_training=False):
    records = tf.data.TFRecordDataset(list(map(str, shards()))).map(decoder.decode)
    return list((records.map(parser.parse_fn(is_training)) if parser else records).as_numpy_iterator())


def test_the_decoder_gives_what_our_reader_gives(garden):
    ok(f"build {with_masks()} -o out --resize 128")
    decoded = parsed(garden("tf_example_decoder").TfExampleDecoder(include_mask=True))
    for theirs, ours in zip(decoded, rows(), strict=True):
        assert np.allclose(theirs["groundtruth_boxes"][:, [1, 0, 3, 2]] * 128, ours["boxes"])
        assert np.array_equal(theirs["groundtruth_classes"], ours["labels"] + 1)
        assert np.array_equal(theirs["groundtruth_is_crowd"], ours["is_crowd"])
        assert np.array_equal(theirs["groundtruth_instance_masks"], ours["masks"])


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("model", ["retinanet_input", "maskrcnn_input"])
def test_detection_parsers(model, is_training, garden):
    ok(f"build {with_masks()} -o out --resize 128 --no-shuffle")
    more = {"include_mask": True} if model == "maskrcnn_input" else {}
    parser = garden(model).Parser([128, 128], 3, 5, num_scales=3, aspect_ratios=[0.5, 1, 2], anchor_size=3, **more)
    labels = [label for _, label in parsed(garden("tf_example_decoder").TfExampleDecoder(**more), parser, is_training)]
    if not is_training:
        assert [int(label["groundtruths"]["source_id"]) for label in labels] == [1, 2, 3]
        assert labels[0]["groundtruths"]["boxes"][0].tolist() == [48, 16, 80, 48]
    elif more:
        assert [label["gt_classes"][:2].tolist() for label in labels] == [[2, -1], [1, -1], [-1, -1]]
        assert labels[0]["gt_masks"][0].mean() > 0.9 and labels[0]["gt_masks"].max() == 1
    else:
        assert [max(targets.max() for targets in label["cls_targets"].values()) for label in labels] == [2, 1, -1]


@pytest.mark.parametrize("is_training", [True, False])
def test_classification_and_segmentation_parsers(is_training, garden):
    class_folders(suffix="jpg", each=2, width=64, height=48)
    ok("build in -o out")
    module = garden("classification_input")
    found = parsed(module.Decoder(), module.Parser([32, 32], 2), is_training)
    assert [int(label) for _, label in found] == [row["label"] for row in rows()]
    photos("images/a.jpg")
    save("masks/a.png", np.full((32, 64), 3, np.uint8))
    ok("build images --join mask=masks -o out --overwrite --resize 64 --fit pad")
    module = garden("segmentation_input")
    ((_, label),) = parsed(module.Decoder(), module.Parser([64, 64]), is_training)
    assert np.unique(label["masks"]).tolist() == [3, 255] and label["valid_masks"].mean() == 0.5
