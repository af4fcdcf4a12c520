"""Emulators and stand-ins on loopback, each started and stopped by the test that needs it."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from shardwright.common import storage


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def process(*arguments, port=None):
    child = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        while port:
            assert child.poll() is None, f"{arguments[0]} did not start"
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield child
    finally:
        child.kill()
        child.wait()


def request(port, method, path, body=b"", headers=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.getheaders(), response.read()


@contextlib.contextmanager
def serving(answer):
    """`answer(method, path, body, headers)` gives a status, headers and a body, or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answered = answer(self.command, self.path, body, dict(self.headers))
            self.close_connection = True
            if answered:
                status, headers, content = answered
                headers = {
                    name.title(): value
                    for name, value in headers
                    if name.lower() not in ("connection", "transfer-encoding")
                }
                self.send_response_only(status)
                for name, value in {"Content-Length": len(content), **headers, "Connection": "close"}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_PATCH = respond

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _written_name(path, body):
    """Cloud Storage has an upload's name in its body, and a copy's at the end of its path."""
    if path.startswith("/upload/") and (named := re.search(rb'"name": "([^"]*)"', body)):
        return named[1].decode()
    return unquote(path.partition("?")[0].rpartition("/o/")[2].removeprefix("/bucket/"))


class Bucket:
    """An emulator's bucket, behind a proxy that a test can make fail."""

    def __init__(self, scheme, port):
        self.url, self._port, self._lock = f"{scheme}://bucket", port, threading.Lock()
        self.fault = lambda method, path: None
        self.before_writing = lambda name: None  # The request waits until this returns.
        self.bytes_sent = self.bytes_received = 0

    def answer(self, method, path, body, headers):
        if method in ("PUT", "POST"):
            self.before_writing(_written_name(path, body))
        fault = self.fault(method, path)
        if isinstance(fault, tuple):
            return fault
        if isinstance(fault, int):
            return fault, [], b"{}" * (method != "HEAD")
        if fault == "drop":
            return None
        headers.pop("Expect", None)
        with self._lock:  # the emulators take one request at a time
            if self._breaks_precondition(path, body):
                return 412, [("Content-Type", "application/json")], b'{"error": {"code": 412, "message": "It exists"}}'
            status, answered, content = request(self._port, method, path, body, headers)
        self.bytes_received += len(body)
        self.bytes_sent += len(content)
        return status, answered, content[: len(content) // 2] if fault == "cut" else content

    def _breaks_precondition(self, path, body):
        """Cloud Storage's emulator would accept a second create-only write."""
        if "ifGenerationMatch=0" not in path:
            return False
        name = _written_name(path, body)
        return request(self._port, "GET", f"/storage/v1/b/bucket/o/{quote(name, safe='')}")[0] == 200

    def upload(self, folder):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                with storage.create(f"{self.url}/{path}") as file:
                    file.write(path.read_bytes())

    def download(self, folder):
        found = {}
        for name, is_folder in storage.entries(f"{self.url}/{folder}"):
            inside = (
                self.download(f"{folder}/{name}") if is_folder else {"": storage.read(f"{self.url}/{folder}/{name}")}
            )
            found |= {f"{name}/{rest}".rstrip("/"): content for rest, content in inside.items()}
        return found


@contextlib.contextmanager
def bucket_on(scheme):
    port = free_port()
    emulator = (
        ["gcp_storage_emulator", "start", "--in-memory", "--default-bucket", "bucket"]
        if scheme == "gs"
        else ["moto.server"]
    )
    bucket = Bucket(scheme, port)
    with (
        process(*emulator, "--host", "127.0.0.1", "--port", port, port=port),
        serving(bucket.answer) as proxy,
        pytest.MonkeyPatch.context() as patched,
    ):
        if scheme == "s3":
            assert request(port, "PUT", "/bucket")[0] == 200
        patched.setenv("STORAGE_EMULATOR_HOST" if scheme == "gs" else "AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy}")
        storage._remote_store.cache_clear()
        yield bucket
    storage._remote_store.cache_clear()


class Dataflow:
    """A stand-in for Dataflow's REST API. It takes jobs and reports what the test says of them."""

    def __init__(self):
        self.jobs, self.state, self.counters, self.errors = [], "JOB_STATE_RUNNING", {}, []
        self.polls_without_messages = 0  # The real service gives them up to a minute late.

    def answer(self, method, path, body, headers):
        path = path.partition("?")[0]
        assert path.startswith("/v1b3/projects/my-project/locations/europe-west4/jobs")
        reply = {"id": "job-1", "currentState": self.state}
        if method == "POST":
            job = json.loads(body)
            if any(other["name"] == job["name"] for other in self.jobs) and self.state == "JOB_STATE_RUNNING":
                return (
                    409,
                    [],
                    json.dumps({"error": {"code": 409, "message": "There is already an active job named so"}}).encode(),
                )
            self.jobs.append(job)
            reply["clientRequestId"] = job["clientRequestId"]
        elif path.endswith("/messages") and self.polls_without_messages:
            self.polls_without_messages -= 1
        elif path.endswith("/messages"):
            reply = {
                "jobMessages": [{"messageText": text, "messageImportance": "JOB_MESSAGE_ERROR"} for text in self.errors]
            }
        elif path.endswith("/metrics"):
            reply = {
                "metrics": [
                    {
                        "name": {
                            "origin": "user",
                            "name": name,
                            "context": {"namespace": "shardwright", "step": "Encode", **more},
                        },
                        "scalar": value,
                    }
                    for name, value in self.counters.items()
                    for more in ({}, {"tentative": "true"})
                ]
            }
        return 200, [("Content-Type", "application/json")], json.dumps(reply).encode()
