"""Loopback proxies in front of a cluster's processes, which cut links and lose peer messages."""

import asyncio
import re
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import product
from random import Random

import uvloop

from node.cluster.addresses import split

_LENGTH = re.compile(rb"\r\ncontent-length: (\d+)", re.IGNORECASE)
_SENDER = re.compile(rb"\r\ntrustmesh-envelope: (\S+)", re.IGNORECASE)
_ENDED = OSError, EOFError, RuntimeError, asyncio.CancelledError
"""Writing to a closed connection is a RuntimeError under uvloop."""


class Link:
    """The address at which one process is reached. `target` is None until it has been attached."""

    address = member = target = starting = None

    def resolve(self):
        """A process can be reached as soon as it listens, which may be before a test notices."""
        starting = self.starting
        return self.target or (starting and starting.listening_at())


class Network:
    """A cut link holds messages, and delivers them once it heals even if their sender has gone.

    `loss` is the chance that a request is lost, and again that its reply is. The sender of a lost
    message sees its connection close. `delay` gives the seconds for which a healed link still holds
    a message, as TCP does until it next retransmits. `drop`, `hold` and `lose_reply` choose
    messages by their kind, sender and receiver. `latency` is added to each request and each reply.
    """

    def __init__(self, seed=0):
        self.loss = self.latency = 0.0
        self.delay = lambda: 0.0
        self.requests, self.answered = Counter(), Counter()
        """By kind."""
        self.samples = {}
        """By kind: the receiver and the body of the latest request."""
        self.messages = self.lost = 0
        self.heal()
        self._random = Random(seed)
        self._servers, self._tasks = [], set()
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def link(self):
        """Its port stays taken until the end, so that no stranger gets traffic meant for it."""
        link = Link()
        server = self._run(asyncio.start_server(lambda *s: self._serve(link, *s), "127.0.0.1", 0))
        self._servers.append(server)
        link.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return link

    def cut(self, some, others):
        self._cuts |= {frozenset((one.id, other.id)) for one, other in product(some, others)}

    def block(self, process):
        """Nobody can call it, though it can call the others."""
        self.drop = lambda kind, sender, receiver: receiver == process.id

    def heal(self):
        self._cuts = frozenset()
        self.drop = self.hold = self.lose_reply = lambda kind, sender, receiver: False

    def close(self):
        async def end():
            for server in self._servers:
                server.close()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks)

        self._run(end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self, link, near_reader, near_writer):
        with ExitStack() as stack, suppress(*_ENDED):
            stack.callback(near_writer.close)
            self._tasks.add(asyncio.current_task())  # the loop's own reference is weak
            stack.callback(self._tasks.discard, asyncio.current_task())
            far_reader = None
            while True:
                head, body = await _message(near_reader)
                sender = found[1].decode() if (found := _SENDER.search(head)) else "client"
                kind = head.split()[1].decode().rpartition("/")[2]
                self.requests[kind] += 1
                self.samples[kind] = link.member, body
                while self.hold(kind, sender, link.member):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
                if self.drop(kind, sender, link.member):
                    return
                await self._cross(sender, link.member)
                # Like a direct connection, it stays with its first target while that lives.
                if far_reader is None or far_reader.at_eof():
                    if not (target := link.resolve()):
                        return
                    far_reader, far_writer = await asyncio.open_connection(*split(target))
                    stack.callback(far_writer.close)
                far_writer.write(head + body)
                reply = b"".join(await _message(far_reader))
                self.answered[kind] += 1
                if self.lose_reply(kind, sender, link.member):
                    return
                await self._cross(sender, link.member)
                near_writer.write(reply)

    async def _cross(self, *ends):
        while frozenset(ends) in self._cuts:
            await asyncio.sleep(0.1)
            if frozenset(ends) not in self._cuts:
                await asyncio.sleep(self.delay())
        if self.latency:
            await asyncio.sleep(self.latency)
        self.messages += 1
        if self._random.random() < self.loss:
            self.lost += 1
            raise ConnectionResetError


async def _message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = _LENGTH.search(head)
    return head, await reader.readexactly(int(length[1]) if length else 0)
