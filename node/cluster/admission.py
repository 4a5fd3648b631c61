"""The checks that a node's process passes before a server accepts its gossip.

The server calls the process back at the address that it advertises. It also calls the address at
which it last knew that member, to find two processes that run on copies of one folder. Of those,
the one that has run longer stays. Other servers learn the result by gossip.
"""

import asyncio

from node.cluster.members import Member
from node.cluster.news import NodeState, Probe, Process, Rejection
from node.cluster.peers import Peers
from node.concurrency.tasks import attempt
from node.wire.errors import Refusal

_SECONDS = 2.0


def is_ours(peers: Peers, state: NodeState) -> bool:
    """Whether the sender is of this server's cluster.

    The id of a cluster that was upgraded from storage format 1 may be just its name, so the two
    member tables must also have a member in common. Within one cluster they share its founder.
    """
    if state.cluster.id is None or state.cluster.id != peers.cluster.id:
        return False
    return any(member.id in peers.members.entries for member, _ in state.members)


async def check_sender(peers: Peers, state: NodeState) -> Rejection | None:
    sender, known = state.sender, peers.members.entries.get(state.sender.id)
    if known and known.started == sender.started and not peers.is_failing(sender.id):
        return None
    addresses = {sender.address, known.address} if known and not known.stopped else {sender.address}
    probes = (attempt(peers.send(address, sender.id, Probe(), _SECONDS)) for address in addresses)
    answers = dict(zip(addresses, await asyncio.gather(*probes), strict=True))
    caller = Process(sender.started, state.uptime)
    for address, answer in answers.items():
        if isinstance(answer, Refusal) or answer.started == caller.started:
            continue
        if answer.is_older_than(caller):
            return twin_of(sender, address)
    answer = answers[sender.address]
    if isinstance(answer, Process) and answer.started == caller.started:
        return None
    cause = answer if isinstance(answer, Refusal) else "another process answers there"
    return Rejection(
        "unreachable", f"peers cannot reach this node at {sender.address}: {cause}; fix --advertise"
    )


def twin_of(member: Member, address: str) -> Rejection:
    return Rejection(
        "twin",
        f"node {member.id} is already running at {address}, so one of the two folders is a copy "
        "of the other; keep one process, and give a new node an empty folder",
    )
