"""Beam's real runners and a real S3 server, as tests/clusters/install.sh leaves them in .runners."""

import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from helpers import ROOT, Ran
from servers import free_port

TOOLS = ROOT / ".runners"
BIN = TOOLS / "python" / "bin"  # This environment holds only the wheel and what it needs.
JOB_SERVERS = {"flink": "flink.FlinkJobServerDriver", "spark": "spark.SparkJobServerDriver"}
# Flink and Spark reach into these parts of Java, which are closed from Java 17 on.
OPENED = ("java.lang", "java.lang.invoke", "java.nio", "java.net", "java.util", "sun.nio.ch")


def need(name, installer):
    # The hub is the bridge of test_separate_machines.py.
    if {interface for _, interface in socket.if_nameindex()} - {"lo", "hub"}:
        pytest.skip("some of these servers listen on every interface, so they run only under `make test-runners`")
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not installed, because this machine lacks {installer}")
    return TOOLS / name


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def server(command, port, folder):
    """Runs in `folder`, where it leaves its log. All that it starts ends with it."""
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    with open(Path(folder, f"{port}.log"), "ab") as log:
        child = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder, env=environment)
    try:
        wait_until(lambda: child.poll() is not None or is_listening(port))
        assert child.poll() is None, Path(log.name).read_text()[-2000:]
        yield child
    finally:
        for each in [*child.children(recursive=True), child] if child.poll() is None else []:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        child.wait()


class Cluster(NamedTuple):
    name: str
    flags: list
    workers: psutil.Process  # The parent of the Python workers.

    def start(self, line):
        command = [BIN / "shardwright", *line.split(), *self.flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def run(self, line):
        return finish(self.start(line))


LOCAL = Cluster("local", [], None)  # The same installation, without a cluster.


def finish(launcher):
    try:
        out, err = launcher.communicate(timeout=400)
    finally:
        launcher.kill()
    return Ran(launcher.returncode, out, err)


@contextlib.contextmanager
def cluster(name, folder):
    with contextlib.ExitStack() as running:
        if name == "prism":
            flags = ["--runner=PrismRunner", f"--prism_location={need('prism', 'Go')}"]
        else:
            jars, port = need(f"{name}.classpath", "Java or Maven").read_text(), free_port()
            java = ["java", "-Xmx3g", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={folder}", "-cp", jars]
            java += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
            ports = ["--job-host=localhost", f"--job-port={port}", "--artifact-port=0", "--expansion-port=0"]
            running.enter_context(server([*java, f"org.apache.beam.runners.{JOB_SERVERS[name]}", *ports], port, folder))
            flags = ["--runner=PortableRunner", f"--job_endpoint=localhost:{port}", "--sdk_worker_parallelism=2"]
            flags += ["--parallelism=2"] if name == "flink" else []
            flags += ["--environment_cache_millis=10000"]  # Otherwise each stage starts new Python workers.
        port = free_port()
        pool = [BIN / "python", "-m", "apache_beam.runners.worker.worker_pool_main", "--service_port", port]
        workers = running.enter_context(server(pool, port, folder))
        yield Cluster(name, [*flags, "--environment_type=EXTERNAL", f"--environment_config=localhost:{port}"], workers)


def seaweedfs(port, folder, every_address=False):
    """Its S3 gateway listens on `port`. Its other ports are its defaults, which the namespace leaves free."""
    weed = need("seaweedfs/bin/weed", "micromamba")
    bound = "0.0.0.0" if every_address else "127.0.0.1"
    addresses = ["-ip=127.0.0.1", f"-ip.bind={bound}", "-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}"]
    volumes = [f"-dir={folder}", "-volume.max=100", "-master.volumeSizeLimitMB=256", "-master.telemetry=false"]
    # It takes its one login from the environment, and checks each request's signature.
    return server([weed, "server", *addresses, *volumes], port, folder)
