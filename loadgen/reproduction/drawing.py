"""A figure as a PNG file and as a CSV file."""

from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from loadgen.plots import band, plot
from loadgen.reproduction.figures import LABELS, Figure, Panel

_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_BRACKET = 0.1


def table_of(figure: Figure) -> pl.DataFrame:
    return pl.concat(
        panel.lines.select(
            pl.lit(panel.title or None, pl.String).alias("panel"),
            pl.lit(panel.measure).alias("measure"),
            pl.all(),
        )
        for panel in figure.panels
    ).rename({"x": figure.x})


def draw(path: Path, figure: Figure, subtitle: str) -> None:
    # A pair of dollar signs in a file's name would be read as a formula.
    title = f"Figure {figure.number}. {figure.title}\n" + subtitle.replace("$", r"\$")
    with plot(path, title, figure.columns, len(figure.panels) // figure.columns) as grid:
        first: dict[str, Axes] = {}
        for axes, panel in zip(grid, figure.panels, strict=True):
            axes.set(title=panel.title, xlabel=LABELS[figure.x], ylabel=LABELS[panel.measure])
            if first.setdefault(panel.measure, axes) is not axes:
                axes.sharey(first[panel.measure])
            if figure.x == "bracket":
                _bars(axes, panel.lines)
            else:
                _curves(axes, panel, logarithmic=figure.x == "rounds")
        handles, labels = grid[0].get_legend_handles_labels()
        if handles:
            columns = 2 if figure.columns == 1 else len(handles)
            grid[0].figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def _bars(axes: Axes, lines: pl.DataFrame) -> None:
    x, mean, high = (lines[name].to_numpy() for name in ("x", "mean", "high"))
    axes.bar(x + _BRACKET / 2, mean, 0.92 * _BRACKET, yerr=np.nan_to_num(high - mean))
    axes.set(xticks=[*x, x[-1] + _BRACKET], xlabel="trust", ylim=(0, None))


def _curves(axes: Axes, panel: Panel, logarithmic: bool) -> None:
    dashes = cycle(_DASHES)
    for (curve,), line in panel.lines.group_by("curve", maintain_order=True):
        x, mean, low, high = (line[name].to_numpy() for name in ("x", "mean", "low", "high"))
        if line["x"].has_nulls():
            axes.axhline(mean[0], color="0.2", linewidth=1, linestyle=next(dashes), label=curve)
        else:
            band(axes, x, mean, low, high, str(curve))
    ticks = panel.lines["x"].drop_nulls().unique().sort()
    if logarithmic and len(ticks):
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(ticks.to_list(), [f"{tick:g}" for tick in ticks])
