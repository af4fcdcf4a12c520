"""A launcher and two Dask workers that share no disk. Each worker has a network and a mount namespace of its own.

They meet on a bridge inside the namespace of `make test-runners`, where SeaweedFS and Dask's scheduler listen.
"""

import contextlib
import re
import subprocess
import sys
import time
from pathlib import Path

import boto3
import psutil
import pytest
from clusters import finish, need, seaweedfs, wait_until
from helpers import COMMAND, class_folders, ok, shard_bytes, write
from servers import Bucket, free_port
from shardwright.common import storage

pytestmark = pytest.mark.cluster
HUB = "10.77.0.1"
# The worker waits for its end of the cable. It then hides the test's files behind an empty disk.
WORKER = """
until ip link show cable{number} >/dev/null 2>&1; do sleep 0.05; done
ip link set lo up && ip address add 10.77.0.{address}/24 dev cable{number} && ip link set cable{number} up
cd / && mount -t tmpfs empty {folder} && cd {folder}
exec {python} -m dask worker tcp://{hub}:8786 --nthreads 1 --no-nanny --no-dashboard --host 10.77.0.{address}
"""
SLOW = "import time\ndef slow(pixels, row):\n    time.sleep(0.08)\n    return pixels\n"


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


def started(running, command):
    child = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    running.callback(child.wait)
    running.callback(lambda: child.poll() is None and child.kill())
    return child


@pytest.fixture
def workers(tmp_path, tmp_path_factory, monkeypatch):
    need("seaweedfs/bin/weed", "micromamba")
    port = free_port()
    with contextlib.ExitStack() as running:
        if subprocess.run(["ip", "link", "add", "hub", "type", "bridge"]).returncode:
            pytest.skip("this kernel has no network bridges")
        running.callback(ip, "link delete hub")
        ip(f"address add {HUB}/24 dev hub"), ip("link set hub up")
        running.enter_context(seaweedfs(port, tmp_path_factory.mktemp("seaweedfs"), every_address=True))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HUB}:{port}")
        storage._remote_store.cache_clear()
        running.callback(storage._remote_store.cache_clear)
        storage.is_folder("s3://bucket/in")  # This waits for the server.
        boto3.Session().client("s3").create_bucket(Bucket="bucket")
        started(running, [sys.executable, "-m", "dask", "scheduler", "--host", HUB, "--port", "8786", "--no-dashboard"])
        found = []
        for number in range(2):
            script = WORKER.format(number=number, address=number + 2, folder=tmp_path, python=sys.executable, hub=HUB)
            found.append(started(running, ["unshare", "--net", "--mount", "sh", "-c", script]))
            wait_until(lambda: Path(f"/proc/{found[-1].pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
            ip(f"link add port{number} type veth peer name cable{number} netns {found[-1].pid}")
            ip(f"link set port{number} master hub up")
        yield found


def launch(line):
    command = [*COMMAND, *line.split(), "--runner", "DaskRunner", "--dask_client_address", f"tcp://{HUB}:8786"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_only_a_bucket_is_shared_and_a_worker_is_lost(workers):
    class_folders(each=150)
    write("in/cat/bad.png", "x")
    write("steps.py", SLOW)
    write("weights.csv", "image,weight\ncat/0.png,1\n")
    bucket = Bucket("s3", 0)
    bucket.upload("in")
    for line, path in [
        ("build s3://bucket/in -o local", "local"),
        ("build in -o s3://bucket/out", "in"),
        ("build s3://bucket/in -o s3://bucket/out --join weights.csv --skip-missing", "weights.csv"),
    ]:
        ran = finish(launch(line))
        assert ran.status == 2 and f"/{path} is on the launcher's disk" in ran.err and "Traceback" not in ran.err, (
            ran.err
        )
    ran = finish(launch("build s3://bucket/in -o s3://bucket/strict"))
    assert ran.status == 1 and "error: 1 of 301 rows is bad" in ran.err and "Traceback" not in ran.err

    line = "--shards 3 --max-bad 1 --map-image steps.py:slow"
    launcher = launch(f"build s3://bucket/in -o s3://bucket/out {line}")
    wait_until(lambda: storage.names_in("s3://bucket/out/.shardwright/0/receipts") or time.sleep(0.2))
    workers[0].kill()
    assert launcher.poll() is None
    ran = finish(launcher)
    assert ran.status == 0 and re.search(r"Z Encoding: \d+/301 rows", ran.err), ran.err
    write("steps.py", SLOW.replace("0.08", "0"))
    ok(f"build in -o out {line}")
    assert {name: content for name, content in bucket.download("out").items() if ".tfrecord" in name} == shard_bytes()
