"""Reading an object from S3 with one bare, signed request, which takes far less CPU than boto3's."""

import base64
import hashlib
import urllib.request
import zlib
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlsplit

import botocore.exceptions
import botocore.session
import urllib3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest

from .cloud import THREADS

# These are the checksums that boto3 itself checks.
_CHECKSUMS: dict[str, Callable[[bytes], bytes]] = {
    "x-amz-checksum-crc32": lambda data: zlib.crc32(data).to_bytes(4, "big"),
    "x-amz-checksum-sha1": lambda data: hashlib.sha1(data).digest(),
    "x-amz-checksum-sha256": lambda data: hashlib.sha256(data).digest(),
}
# Such answers mean that the bucket is in another region, or wants another signature. boto3 knows what to do.
_NOT_THIS_WAY = (301, 307, 400, 403)


class QuickReader:
    def __init__(self, client: Any, credentials: Any) -> None:
        self._client, self._credentials = client, credentials
        certificates = botocore.session.get_session().get_config_variable("ca_bundle")
        self._pools = urllib3.PoolManager(ca_certs=certificates, maxsize=THREADS * 2, timeout=60, retries=False)
        self._addresses: dict[str, str] = {}  # By bucket. One is empty where only boto3 can read.
        # A bare connection would go around a proxy.
        self._is_allowed = urlsplit(client.meta.endpoint_url).scheme not in urllib.request.getproxies()

    def _address_of(self, bucket: str) -> str:
        if bucket not in self._addresses:
            url = self._client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": "key"})
            self._addresses[bucket] = url.partition("?")[0].removesuffix("key")
        return self._addresses[bucket]

    def read(self, bucket: str, key: str, byte_range: str) -> bytes | None:
        """Returns None if anything at all is amiss. An empty range means the whole object."""
        # urllib3 would take the dots out of a path such as a/../b, which in a bucket is another object.
        if not self._is_allowed or {".", ".."} & set(key.split("/")) or not self._address_of(bucket):
            return None
        headers = {"Range": byte_range} if byte_range else {"x-amz-checksum-mode": "ENABLED"}
        request = AWSRequest("GET", self._address_of(bucket) + quote(key), headers)
        try:
            if self._credentials:
                login = self._credentials.get_frozen_credentials()
                S3SigV4Auth(login, "s3", self._client.meta.region_name or "us-east-1").add_auth(request)
            response = self._pools.urlopen(
                "GET", request.url, headers=dict(request.headers.items()), redirect=False, decode_content=False
            )
        except (OSError, urllib3.exceptions.HTTPError, botocore.exceptions.BotoCoreError) as error:
            if isinstance(error, urllib3.exceptions.SSLError):
                self._is_allowed = False
            return None
        if response.status in _NOT_THIS_WAY:
            self._addresses[bucket] = ""
        if response.status != (HTTPStatus.PARTIAL_CONTENT if byte_range else HTTPStatus.OK):
            return None
        data: bytes = response.data
        for header, checksum in _CHECKSUMS.items():
            promised = "" if byte_range else response.headers.get(header, "")
            # A checksum with a hyphen is one of the upload's pieces, and not of the object.
            if promised and "-" not in promised and promised != base64.b64encode(checksum(data)).decode():
                return None
        return data
