"""Requests to Amazon S3, or to whatever AWS_ENDPOINT_URL names."""

from contextlib import suppress
from typing import IO, Any

import boto3
import boto3.s3.transfer
import botocore.config
import botocore.exceptions
import urllib3

from ..errors import UsageError
from . import cloud
from .cloud import THREADS, Page
from .local import Info

_LARGEST_SINGLE_UPLOAD = 4_000_000_000
_BROKEN_CONNECTION = (
    ConnectionError,
    TimeoutError,
    botocore.exceptions.ConnectionError,
    botocore.exceptions.FlexibleChecksumError,
    botocore.exceptions.HTTPClientError,
    botocore.exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)


def _version(described: dict[str, Any]) -> str:
    return f"{described['ETag']}.{int(described['LastModified'].timestamp())}"


class S3Client:
    def __init__(self) -> None:
        session = boto3.Session()
        if session.get_credentials() is None:
            raise UsageError(
                "no AWS credentials were found. Run `aws configure`, or set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY."
            )
        config = botocore.config.Config(
            max_pool_connections=THREADS * 2, retries={"mode": "standard", "total_max_attempts": cloud.ATTEMPTS}
        )
        self._client = session.client("s3", config=config)

    def stat(self, bucket: str, key: str) -> Info:
        head = self._client.head_object(Bucket=bucket, Key=key)
        return Info(head["ContentLength"], _version(head))

    def page(self, bucket: str, prefix: str, start: str, token: str | None) -> Page:
        position = {"ContinuationToken": token} if token else {"StartAfter": start} if start else {}
        page = self._client.list_objects_v2(Bucket=bucket, Prefix=prefix, Delimiter="/", **position)
        files = {entry["Key"]: Info(entry["Size"], _version(entry)) for entry in page.get("Contents", [])}
        folders = [entry["Prefix"] for entry in page.get("CommonPrefixes", [])]
        return Page(files, folders, page.get("NextContinuationToken"))

    def read(self, bucket: str, key: str, offset: int, length: int | None) -> bytes:
        ranged = {"Range": f"bytes={offset}-{offset + length - 1 if length else ''}"} if offset or length else {}
        # The client's retries end once the response's headers have come, so they do not cover a body that breaks off.
        for _ in range(cloud.ATTEMPTS - 1):
            body = self._client.get_object(Bucket=bucket, Key=key, **ranged)["Body"]
            with suppress(*_BROKEN_CONNECTION):
                return bytes(body.read())
        return bytes(self._client.get_object(Bucket=bucket, Key=key, **ranged)["Body"].read())

    def upload(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        if size <= _LARGEST_SINGLE_UPLOAD:
            self._client.put_object(Bucket=bucket, Key=key, Body=file, ContentLength=size)
        else:
            self._client.upload_fileobj(file, bucket, key)

    def delete(self, bucket: str, key: str) -> None:
        self._client.delete_object(Bucket=bucket, Key=key)

    def status(self, error: Exception) -> int | None:
        if isinstance(error, botocore.exceptions.ClientError):
            return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
        if isinstance(error, botocore.exceptions.ParamValidationError):
            return 400
        return 503 if isinstance(error, _BROKEN_CONNECTION) else None
