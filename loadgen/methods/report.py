"""The tables that `loadgen compare` prints."""

from rich.console import Console
from rich.table import Table

from loadgen.methods.published import COVERAGE_BOUND, HIDDEN_AT_ONCE, MAE_BOUND
from loadgen.methods.scoring import COLD_BELOW, Scores

MODE = "central, in memory"


def print_comparison(report: Scores) -> None:
    rows, notes = [], []
    for name, scores in report["methods"].items():
        cold = scores["cold"] or {}
        figures = [scores["mae"], scores["rmse"], scores["coverage"]]
        figures += [cold.get("mae"), cold.get("coverage")]
        precision = _figure(scores["precision_at_10"], 4)
        rows.append([name, *map(_figure, figures), precision, _figure(scores["seconds"], 1)])
        notes += [f"{name} {key}: {scores[key]}" for key in ("skipped", "failed") if key in scores]
        if confidence := scores.get("confidence"):
            notes.append(
                f"{name}: mean confidence {_figure(confidence['mean'])}; MAE is "
                f"{_figure(confidence['mae_upper_half'])} in the more confident half and "
                f"{_figure(confidence['mae_lower_half'])} in the other."
            )
    ranked, rankable = report["ranked_users"], report["rankable_users"]
    which = f"a seeded sample of {ranked:,} of the" if ranked < rankable else "all"
    print(
        f"{report['source']}, {report['protocol']}, seed {report['seed']}: "
        f"{report['train']:,} training ratings, {report['test']:,} hidden, "
        f"{report['links']:,} links ({MODE})"
    )
    _print_table("method,MAE,RMSE,coverage,cold MAE,cold coverage,precision@10,seconds", rows)
    print(
        "Errors are over the ratings that a method answered; coverage is their share.",
        f"Cold users have under {COLD_BELOW} training ratings: {report['cold_ratings']:,} of the "
        "hidden ratings are theirs.",
        f"Precision is over {which} {rankable:,} users with ratings in both parts.",
        *notes,
        sep="\n",
    )


def print_published(report: Scores) -> None:
    rows = [
        [
            name,
            _figure(scores["mae"]),
            _figure(scores["published"]["mae"]),
            _figure(scores["coverage"]),
            _figure(scores["published"]["coverage"], 2),
            "yes" if scores["within_bounds"] else "NO",
        ]
        for name, scores in report["methods"].items()
    ]
    print(
        f"{report['source']}, seed {report['seed']}: {report['test']:,} sampled ratings hidden in "
        f"turn, one or up to {HIDDEN_AT_ONCE:.1%} of all at a time ({MODE})"
    )
    _print_table("method,MAE,published,coverage,published,within bounds", rows)
    print(
        "Published: Massa and Avesani (2007), on Epinions. "
        f"The bounds are {MAE_BOUND} of MAE and {COVERAGE_BOUND} of coverage."
    )


def _print_table(headings: str, rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for place, heading in enumerate(headings.split(",")):
        table.add_column(heading, justify="right" if place else "left")
    for row in rows:
        table.add_row(*row)
    # Wider than any row, so that a narrow terminal or a pipe never cuts a figure short.
    Console(width=1_000, markup=False, emoji=False, highlight=False).print("", table, "", sep="")


def _figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
