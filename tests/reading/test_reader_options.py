"""File names, lists of splits, transforms and class counts; and the examples that use them."""

import runpy
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from helpers import ROOT, by_name, class_folders, manifest, ok
from pytorch import with_torch
from shardwright.reader import UsageError, open_dataset


@pytest.fixture
def built():
    class_folders("in/train", each=4)
    class_folders("in/val", classes=["dog"], each=3)
    ok("build in -o out --duplicates keep --shards 2")


def test_file_names_come_only_when_asked_for(built):
    assert "filename" not in open_dataset("out", "train")[0]
    dataset = open_dataset("out", "train", filenames=True)
    names = list(by_name(split="train"))
    assert [row["filename"] for row in dataset] == names
    assert [row["filename"].numpy().decode() for row in dataset.to_tf()] == names
    assert len(next(iter(dataset.to_tf(2, as_supervised=True)))) == 2
    ok("report out -o r.html")
    assert all(name in Path("r.html").read_text() for name in names)


def test_file_names_of_a_released_dataset():
    folder = ROOT / "tests/format-1"
    split = next(iter(manifest(folder)["splits"]))
    names = [row["filename"] for row in open_dataset(folder, split, filenames=True)]
    assert names and set(names) == set(by_name(folder, split))


def test_several_splits_read_as_one(built):
    dataset = open_dataset("out", ["validation", "train"], filenames=True, transform=lambda row: row["filename"])
    names = [*by_name(split="val"), *by_name(split="train")]
    assert list(dataset) == dataset[:] == names and dataset[-1] == names[-1]
    assert dataset.class_counts == [4, 7] and open_dataset("out", "val").class_counts == [0, 3]
    assert len(list(open_dataset("out", ["val", "train"]).to_tf(shuffle=True))) == 11
    with pytest.raises(UsageError, match="twice"):
        open_dataset("out", ["val", "validation"])
    with pytest.raises(UsageError, match="cannot run"):
        dataset.to_tf()


def test_the_grain_example(built):
    batches = runpy.run_path(str(ROOT / "examples/read_with_grain.py"))["batches"]("out", batch_size=4)
    assert sorted(label for batch in batches for label in batch["label"]) == [0] * 8 + [1] * 8
    state = iter(batches).get_state()
    ok("build out -o other --seed 1 --duplicates keep")
    with pytest.raises(ValueError, match="DataSource in checkpoint"):
        iter(runpy.run_path(str(ROOT / "examples/read_with_grain.py"))["batches"]("other", 4)).set_state(state)


@pytest.mark.slow
def test_the_pytorch_example_learns():
    subprocess.run([sys.executable, ROOT / "examples/draw_shapes.py", "shapes"], check=True)
    ok("build shapes -o out --resize 64")
    shown = with_torch(ROOT / "examples/train_torch.py", "out")
    assert int(shown.split()[-1].rstrip("%")) > 60


@pytest.mark.slow
def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "examples/first_dataset.ipynb", 4)
    nbclient.execute(notebook, timeout=120, kernel_name="python3")
    assert "{'blue': 32, 'green': 32, 'red': 32}" in notebook.cells[-1].outputs[0]["text"]
    assert manifest()["rows"]["dropped"] == 24
