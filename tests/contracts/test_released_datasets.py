"""The datasets that earlier releases built from real data, in ../shared/data/released."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT, manifest, ok, payloads, shard_bytes, shards
from shardwright.reader import open_dataset

RELEASED = sorted(path.parent for path in ROOT.parent.glob("shared/data/released/*/*/manifest.json"))
each_dataset = pytest.mark.parametrize("released", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")


def counts(folder):
    return {split: len(list(open_dataset(folder, split))) for split in manifest(folder)["splits"]}


@each_dataset
def test_it_opens_whole(released):
    ok("verify --deep", released)
    in_shards = Counter()
    for shard in shards(released):
        in_shards[shard.name.rsplit("-", 3)[0]] += len(payloads(shard))
    assert counts(released) == in_shards


@pytest.mark.slow
@each_dataset
def test_it_can_be_updated_and_stays_as_version_1(released):
    """Its inputs are gone, so its own records stand in for them. Other people's records can only be resharded."""
    shutil.copytree(released, "out", copy_function=shutil.copyfile)
    before = manifest(released)
    if before["schema"][0]["kind"] == "payload":
        ok("reshard -o out --overwrite --keep-versions 2 --shards 1 --seed 1", released)
    else:
        ok("build -o out --update --overwrite --max-removed 100% --duplicates keep --seed 1", released)
    ok("verify --deep out")
    assert counts("out") == counts(released)
    assert [each["classes"] for each in manifest()["schema"]] == [each["classes"] for each in before["schema"]]
    assert shard_bytes(next(Path("out/.versions").glob("1-*"))) == shard_bytes(released)
