"""Peer messages over HTTP: `POST /peer/<kind>`, signed in both directions."""

import asyncio
import secrets
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from node.wire.codec import BadMessage, OtherProtocol, Reply, Request, decode, encode
from node.wire.errors import (
    Incompatible,
    NoAnswer,
    NotFound,
    Refusal,
    TooLarge,
    Unauthorised,
    Unavailable,
    refusal,
)
from node.wire.limits import MAX_DEADLINE, MAX_FRAME
from node.wire.signature import check_body, sign, verify_signature

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""The id of the API request being served. It follows the request to other nodes."""

PREFIX = "/peer/"
_ENVELOPE, _SIGNATURE = "Trustmesh-Envelope", "Trustmesh-Seal"
_LARGE = 256 * 1024
"""Bytes above which a body is checked and decoded off the event loop."""


class Envelope(NamedTuple):
    """No field holds a space; `-` stands for none."""

    sender: str
    receiver: str
    cluster: str
    epoch: int
    seconds: float
    """How long the sender will wait."""


@dataclass
class Traffic:
    """Requests that this process sent, and the bytes of them and of their replies."""

    messages: int = 0
    bytes: int = 0


Handler = Callable[[Envelope, Request[Any]], Awaitable[object]]


class Transport:
    """Signs messages with the first secret, and accepts those signed with any of them.

    An empty secret gives no security: it only detects accidental corruption or misdirection.
    """

    def __init__(self, cluster_secrets: Sequence[bytes], tls: ssl.SSLContext | None) -> None:
        self.traffic = Traffic()
        self._secrets = cluster_secrets
        self._scheme = "https" if tls else "http"
        self._session = aiohttp.ClientSession(
            # The pool has no limit, because a request that waits for other requests could otherwise
            # hold the connections that they need. Admission control at the API bounds their number.
            connector=aiohttp.TCPConnector(
                limit=0, ssl=tls or True, ttl_dns_cache=1, keepalive_timeout=20
            ),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding"),
            read_bufsize=2**20,
        )

    async def close(self) -> None:
        await self._session.close()

    async def send(self, address: str, envelope: Envelope, request: Request[Reply]) -> Reply:
        """Send a request and return its reply. The caller must enforce the timeout."""
        kind, body = type(request).__name__, encode(request)
        header = " ".join([*map(str, envelope), request_id.get() or "-", secrets.token_hex(8)])
        signature = sign(self._secrets[0], f"{kind} {header}", body)
        headers = {_ENVELOPE: header, _SIGNATURE: signature, "Content-Length": str(len(body))}
        if envelope.receiver == "-":  # a seed's name may resolve to another node next time
            headers["Connection"] = "close"
        self.traffic.messages += 1
        self.traffic.bytes += len(body)
        try:
            async with self._session.post(
                f"{self._scheme}://{address}{PREFIX}{kind}",
                data=aiohttp.BytesPayload(body) if len(body) < _LARGE else _stream(body),
                headers=headers,
                allow_redirects=False,
            ) as response:
                context = f"{signature} {response.status}"
                _, length, digest = self._open(context, response.headers.get(_SIGNATURE, ""))
                answer = await response.content.readexactly(length)
        except Unauthorised:
            raise Incompatible(f"{address} does not share this cluster's secret") from None
        except (aiohttp.ClientError, OSError, EOFError, ValueError) as error:
            raise NoAnswer(f"{address} did not answer ({type(error).__name__})") from None
        self.traffic.bytes += length
        try:
            reply = await _read(request.reply if response.status == 200 else str, digest, answer)
        except OtherProtocol as error:
            advice = "stop all servers, and start them on one version"
            raise Incompatible(f"{address} runs another version: {error}; {advice}") from None
        except Refusal as error:
            raise Unavailable(f"{address} sent a bad reply: {error}") from None
        if response.status != 200:
            raise refusal(response.status, reply)
        return reply

    async def receive(self, http: web.BaseRequest, handle: Handler) -> web.Response:
        kind, header = http.path.removeprefix(PREFIX), http.headers.get(_ENVELOPE, "")
        signature = http.headers.get(_SIGNATURE, "")
        secret, length, digest = self._open(f"{kind} {header}", signature)
        try:
            envelope = _parse(header)
            if kind not in Request.by_name:
                raise NotFound(f"there is no peer message {kind!r:.60}")
            async with asyncio.timeout(envelope.seconds):
                body = await http.content.readexactly(length)
            request = await _read(Request.by_name[kind], digest, body)
            status, answer = 200, encode(await handle(envelope, request))
        except (EOFError, TimeoutError):
            status, answer = 400, encode("the message ended early")
        except Refusal as error:
            status, answer = error.peer_status, encode(str(error))
        headers = {_SIGNATURE: sign(secret, f"{signature} {status}", answer)}
        return web.Response(status=status, body=answer, headers=headers)

    def _open(self, context: str, text: str) -> tuple[bytes, int, str]:
        secret, length, digest = verify_signature(self._secrets, context, text)
        if length > MAX_FRAME:
            raise TooLarge(f"a peer message may have {MAX_FRAME:,} bytes")
        return secret, length, digest


def _parse(header: str) -> Envelope:
    try:
        sender, receiver, cluster, epoch, seconds, trace, _nonce = header.split(" ")
        envelope = Envelope(sender, receiver, cluster, int(epoch), float(seconds))
    except ValueError:
        raise BadMessage("bad envelope") from None
    if not 0 <= envelope.seconds <= MAX_DEADLINE:
        raise BadMessage("bad deadline in the envelope")
    request_id.set("" if trace == "-" else trace)
    return envelope


async def _read(kind: Any, digest: str, body: bytes) -> Any:
    def work() -> Any:
        check_body(digest, body)
        return decode(kind, body)

    return work() if len(body) < _LARGE else await asyncio.to_thread(work)


async def _stream(body: bytes) -> AsyncIterator[memoryview]:
    """A large body in pieces, so that sending it does not hold up the event loop."""
    for start in range(0, len(body), 2**20):
        yield memoryview(body)[start : start + 2**20]
