"""Requests to Google Cloud Storage."""

import http.client
import os
from typing import IO, Any

import google.api_core.exceptions
import google.auth
import google.auth.credentials
import google.auth.exceptions
import requests
import urllib3
from google.cloud import storage
from google.cloud.storage.retry import DEFAULT_RETRY

from ..errors import UsageError
from . import cloud
from .cloud import THREADS, Page
from .local import Info

_TIMEOUT_SECONDS = 60
_BROKEN_CONNECTION = (
    ConnectionError,
    TimeoutError,
    google.api_core.exceptions.RetryError,
    google.auth.exceptions.TransportError,
    http.client.HTTPException,
    requests.RequestException,
    storage.exceptions.DataCorruption,
    urllib3.exceptions.HTTPError,
)


def default_credentials() -> Any:
    try:
        return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    except google.auth.exceptions.DefaultCredentialsError:
        raise UsageError(
            "no Google Cloud credentials were found. Run `gcloud auth application-default login`, "
            "or set GOOGLE_APPLICATION_CREDENTIALS to a key file."
        ) from None


def _info(blob: Any) -> Info:
    return Info(blob.size, f"{blob.generation}.{blob.crc32c}")


class GcsClient:
    def __init__(self) -> None:
        emulated = os.environ.get("STORAGE_EMULATOR_HOST")
        credentials = google.auth.credentials.AnonymousCredentials() if emulated else default_credentials()
        self._client = storage.Client(project=None, credentials=credentials)
        # Every write is of a whole object under a fixed name, so it is safe to repeat too.
        self._retry = DEFAULT_RETRY.with_delay(initial=0.25, maximum=16).with_timeout(cloud.RETRY_SECONDS)
        for scheme in ("http://", "https://"):  # a connection for each thread, where the default is ten
            self._client._http.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=THREADS * 2))

    def _blob(self, bucket: str, key: str) -> Any:
        return self._client.bucket(bucket).blob(key)

    def stat(self, bucket: str, key: str) -> Info:
        blob = self._blob(bucket, key)
        blob.reload(retry=self._retry, timeout=_TIMEOUT_SECONDS)
        return _info(blob)

    def page(self, bucket: str, prefix: str, start: str, token: str | None) -> Page:
        listing = self._client.list_blobs(
            bucket, prefix=prefix, delimiter="/", start_offset=start or None, page_token=token, retry=self._retry
        )
        page = next(listing.pages)
        return Page({blob.name: _info(blob) for blob in page}, list(page.prefixes), listing.next_page_token)

    def read(self, bucket: str, key: str, offset: int, length: int | None) -> bytes:
        ranged = {"start": offset, "end": None if length is None else offset + length - 1} if offset or length else {}
        blob = self._blob(bucket, key)
        return bytes(blob.download_as_bytes(raw_download=True, retry=self._retry, timeout=_TIMEOUT_SECONDS, **ranged))

    def upload(self, bucket: str, key: str, file: IO[bytes], size: int) -> None:
        blob = self._blob(bucket, key)
        blob.chunk_size = 32 << 20  # the default holds 100 MB in memory
        blob.upload_from_file(file, size=size, retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def delete(self, bucket: str, key: str) -> None:
        self._blob(bucket, key).delete(retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def status(self, error: Exception) -> int | None:
        if isinstance(error, google.api_core.exceptions.GoogleAPICallError):
            return int(error.code or 503)
        if isinstance(error, google.auth.exceptions.RefreshError):
            return 503 if error.retryable else 401
        return 503 if isinstance(error, _BROKEN_CONNECTION) else None
