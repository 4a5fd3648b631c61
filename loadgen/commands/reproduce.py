"""`loadgen reproduce`: the thesis's figures, on any data set."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loadgen import options, settings
from loadgen.data.datasets import Dataset
from loadgen.data.ratings import Scale
from loadgen.display import Stage, print_table, say
from loadgen.errors import UserError
from loadgen.reproduction.check import against_memory, on_processes
from loadgen.reproduction.drawing import table_of
from loadgen.reproduction.experiment import MAX_ROUNDS, Experiment
from loadgen.reproduction.figures import LABELS, Figure, figures
from loadgen.reproduction.report import grid, method, verdict, write_report
from loadgen.reproduction.store import Store
from loadgen.reproduction.sweeps import run_sweeps
from node.wire.limits import MAX_NEIGHBOURS

DEFAULT_DATASET = "filmtrust"


def command(
    out: Annotated[Path, Option(metavar="DIR", help="For the plots, CSV files and report.html.")],
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    seeds: Annotated[
        int, Option(min=1, max=1_000, metavar="N", help="Runs, each with its own split.")
    ] = 5,
    sizes: Annotated[
        str, Option(metavar="LIST", help="Neighbourhood sizes of figures 4.1 and 4.3.")
    ] = "10,25,120",
    neighbours: Annotated[
        int,
        Option(min=1, max=MAX_NEIGHBOURS, metavar="K", help="One more, used by the other figures."),
    ] = 60,
    rounds: Annotated[int, Option(min=1, max=MAX_ROUNDS, metavar="N", help="T-Man rounds.")] = 100,
    sample: Annotated[
        int, Option(min=0, metavar="N", help="Predict at most N hidden ratings; 0 is all.")
    ] = 10_000,
    check: Annotated[bool, Option(help="Repeat one point on real node processes.")] = True,
    seed: options.SeedOption = 0,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Repeat the thesis's experiments (figures 3.2 and 4.1 to 4.4) on an in-memory cluster.

    With neither --dataset nor --ratings it uses FilmTrust. If a run is stopped, the same command
    goes on from the parts that were finished.
    """
    all_sizes = sorted({*_sizes(sizes), neighbours})
    if json is not None and json.parent != out:  # `out` is about to be made
        options.check_writable(json)
    if dataset is None and ratings is None and columns is None:
        source = _default_source(scale)
    else:
        source = options.read_source(dataset, ratings, columns, skip_bad_rows, scale)
    experiment = Experiment(
        source, range(seed, seed + seeds), all_sizes, neighbours, rounds, sample
    )
    if len(source.ratings) == experiment.raters:
        raise UserError(f"no user of {source.ratings.label} has a second rating to learn from")
    settings.check({"scale": experiment.scale})

    store = Store(out, experiment)
    points = run_sweeps(experiment, store)
    shown, checked = figures(experiment, points), None
    try:
        if check:
            real = store.once(f"seed{seed}-processes", lambda: on_processes(experiment))
            checked = against_memory(experiment, points, real)
    finally:  # the sweeps are worth having even if no process can be started
        with Stage("Drawing"):
            page = write_report(out, experiment, points, shown, checked)

    print(*method(experiment), sep="\n")
    for figure in shown:
        _print(figure)
    print(f"\n{verdict(experiment, checked)}\nThe report is {page}")
    report = {
        "mode": "in memory",
        "data": source.ratings.label,
        "seeds": list(experiment.seeds),
        "rounds": rounds,
        "test": experiment.asked,
        "figures": {figure.number: table_of(figure).to_dicts() for figure in shown},
        "check": checked,
    }
    options.write_json(json, report)


def _sizes(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not set(parts) <= set(map(str, range(1, MAX_NEIGHBOURS + 1))):
        raise UserError(f"--sizes takes whole numbers from 1 to {MAX_NEIGHBOURS}, not {text!r}")
    return list(map(int, parts))


def _default_source(scale: Scale | None) -> Dataset:
    if scale is not None:
        raise UserError("--scale goes with --dataset NAME or --ratings FILE")
    try:
        return options.read_source(DEFAULT_DATASET, None)
    except UserError as error:
        say(f"Using synthetic data, since {DEFAULT_DATASET} cannot be had: {error}")
        return options.read_source("synthetic", None)


def _print(figure: Figure) -> None:
    """Only the first panel; the report has the rest."""
    panel = figure.panels[0]
    remark = f" ({LABELS[panel.measure]})" if len(figure.panels) > 1 else ""
    print(f"\nFigure {figure.number}. {figure.title}{remark}")
    xs, rows = grid(panel)
    print_table([LABELS[figure.x], *xs], rows)
