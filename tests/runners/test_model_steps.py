"""A model's step between ReadInputs or ReadDataset, and WriteDataset."""

import pickle
import shutil
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
from helpers import by_name, class_folders, cut_in_half, noise, ok, rejects, rows, save
from PIL import Image
from pytorch import ROOT, with_torch
from shardwright.pipeline import BadRow, ReadDataset, ReadInputs, WriteDataset, read_dataset
from shardwright.reader import UsageError, open_dataset


def with_colour(row):
    return pickle.loads(pickle.dumps({**row, "colour": row["image"].mean(axis=(0, 1)), "kind": "pet"}))


@pytest.mark.parametrize(
    "how",
    [
        {"like": "first", "schema": {"colour": "array", "kind": "class"}},
        {"schema": {"image": "image", "label": "int", "colour": "array", "kind": "class"}},
    ],
)
@pytest.mark.slow
def test_a_step_that_adds_columns_keeps_the_stored_bytes_and_the_way_back(how):
    class_folders(each=3, suffix="jpg")
    ok("build in -o first --resize 8")
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | ReadDataset("first") | beam.Map(with_colour) | WriteDataset("out", **how)
    stored = [{name: each["image/encoded"] for name, each in by_name(folder).items()} for folder in ("first", "out")]
    assert stored[0] == stored[1] and open_dataset("out").classes_of("kind") == ["pet"]
    assert all(np.allclose(row["colour"], row["image"].mean(axis=(0, 1))) for row in rows())
    assert "like" not in how or open_dataset("out").class_names == ["cat", "dog"]
    before, after = (open_dataset(folder, image_info=True)[0]["original_size"] for folder in ("first", "out"))
    assert before.tolist() == after.tolist() != [8, 8]


@pytest.mark.slow
def test_pixels_that_were_changed_in_place_are_stored_and_lose_the_way_back():
    class_folders(each=2)
    ok("build in -o first --resize 8")

    def darken(row):
        row["image"][:] = 1
        assert type(row["image"].mean()) is np.float64 and type(row["image"] + 1) is np.ndarray
        return {**row}

    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | ReadDataset("first") | beam.Map(darken) | WriteDataset("out", like="first")
    assert [row["image"].max() for row in rows()] == [1] * 4
    with pytest.raises(UsageError, match="that is lost"):
        open_dataset("out", image_info=True)
    with pytest.raises(UsageError, match="has the column 'label' already"):
        WriteDataset("other", like="first", schema={"label": "text"})


def test_pixels_are_those_of_a_build_and_a_failure_ends_as_a_named_reject():
    class_folders(each=2, suffix="jpg")
    turned = Image.Exif()
    turned[274] = 6
    save("in/cat/turned.png", noise(9, 12, 6), exif=turned), save("in/dog/grey.png", noise(8, channels=1))
    cut_in_half("in/dog/1.jpg")

    def with_total(row):
        try:
            return {**row, "total": int((row["image"].pixels()[:3].astype(int)).sum())}
        except BadRow:
            return row

    with beam.Pipeline("FnApiRunner") as pipeline:
        read = pipeline | ReadInputs("in") | beam.Map(with_total)
        read | WriteDataset("out", like="in", schema={"total": "int"}, max_bad=1)
    assert [row["total"] == row["image"][:3].sum() for row in rows()] == [True] * 5
    ok("build in -o built --max-bad 1")
    assert [(row["file"], row["reason"]) for row in rejects()] == [
        (row["file"], row["reason"]) for row in rejects("built")
    ]


def test_the_rows_of_one_folder_or_shard_are_spread():
    class_folders(classes=["cat"], each=40)
    ok("build in -o out --shards 1")
    reader = ReadDataset("out")
    assert len(list(read_dataset._list_runs(0, reader._splits, reader._bytes_per_run))) == 40
    pipeline = beam.Pipeline("FnApiRunner")
    read = pipeline | ReadInputs("in")
    assert read.producer.full_label.endswith("Spread/Ungroup")


@pytest.mark.slow
def test_the_example_stores_a_pretrained_models_embeddings(data):
    photos = sorted(path for path in (data / "photos").rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    for number, photo in enumerate(photos[:60:5]):
        Path(f"in/{'ab'[number % 2]}").mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, f"in/{'ab'[number % 2]}/{number}.jpg")
    Image.open("in/a/0.jpg").transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("in/a/mirrored.jpg")
    cut_in_half("in/b/3.jpg")
    with_torch(ROOT / "examples/embed_with_beam.py", "in", "out")
    found = {row["filename"]: row["embedding"] for row in open_dataset("out", filenames=True)}
    mirrored = found.pop("a/mirrored.jpg")
    assert mirrored.shape == (512,) and min(found, key=lambda name: np.linalg.norm(found[name] - mirrored)) == "a/0.jpg"
    assert [row["file"] for row in rejects()] == ["b/3.jpg"] and len(found) == 11
