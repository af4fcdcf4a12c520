"""The CPU for a photo from an S3 server, over one from a disk: python benchmarks/object_store.py PHOTOS WEED

WEED is SeaweedFS's program, which `make test-runners` installs as .runners/seaweedfs/bin/weed. Its CPU is not counted.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import boto3
from measure import OFFLINE, SHARDWRIGHT, copy_many, photos_in, run, verdict
from shardwright.common import storage

ROWS = 8000
LOGIN = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_ENDPOINT_URL": "http://127.0.0.1:8333"}


def upload(source: Path) -> None:
    storage.is_folder("s3://bucket/in")  # This waits for the server to start.
    boto3.client("s3").create_bucket(Bucket="bucket")

    def upload_one(path: Path) -> None:
        storage.write(f"s3://bucket/in/{path.relative_to(source)}", lambda: [path.read_bytes()])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(upload_one, source.glob("*/*")))


def main(photos: str, weed: str) -> None:
    os.environ.update(OFFLINE | LOGIN)
    with tempfile.TemporaryDirectory() as folder:
        source = copy_many(photos_in(Path(photos)), ROWS, Path(folder, "in"))
        flags = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", f"-dir={folder}", "-master.telemetry=false"]
        with subprocess.Popen([weed, "server", *flags, "-volume.max=100"], stderr=subprocess.DEVNULL) as server:
            try:
                upload(source)
                ratios = []
                for number in range(3):
                    disk, bucket = (
                        run([*SHARDWRIGHT, "build", path, "-o", f"{folder}/out-{number}-{place}", "--resize", 224])
                        for place, path in enumerate((source, "s3://bucket/in"))
                    )
                    assert f"{ROWS:,} records" in bucket.output
                    print(f"  {bucket.cpu_seconds:.1f} s of CPU from S3, {disk.cpu_seconds:.1f} s from disk")
                    ratios.append(bucket.cpu_seconds / disk.cpu_seconds)
            finally:
                server.kill()
    verdict("CPU from S3 / from disk", median(ratios), at_most=1.4)


if __name__ == "__main__":
    main(*sys.argv[1:])
