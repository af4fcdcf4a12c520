"""A build from a bucket, against one from disk and one with 30 ms added to each request:
python benchmarks/latency.py PHOTOS

The bucket is a minimal stand-in for Cloud Storage's JSON API, because an emulator would take most of the cores.
"""

import asyncio
import base64
import json
import sys
import tempfile
import threading
from pathlib import Path
from statistics import median
from urllib.parse import parse_qs, unquote, urlsplit

import google_crc32c
from measure import SHARDWRIGHT, copy_many, photos_in, run, verdict

ROWS = 8000
DELAY_SECONDS = 0.03
PAGE = 1000


class Bucket:
    def __init__(self, photos: list[Path]) -> None:
        contents = [photo.read_bytes() for photo in photos[:250]]
        self.objects = dict(
            sorted((f"in/{n % 10}/{n}.jpg", contents[n % len(contents)] + b"%d" % n) for n in range(ROWS))
        )
        self.crcs = {
            name: base64.b64encode(google_crc32c.value(data).to_bytes(4, "big")) for name, data in self.objects.items()
        }
        self.delay = 0.0

    def listing(self, query: dict[str, list[str]]) -> bytes:
        prefix, start = query.get("prefix", [""])[0], query.get("pageToken", query.get("startOffset", [""]))[0]
        names = [name for name in self.objects if name.startswith(prefix) and name >= start]
        files = [name for name in names if "/" not in name[len(prefix) :]]
        folders = sorted({name[: name.index("/", len(prefix)) + 1] for name in names if "/" in name[len(prefix) :]})
        page = {"prefixes": folders, "items": [self.described(name) for name in files[:PAGE]]}
        return json.dumps(page | ({"nextPageToken": files[PAGE]} if len(files) > PAGE else {})).encode()

    def described(self, name: str) -> dict[str, object]:
        return {"name": name, "size": len(self.objects[name]), "generation": 1}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while not reader.at_eof():
            try:
                request = urlsplit((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            except (asyncio.IncompleteReadError, ConnectionError):
                break
            name, query = unquote(request.path.partition("/o/")[2]), parse_qs(request.query)
            if name in self.objects:
                body = self.objects[name] if "alt" in query else json.dumps(self.described(name)).encode()
            else:
                body = self.listing(query) if request.path.endswith("/o") else b""
            await asyncio.sleep(self.delay)
            head = b"HTTP/1.1 %d \r\nContent-Length: %d\r\n" % (200 if body else 404, len(body))
            if name in self.objects and "alt" in query:
                head += b"x-goog-hash: crc32c=%b\r\n" % self.crcs[name]
            writer.write(head + b"\r\n" + body)
        writer.close()


def main() -> None:
    bucket, loop = Bucket(photos_in(Path(sys.argv[1]))), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(bucket.serve, "127.0.0.1", 0, backlog=512))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    address = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"}
    ratios, cpu_ratios = [], []
    for _ in range(3):
        costs = []
        with tempfile.TemporaryDirectory() as folder:
            source = copy_many(photos_in(Path(sys.argv[1]))[:250], ROWS, Path(folder, "in"))
            from_disk = run([*SHARDWRIGHT, "build", source, "-o", Path(folder, "out"), "--resize", 224])
        for bucket.delay in (0.0, DELAY_SECONDS):
            with tempfile.TemporaryDirectory() as out:
                costs.append(run([*SHARDWRIGHT, "build", "gs://bucket/in", "-o", out, "--resize", 224], address))
                assert f"{ROWS:,} records" in costs[-1].output
        print(
            f"  {costs[0].seconds:.1f} s ({costs[0].cpu_seconds:.1f} s of CPU) without the delay, "
            f"{costs[1].seconds:.1f} s with it; {from_disk.cpu_seconds:.1f} s of CPU from disk",
            flush=True,
        )
        ratios.append(costs[0].seconds / costs[1].seconds)
        cpu_ratios.append(costs[0].cpu_seconds / from_disk.cpu_seconds)
    verdict("CPU from the bucket / from disk", median(cpu_ratios), at_most=1.3)
    verdict("speed with the delay / without", median(ratios), at_least=0.75)


if __name__ == "__main__":
    main()
