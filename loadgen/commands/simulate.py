"""`loadgen simulate`: the agent model of recommendation through friends."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import polars as pl
import typer
from typer import Option

from loadgen.errors import UserError
from loadgen.options import JsonOption, SeedOption, write_json
from loadgen.simulation.figures import draw_network, draw_study
from loadgen.simulation.measure import mean_trust, run
from loadgen.simulation.model import Graph, Model
from loadgen.simulation.society import Society
from loadgen.simulation.studies import MEAN_FIELD, STUDIES, Point, RunCache, Study

NAMES = (*STUDIES, "network")
_M = Model()


def command(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="Where the plots and CSV files go.")],
    study: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Run only this; may repeat. One of {', '.join(NAMES)}."),
    ] = None,
    runs: Annotated[int, Option(min=2, help="Independent runs for each point.")] = 3,
    steps: Annotated[int, Option(help="Purchases by each agent in a run.")] = _M.steps,
    agents: Annotated[int, Option(help="Size of the population.")] = _M.agents,
    categories: Annotated[int, Option(help="Categories of products.")] = _M.categories,
    known: Annotated[int, Option(help="Categories that each agent knows.")] = _M.known,
    products: Annotated[int, Option(help="Products in each category; even.")] = _M.products,
    profiles: Annotated[int, Option(help="Distinct tastes, in opposite pairs.")] = _M.profiles,
    share: Annotated[float | None, Option(help="Share of the first profile.")] = _M.share,
    continuous: Annotated[bool, Option(help="Preferences anywhere in [-1, 1].")] = _M.continuous,
    graph: Annotated[Graph, Option(help="How agents are linked.")] = _M.graph,
    degree: Annotated[float, Option(help="Mean number of friends.")] = _M.degree,
    cost: Annotated[float, Option(help="Utility paid for each agent asked.")] = _M.cost,
    depth: Annotated[int, Option(help="Hops that a query may travel.")] = _M.depth,
    beta: Annotated[float, Option(help="Sharpness of the choice.")] = _M.beta,
    gamma: Annotated[float, Option(help="Memory of trust, from 0 to 1.")] = _M.gamma,
    gain: Annotated[float, Option(help="How quickly trust nears 0 or 1.")] = _M.gain,
    loss: Annotated[float, Option(help="Above 1, trust is lost faster than gained.")] = _M.loss,
    rewire: Annotated[float, Option(help="Chance of replacing a distrusted link.")] = _M.rewire,
    selfish: Annotated[float, Option(help="Share who never answer or forward.")] = _M.selfish,
    malicious: Annotated[float, Option(help="Share who praise bad products.")] = _M.malicious,
    lying: Annotated[float, Option(help="Share of steps in which those lie.")] = _M.lying,
    seed: SeedOption = 0,
    json: JsonOption = None,
) -> None:
    """Simulate agents who buy what their friends recommend, in memory, and plot their utility.

    The options describe one society. Each study varies one of them and keeps the rest.
    """
    model = _M.but(**{k: v for k, v in context.params.items() if k in Model.model_fields})
    chosen = dict.fromkeys(study or NAMES)
    if unknown := chosen.keys() - NAMES:
        raise UserError(f"no study is called {min(unknown)!r}; choose from {', '.join(NAMES)}")
    out.mkdir(parents=True, exist_ok=True)
    print(f"Simulated in memory: {agents} agents, {steps} steps, {runs} runs for each point.")
    laboratory = RunCache(model, range(seed, seed + runs))
    results: dict[str, object] = {}
    for name in chosen:
        if name == "network":
            results[name] = _network(out, model, seed)
            continue
        points = laboratory.points(STUDIES[name])
        results[name] = rows = [asdict(point) for point in points]
        table = pl.DataFrame(rows).rename({"value": STUDIES[name].setting})
        table.write_csv(out / f"{name}.csv")
        draw_study(out / f"{name}.png", STUDIES[name], points, runs)
        _print(STUDIES[name], points)
    write_json(json, {"model": model.model_dump(), "runs": runs, "seed": seed, "studies": results})
    print(f"\nPlots and CSV files are in {out}")


def _network(out: Path, model: Model, seed: int) -> dict[str, float | None]:
    before, after = Society(model, seed), Society(model, seed)
    run(after)
    draw_network(out / "network.png", before, after)
    links = [
        (user, friend, after.agents[user].profile, after.agents[friend].profile, trust)
        for user, trusts in after.trusts.items()
        for friend, trust in trusts.items()
    ]
    columns = ["user", "friend", "user_profile", "friend_profile", "trust"]
    pl.DataFrame(links, columns, orient="row").write_csv(out / "network.csv")
    means = {"within": mean_trust(after, alike=True), "between": mean_trust(after, alike=False)}
    print("\nMean trust at the end, from 0.50")
    for kind, mean in means.items():
        print(f"  {kind + ' profiles':<18}{'no links' if mean is None else f'{mean:.2f}'}")
    return means


def _print(study: Study, points: list[Point]) -> None:
    curves = list(dict.fromkeys(point.curve for point in points))
    cells = {
        (p.value, p.curve): f"{p.utility:z.2f}"
        + ("" if p.curve == MEAN_FIELD else f" +/-{p.high - p.utility:.2f}")
        for p in points
    }
    print(f"\n{study.title}: mean utility")
    print(f"{study.setting:>10}" + "".join(f"{curve:>16}" for curve in curves))
    for value in study.values:
        row = "".join(f"{cells.get((value, curve), ''):>16}" for curve in curves)
        print(f"{value:>10}{row}", flush=True)
