import contextlib
import subprocess
import time
from pathlib import Path

import pytest
from helpers import COMMAND, all_bytes, class_folders, shell, write
from servers import free_port, process

pytestmark = pytest.mark.slow
# Each worker leaves its mark on encoding its first image.
SPY = """
import os, pathlib
from shardwright.transforms.steps import progress
progress.image_listeners.add(lambda image: pathlib.Path(f"encoded-by-{os.getpid()}").touch())
"""


def test_a_cluster_that_loses_a_worker_gives_the_same_bytes():
    class_folders(each=300, width=40, height=30)
    write("in/cat/bad.png", "x")
    line = "build in -o out --resize 800 --encoding jpeg --shards 3 --max-bad 1"
    port, spy = free_port(), write("spy.py", SPY).resolve()
    address, quiet = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with contextlib.ExitStack() as running:
        running.enter_context(process("dask", "scheduler", "--port", port, *quiet, port=port))
        worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", "--preload", spy, *quiet)
        workers = [running.enter_context(process(*worker)) for _ in range(3)]
        launcher = subprocess.Popen(
            [*COMMAND, *line.split(), "--runner", "DaskRunner", "--dask_client_address", address],
            stdout=subprocess.PIPE,
            text=True,
        )
        running.callback(launcher.kill)
        while len(list(Path().glob("encoded-by-*"))) < 2:
            assert launcher.poll() is None
            time.sleep(0.01)
        next(worker for worker in workers if Path(f"encoded-by-{worker.pid}").exists()).kill()
        assert not Path("out/manifest.json").exists()
        assert "Wrote and verified 600 records" in launcher.communicate(timeout=300)[0]
        strict = shell(f"build in -o strict --runner DaskRunner --dask_client_address {address} --dask_npartitions 2")
        assert strict.status == 1 and "error: 1 of 601 rows is bad" in strict.err
    Path("out").rename("on-dask")
    assert shell(line).status == 0 and all_bytes("on-dask") == all_bytes()
