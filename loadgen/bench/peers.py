"""Running the central libraries, each by the fastest of its documented ways that works."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import orjson
import polars as pl

from loadgen.display import Stage, say
from loadgen.evaluation.driver import Task

WAYS = {
    "Surprise SVD": ("plain",),
    "Surprise SVDpp": ("cached",),
    "LensKit ItemKNN": ("by user", "batch"),
    "LensKit UserKNN": ("by user", "batch"),
    "LensKit ALS": ("by user", "batch"),
    "LensKit ItemKNN scorer": ("no pipeline",),
    "LensKit UserKNN scorer": ("no pipeline",),
    "implicit ALS": ("plain",),
}
"""A scorer alone is quicker than its pipeline, but leaves some pairs without an answer."""
_LONG_RUN = 30.0
"""Seconds above which a run is not repeated."""


@dataclass(frozen=True)
class Run:
    way: str
    train: float
    answer: float
    answers: pl.DataFrame
    """user, item and rating; or, from a library that only ranks, each user's top items."""

    @property
    def total(self) -> float:
        return self.train + self.answer


def installed(name: str) -> bool:
    return find_spec(name.split()[0].lower()) is not None


def runs(name: str, task: Task, repeats: int) -> list[Run]:
    """The runs of the fastest way, or an empty list if no way works.

    A way is abandoned as soon as it is slower than an earlier one.
    """
    both = pl.concat([task.train["user", "item"], task.test["user", "item"]])
    ids = {column: both[column].unique(maintain_order=True) for column in both.columns}
    # The libraries are quickest on whole numbers, so that is what they get.
    coded = [pl.col(column).cast(pl.Enum(names)).to_physical() for column, names in ids.items()]
    with tempfile.TemporaryDirectory() as temporary, Stage(name):
        folder = Path(temporary)
        task.train.select(*coded, "rating").write_csv(folder / "train.csv")
        task.test.select(*coded).write_csv(folder / "pairs.csv")

        def once(way: str, limit: float | None) -> Run | None:
            if not _run([str(folder), name, way, *map(str, task.scale)], limit):
                return None
            answers = pl.read_csv(folder / "answers.csv", schema_overrides={"rating": pl.Float64})
            named = (names.gather(answers[column]) for column, names in ids.items())
            times = orjson.loads((folder / "seconds.json").read_bytes())
            return Run(way, times["train"], times["answer"], answers.with_columns(named))

        best: Run | None = None
        for way in WAYS[name]:
            run = once(way, best.total if best else None)
            best = run if run and (not best or run.total < best.total) else best
        if not best:
            return []
        again = [once(best.way, None) for _ in range(repeats - 1) if best.total < _LONG_RUN]
        return [best, *filter(None, again)]


def _run(arguments: list[str], limit: float | None) -> bool:
    command = [sys.executable, "-P", "-m", "loadgen.bench.libraries", *arguments]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, start_new_session=True
        ) as process,
    ):
        try:
            assert process.stdout
            process.stdout.readline()
            process.communicate(timeout=limit)  # a library that logs would fill the pipe
            code = process.returncode
        except subprocess.TimeoutExpired:
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
        if code:
            errors.seek(0)
            last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            say(f"{arguments[1]} ({arguments[2]}) failed with code {code}: {last}")
        return code == 0
