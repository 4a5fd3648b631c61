"""The life of a server process, for a node and for the front door alike."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Protocol

import uvloop

from node.api.gateway import Gateway, Host
from node.api.server import Server
from node.cluster import addresses
from node.server import logs
from node.server.options import C, ServerConfig
from node.server.usage import Trimmer
from node.wire.errors import StartError
from node.wire.transport import Transport

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 2.0
_OPEN_FILES = 10_240


class Service(Host, Protocol):
    def start(self) -> None: ...

    async def prepare_to_stop(self) -> None: ...

    async def close(self) -> None: ...


Builder = Callable[[C, socket.socket, Transport], Service]


def run(program: str, config: C, build: Builder[C], port: int) -> None:
    """`port` is the one to listen on when no address is given."""
    try:
        logs.configure(config.log_level)
        listener = addresses.listen(config.listen or f"127.0.0.1:{port}")
        _check_exposure(config, listener)
        uvloop.run(_serve(config, listener, build))
    except StartError as error:
        sys.exit(f"{program}: {error}")
    except OSError as error:
        sys.exit(f"{program}: {error.filename}: {error.strerror}")


def _check_exposure(config: ServerConfig, listener: socket.socket) -> None:
    if addresses.is_loopback(listener):
        return
    if not config.secret:
        raise StartError("listening beyond loopback needs a cluster secret; set TRUSTMESH_SECRET")
    if not (config.keys or config.open):
        raise StartError(
            "listening beyond loopback needs TRUSTMESH_API_KEY, or --open to let anyone call"
        )


async def _serve(config: C, listener: socket.socket, build: Builder[C]) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    incoming, outgoing = _tls(config)
    transport = Transport(config.secrets, outgoing)
    try:
        service = build(config, listener, transport)
        gateway = Gateway(service, config.secrets)
        http = Server(gateway, config).protocol()
        listening = await loop.create_server(http, sock=listener, ssl=incoming, backlog=1024)
        address = addresses.join(*listener.getsockname()[:2])
        log.info("listening", extra={"address": address, "member": service.peers.me})
        _tune_process()
        service.start()
        gateway.tasks.repeat(Trimmer().step, asyncio.Event())
        await _until_stopped(stop, config.parent)

        await service.prepare_to_stop()
        await service.gossip.stop()
        listening.close()
        http.pre_shutdown()
        await http.shutdown(_DRAIN_SECONDS)
        await gateway.tasks.close()
        await service.close()
    finally:
        await transport.close()
    log.info("stopped")


async def _until_stopped(stop: asyncio.Event, parent: int | None) -> None:
    stopped = asyncio.ensure_future(stop.wait())
    while not stopped.done() and parent in (None, os.getppid()):
        await asyncio.wait([stopped], timeout=1 if parent else None)
    stopped.cancel()


def _tls(config: ServerConfig) -> tuple[ssl.SSLContext | None, ssl.SSLContext | None]:
    """For serving, and for calling peers."""
    if not config.tls_cert:
        return None, None
    try:
        incoming = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        incoming.load_cert_chain(config.tls_cert, config.tls_key)
        outgoing = ssl.create_default_context(cafile=config.tls_ca or config.tls_cert)
    except OSError as error:
        raise StartError(f"cannot use the TLS certificate, key or CA: {error}") from None
    # Nodes change address, so the signer identifies a peer, with the secret, and not its name.
    outgoing.check_hostname = False
    outgoing.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return incoming, outgoing


def _tune_process() -> None:
    # A batch is many small objects with no cycles, which the collector would walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    sys.setswitchinterval(0.001)  # how long the event loop may wait for the engine's thread
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
