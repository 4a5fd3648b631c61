"""Finished parts of an experiment, kept on disk so that a run can go on where one stopped."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import orjson

from loadgen.errors import UserError
from loadgen.reproduction.experiment import Experiment

T = TypeVar("T")


class Store:
    """The results of one experiment. Seeds and sizes may change, as each is stored separately."""

    def __init__(self, out: Path, experiment: Experiment) -> None:
        self._folder = out / "parts"
        self._folder.mkdir(parents=True, exist_ok=True)
        wanted = _identity(experiment)
        found = self.once("experiment", lambda: wanted)
        for name, value in wanted.items():
            if found.get(name) != value:
                was = "other data" if name == "data" else f"{name} {found.get(name)}, not {value}"
                raise UserError(f"{out} holds a run with {was}; choose another --out")

    def once(self, name: str, work: Callable[[], T]) -> T:
        """What `work` gave when it was first run under this name."""
        path = self._folder / f"{name}.json"
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_bytes(orjson.dumps(work()))
            draft.replace(path)
        try:
            return orjson.loads(path.read_bytes())
        except orjson.JSONDecodeError:
            raise UserError(f"{path} is damaged; delete it, and that part is run again") from None


def _identity(experiment: Experiment) -> dict[str, Any]:
    ratings = experiment.source.ratings.frame.select("user", "item", "rating").write_csv()
    return {
        "data": hashlib.sha256(f"{experiment.population}\n{ratings}".encode()).hexdigest(),
        "--scale": [float(end) for end in experiment.scale],
        "--neighbours": experiment.neighbours,
        "--rounds": experiment.rounds,
        "--sample": experiment.asked,
    }
