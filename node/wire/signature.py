"""Authentication of peer traffic with the cluster secret.

A signature is `length digest mac`. The MAC covers a context (for a request its kind and envelope,
for a reply the request's signature and the status), the body's length and the body's SHA-256. So a
stranger is turned away before any of the body is read, and nothing is decoded before it is checked.
"""

import hashlib
import hmac
from collections.abc import Sequence

from node.wire.errors import Unauthorised


def sign(secret: bytes, context: str, body: bytes) -> str:
    claim = f"{len(body)} {hashlib.sha256(body).hexdigest()}"
    return f"{claim} {_mac(secret, context, claim)}"


def verify_signature(secrets: Sequence[bytes], context: str, text: str) -> tuple[bytes, int, str]:
    """The secret that made this signature, and the length and digest that it vouches for."""
    claim, _, mac = text.rpartition(" ")
    if (context + text).isascii():
        for secret in secrets:
            if hmac.compare_digest(mac, _mac(secret, context, claim)):
                length, digest = claim.split()
                return secret, int(length), digest
    raise Unauthorised("the message is not signed with this cluster's secret")


def check_body(digest: str, body: bytes) -> None:
    if hashlib.sha256(body).hexdigest() != digest:
        raise Unauthorised("the message does not match its signature")


def _mac(secret: bytes, context: str, claim: str) -> str:
    return hmac.digest(secret, f"trustmesh peer\n{context}\n{claim}".encode(), "sha256").hex()
