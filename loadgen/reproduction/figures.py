"""The five figures: which points each one shows, with their means and intervals over seeds."""

from dataclasses import dataclass

import polars as pl
from scipy import stats

from loadgen.reproduction.controls import ANSWERABLE, ODONOVAN, PEARSON, RATED
from loadgen.reproduction.experiment import USUAL_RANGE, Experiment

CONFIDENCE = 0.95

TRUSTS = {
    "thesis": "the thesis's trust",
    "pearson": "Pearson as trust",
    "odonovan": "O'Donovan's trust",
}
DISTANCES = {"thesis": "equation 3.1", "pearson": "Pearson distance"}
LABELS = {
    "bracket": "trust (lower end of the bracket)",
    "neighbours": "neighbours",
    "rounds": "T-Man rounds",
    "share": "share of all trusts",
    "mae": "MAE",
    "coverage": "coverage of hidden ratings",
    "thesis_coverage": "coverage by the thesis's count",
    "overlay_quality": "overlay quality",
}
_COVERAGES = ("coverage", "thesis_coverage")


@dataclass(frozen=True)
class Panel:
    title: str
    measure: str
    lines: pl.DataFrame
    """curve, x, mean, low, high, seeds. A control has no x, and a lone seed no interval."""


@dataclass(frozen=True)
class Figure:
    number: str
    title: str
    x: str
    panels: list[Panel]
    columns: int


def figures(experiment: Experiment, points: pl.DataFrame) -> list[Figure]:
    trust = pl.col("trust").replace(TRUSTS)
    distance = pl.col("distance").replace(DISTANCES)
    measured = points.filter(pl.col("ttl").is_not_null())
    by_size = measured.filter(distance="thesis", rounds=experiment.rounds)
    by_round = measured.filter(neighbours=experiment.neighbours, ttl=USUAL_RANGE)

    def panel(rows: pl.DataFrame, curve: pl.Expr, x: str, measure: str, title: str = "") -> Panel:
        lines = rows.select(curve=curve, x=pl.col(x).cast(float), value=measure)
        if x == "neighbours":
            names = [PEARSON, ODONOVAN] + ([RATED, ANSWERABLE] if measure in _COVERAGES else [])
            central = points.filter(pl.col("control").is_in(names))
            levels = central.select(curve="control", x=pl.lit(None, pl.Float64), value=measure)
            lines = pl.concat([lines, levels])
        return Panel(title, measure, over_seeds(lines))

    histogram = panel(points.filter(pl.col("bracket").is_not_null()), trust, "bracket", "share")
    sizes = panel(by_size.filter(ttl=USUAL_RANGE), trust, "neighbours", "mae")
    both = pl.format("{}, {}", distance, trust)
    rounds = panel(by_round.filter(pl.col("trust") != "odonovan"), both, "rounds", "mae")
    ranges = [
        panel(by_size.filter(trust=key), pl.format("range {}", "ttl"), "neighbours", measure, name)
        for measure in (*_COVERAGES, "mae")
        for key, name in TRUSTS.items()
    ]
    growth = [
        panel(by_round.filter(trust="thesis"), distance, "rounds", measure)
        for measure in (*_COVERAGES, "overlay_quality")
    ]
    size, reach = f"{experiment.neighbours} neighbours", f"range {USUAL_RANGE}"
    return [
        Figure("3.2", f"Distribution of trust, {size}", "bracket", [histogram], 1),
        Figure("4.1", f"MAE against neighbourhood size, {reach}", "neighbours", [sizes], 1),
        Figure("4.2", f"MAE against rounds, {size}, {reach}", "rounds", [rounds], 1),
        Figure("4.3", "Coverage and MAE by search range", "neighbours", ranges, len(TRUSTS)),
        Figure("4.4", f"Coverage against rounds, {size}, {reach}", "rounds", growth, len(growth)),
    ]


def over_seeds(values: pl.DataFrame) -> pl.DataFrame:
    """Student's interval for the mean `value` of each (curve, x). A null value is left out."""
    value = pl.col("value")
    groups = (
        values.drop_nulls("value")
        .group_by("curve", "x", maintain_order=True)
        .agg(mean=value.mean(), error=value.std() / value.len().sqrt(), seeds=value.len())
    )
    factor = stats.t.ppf((1 + CONFIDENCE) / 2, groups["seeds"].to_numpy() - 1)
    mean, margin = pl.col("mean"), pl.col("error") * pl.Series(factor, dtype=pl.Float64)
    return groups.select("curve", "x", mean, low=mean - margin, high=mean + margin, seeds="seeds")
