"""One JSON request, with its retries. urllib3 reads no proxy variable, so none can divert it."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3
from urllib3.exceptions import HTTPError, LocationParseError, MaxRetryError

from trustmesh.errors import BadArgument, Error, Refused, Unreachable, refusal

CONNECT_SECONDS = 5.0
CONNECTION_RETRIES = 4
"""These retries take about 3.5 s, which covers a restart but soon reports a wrong address."""


class Transport:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        ca_file: str | os.PathLike[str] | None,
        timeout: float,
        retries: int,
        connections: int,
    ) -> None:
        self.url = _base_url(url)
        self.headers = {"Content-Type": "application/json"}
        if api_key:
            if not (api_key.isascii() and api_key.isprintable()):
                raise BadArgument("the key must be printable ASCII")
            self.headers["Authorization"] = f"Bearer {api_key}"
        self._timeout = timeout
        self._pool = urllib3.PoolManager(
            maxsize=connections,
            ca_certs=None if ca_file is None else os.fspath(ca_file),
            retries=urllib3.Retry(
                total=retries,
                connect=CONNECTION_RETRIES,
                read=2,
                other=0,  # a bad certificate stays bad
                allowed_methods=None,  # every write is idempotent
                status_forcelist=(429, 503),
                raise_on_status=False,
                backoff_factor=0.25,
                backoff_max=4,
            ),
        )

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        patience: float = 0,
    ) -> bytes:
        """The body of a 2xx answer. `patience` is added to the timeout, in seconds."""
        url = self.url + path
        if given := without_none(query or {}):
            url += "?" + urlencode(given, doseq=True)
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=self._timeout + patience)
        try:
            response = self._pool.request(
                method, url, body=body, headers=self.headers, timeout=timeout, redirect=False
            )
        except HTTPError as error:
            cause = error.reason if isinstance(error, MaxRetryError) else error
            # urllib3 starts its messages with a description of its own connection object.
            reason = re.sub(r"^(<.*?>|\w+\(host=.*?\))[:,] ", "", str(cause))
            raise Unreachable(f"no answer from {self.url}: {reason}") from error
        if not 200 <= response.status < 300:
            raise _problem(response)
        return response.data

    def decode(self, body: bytes) -> dict[str, Any]:
        try:
            document = orjson.loads(body or b"{}")
        except orjson.JSONDecodeError:
            document = None
        if not isinstance(document, dict):
            raise Error(f"{self.url} did not answer with a JSON object; is it a trustmesh cluster?")
        return document

    def close(self) -> None:
        self._pool.clear()


def without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def encode(document: object) -> bytes:
    try:
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise BadArgument(f"cannot be sent as JSON: {error}") from error


def _base_url(url: str) -> str:
    complaint = f"{url!r} is not an address such as http://127.0.0.1:8080"
    try:
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
    except LocationParseError as error:
        raise BadArgument(complaint) from error
    if parts.scheme not in ("http", "https") or not parts.host or parts.query or parts.fragment:
        raise BadArgument(complaint)
    return parts.url.rstrip("/")


def _problem(response: urllib3.BaseHTTPResponse) -> Refused:
    try:
        problem = orjson.loads(response.data)
        title, detail = str(problem["title"]), str(problem.get("detail") or "")
    except (orjson.JSONDecodeError, KeyError, TypeError):  # a proxy's page, or another service
        title, detail = response.reason or "Error", ""
    return refusal(response.status, title, detail)
