import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import all_bytes, class_folders, fails, flat, ok, rejects, rows, run, save, shard_bytes, write
from servers import bucket_on
from shardwright.common import storage
from shardwright.common.storage import cloud
from shardwright.pipeline import build
from shardwright.reader import open_dataset

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["gs", "s3"])
def emulator(request):
    with bucket_on(request.param) as bucket:
        yield bucket


@pytest.fixture
def bucket(emulator):
    storage._remote_store.cache_clear()
    yield emulator
    emulator.fault = lambda method, path: None
    storage.delete_folder(emulator.url)


def remote_shards(bucket, folder="out"):
    return {name: content for name, content in bucket.download(folder).items() if ".tfrecord" in name}


def test_every_command_works_on_a_bucket(bucket):
    class_folders(each=20)
    for value, name in enumerate(["c[1].png", "c1.png", "what?.png", "a*b #1+é%20.png"]):
        save(f"in/cat/{name}", flat(value))
    bucket.upload("in")
    ok("build in -o out --shards 3")
    line = f"build {bucket.url}/in -o {bucket.url}/out"
    ok(line, "--shards", 5)
    ok(line, "--shards", 3, "--overwrite")
    assert remote_shards(bucket) == shard_bytes() and bucket.download("out").keys() == all_bytes().keys()
    assert "up to date" in ok(line, "--shards", 3) and "OK: 44 records" in ok(f"verify --deep {bucket.url}/out")
    assert "44 records" in ok(f"info {bucket.url}/out") and ok(f"report {bucket.url}/out -o {bucket.url}/page.html")
    dataset = open_dataset(f"{bucket.url}/out")
    assert (dataset[17]["image"] == rows()[17]["image"]).all()
    assert (
        [row["label"] for row in dataset.to_tf().as_numpy_iterator()]
        == [row["label"] for row in dataset]
        == [row["label"] for row in rows()]
    )
    storage.delete(f"{bucket.url}/out/train-00001-of-00003.tfrecord")
    assert "00001-of-00003.tfrecord: the shard is missing" in run(f"verify {bucket.url}/out").out


def test_manifests_arrays_and_globs_in_a_bucket(bucket):
    class_folders(each=2)
    table = pd.DataFrame({"path": ["cat/0.png", "../in/dog/1.png", "dog/absent.png"], "label": ["a", "b", "b"]})
    table.to_csv("in/m.csv")
    table.to_parquet("in/m.parquet")
    np.savez("in/m.npz", x=np.stack([flat(n) for n in range(5)]), y=np.arange(5))
    bucket.upload("in")
    for number, name in enumerate(["m.csv", "m.parquet", "m.npz", "*/1.png"]):
        ok(f"build in/{name} -o local{number} --skip-missing")
        ok(f"build {bucket.url}/in/{name} -o remote{number} --skip-missing")
        assert shard_bytes(f"local{number}") == shard_bytes(f"remote{number}")
    assert [reject["file"] for reject in rejects("remote0")] == ["dog/absent.png"]
    assert "does not exist" in fails(f"build {bucket.url}/nothing -o out")
    assert "does not exist" in fails(f"build {bucket.url}-not/in -o out")


def test_passing_faults_lose_no_row(bucket):
    class_folders(each=20)
    bucket.upload("in")
    ok("build in -o out --shards 2")
    chance, injected = random.Random(0), []

    def fault(method, path):
        injected.append(
            chance.choice([429, 503, "drop", "cut" if method == "GET" else 500]) if chance.random() < 0.15 else None
        )
        return injected[-1]

    bucket.fault = fault
    assert build(f"{bucket.url}/in", f"{bucket.url}/out", shards=2, max_bad="100%").rejected == 0
    assert remote_shards(bucket) == shard_bytes() and {429, 503, "drop", "cut"} <= set(injected)


@pytest.mark.parametrize("status", [503, 403, "drop"])
def test_an_outage_fails_the_build_and_rejects_nothing(bucket, status, monkeypatch):
    monkeypatch.setattr(cloud, "ATTEMPTS", 2)
    monkeypatch.setattr(cloud, "RETRY_SECONDS", 1)
    class_folders()
    bucket.upload("in")
    bucket.fault = lambda method, path: status if path.partition("?")[0].endswith("3.png") else None
    assert "3.png" in fails(f"build {bucket.url}/in -o out --max-bad 100%") and not Path("out/manifest.json").exists()
    bucket.fault = lambda method, path: None
    assert build(f"{bucket.url}/in", "out").records == 12


def test_no_partial_object_appears(bucket):
    with pytest.raises(KeyError), storage.create(f"{bucket.url}/half") as file:
        file.write(bytes(9_000_000))
        raise KeyError
    assert storage.stat(f"{bucket.url}/half") is None
    write("files/empty", "")
    write("files/large", random.Random(0).randbytes(9_000_000))
    bucket.upload("files")
    assert bucket.download("files") == all_bytes("files")
    assert storage.read(f"{bucket.url}/files/large", 8_999_990, 99) == Path("files/large").read_bytes()[-10:]


def test_an_unwritable_output_is_found_before_any_work(bucket):
    class_folders()
    bucket.fault = lambda method, path: 403 if method in ("POST", "PUT") else None
    assert "Access was refused" in fails(f"build in -o {bucket.url}/out")
