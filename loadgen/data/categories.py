"""An item's list of categories as the text of one cell, and back."""

import ast
import json
import re
import warnings
from collections.abc import Iterable

_SEPARATORS = "|;,"
_NONE = "(no genres listed)"  # as MovieLens writes it
_PLAIN = re.compile(r"\w(?:[\w &'/-]*\w)?")


def join_categories(categories: list[str]) -> str:
    """`a|b`, or a JSON array where that would not read back."""
    if all(_PLAIN.fullmatch(category) for category in categories):
        return "|".join(categories)
    return json.dumps(categories, ensure_ascii=False)


def category_separator(cells: Iterable[str]) -> str:
    """One separator serves a whole column, so "Food, drink" survives beside "a|b"."""
    text = "".join(cell for cell in cells if not cell.startswith(("[", "{")))
    return next((separator for separator in _SEPARATORS if separator in text), _SEPARATORS[0])


def split_categories(cell: str, separator: str) -> list[str]:
    if cell.startswith("[") and (listed := _listed(cell)) is not None:
        return listed
    if cell.startswith("{") and cell.endswith("}"):  # an array from PostgreSQL
        return [member.strip('"') for member in re.findall(r'"[^"]+"|[^,]+', cell[1:-1])]
    parts = (part.strip() for part in cell.split(separator))
    return [part for part in parts if part not in ("", _NONE)]


def _listed(cell: str) -> list[str] | None:
    """The members of a JSON array, or of a Python list as pandas writes one."""
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list):
            names = (one.get("name", one) if isinstance(one, dict) else one for one in value)
            return [str(name) for name in names if name not in (None, "")]
    return None
