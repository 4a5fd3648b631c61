"""Both directions of authentication, between a transport and a server of the test's own."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from node.storage.messages import Compare, Digests
from node.wire.codec import encode
from node.wire.errors import Conflict, Unauthorised, Unavailable
from node.wire.signature import sign
from node.wire.transport import Envelope, Transport

OLD, NEW = b"the old secret", b"the new secret"
REPLY = Digests([(1, 2)], [3])


@pytest.fixture
async def exchange():
    """Send one request. `meddle` stands between the two sides, and may answer in their place."""

    async def exchange(sender_secrets, receiver_secrets, meddle=None, refusal=None):
        sender, receiver = Transport(sender_secrets, None), Transport(receiver_secrets, None)

        async def handle(envelope, request):
            exchange.handled.append(request)
            if refusal:
                raise refusal
            return REPLY

        async def honest(http):
            try:
                return await receiver.receive(http, handle)
            except Unauthorised:
                return web.Response(status=401)

        async def serve(http):
            return await (meddle(http, honest) if meddle else honest(http))

        try:
            async with RawTestServer(serve) as server, asyncio.timeout(30):
                envelope = Envelope("a", "b", "cluster", 0, 5)
                return await sender.send(f"127.0.0.1:{server.port}", envelope, Compare([3]))
        finally:
            await sender.close()
            await receiver.close()

    exchange.handled = []
    return exchange


@pytest.mark.parametrize(
    "sides", [([OLD], [OLD, NEW]), ([OLD, NEW], [NEW, OLD]), ([NEW, OLD], [NEW])], ids=range(3)
)
async def test_neighbouring_steps_of_a_rotation_understand_each_other(exchange, sides):
    assert await exchange(*sides) == await exchange(*reversed(sides)) == REPLY


async def test_a_request_under_another_secret_is_not_handled(exchange):
    with pytest.raises(Unavailable, match="does not share this cluster's secret"):
        await exchange([NEW], [OLD])
    assert not exchange.handled


async def test_a_refusal_arrives_as_what_it_is(exchange):
    with pytest.raises(Conflict, match="a reason"):
        await exchange([OLD], [OLD], refusal=Conflict("a reason"))


@pytest.mark.parametrize("change", ["kind", "envelope"])
async def test_a_signature_covers_the_kind_and_the_envelope(exchange, change):
    async def meddle(http, honest):
        if change == "kind":
            return await honest(http.clone(rel_url="/peer/Report"))
        envelope = http.headers["Trustmesh-Envelope"].replace("a b", "c b", 1)
        return await honest(http.clone(headers={**http.headers, "Trustmesh-Envelope": envelope}))

    with pytest.raises(Unavailable):
        await exchange([OLD], [OLD], meddle)
    assert not exchange.handled


@pytest.mark.parametrize("change", ["unsigned", "secret", "body", "status", "redirect"])
async def test_a_reply_that_the_peer_did_not_make_is_not_believed(exchange, change):
    async def meddle(http, honest):
        reply, forged = await honest(http), encode(Digests([(1, 2)], [4]))
        if change == "status":
            reply.set_status(409)
        elif change == "redirect":
            reply = web.Response(status=307, headers={"Location": http.path})
        else:
            reply.body = forged
        if change == "unsigned":
            del reply.headers["Trustmesh-Seal"]
        elif change == "secret":
            context = f"{http.headers['Trustmesh-Seal']} 200"
            reply.headers["Trustmesh-Seal"] = sign(NEW, context, forged)
        return reply

    with pytest.raises(Unavailable, match=r"secret|signature"):
        await exchange([OLD], [OLD], meddle)
    assert len(exchange.handled) == 1


async def test_an_earlier_reply_does_not_answer_a_new_request(exchange):
    replies = []

    async def replay(http, honest):
        replies.append(await honest(http))
        return web.Response(body=replies[0].body, headers=replies[0].headers)

    assert await exchange([OLD], [OLD], replay) == REPLY
    with pytest.raises(Unavailable, match="secret"):
        await exchange([OLD], [OLD], replay)
