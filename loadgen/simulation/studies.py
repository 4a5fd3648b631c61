"""The experiments. Each varies one setting; a new one is one more entry in STUDIES."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from scipy import stats

from loadgen.simulation.meanfield import expected_utility
from loadgen.simulation.measure import BASELINES, Outcome, run
from loadgen.simulation.model import Model
from loadgen.simulation.society import Society

MEAN_FIELD = "mean field"
CONFIDENCE = 0.95

Settings = Mapping[str, object]


@dataclass(frozen=True)
class Study:
    title: str
    setting: str
    axis: str
    values: Sequence[float]
    fixed: Settings = field(default_factory=dict)
    variants: Mapping[str, Settings] = field(default_factory=dict)
    """Curves of trust under other settings. Without any, trust is set against the baselines."""


def _by_degree(title: str, variants: Mapping[str, Settings]) -> Study:
    return Study(title, "degree", "mean degree", (2, 4, 8), variants=variants)


_DENSITIES = (0.5, 1, 2, 3, 4, 6, 8)
# Liars are studied among agents of one taste. With two opposite profiles, a liar would look like
# just another agent of the other profile.
_ONE_TASTE = {"profiles": 2, "share": 1.0}

STUDIES = {
    "density": Study("Network density", "degree", "mean degree", _DENSITIES),
    "homogeneity": Study(
        "Agents grow alike",
        "share",
        "share of the commoner of two opposite profiles",
        (0.5, 0.7, 0.9, 1),
        {"profiles": 2},
    ),
    "diversity": Study(
        "Agents grow diverse", "profiles", "number of profiles", (2, 4, 8, 16), {"share": None}
    ),
    "graphs": _by_degree(
        "Network structure",
        {graph: {"graph": graph} for graph in ("random", "small-world", "scale-free")},
    ),
    "preferences": _by_degree(
        "Discrete and continuous preferences",
        {"discrete": {"continuous": False}, "continuous": {"continuous": True}},
    ),
    "cost": Study(
        "A cost for each agent asked",
        "degree",
        "mean degree",
        _DENSITIES,
        variants={f"cost {cost}": {"cost": cost} for cost in (0, 0.003, 0.006)},
    ),
    "rewiring": _by_degree(
        "Rewiring of distrusted links", {"fixed": {"rewire": 0}, "rewired": {"rewire": 0.5}}
    ),
    "selfish": Study(
        "Agents who neither answer nor forward",
        "selfish",
        "share of selfish agents",
        (0, 0.5, 0.75),
        {"malicious": 0},
    ),
    "malicious": Study(
        "Liars among agents of one taste",
        "malicious",
        "share of malicious agents",
        (0, 0.15, 0.3),
        {**_ONE_TASTE, "selfish": 0},
    ),
    "loss": Study(
        "Trust lost faster than gained, when 30% of agents lie in 30% of steps",
        "loss",
        "weight of a disagreement",
        (1, 2, 4),
        {**_ONE_TASTE, "selfish": 0, "malicious": 0.3, "lying": 0.3},
    ),
}


@dataclass(frozen=True)
class Point:
    curve: str
    value: float
    utility: float
    low: float
    high: float
    """The ends of Student's confidence interval over independent runs."""
    asked: float | None = None
    answered: float | None = None


class RunCache:
    """Runs each model once for each seed, however many studies share it."""

    def __init__(self, base: Model, seeds: Sequence[int]) -> None:
        self._base = base
        self._seeds = seeds
        self._outcomes: dict[Model, list[Outcome]] = {}

    def points(self, study: Study) -> list[Point]:
        points = []
        for value in study.values:
            model = self._base.but(**study.fixed, **{study.setting: value})
            for curve, changes in study.variants.items():
                points.append(self._point(curve, value, model.but(**changes), "trust"))
            if not study.variants:
                points += [self._point(rule, value, model, rule) for rule in ("trust", *BASELINES)]
                if (expected := expected_utility(model)) is not None:
                    points.append(Point(MEAN_FIELD, value, expected, expected, expected))
        return points

    def _point(self, curve: str, value: float, model: Model, rule: str) -> Point:
        free = model.but(cost=0)  # cost changes the score and no decision
        if free not in self._outcomes:
            self._outcomes[free] = [run(Society(free, seed)) for seed in self._seeds]
        outcomes = self._outcomes[free]
        utilities = [outcome.utility(rule, model.cost) for outcome in outcomes]
        mean = fmean(utilities)
        margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, len(utilities) - 1) * stats.sem(utilities))
        asked = fmean(outcome.asked for outcome in outcomes)
        answered = fmean(outcome.answered for outcome in outcomes)
        return Point(curve, value, mean, mean - margin, mean + margin, asked, answered)
