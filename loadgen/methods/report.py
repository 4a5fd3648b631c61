"""The tables that `loadgen compare` prints."""

from loadgen.display import figure, print_table
from loadgen.evaluation.scores import FEW_RATINGS
from loadgen.methods.published import COVERAGE_BOUND, HIDDEN_AT_ONCE, MAE_BOUND
from loadgen.methods.scoring import Scores

MODE = "in memory"
ON_A_CLUSTER = ("thesis", "blend")
"""The other methods are central."""


def print_comparison(report: Scores) -> None:
    rows, notes = [], []
    for name, scores in report["methods"].items():
        cold = scores["cold"] or {}
        figures = [scores["mae"], scores["rmse"], scores["coverage"]]
        figures += [cold.get("mae"), cold.get("coverage")]
        precision = figure(scores["precision_at_10"], ".4f")
        rows.append([name, *map(figure, figures), precision, figure(scores["seconds"], ".1f")])
        notes += [f"{name} {key}: {scores[key]}" for key in ("skipped", "failed") if key in scores]
        if name.partition("@")[0] in ON_A_CLUSTER:
            notes.append(f"{name} ran on an in-memory cluster, with no sockets or storage.")
        if "mae_typical" in scores:
            notes.append(f"{name}: its typical rating has MAE {figure(scores['mae_typical'])}.")
        if confidence := scores.get("confidence"):
            notes.append(
                f"{name}: mean confidence {figure(confidence['mean'])}; MAE is "
                f"{figure(confidence['mae_upper_half'])} in the more confident half and "
                f"{figure(confidence['mae_lower_half'])} in the other."
            )
    ranked, rankable = report["ranked_users"], report["rankable_users"]
    which = f"a seeded sample of {ranked:,} of the" if ranked < rankable else "all"
    print(
        f"{report['data']}, {report['protocol']}, seed {report['seed']}: "
        f"{report['train']:,} training ratings, {report['test']:,} hidden, "
        f"{report['links']:,} links ({MODE})"
    )
    errors = ["MAE", "RMSE", "coverage", "cold MAE", "cold coverage"]
    print_table(["method", *errors, "precision@10", "seconds"], rows)
    print(
        "Errors are over the ratings that a method answered; coverage is their share.",
        f"Cold users have under {FEW_RATINGS} training ratings: {report['cold_ratings']:,} of the "
        "hidden ratings are theirs.",
        f"Precision is over {which} {rankable:,} users with ratings in both parts.",
        *notes,
        sep="\n",
    )


def print_published(report: Scores) -> None:
    rows = [
        [
            name,
            figure(scores["mae"]),
            figure(scores["published"]["mae"]),
            figure(scores["coverage"]),
            figure(scores["published"]["coverage"], ".2f"),
            "yes" if scores["within_bounds"] else "NO",
        ]
        for name, scores in report["methods"].items()
    ]
    print(
        f"{report['data']}, seed {report['seed']}: {report['test']:,} sampled ratings hidden in "
        f"turn, one or up to {HIDDEN_AT_ONCE:.1%} of all at a time ({MODE})"
    )
    print_table(["method", "MAE", "published", "coverage", "published", "within bounds"], rows)
    print(
        "Published: Massa and Avesani (2007), on Epinions. "
        f"The bounds are {MAE_BOUND} of MAE and {COVERAGE_BOUND} of coverage."
    )
