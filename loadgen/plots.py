"""One look for every plot. Figures are made without pyplot: no display, and no global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#595959", "#F0E442"]
"""Okabe and Ito's, which colour-blind readers can tell apart."""

_STYLE = {
    "axes.prop_cycle": f"cycler(color={_COLOURS})",
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.markersize": 4,
    "savefig.dpi": 130,
}


@contextmanager
def plot(path: Path, title: str, columns: int = 1, rows: int = 1) -> Iterator[list[Axes]]:
    """Yield the panels, row by row, and save the figure to `path` when the block ends."""
    with style.context(_STYLE):
        figure = Figure(figsize=(2 + 5 * columns, 0.6 + 4 * rows), layout="constrained")
        figure.suptitle(title, wrap=True)
        yield list(figure.subplots(rows, columns, squeeze=False).flat)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)


def band(
    axes: Axes, x: ArrayLike, y: ArrayLike, low: ArrayLike, high: ArrayLike, label: str
) -> None:
    """A line with its confidence band in the same colour."""
    (line,) = axes.plot(x, y, marker="o", label=label)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.12, linewidth=0)
