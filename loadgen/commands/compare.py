"""`loadgen compare`: every method that the thesis describes, on one split."""

from typing import Annotated

import polars as pl
import typer

from loadgen import options
from loadgen.data.datasets import Dataset
from loadgen.data.split import Protocol
from loadgen.display import Stage
from loadgen.errors import UserError
from loadgen.methods.interface import Training
from loadgen.methods.published import check_published
from loadgen.methods.registry import METHODS, Method, choose
from loadgen.methods.report import MODE, print_comparison, print_published
from loadgen.methods.scoring import Scores, Trial, score

MethodsOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help=f"Any of all (the default), {', '.join(METHODS)}, or your own module:Class. "
        "Settings follow a name: moletrust@depth=3.",
    ),
]
RankedUsersOption = Annotated[
    int,
    typer.Option(min=0, metavar="N", help="Score top lists on at most N sampled users; 0 is all."),
]
PublishedOption = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="In place of a split, repeat Massa and Avesani's Epinions experiment on N ratings.",
    ),
]


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    train: options.TrainOption = None,
    test: options.TestOption = None,
    trust: options.TrustOption = None,
    protocol: options.ProtocolOption = Protocol.LEAVE_ONE_OUT,
    seed: options.SeedOption = 0,
    methods: MethodsOption = None,
    ranked_users: RankedUsersOption = 2_000,
    published: PublishedOption = None,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Score the methods that the thesis describes on one split, in memory."""
    options.check_writable(json)
    if published is not None:
        if methods is not None or train is not None or test is not None:
            raise UserError(
                "--published has its own methods and split: drop --methods, --train and --test"
            )
        source = options.read_source(dataset, ratings, columns, skip_bad_rows, scale)
        links = options.links_of(source, trust, skip_bad_rows)
        report = _repeat_published(source, links, seed, published)
        print_published(report)
    else:
        chosen = choose(methods)
        source, parts = options.read_split(
            dataset, ratings, train, test, protocol, seed, columns, skip_bad_rows, scale
        )
        links = options.links_of(source, trust, skip_bad_rows)
        trial = Trial.of(parts, source.ratings.scale, links, seed, ranked_users)
        report = _compare(source, "given files" if train else protocol, chosen, trial)
        print_comparison(report)
    options.write_json(json, report)
    if failed := [name for name, scores in report["methods"].items() if "failed" in scores]:
        raise UserError(f"{failed[0]} failed: {report['methods'][failed[0]]['failed']}")


def _compare(source: Dataset, protocol: str, chosen: list[Method], trial: Trial) -> Scores:
    rows = {}
    for place, method in enumerate(chosen, 1):
        with Stage(f"{method.name}, method {place} of {len(chosen)}"):
            rows[method.name] = score(method, trial)
    return _heading(source, protocol, trial.training) | {
        "train": trial.training.ratings.nnz,
        "test": len(trial.actual),
        "cold_ratings": len(trial.cold),
        "rankable_users": len(trial.rankable),
        "ranked_users": len(trial.ranked),
        "methods": rows,
    }


def _repeat_published(
    source: Dataset, links: pl.DataFrame | None, seed: int, sample: int
) -> Scores:
    whole = Training.of(source.ratings.frame, source.ratings.scale, links=links, seed=seed)
    return _heading(source, "each rating in turn", whole) | {
        "test": min(sample, whole.ratings.nnz),
        "methods": check_published(whole, sample),
    }


def _heading(source: Dataset, protocol: str, training: Training) -> Scores:
    return {
        "mode": MODE,
        "data": source.ratings.label,
        "protocol": protocol,
        "seed": training.seed,
        "scale": training.scale,
        "links": training.declared.nnz,
    }
