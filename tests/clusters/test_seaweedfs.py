"""s3:// against a real S3 server."""

import contextlib
import subprocess
from pathlib import Path

import boto3
import botocore.exceptions
import pytest
from clusters import finish, seaweedfs, wait_until
from helpers import COMMAND, class_folders, flat, ok, rows, save, shard_bytes, write
from servers import Bucket, free_port
from shardwright.common import storage
from shardwright.reader import open_dataset

pytestmark = pytest.mark.cluster


class Seaweed(Bucket):
    def __init__(self, folder):
        super().__init__("s3", free_port())
        self._folder, self._running = folder, contextlib.ExitStack()

    def start(self):
        self._running.enter_context(seaweedfs(self._port, self._folder))

    def kill(self):
        self._running.close()


def has_made_bucket():
    with contextlib.suppress(botocore.exceptions.ClientError):
        return boto3.Session().client("s3").create_bucket(Bucket="bucket")
    return False


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("seaweedfs"))
    server.start()
    try:
        with pytest.MonkeyPatch.context() as patched:
            patched.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server._port}")
            storage._remote_store.cache_clear()
            wait_until(has_made_bucket)
            yield server
    finally:
        server.kill()
        storage._remote_store.cache_clear()


def shards_in(bucket, folder):
    return {name: content for name, content in bucket.download(folder).items() if ".tfrecord" in name}


def test_input_output_update_verify_and_the_reader_with_paged_listings(bucket):
    class_folders(classes=["cat"], each=1100)
    for value, name in enumerate(["c[1].png", "what?.png", "a*b #1+é%20.png"]):
        save(f"in/dog/{name}", flat(value))
    bucket.upload("in")
    assert boto3.Session().client("s3").list_objects_v2(Bucket="bucket", Prefix="in/cat/")["IsTruncated"]
    remote, local = (f"build {top}in -o {top}out --shards 3 --workers 2" for top in ("s3://bucket/", ""))
    assert "1,103 records" in ok(remote) and ok(local) and shards_in(bucket, "out") == shard_bytes()
    assert "up to date" in ok(remote)

    storage.write("s3://bucket/in/dog/new.png", lambda: [save("in/dog/new.png", flat(9)).read_bytes()])
    for top in ("s3://bucket/", ""):
        storage.delete(f"{top}in/cat/7.png" if top else str(Path("in/cat/7.png").resolve()))
    assert "1 added, 1 removed, 0 relabelled, 0 renamed, 1,102 reused" in ok(remote, "--update")
    assert ok(local, "--update") and shards_in(bucket, "out") == shard_bytes()
    assert "OK: 1,103 records" in ok("verify --deep s3://bucket/out")
    dataset, expected = open_dataset("s3://bucket/out"), rows()
    assert (dataset[777]["image"] == expected[777]["image"]).all()
    assert [row["label"] for row in dataset.to_tf().as_numpy_iterator()] == [row["label"] for row in expected]

    save("batch/dog/later.png", flat(11))
    assert "1 added, 0 removed" in ok("build batch -o s3://bucket/out --shards 3 --update --append")
    assert "OK: 1,104 records" in ok("verify --deep s3://bucket/out")


WAITING = """
import itertools, pathlib, time
here, calls = pathlib.Path(__file__).parent, itertools.count()
def wait(pixels, row):
    if next(calls) == 30:
        (here / "waiting").touch()
        while not (here / "killed").exists():
            time.sleep(0.05)
    return pixels
"""


def test_a_restart_of_the_server_during_a_build_loses_nothing(bucket):
    class_folders("photos", each=100)
    bucket.upload("photos")
    write("steps.py", WAITING)
    flags = "--shards 2 --max-bad 100% --map-image steps.py:wait"
    line = f"build s3://bucket/photos -o s3://bucket/restarted {flags}"
    launcher = subprocess.Popen([*COMMAND, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(Path("waiting").exists)
    bucket.kill()
    write("killed", "")
    bucket.start()
    ran = finish(launcher)
    assert ran.status == 0, ran.err
    ok(f"build photos -o out {flags}")
    assert shards_in(bucket, "restarted") == shard_bytes() and "OK: 200 records" in ok("verify s3://bucket/restarted")
