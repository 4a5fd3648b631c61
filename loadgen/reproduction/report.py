"""Everything that a run leaves in its folder, with one HTML page that needs no other file."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path

import polars as pl

from loadgen.display import figure as number
from loadgen.methods.inmemory import NODES
from loadgen.reproduction.drawing import draw, table_of
from loadgen.reproduction.experiment import USUAL_RANGE, Experiment, Row
from loadgen.reproduction.figures import CONFIDENCE, LABELS, Figure, Panel

THESIS_FINDS = {
    "3.2": "Trust is spread over the allowed interval, and does not gather at its ends.",
    "4.1": "On MovieLens 1M error falls as neighbourhoods grow, to 0.739 beside a central 0.732. "
    "On Epinions O'Donovan's trust is best, and the thesis's trust beats Pearson.",
    "4.2": "Error falls as the overlay converges. On MovieLens 1M, Pearson distance is much worse "
    "than equation 3.1; on Epinions the two are close.",
    "4.3": "On Epinions, by its count, range 0 covers under 25% with 120 neighbours. Range 1 then "
    "nears 73%, and range 2 does so from 25 neighbours, with lower error.",
    "4.4": "Coverage rises with the rounds under equation 3.1. On the denser data sets it falls "
    "under Pearson distance.",
}

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem;
  color: #1a1a1a; background: #fff }
img { max-width: 100% }
details { overflow-x: auto }
summary { cursor: pointer }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; white-space: nowrap }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right;
  white-space: nowrap }
th:first-child, td:first-child { text-align: left }
"""


def write_report(
    out: Path, experiment: Experiment, points: pl.DataFrame, shown: list[Figure], check: Row | None
) -> Path:
    points.write_csv(out / "points.csv")
    label = experiment.source.ratings.label
    title = escape(f"The thesis's experiments on {label}")
    body = [f"<h1>{title}</h1>", *(f"<p>{escape(text)}</p>" for text in method(experiment))]
    body.append(f"<h2>Check on real processes</h2><p>{escape(verdict(experiment, check))}</p>")
    for each in shown:
        image = out / f"figure-{each.number}.png"
        draw(image, each, f"{label}, in memory; {_intervals(experiment)}")
        table_of(each).write_csv(image.with_suffix(".csv"))
        heading = escape(f"Figure {each.number}. {each.title}")
        data = base64.b64encode(image.read_bytes()).decode()
        body += [
            f"<h2>{heading}</h2><p>In the thesis: {escape(THESIS_FINDS[each.number])}</p>",
            f'<img alt="{heading}" src="data:image/png;base64,{data}">',
            "<details><summary>The numbers</summary>",
            *(_table(each, panel) for panel in each.panels),
            "</details>",
        ]
    head = (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{_STYLE}</style>"
    )
    page = out / "report.html"
    page.write_text("\n".join([head, *body, "</html>\n"]), encoding="utf-8")
    return page


def method(experiment: Experiment) -> list[str]:
    raters, asked = experiment.raters, experiment.asked
    which = f"a seeded sample of {asked:,}" if asked < raters else "all"
    return [
        f"{experiment.source.ratings.label}: {len(experiment.source.ratings):,} ratings by "
        f"{raters:,} users. One rating of each user is hidden, and {which} of them are predicted.",
        f"In-memory cluster of {NODES} nodes, {experiment.rounds} rounds of plain T-Man, eager "
        f"recursion; {_intervals(experiment)}.",
        "MAE is over the ratings that were answered. Coverage is their share of the hidden "
        f"ratings; the thesis's count divides by all {experiment.population:,} users, with or "
        "without ratings.",
    ]


def verdict(experiment: Experiment, check: Row | None) -> str:
    if check is None:
        return "No point was checked on real processes."
    real, memory, bounds = check["processes"], check["in_memory"], check["bounds"]
    return (
        f"Seed {experiment.seeds[0]}, {experiment.neighbours} neighbours, range {USUAL_RANGE}: "
        f"{real['nodes']} node processes give MAE {number(real['mae'])} and coverage "
        f"{number(real['coverage'])}; in memory, {number(memory['mae'])} and "
        f"{number(memory['coverage'])}. They {'agree' if check['agrees'] else 'DO NOT agree'} "
        f"within {bounds['mae']:.3f} and {bounds['coverage']:.3f}."
    )


def grid(panel: Panel) -> tuple[list[str], list[list[str]]]:
    """The values of x, and a row for each curve. A control is the same at every x."""
    xs = panel.lines["x"].drop_nulls().unique().sort().to_list()
    cells = {
        (curve, x): number(mean) + ("" if high is None else f" +/-{high - mean:.3f}")
        for curve, x, mean, high in panel.lines.select("curve", "x", "mean", "high").rows()
    }
    rows = [
        [curve, *(cells.get((curve, x), cells.get((curve, None), "-")) for x in xs)]
        for curve in panel.lines["curve"].unique(maintain_order=True)
    ]
    return [f"{x:g}" for x in xs], rows


def _table(figure: Figure, panel: Panel) -> str:
    xs, rows = grid(panel)
    caption = escape(", ".join(filter(None, [LABELS[panel.measure], panel.title])))
    lines = [_row("th", [LABELS[figure.x], *xs]), *(_row("td", row) for row in rows)]
    return f"<table><caption>{caption}</caption>{''.join(lines)}</table>".replace("+/-", "± ")


def _row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _intervals(experiment: Experiment) -> str:
    seeds = experiment.seeds
    if len(seeds) == 1:
        return "one seed, so no intervals"
    return f"{CONFIDENCE:.0%} intervals over {len(seeds)} seeds"
