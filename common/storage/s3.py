"""Requests to Amazon S3, or to whatever AWS_ENDPOINT_URL names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import boto3
import boto3.s3.transfer
import botocore.config
import botocore.exceptions
import urllib3
from boto3.s3.transfer import TransferConfig

from ..errors import UsageError
from ..text import printable
from . import cloud
from .cloud import THREADS
from .listing import Info, Page

_PIECE_BYTES = 16 << 20  # An upload has at most 10,000 pieces.
_LARGEST_SINGLE_COPY = 1 << 30  # S3 allows 5 GB, which may take longer than the client waits.
_BROKEN_CONNECTION = (
    ConnectionError,
    TimeoutError,
    botocore.exceptions.ConnectionError,
    botocore.exceptions.FlexibleChecksumError,
    botocore.exceptions.HTTPClientError,
    botocore.exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)
_EXPIRED_LOGIN = (
    botocore.exceptions.CredentialRetrievalError,
    botocore.exceptions.NoCredentialsError,
    botocore.exceptions.SSOError,
    botocore.exceptions.TokenRetrievalError,
)


def _version(described: dict[str, Any]) -> str:
    return f"{described['ETag']}.{int(described['LastModified'].timestamp())}"


class S3Client:
    deleted_at_once = 1000

    def __init__(self) -> None:
        try:
            session = boto3.Session()
            self._is_anonymous = session.get_credentials() is None  # A public bucket needs no credentials.
        except botocore.exceptions.BotoCoreError as error:
            raise UsageError(
                f"the AWS credentials cannot be used ({printable(str(error))}). "
                "Check AWS_PROFILE, or run `aws configure`."
            ) from None
        self._may_list: dict[str, bool] = {}
        config = botocore.config.Config(
            signature_version=botocore.UNSIGNED if self._is_anonymous else None,
            max_pool_connections=THREADS * 2,
            retries={"mode": "standard", "total_max_attempts": cloud.ATTEMPTS},
        )
        self._client = session.client("s3", config=config)

    def stat(self, bucket: str, key: str) -> Info:
        head = self._client.head_object(Bucket=bucket, Key=key)
        return Info(head["ContentLength"], _version(head), modified=head["LastModified"].timestamp())

    def page(self, bucket: str, prefix: str, start: str, token: str | None, is_deep: bool) -> Page:
        position = {"ContinuationToken": token} if token else {"StartAfter": start} if start else {}
        position |= {} if is_deep else {"Delimiter": "/"}
        page = self._client.list_objects_v2(Bucket=bucket, Prefix=prefix, **position)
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

    def upload(self, bucket: str, key: str, file: IO[bytes], size: int | None) -> None:
        if size is None:
            settings = TransferConfig(multipart_chunksize=_PIECE_BYTES, use_threads=False)
            self._client.upload_fileobj(file, bucket, key, Config=settings)
        else:
            self._client.put_object(Bucket=bucket, Key=key, Body=file, ContentLength=size)

    def upload_new(self, bucket: str, key: str, data: bytes) -> None:
        self._client.put_object(Bucket=bucket, Key=key, Body=data, IfNoneMatch="*")

    def copy(self, bucket: str, key: str, new_key: str) -> None:
        settings = TransferConfig(_LARGEST_SINGLE_COPY, multipart_chunksize=_LARGEST_SINGLE_COPY, use_threads=False)
        self._client.copy({"Bucket": bucket, "Key": key}, bucket, new_key, Config=settings)

    def is_throttled(self, error: Exception) -> bool:
        return isinstance(error, botocore.exceptions.ClientError) and self.status(error) in (429, 503)

    def hides_missing_objects(self, bucket: str) -> bool:
        """To those who lack s3:ListBucket, S3 answers 403 for a key that does not exist."""
        if bucket not in self._may_list:
            try:
                self._client.list_objects_v2(Bucket=bucket, MaxKeys=1)
                self._may_list[bucket] = True
            except botocore.exceptions.ClientError as error:
                self._may_list[bucket] = self.status(error) != 403
        return not self._may_list[bucket]

    def advice_on_refusal(self) -> str:
        if self._is_anonymous:
            return (
                ". No AWS credentials were found, and the bucket is not public. "
                "Run `aws configure`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return ". Without s3:ListBucket, S3 also answers so for a name that does not exist"

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        if len(keys) == 1:
            self._client.delete_object(Bucket=bucket, Key=keys[0])
            return
        objects = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
        # A single request for a key that has failed raises the proper error.
        for failed in self._client.delete_objects(Bucket=bucket, Delete=objects).get("Errors", []):
            self.delete(bucket, [failed["Key"]])

    def status(self, error: Exception) -> int | None:
        if isinstance(error, botocore.exceptions.ClientError):
            return int(error.response["ResponseMetadata"]["HTTPStatusCode"])
        if isinstance(error, botocore.exceptions.ParamValidationError):
            return 400
        if isinstance(error, _EXPIRED_LOGIN):
            return 401
        return 503 if isinstance(error, _BROKEN_CONNECTION) else None
