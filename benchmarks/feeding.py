"""Shuffled JPEGs of 224 px through a DataLoader, from a disk beside LitData, and from an S3 server that is 30 ms away:
.runners/torch/bin/python benchmarks/feeding.py PHOTOS WEED [ROUNDS]

It needs benchmarks/requirements.txt. WEED is SeaweedFS's program, as for object_store.py. LitData asks PyPI for its
newest version, so run this without a network: unshare --map-root-user --net sh -c 'ip link set lo up && ...'
"""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import boto3
import litdata
import simplejpeg
from measure import OFFLINE, SHARDWRIGHT, copy_many, photos_in, run, verdict
from shardwright.common import storage
from shardwright.reader import BatchSampler, open_dataset
from torch.utils.data import DataLoader

ROWS, BATCH_SIZE, WORKERS, DELAY_SECONDS = 16_000, 64, 2, 0.03
SERVER_PORT, DELAYED_PORT = 8333, 8334
LOGIN = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


def decoded(row: dict[str, Any]) -> dict[str, Any]:
    return {"image": simplejpeg.decode_jpeg(row["image"]), "label": row["label"]}


def seconds_of(loader: Any) -> float:
    started = time.perf_counter()
    assert sum(len(batch["label"]) for batch in loader) == ROWS
    return time.perf_counter() - started


def ours(path: str, **options: Any) -> float:
    dataset = open_dataset(path, **options)
    sampler = BatchSampler(dataset, BATCH_SIZE, shuffle=True)
    return seconds_of(DataLoader(dataset, batch_sampler=sampler, num_workers=WORKERS))


def theirs(path: str) -> float:
    dataset = litdata.StreamingDataset(path, shuffle=True, transform=decoded)
    return seconds_of(DataLoader(dataset, batch_size=BATCH_SIZE, num_workers=WORKERS))


def write_for_litdata(dataset_path: str, path: str) -> None:
    writer = litdata.streaming.Cache(path, chunk_bytes="64MB")
    for number, row in enumerate(open_dataset(dataset_path, decode=False)):
        writer[number] = {"image": row["image"], "label": int(row["label"])}
    writer.done()
    writer.merge()


def serve_with_delay() -> None:
    """Each request is one packet, which is held back."""

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
        while data := await reader.read(1 << 20):
            if delay:
                await asyncio.sleep(delay)
            writer.write(data)
            await writer.drain()
        writer.close()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", SERVER_PORT, limit=1 << 20)
        pumps = pump(reader, to_server, DELAY_SECONDS), pump(from_server, writer, 0)
        await asyncio.gather(*pumps, return_exceptions=True)

    async def serve() -> None:
        await (await asyncio.start_server(connect, "127.0.0.1", DELAYED_PORT, backlog=512)).serve_forever()

    asyncio.run(serve())


def upload(folder: Path) -> None:
    client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{SERVER_PORT}")
    storage.is_folder("s3://bucket/out")  # This waits for the server to start.
    client.create_bucket(Bucket="bucket")
    for path in filter(Path.is_file, folder.rglob("*")):
        client.upload_file(str(path), "bucket", f"out/{path.relative_to(folder)}")


def race(folder: str, rounds: int) -> None:
    ratios = defaultdict(list)
    for number in range(rounds):
        cache = f"{folder}/cache-{number}"
        disk = ours(f"{folder}/out")
        seconds = {
            "LitData": theirs(f"{folder}/litdata"),
            "bucket": ours("s3://bucket/out"),
            "first epoch": ours("s3://bucket/out", cache=cache),
            "later epoch": ours("s3://bucket/out", cache=cache),
        }
        print(f"  disk {disk:.1f} s, " + ", ".join(f"{name} {each:.1f} s" for name, each in seconds.items()))
        for name, each in seconds.items():
            ratios[name].append(disk / each)
    verdict("our speed / LitData's, from a disk", 1 / median(ratios["LitData"]), at_least=1)
    verdict("from the bucket / from a disk", median(ratios["bucket"]), at_least=0.5)
    verdict("with a cache, in the first epoch", median(ratios["first epoch"]), at_least=0.8)
    verdict("with a cache, afterwards", median(ratios["later epoch"]), at_least=0.95)


def main(photos: str, weed: str, rounds: str = "3") -> None:
    os.environ.update(OFFLINE | LOGIN | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{DELAYED_PORT}"})
    multiprocessing.Process(target=serve_with_delay, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        source = copy_many(photos_in(Path(photos)), ROWS, Path(folder, "in"))
        flags = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", f"-dir={folder}", "-master.telemetry=false"]
        with subprocess.Popen([weed, "server", *flags, "-volume.max=100"], stderr=subprocess.DEVNULL) as server:
            try:
                run([*SHARDWRIGHT, "build", source, "-o", f"{folder}/out", "--resize", 224, "--shards", 8])
                write_for_litdata(f"{folder}/out", f"{folder}/litdata")
                upload(Path(folder, "out"))
                os.sync()
                race(folder, int(rounds))
            finally:
                server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
