"""Requests to Google Cloud Storage."""

import http.client
import os
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import IO, Any

import google.api_core.exceptions
import google.auth
import google.auth.credentials
import google.auth.exceptions
import requests
import urllib3
from google.auth.transport.requests import AuthorizedSession
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from ..errors import UsageError
from . import cloud
from .cloud import THREADS
from .listing import Info, Page

_TIMEOUT_SECONDS = 60
_LISTED_FIELDS = "items(name,size,generation),prefixes,nextPageToken"
_BROKEN_CONNECTION = (
    ConnectionError,
    TimeoutError,
    google.api_core.exceptions.RetryError,
    google.auth.exceptions.TransportError,
    http.client.HTTPException,
    requests.RequestException,
    DataCorruption,
    urllib3.exceptions.HTTPError,
)


_LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file"
_THROTTLED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


def find_credentials() -> Any:
    """Returns None if there are none."""
    try:
        return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]
    except google.auth.exceptions.DefaultCredentialsError:
        return None


def default_credentials() -> Any:
    if credentials := find_credentials():
        return credentials
    raise UsageError(f"no Google Cloud credentials were found. {_LOG_IN}.")


def tensorflow_has_credentials() -> bool:
    """TensorFlow's own reader knows only a user's login, a service account's key and the metadata server."""
    from google.auth import compute_engine
    from google.oauth2 import credentials, service_account

    return type(find_credentials()) in (
        credentials.Credentials,
        service_account.Credentials,
        compute_engine.Credentials,
    )


def _info(blob: Any) -> Info:
    """The generation changes with every write. A checksum would not do, because some listings leave it out."""
    return Info(blob.size, str(blob.generation), modified=blob.updated.timestamp() if blob.updated else 0)


def _status_of_transfer(error: object) -> int | None:
    """An upload or a download that has been tried again fails with an error of another kind than other requests do."""
    return int(error.response.status_code) if isinstance(error, InvalidResponse) else None


class GcsClient:
    deleted_at_once = 100

    def __init__(self) -> None:
        emulated = os.environ.get("STORAGE_EMULATOR_HOST")
        found = None if emulated else find_credentials()
        self._is_anonymous = found is None  # A public bucket needs no credentials.
        credentials = found or google.auth.credentials.AnonymousCredentials()
        session = AuthorizedSession(credentials)
        for scheme in ("http://", "https://"):  # There is a connection for each thread, where the default is ten.
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=THREADS * 2))
        self._client = storage.Client(project=None, credentials=credentials, _http=session)
        # Every write is of a whole object under a fixed name, so it is safe to repeat too.
        self._retry = DEFAULT_RETRY.with_delay(initial=0.25, maximum=16).with_timeout(cloud.RETRY_SECONDS)

    def _blob(self, bucket: str, key: str) -> Any:
        return self._client.bucket(bucket).blob(key)

    def stat(self, bucket: str, key: str) -> Info:
        blob = self._blob(bucket, key)
        blob.reload(retry=self._retry, timeout=_TIMEOUT_SECONDS)
        return _info(blob)

    def page(self, bucket: str, prefix: str, start: str, token: str | None, is_deep: bool) -> Page:
        position = {"start_offset": start or None, "page_token": token}
        listing = self._client.list_blobs(
            bucket,
            prefix=prefix,
            delimiter=None if is_deep else "/",
            fields=_LISTED_FIELDS,
            retry=self._retry,
            **position,
        )
        page = next(listing.pages)
        return Page({blob.name: _info(blob) for blob in page}, list(page.prefixes), listing.next_page_token)

    def read(self, bucket: str, key: str, offset: int, length: int | None) -> bytes:
        ranged = {"start": offset, "end": None if length is None else offset + length - 1} if offset or length else {}
        blob = self._blob(bucket, key)
        return bytes(blob.download_as_bytes(raw_download=True, retry=self._retry, timeout=_TIMEOUT_SECONDS, **ranged))

    def upload(self, bucket: str, key: str, file: IO[bytes], size: int | None) -> None:
        blob = self._blob(bucket, key)
        blob.chunk_size = 32 << 20  # the default holds 100 MB in memory
        blob.upload_from_file(file, size=size, retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def upload_new(self, bucket: str, key: str, data: bytes) -> None:
        blob = self._blob(bucket, key)
        blob.upload_from_string(data, if_generation_match=0, retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def copy(self, bucket: str, key: str, new_key: str) -> None:
        """A large object may take several requests, each of which gives a token for the next."""
        original, copy = self._blob(bucket, key), self._blob(bucket, new_key)
        token, _, _ = copy.rewrite(original, retry=self._retry, timeout=_TIMEOUT_SECONDS)
        while token:
            token, _, _ = copy.rewrite(original, token, retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def delete(self, bucket: str, keys: Sequence[str]) -> None:
        if len(keys) == 1:
            self._blob(bucket, keys[0]).delete(retry=self._retry, timeout=_TIMEOUT_SECONDS)
            return
        try:
            with self._client.batch():
                for key in keys:
                    self._blob(bucket, key).delete(retry=None)
        except google.api_core.exceptions.NotFound:
            # A batch tells only one of its errors, so an object that was gone already may hide a real one.
            for key in keys:
                with suppress(google.api_core.exceptions.NotFound):
                    self.delete(bucket, [key])

    def check_bucket_is_visible(self, bucket: str) -> None:
        self._client.bucket(bucket).reload(retry=self._retry, timeout=_TIMEOUT_SECONDS)

    def is_throttled(self, error: Exception) -> bool:
        cause = error.cause if isinstance(error, google.api_core.exceptions.RetryError) else error
        return getattr(cause, "code", None) in _THROTTLED or _status_of_transfer(cause) in _THROTTLED

    def hides_missing_objects(self, bucket: str) -> bool:
        return False

    def advice_on_refusal(self) -> str:
        return f". No credentials were found, and the bucket is not public. {_LOG_IN}" if self._is_anonymous else ""

    def status(self, error: Exception) -> int | None:
        if isinstance(error, google.api_core.exceptions.GoogleAPICallError):
            return int(error.code or 503)
        if isinstance(error, google.auth.exceptions.RefreshError):
            return 503 if error.retryable else 401
        if isinstance(error, ValueError) and "unexpected state" in str(error):
            return HTTPStatus.GONE  # Cloud Storage kept only part of a piece, and the client cannot go back.
        return 503 if isinstance(error, _BROKEN_CONNECTION) else _status_of_transfer(error)
