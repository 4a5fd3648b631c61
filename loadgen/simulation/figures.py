"""Draws a study's curves and the network of trust."""

from collections.abc import Sequence
from pathlib import Path

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from loadgen.plots import band, plot
from loadgen.simulation.society import Society
from loadgen.simulation.studies import CONFIDENCE, MEAN_FIELD, Point, Study

_LINKS = {True: ("black", "within a profile"), False: ("crimson", "between profiles")}


def draw_study(path: Path, study: Study, points: Sequence[Point], runs: int) -> None:
    with plot(path, study.title) as (axes,):
        axes.set_title(f"simulated in memory; {CONFIDENCE:.0%} confidence bands over {runs} runs")
        axes.set(xlabel=study.axis, ylabel="mean utility")
        for curve in dict.fromkeys(point.curve for point in points):
            rows = [(p.value, p.utility, p.low, p.high) for p in points if p.curve == curve]
            x, y, low, high = zip(*rows, strict=True)
            if curve != MEAN_FIELD:
                band(axes, x, y, low, high, curve)
            elif len(rows) == len(study.values):
                axes.plot(x, y, "k--", label=curve)
        axes.legend()


def draw_network(path: Path, before: Society, after: Society) -> None:
    title = "The network of trust (simulated): colour is profile, a link's strength is its trust"
    with plot(path, title, columns=2) as (left, right):
        _draw_society(left, before, "at the start")
        _draw_society(right, after, f"after {after.model.steps} steps")
        keys = [Line2D([], [], color=colour, label=label) for colour, label in _LINKS.values()]
        left.figure.legend(handles=keys, loc="outside lower center", ncols=2)


def _draw_society(axes: Axes, society: Society, title: str) -> None:
    """Trust pulls agents together; the layout is not told their profiles."""
    agents = society.agents
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(agents)
    for user, links in society.trusts.items():
        for friend, trust in links.items():
            # A little pull is left, or an agent whom nobody trusts flies far from the rest.
            graph.add_edge(user, friend, trust=trust, weight=0.04 + trust)
    position = nx.spring_layout(graph, seed=0, iterations=200, method="energy")
    lines = LineCollection(
        [(position[user], position[friend]) for user, friend in graph.edges],
        colors=[
            (_LINKS[agents[user].profile == agents[friend].profile][0], 0.03 + 0.4 * trust)
            for user, friend, trust in graph.edges(data="trust", default=0.0)
        ],
        linewidths=0.7,
    )
    axes.add_collection(lines)
    x, y = zip(*(position[name] for name in agents), strict=True)
    axes.scatter(x, y, s=30, c=[f"C{agent.profile}" for agent in agents.values()], zorder=2)
    axes.set_title(title)
    axes.set_axis_off()
