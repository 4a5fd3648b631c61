"""One central library on one split, at its default settings. It runs as a program of its own:

    python -m loadgen.bench.libraries FOLDER NAME WAY LOW HIGH

It reads `train.csv` and `pairs.csv`, prints a line once its imports and reading are done, and
writes `answers.csv` and `seconds.json`. Only building the model and asking it are timed.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Frame = Any
"""A pandas DataFrame. pandas is installed with the libraries, and imported only when one runs."""
Scale = tuple[float, float]
Trainer = Callable[[Frame], Callable[[Frame], Frame]]
"""A trainer takes the training ratings, and returns a function that predicts pairs."""

TOP = 10


def surprise(model: str, way: str, scale: Scale) -> Trainer:
    import surprise

    def train(ratings: Frame) -> Callable[[Frame], Frame]:
        data = surprise.Dataset.load_from_df(ratings, surprise.Reader(rating_scale=scale))
        options = {"cache_ratings": True} if way == "cached" else {}
        fitted = getattr(surprise, model)(random_state=0, **options).fit(data.build_full_trainset())

        def answer(pairs: Frame) -> Frame:
            asked = zip(pairs["user"].tolist(), pairs["item"].tolist(), strict=True)
            return pairs.assign(rating=[fitted.predict(user, item).est for user, item in asked])

        return answer

    return train


def lenskit(model: str, way: str, scale: Scale) -> Trainer:
    import numpy as np
    from lenskit import als, batch, knn, predict
    from lenskit.data import ItemList, from_interactions_df
    from lenskit.logging import basic_logging
    from lenskit.pipeline import predict_pipeline

    basic_logging(logging.ERROR)  # else it spends time on a warning for each unknown user
    scorers = {
        "ItemKNN": knn.ItemKNNScorer,
        "UserKNN": knn.UserKNNScorer,
        "ALS": als.BiasedMFScorer,
    }
    names, bare = {"user": "user_id", "item": "item_id"}, way == "no pipeline"

    def train(ratings: Frame) -> Callable[[Frame], Frame]:
        scorer = scorers[model]()
        pipeline = predict_pipeline(scorer)
        pipeline.train(from_interactions_df(ratings.rename(columns=names)))
        history = pipeline.component("history-lookup")

        def in_batch(pairs: Frame) -> Frame:
            scored = batch.predict(pipeline, pairs.rename(columns=names), n_jobs=os.cpu_count())
            answers = scored.to_df()[["user_id", "item_id", "score"]]
            return answers.set_axis(["user", "item", "rating"], axis=1)

        def score(user: int, items: Any) -> Any:
            return scorer(history(user), items) if bare else predict(pipeline, user, items)

        def user_by_user(pairs: Frame) -> Frame:
            items, scores = pairs["item"].to_numpy(), np.empty(len(pairs))
            for user, at in pairs.groupby("user").indices.items():
                scores[at] = score(user, ItemList(items[at])).scores()
            return pairs.assign(rating=scores)

        return in_batch if way == "batch" else user_by_user

    return train


def implicit(model: str, way: str, scale: Scale) -> Trainer:
    import numpy as np
    import pandas as pd
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # as its documentation asks

    def train(ratings: Frame) -> Callable[[Frame], Frame]:
        (rows, users), (columns, items) = (pd.factorize(ratings[name]) for name in ("user", "item"))
        matrix = csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
        fitted = AlternatingLeastSquares(random_state=0)
        fitted.fit(matrix, show_progress=False)

        def answer(pairs: Frame) -> Frame:
            asked = users.get_indexer(pairs["user"].unique())
            asked = asked[asked >= 0]
            best, _ = fitted.recommend(asked, matrix[asked], N=TOP)
            return pd.DataFrame({"user": users[asked].repeat(TOP), "item": items[best.ravel()]})

        return answer

    return train


def _main(folder: Path, name: str, way: str, scale: Scale) -> None:
    import pandas as pd

    library, model, *_ = name.split()
    train = {"Surprise": surprise, "LensKit": lenskit, "implicit": implicit}[library]
    trainer = train(model, way, scale)
    ratings, pairs = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "pairs.csv")
    print(flush=True)
    started = time.perf_counter()
    answer = trainer(ratings)
    trained = time.perf_counter()
    answers = answer(pairs)
    times = {"train": trained - started, "answer": time.perf_counter() - trained}
    answers.to_csv(folder / "answers.csv", index=False)
    (folder / "seconds.json").write_text(json.dumps(times))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], (float(sys.argv[4]), float(sys.argv[5])))
