"""An evaluation's result as text. It shows nothing that the JSON lacks."""

from collections.abc import Mapping
from typing import Any

from loadgen.display import figure, print_table, size
from loadgen.evaluation.scores import FEW_RATINGS

Figures = Mapping[str, Any]

_ACCURACY = {"mae": "MAE", "mae_typical": "MAE typical", "rmse": "RMSE", "coverage": "coverage"}
_DETAIL = {
    "personalised": "personalised",
    "interval_coverage": "in interval",
    "interval_width": "width",
}
_RANKING = {
    "precision": "precision",
    "recall": "recall",
    "ndcg": "nDCG",
    "precision_liked": "precision on liked",
}
_BASES = ("own", "neighbours", "recursive", "item", "user", "global", "none", "failed")


def print_report(report: Figures) -> None:
    low, high = report["settings"]["scale"]
    print(
        f"{report['data']}, {report['protocol']}, seed {report['seed']}: {report['train']:,} "
        f"training ratings, {report['test']:,} hidden, {report['links']:,} links\n"
        f"{report['nodes']} node(s), {report['settings']['neighbours']} neighbours, "
        f"scale {low:g} to {high:g}"
    )
    methods = {_name(scores): scores for scores in report["methods"].values()}
    rows = methods | report["baselines"]
    _table("all users", rows, _ACCURACY | _DETAIL)
    few = {name: scores["few_ratings"] for name, scores in rows.items()}
    if hidden := next(iter(few.values()))["held_out"]:
        _table(f"under {FEW_RATINGS} ratings ({hidden:,} hidden)", few, _ACCURACY)
    bases = {name: scores["basis"] for name, scores in methods.items()}
    _table("basis", bases, {basis: basis for basis in _BASES})
    if top := report["top"]:
        lists = {name: top[name] for name in ("recommend", "popular")}
        _table(f"top {top['n']} ({top['users']:,} users)", lists, _RANKING, ".4f")

    print(
        f"\nOverlay quality {figure(report['overlay_quality'])} after {report['rounds']} rounds; "
        f"{report['sweeps']} learning sweeps\n"
        f"Between nodes: {report['messages']:,} messages, {size(report['bytes'])}\n"
        f"Peak memory: {size(report['memory']['nodes'])} in all nodes, "
        f"{size(report['memory']['driver'])} in loadgen"
    )
    print("Seconds:", ", ".join(f"{step} {took:.1f}" for step, took in report["seconds"].items()))
    for warning in _warnings(report, methods | ({"recommend": top} if top else {})):
        print(f"Warning: {warning}")


def _name(scores: Figures) -> str:
    return scores["method"] + ("" if scores["ttl"] is None else f" ttl={scores['ttl']}")


def _table(
    title: str, rows: Mapping[str, Figures], columns: Mapping[str, str], style: str = ".3f"
) -> None:
    """Columns that no row has are left out."""
    keys = [key for key in columns if any(key in row for row in rows.values())]
    print()
    print_table(
        [title, *(columns[key] for key in keys)],
        [[name, *(figure(row.get(key), style) for key in keys)] for name, row in rows.items()],
    )


def _warnings(report: Figures, asked: Mapping[str, Figures]) -> list[str]:
    warnings = [
        f"{name}: {scores['failed']:,} failed and count as unanswered; "
        f"{scores['partial']:,} were partial"
        for name, scores in asked.items()
        if scores["failed"] or scores["partial"]
    ]
    if not report["settled"]:
        warnings.append("the cluster had not settled")
    if report["nodes_at_end"] != report["nodes"]:
        warnings.append(f"the cluster ended with {report['nodes_at_end']} live node(s)")
    return warnings
