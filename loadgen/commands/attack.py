"""`loadgen attack`: how far injected profiles move each method."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import product
from typing import Annotated, TypeVar

import numpy as np
import typer

from loadgen import options
from loadgen.attacks.effect import POPULAR_CANDIDATES, TargetAnswers, effect
from loadgen.attacks.profiles import Aim, Attack, Filler, Kind, choose_targets, inject
from loadgen.display import Stage, figure, print_table
from loadgen.errors import UserError
from loadgen.methods.interface import MissingLinksError, Training
from loadgen.methods.registry import Method, choose
from loadgen.methods.report import MODE
from loadgen.methods.scoring import TOP, Scores
from node.arrays import Ints

T = TypeVar("T")


def _list(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="LIST", help=meaning)


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    methods: Annotated[str, _list("As for compare; all is every one.")] = "pearson,thesis,blend",
    kinds: Annotated[str, _list("What the profiles look like.")] = ",".join(Kind),
    aims: Annotated[str, _list("What they do to the targets.")] = ",".join(Aim),
    sizes: Annotated[str, _list("How many, in percent of the users.")] = "1,5,10",
    filler: Annotated[
        Filler, typer.Option(help="How they pick the other items that they rate.")
    ] = Filler.UNIFORM,
    targets: Annotated[int, typer.Option(min=1, metavar="N", help="Items attacked at once.")] = 10,
    users: Annotated[
        int, typer.Option(min=1, metavar="N", help="Measure on at most N sampled honest users.")
    ] = 500,
    seed: options.SeedOption = 0,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Add fake profiles to a copy of the data, in memory, and measure what each method does."""
    options.check_writable(json)
    chosen = choose(methods)
    grid = product(
        _parse("--aims", aims, Aim, " or ".join(Aim)),
        _parse("--kinds", kinds, Kind, ", ".join(Kind)),
        _parse("--sizes", sizes, _percent, "numbers above 0 and up to 100"),
    )
    attacks = [Attack(kind, aim, percent, filler) for aim, kind, percent in grid]
    source = options.read_source(dataset, ratings, columns, skip_bad_rows, scale)
    honest = Training.of(source.ratings.frame, source.ratings.scale, links=source.links, seed=seed)
    raters = np.flatnonzero(honest.profile_sizes)
    asked = np.sort(np.random.default_rng(seed).permutation(raters)[:users])
    aimed = {attack.aim: choose_targets(honest, attack.aim, targets) for attack in attacks}
    rows: list[Scores] = [
        asdict(it) | {"profiles": it.profiles(honest), "methods": {}} for it in attacks
    ]
    skipped = {}
    for method in chosen:
        try:
            effects = _measure(method, honest, asked, aimed, attacks)
        except MissingLinksError as error:
            skipped[method.name] = str(error)
            continue
        for row, found in zip(rows, effects, strict=True):
            row["methods"][method.name] = found
    report = {
        "mode": MODE,
        "data": source.ratings.label,
        "seed": seed,
        "users": len(raters),
        "asked": len(asked),
        "targets": {str(aim): honest.ids.items.gather(it).to_list() for aim, it in aimed.items()},
        "attacks": rows,
        "skipped": skipped,
    }
    _print(report)
    options.write_json(json, report)


def _parse(option: str, text: str, read: Callable[[str], T], allowed: str) -> list[T]:
    try:
        return list(dict.fromkeys(read(word.strip()) for word in text.split(",")))
    except ValueError:
        raise UserError(f"{option} takes {allowed}, not {text!r}") from None


def _percent(text: str) -> float:
    percent = float(text.removesuffix("%"))
    if not 0 < percent <= 100:
        raise ValueError(text)
    return percent


def _measure(
    method: Method, honest: Training, users: Ints, aimed: dict[Aim, Ints], attacks: list[Attack]
) -> list[Scores]:
    effects = []
    with Stage(f"{method.name}, attacks", len(attacks)) as stage:
        model = method.fit(honest)
        before = {
            aim: TargetAnswers.of(model, honest, users, items) for aim, items in aimed.items()
        }
        for attack in attacks:
            targets = aimed[attack.aim]
            model = method.fit(inject(honest, attack, targets))
            effects.append(
                effect(before[attack.aim], TargetAnswers.of(model, honest, users, targets))
            )
            stage.advance(1)
    return effects


def _print(report: Scores) -> None:
    rows = [
        [
            attack["aim"],
            attack["kind"],
            f"{attack['percent']:g}%",
            name,
            figure(found["shift"], "+.3f"),
            *(figure(found[key], ".1%") for key in ("answered", "top_before", "top_after")),
        ]
        for attack in report["attacks"]
        for name, found in attack["methods"].items()
    ]
    print(
        f"{report['data']}, seed {report['seed']}: measured on {report['asked']:,} of "
        f"{report['users']:,} honest users ({MODE})"
    )
    figures = ["shift", "answered", f"top {TOP} before", "after"]
    print_table(["aim", "kind", "size", "method", *figures], rows, names=4)
    print(
        "Figures are over the pairs of a user and a target that the user has not rated.",
        "Shift is the mean change in the predicted rating, where answered before and after.",
        "A method that does not rank lists its best predictions among the "
        f"{POPULAR_CANDIDATES} most rated items and the targets.",
        *(f"{name} skipped: {reason}" for name, reason in report["skipped"].items()),
        sep="\n",
    )
