"""Proposers whose messages are delayed, repeated and lost never decide two successors."""

from collections import defaultdict
from contextlib import suppress
from random import Random

from node.cluster.config import ClusterConfig
from node.cluster.votes import Accept, Fence, Prepare, Vote
from node.wire.errors import Conflict

BASE, NODES, MAJORITY = ClusterConfig(), 3, 2


def decided(random):
    votes = [Vote(BASE.version)] * NODES
    flying = [(n, Prepare(BASE, ballot, Fence())) for ballot in (1, 2, 3) for n in range(NODES)]
    promises, acceptors = defaultdict(dict), defaultdict(set)
    for _ in range(25):
        node, message = random.choice(flying)
        with suppress(Conflict):
            if isinstance(message, Accept):
                votes[node] = votes[node].accepting(message)
                acceptors[message.ballot, message.value.stamp].add(node)
            elif node not in (given := promises[message.ballot]):
                given[node] = votes[node] = votes[node].promising(message)
                if len(given) == MAJORITY:
                    earlier = max(given.values(), key=lambda vote: vote.accepted).value
                    value = earlier or ClusterConfig(stamp=message.ballot)
                    accept = Accept(BASE.version, message.ballot, value)
                    flying += [(other, accept) for other in range(NODES)]
    return {value for (_, value), nodes in acceptors.items() if len(nodes) >= MAJORITY}


def test_at_most_one_successor_is_decided():
    assert {len(decided(Random(seed))) for seed in range(500)} == {0, 1}


def test_a_later_promise_keeps_the_fence_of_an_earlier_one():
    vote = Vote(BASE.version).promising(Prepare(BASE, 1, Fence((1, 5), frozen=True)))
    assert vote.promising(Prepare(BASE, 2, Fence((2, 9)))).fence == Fence((2, 5), frozen=True)
