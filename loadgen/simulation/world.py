"""Draws the agents, their tastes and their links."""

from dataclasses import dataclass
from math import ceil
from random import Random
from typing import Literal, TypeAlias

import networkx as nx

from loadgen.simulation.model import Model

SHORTCUTS = 0.1
"""Share of a small world's ring links that are moved to a random agent."""

Tastes: TypeAlias = dict[str, dict[str, float]]
"""Category -> item -> preference."""


@dataclass
class Agent:
    profile: int
    role: Literal["honest", "selfish", "malicious"]
    tastes: Tastes
    """The agent's true preferences, which all agents of its profile share."""
    rated: Tastes
    """The preferences that the agent knows."""
    learned: dict[str, float]
    """Friend -> the trust rule's memory. A friendship is two links, each with its own."""


def populate(model: Model, random: Random) -> dict[str, Agent]:
    names = [f"agent-{number}" for number in range(model.agents)]
    tastes = _tastes(model, random)
    profiles = random.sample(_profiles(model), model.agents)
    selfish = round(model.selfish * model.agents)
    dishonest = round((model.selfish + model.malicious) * model.agents)
    ranks = random.sample(range(model.agents), model.agents)
    known = [random.sample(list(tastes[0]), model.known) for _ in names]
    graph = _graph(model, random)
    return {
        names[number]: Agent(
            profile,
            role="selfish" if rank < selfish else "malicious" if rank < dishonest else "honest",
            tastes=tastes[profile],
            rated={category: dict(tastes[profile][category]) for category in known[number]},
            learned={names[friend]: 0.0 for friend in graph[number]},
        )
        for number, (profile, rank) in enumerate(zip(profiles, ranks, strict=True))
    }


def _tastes(model: Model, random: Random) -> list[Tastes]:
    """Profiles come in opposite pairs, drawn independently. Each sums to 0 in every category."""
    profiles: list[Tastes] = []
    while len(profiles) < model.profiles:
        first: Tastes = {}
        opposite: Tastes = {}
        for number in range(model.categories):
            half = range(model.products // 2)
            liked = [random.random() if model.continuous else 1.0 for _ in half]
            values = random.sample(liked + [-value for value in liked], model.products)
            items = {f"item-{number}-{place}": value for place, value in enumerate(values)}
            first[f"category-{number}"] = items
            opposite[f"category-{number}"] = {item: -value for item, value in items.items()}
        profiles += [first, opposite]
    return profiles


def _profiles(model: Model) -> list[int]:
    if model.share is None or model.profiles == 1:
        return [number % model.profiles for number in range(model.agents)]
    first = round(model.share * model.agents)
    others = [1 + number % (model.profiles - 1) for number in range(model.agents - first)]
    return [0] * first + others


def _graph(model: Model, random: Random) -> "nx.Graph[int]":
    edges = round(model.degree * model.agents / 2)
    if model.graph == "random":
        return nx.gnm_random_graph(model.agents, edges, seed=random)
    # These two generators give only even degrees: round up, then thin at random.
    each = max(ceil(model.degree / 2), 1)
    if model.graph == "small-world":
        graph = nx.watts_strogatz_graph(model.agents, 2 * each, SHORTCUTS, seed=random)
    else:
        graph = nx.barabasi_albert_graph(model.agents, each, seed=random)
    graph.remove_edges_from(random.sample(list(graph.edges), max(len(graph.edges) - edges, 0)))
    return graph
