"""Splits whose names differ only in spelling are one split."""

import json
from pathlib import Path

import pytest
from helpers import class_folders, manifest, ok, pictures, write
from shardwright.reader import UsageError, open_dataset


def records_by_split(folder="out"):
    return {name: split["records"] for name, split in manifest(folder)["splits"].items()}


def test_two_spellings_become_the_first():
    for folder in ("a/train", "a/valid", "b/training", "b/val"):
        class_folders(folder, each=2)
    assert "the rows of val are stored in valid" in ok("build a b -o out --duplicates keep")
    assert records_by_split() == {"train": 8, "valid": 8}
    assert len(open_dataset("out", "validation")) == 8


def test_an_update_keeps_the_spelling_of_the_dataset():
    class_folders("a", each=2)
    ok("build val=a -o out")
    assert "now in another split" not in ok("build validation=a -o out --update")
    assert records_by_split() == {"val": 4}


def test_split_divides_training_too():
    class_folders("a/training", each=10)
    pictures("a/testing/cat/0.png", "a/testing/dog/0.png")
    ok("build a -o out --split train=0.5,val=0.5 --stratify")
    assert records_by_split() == {"train": 10, "val": 10, "testing": 2}


def test_a_name_that_fits_two_splits_of_an_old_dataset_is_an_error():
    class_folders("a", each=1)
    class_folders("b", each=2)
    ok("build val=a vxlid=b -o out")
    for path in list(Path("out").rglob("vxlid*")):
        path.rename(path.with_name(path.name.replace("vxlid", "valid")))
    write("out/manifest.json", json.dumps(manifest("out")).replace("vxlid", "valid"))
    with pytest.raises(UsageError, match="has the splits val, valid, and 'validation' fits them all"):
        open_dataset("out", "validation")
    assert len(open_dataset("out", "valid")) == 4
    ok("reshard out -o copy")
    assert records_by_split("copy") == {"val": 2, "valid": 4}
