"""Cluster settings given on the command line or saved beside an export, checked before use."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from loadgen.errors import UserError
from node.cluster.settings import Settings


def parse(assignments: Iterable[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON if it reads as JSON, and else text."""
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes NAME=VALUE, not {assignment!r}")
        try:
            settings[name] = orjson.loads(text)
        except orjson.JSONDecodeError:
            settings[name] = text
    return settings


def check(settings: Mapping[str, Any], origin: str = "setting") -> Settings:
    try:
        return Settings.model_validate(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"]
        if fault["type"] == "extra_forbidden":
            reason = f"there is no such setting; choose from {', '.join(Settings.model_fields)}"
        raise UserError(" ".join([origin, *map(str, fault["loc"][:1])]) + f": {reason}") from None


def are_default(settings: Mapping[str, Any]) -> bool:
    return check(settings) == Settings()


def beside(data: Path) -> Path:
    """Where an export keeps its settings, so that the data file itself stays a plain table."""
    return Path(f"{data}.settings.json")


def saved(data: Path) -> dict[str, Any]:
    """The settings that were exported with a file of ratings or events; none for any other file."""
    path = beside(data)
    if not path.is_file():
        return {}
    try:
        settings = orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise UserError(f"{path} is not JSON: {error}") from None
    check(settings, str(path))
    return settings
