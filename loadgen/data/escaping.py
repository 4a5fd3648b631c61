"""Keep text that looks like a formula inert in a spreadsheet, reversibly.

Such text gets a leading apostrophe. So does text that already looks escaped, which makes the
mapping one to one. Other people's files may hold the same apostrophe as data, so a file is
unescaped only if it carries the mark: its first column name, alone, stands in quotes. CSV readers
do not see the mark, and CSV writers quote either every name or none.
"""

import re

import polars as pl

_FORMULA = r"'*(?:\s*[=+\-@\uFF1D\uFF0B\uFF0D\uFF20]|[\t\r])"  # with the full-width forms
_MARKED_HEADER = re.compile(r'"(?:user|item)"(?:,[a-z]+)+\r?\n')


def escape(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({_FORMULA})", "'$1")


def unescape(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "$1")


def needs_mark(text: pl.Expr) -> pl.Expr:
    """Whether a cell makes its file need the mark.

    That holds for text that must be escaped, and for text that reading an unmarked file would
    change or drop: a carriage return, a byte-order mark, or an id that makes its row look like the
    header.
    """
    return text.str.contains(f"^{_FORMULA}|[\r\ufeff]|^(?:user|item)$")


def header(names: list[str], marked: bool) -> str:
    first = f'"{names[0]}"' if marked else names[0]
    return ",".join([first, *names[1:]]) + "\n"


def is_marked(text: str) -> bool:
    return _MARKED_HEADER.match(text) is not None
