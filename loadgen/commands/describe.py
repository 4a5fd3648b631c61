"""`loadgen describe`: what was read, and what was skipped."""

from loadgen import options


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Show how a file or data set is understood, and what it holds. Nothing is stored."""
    source = options.read_source(
        dataset, ratings, columns, skip_bad_rows, scale, quiet=True
    ).ratings
    values = source.frame["rating"].to_numpy()
    users, items = source.frame["user"].n_unique(), source.frame["item"].n_unique()
    low, high, mean = float(values.min()), float(values.max()), float(values.mean())
    report = {
        "ratings": len(source),
        "users": users,
        "items": items,
        "range": [low, high],
        "mean": round(mean, 3),
        "duplicates": source.duplicates,
        "skipped": source.skipped,
    }
    options.write_json(json, report | {"scale": source.scale, "source": source.label})
    print(source.reading, end="\n\n")
    texts = {"range": f"{low:g} to {high:g}", "mean": f"{mean:.3f}"}
    for name, value in report.items():
        print(f"{name:<12}{texts.get(name) or format(value, ',')}")
