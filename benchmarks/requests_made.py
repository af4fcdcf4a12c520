"""An update's requests to a bucket, over a build's: python benchmarks/requests_made.py PHOTOS"""

import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import boto3
from measure import OFFLINE, SHARDWRIGHT, photos_in, run, verdict
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

ROWS = 10_000


def main(photos: str) -> None:
    moto, requests = DomainDispatcherApplication(create_backend_app), count()

    def counting(*arguments: object) -> object:
        next(requests)
        return moto(*arguments)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counting, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OFFLINE, AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_DEFAULT_REGION="us-east-1")
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.port}"
    client, contents = boto3.client("s3"), [photo.read_bytes() for photo in photos_in(Path(photos))]
    client.create_bucket(Bucket="bucket")

    def upload(number: int) -> None:
        content = contents[number % len(contents)] + b"%d" % number
        client.put_object(Bucket="bucket", Key=f"in/class{number % 10}/{number}.jpg", Body=content)

    made = []
    for numbers in (range(ROWS), range(ROWS, ROWS + ROWS // 100)):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(upload, numbers))
        before = next(requests)
        run([*SHARDWRIGHT, "build", "s3://bucket/in", "-o", "s3://bucket/out", "--resize", 224, "--update"])
        made.append(next(requests) - before - 1)
    verdict(f"{made[1]:,} requests for the update / {made[0]:,} for the build", made[1] / made[0], at_most=0.15)


if __name__ == "__main__":
    main(*sys.argv[1:])
