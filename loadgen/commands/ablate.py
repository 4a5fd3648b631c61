"""`loadgen ablate`: what each part of `blend` adds."""

from loadgen import options
from loadgen.data.split import Protocol
from loadgen.display import Stage, figure, print_table
from loadgen.evaluation.ablation import ablate
from loadgen.evaluation.scores import FEW_RATINGS
from loadgen.methods.report import MODE
from loadgen.methods.scoring import Trial

_COLUMNS = {"rmse": "RMSE", "mae": "MAE", "mae_typical": "MAE of typical", "cold_rmse": "cold RMSE"}


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    train: options.TrainOption = None,
    test: options.TestOption = None,
    trust: options.TrustOption = None,
    protocol: options.ProtocolOption = Protocol.HOLDOUT,
    seed: options.SeedOption = 0,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Score blend with its biases, factors, neighbours, trust, recursion and friends in turn."""
    options.check_writable(json)
    source, parts = options.read_split(
        dataset, ratings, train, test, protocol, seed, columns, skip_bad_rows, scale
    )
    links = options.links_of(source, trust, skip_bad_rows)
    trial = Trial.of(parts, source.ratings.scale, links, seed, 0)
    with Stage("learning and predicting"):
        rows = ablate(trial)
    split = "given files" if train else protocol
    print(f"{source.ratings.label}, {split}, seed {seed}: {len(trial.actual):,} hidden ({MODE})")
    print_table(
        ["parts", *_COLUMNS.values()],
        ([name, *(figure(row[key], ".4f") for key in _COLUMNS)] for name, row in rows.items()),
    )
    print(f"Cold: the {len(trial.cold):,} of users with under {FEW_RATINGS} training ratings.")
    heading = {"mode": MODE, "data": source.ratings.label, "protocol": split, "seed": seed}
    options.write_json(json, heading | {"parts": rows})
