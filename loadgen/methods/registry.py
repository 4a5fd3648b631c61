"""The table of methods, and how `--methods` names one and sets it up."""

import inspect
import pkgutil
from dataclasses import dataclass
from typing import Any, Self, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from loadgen.errors import UserError
from loadgen.methods.interface import Predictor, Ranker, Training

METHODS = {
    "thesis": "loadgen.methods.inmemory:Thesis",
    "blend": "loadgen.methods.inmemory:Blend",
    "pearson": "loadgen.methods.pearson:Pearson",
    "odonovan": "loadgen.methods.odonovan:ODonovan",
    "pmf": "loadgen.methods.pmf:PMF",
    "itemrank": "loadgen.methods.itemrank:ItemRank",
    "pocketlens": "loadgen.methods.pocketlens:PocketLens",
    "pipecf": "loadgen.methods.pipecf:PipeCF",
    "trustwalker": "loadgen.methods.trustwalker:TrustWalker",
    "tidaltrust": "loadgen.methods.tidaltrust:TidalTrust",
    "moletrust": "loadgen.methods.moletrust:MoleTrust",
    "tindex": "loadgen.methods.tindex:TIndex",
}
"""In the order of the table that `loadgen compare` prints."""


@dataclass(frozen=True)
class Method:
    name: str
    """As the user wrote it, settings included."""

    kind: type
    settings: dict[str, Any]

    @classmethod
    def named(cls, name: str) -> Self:
        """`NAME` or `module:Class`, then any number of `@setting=value`."""
        path, *settings = name.split("@")
        kind = _resolve(METHODS.get(path, path))
        return cls(name, kind, dict(_setting(path, kind, text) for text in settings))

    @property
    def is_built_in(self) -> bool:
        return self.kind.__module__.startswith(f"{__package__}.")

    def fit(self, training: Training) -> Predictor | Ranker:
        return self.kind(training, **self.settings)


def choose(names: str | None) -> list[Method]:
    """The methods of a comma-separated list, where `all` is every one in the table."""
    listed = [name.strip() for name in ("all" if names is None else names).split(",")]
    expanded = [each for name in listed for each in (METHODS if name == "all" else [name])]
    return [Method.named(name) for name in dict.fromkeys(expanded)]


def _resolve(path: str) -> type:
    if ":" not in path:
        raise UserError(
            f"no method is called {path!r}; choose from {', '.join(METHODS)}, or give module:Class"
        )
    try:
        kind = pkgutil.resolve_name(path)
    except ModuleNotFoundError as error:
        raise UserError(f"cannot import {path}: {error}; is its folder on PYTHONPATH?") from error
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise UserError(f"cannot import {path}: {type(error).__name__}: {error}") from error
    if not isinstance(kind, type) or not issubclass(kind, Predictor | Ranker):
        raise UserError(f"{path} is not a class with a predict or a recommend method")
    return kind


def _setting(method: str, kind: type, text: str) -> tuple[str, Any]:
    parameters = inspect.signature(kind).parameters
    known = [name for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY]
    name, _, value = text.partition("=")
    if name not in known:
        raise UserError(f"{method} has no setting {name!r}; it has {', '.join(known) or 'none'}")
    try:
        annotation = get_type_hints(inspect.getattr_static(kind, "__init__"), include_extras=True)[
            name
        ]
        reader = TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))
    except (KeyError, NameError, PydanticUserError) as error:
        raise UserError(
            f"{method} must annotate {name!r} with a plain type, such as float"
        ) from error
    try:
        return name, reader.validate_python(value)
    except ValidationError as error:
        raise UserError(f"{method}@{text}: {error.errors()[0]['msg']}") from error
