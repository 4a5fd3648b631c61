"""Decide from the top of a table where its data starts and what each column holds.

The rule throughout: a row is passed over only on evidence that it is not data, and a choice
between two readings goes to the user.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from loadgen.data.roles import EVENTS, ITEMS, LINKS, RATINGS, Kind
from loadgen.data.table import Table, shown
from loadgen.errors import UserError

Row = list[str]

MOVIELENS_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery"),
    *("Romance", "Sci-Fi", "Thriller", "War", "Western"),
)
"""MovieLens 100K's u.item has five columns, then a flag for each of these."""

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_STARS = re.compile(r"(\d|10)([.,]\d+)?")
_VALUE = re.compile(
    r"(?s)\D*\d.*|[+-]?(nan|inf|infinity)|true|false|null|none|#?n/?a|#.*!", re.IGNORECASE
)
_DATE = re.compile(r"\d+[-/. ]\w+[-/. ]\d+|\w+ \d+, \d{4}")
_EPOCH = re.compile(r"\d{9,10}(\.\d+)?|\d{12,13}")
"""Seconds or milliseconds since 1970."""
_IGNORED = ("", "-", "_")


@dataclass(frozen=True)
class Layout:
    start: int
    """How many rows of the sample come before the data."""

    header: Row | None
    width: int

    columns: dict[str, int]
    """The position of each role that the table has."""

    genre_flags: bool = False

    def describe(self) -> str:
        return ", ".join(f"{role} = {self._column(at)}" for role, at in self.columns.items())

    def unused(self) -> list[str]:
        width = self.width - len(MOVIELENS_GENRES) * self.genre_flags
        return [self._column(at) for at in range(width) if at not in self.columns.values()]

    def _column(self, at: int) -> str:
        return f"column {at + 1}" + (f" {shown(self.header[at])}" if self.header else "")


def find_layout(sample: list[Row], table: Table, kind: Kind, asked: str | None) -> Layout:
    """`sample` is the first rows that are not blank, and `asked` is the text of --columns."""
    entries = [entry.strip() for entry in asked.split(",")] if asked else []
    start, header = (0, table.names) if table.names is not None else _top(sample, kind, entries)
    data = sample[start:]
    if header and not header[-1] and _mostly(_NUMBER, _column(data, len(header) - 1)):
        header = header[:-1]  # a final separator must not hide that 4,5 became two fields
    # Between commas, the extra field could as well be the decimals of a rating.
    if header and table.separator != "," and _has_row_numbers(header, data):
        header = ["", *header]
    if kind is RATINGS and header and not entries and _is_matrix(header, data):
        raise UserError(
            "it seems to have a column for each item, but needs a row for each rating: user, item, "
            "rating. If it has that, give --columns user,item,rating"
        )
    width = len(header) if header else _usual_width(data)
    flags = kind is ITEMS and header is None and _has_genre_flags(data)
    if entries and not any("=" in entry for entry in entries):
        columns = _listed(entries, header or [], kind)
    else:
        chosen = _assigned(entries, header or [], kind)
        found = (
            _by_name(header, kind, chosen) if header else _by_position(data, width, kind, chosen)
        )
        columns = {role: at for role, at in found.items() if at is not None}
    for role in kind.required:
        if columns.get(role, width) >= width:
            seen = ", ".join(map(shown, (header or data[0])[:12]))
            other = "; a file with no ratings is read with --events" * (role == "rating")
            raise UserError(f"no column for the {role} among {seen}; {_advice(kind)}{other}")
    if len(set(columns.values())) < len(columns) or max(columns.values()) >= width:
        raise UserError(f"--columns must give each role its own column, of the {width} there are")
    if kind is ITEMS and len(columns) == 1 and not flags:
        seen = ", ".join(map(shown, (header or data[0])[:12]))
        raise UserError(f"no column for the title or categories among {seen}; {_advice(kind)}")
    return Layout(start, header, width, columns, flags)


def _top(sample: list[Row], kind: Kind, entries: list[str]) -> tuple[int, Row | None]:
    """Where the data starts, and the header if there is one."""
    given = {entry.rpartition("=")[2].strip().casefold() for entry in entries}
    given = {name for name in given - {*_IGNORED, *kind.roles} if not name.isdecimal()}
    width = _usual_width(sample)
    for at, row in enumerate(sample):
        named = (given and given <= {cell.casefold() for cell in row}) or kind.is_named_by(row)
        if named and len(row) >= min(width, 2):
            # If rows of data stand above this header, as after joining two files, they must not be
            # skipped as title lines.
            alike = [one for one in sample[:at] if len(one) == len(row) > 2 and all(one)]
            if not any(_NUMBER.fullmatch(one[-1]) for one in alike):
                return at + 1, row
    for at, row in enumerate(sample):
        filled = sum(map(bool, row))
        comment = row[0].startswith(("#", "%")) and (len(row) != width or row[0] in "#%")
        if not comment and filled >= min(width, 2):
            return (at + 1, row) if _is_header(row, sample[at + 1 :], kind) else (at, None)
    return 0, None


def _is_header(row: Row, below: list[Row], kind: Kind) -> bool:
    """Whether a row that does not name every required column is a header all the same."""
    columns = [_column(below, at) for at in range(len(row))]
    required = len(kind.required)
    recurs = any(cell in column for cell, column in zip(row, columns, strict=True))
    if recurs or any(map(_NUMBER.fullmatch, row)) or not all(row[1:required]):
        return False
    numeric = [_mostly(_NUMBER, column) for column in columns]
    if all(numeric[:required]) and len(row) >= required:
        return True
    known = any(kind.candidates(role, row) for role in kind.roles)
    return (known or any(numeric)) and not any(map(_VALUE.fullmatch, row))


def _listed(entries: list[str], header: Row, kind: Kind) -> dict[str, int]:
    """Roles in the file's order (item,user,-,rating), or column names in the roles' order."""
    roles = ["time" if entry == "timestamp" else entry for entry in entries]
    used = [role for role in roles if role not in _IGNORED]
    if set(used) <= set(kind.roles) and len(set(used)) == len(used):
        return {role: at for at, role in enumerate(roles) if role in used}
    if len(entries) > len(kind.roles):
        raise UserError(f"--columns takes each of {', '.join(kind.roles)} once, and - for others")
    return {role: _locate(entry, header) for role, entry in zip(kind.roles, entries, strict=False)}


def _assigned(entries: list[str], header: Row, kind: Kind) -> dict[str, int | None]:
    chosen: dict[str, int | None] = {}
    for entry in entries:
        role, equals, column = (part.strip() for part in entry.partition("="))
        if role not in kind.roles or not equals:
            roles = ", ".join(kind.roles)
            raise UserError(f"--columns has {shown(entry)}, not ROLE=COLUMN with one of {roles}")
        chosen[role] = None if column in _IGNORED else _locate(column, header)
    return chosen


def _locate(column: str, header: Row) -> int:
    names = [name.strip().casefold() for name in header]
    if names.count(column.casefold()) == 1:
        return names.index(column.casefold())
    if column.isdecimal() and len(column) < 9 and int(column) > 0:
        return int(column) - 1
    seen = ", ".join(map(shown, header[:12])) or "none, so count columns from 1"
    raise UserError(f"--columns has {shown(column)}, which is not one column's name; names: {seen}")


def _by_name(header: Row, kind: Kind, chosen: dict[str, int | None]) -> dict[str, int | None]:
    columns = dict(chosen)
    for role in kind.roles:
        free = ["" if at in columns.values() else name for at, name in enumerate(header)]
        found = [] if role in chosen else kind.candidates(role, free)
        if len(found) > 1:
            rivals = " or ".join(shown(header[at]) for at in found)
            raise UserError(f"the {role} could be {rivals}; choose with --columns {role}=NAME")
        if found:
            columns[role] = found[0]
    # Unknown names fall back on the usual order, if the known ones keep it and none is left over.
    usual = list(kind.roles) if kind is ITEMS else kind.required
    missing = {
        role: at for at, role in enumerate(usual) if role not in columns and at < len(header)
    }
    unknown = [at for at, name in enumerate(header) if name and at not in columns.values()]
    other_kind = any(other.is_named_by(header) for other in (RATINGS, LINKS))
    if unknown == list(missing.values()) and not other_kind and missing.keys() & kind.required:
        columns.update(missing)
    return {role: columns[role] for role in kind.roles if role in columns}


def _by_position(
    data: list[Row], width: int, kind: Kind, chosen: dict[str, int | None]
) -> dict[str, int | None]:
    second, third, fourth = (_column(data, at) if at < width else [] for at in (1, 2, 3))
    extra = {}
    if kind is RATINGS and _mostly(_NUMBER, fourth):
        numbers = [float(cell.replace(",", ".")) for cell in fourth if _NUMBER.fullmatch(cell)]
        if not 0 < max(numbers) <= 10:
            extra = {"time": 3}
        elif not chosen:
            raise UserError(
                f"there is no header, and column 4 ({shown(fourth[0])}) could be the rating, its "
                f"decimals or a time; {_advice(kind)}"
            )
    elif kind is RATINGS and fourth and _DATE.match(fourth[0]):
        extra = {"time": 3}
    elif kind is EVENTS:
        extra = _event_columns(data, width, chosen)
    elif kind is LINKS and _mostly(_NUMBER, third):
        extra = {"weight": 2}
    elif kind is ITEMS and width > 1:
        if _mostly(_NUMBER, second) and not chosen:
            raise UserError("column 2 holds numbers; add a header, such as item,year,title")
        extra = {"title": 1}
        if width == 3 and not _mostly(_NUMBER, third):
            extra["categories"] = 2
    required = {role: at for at, role in enumerate(kind.required)}
    unclaimed = {role: at for role, at in extra.items() if at not in chosen.values()}
    return {**required, **unclaimed, **chosen}


def _event_columns(data: list[Row], width: int, chosen: dict[str, int | None]) -> dict[str, int]:
    """With no header, dates are the time and words are the type. Other numbers are ambiguous."""
    columns: dict[str, int] = {}
    for at in range(2, width):
        if at not in chosen.values() and (cells := _column(data, at)):
            timed = _mostly(_EPOCH, cells) or _DATE.match(cells[0])
            role = "time" if timed else "type"
            if role in chosen:
                continue
            if role in columns or (not timed and _mostly(_VALUE, cells)):
                raise UserError(
                    f"there is no header to say what column {at + 1} ({shown(cells[0])}) holds; "
                    f"{_advice(EVENTS)}"
                )
            columns[role] = at
    return columns


def _has_row_numbers(header: Row, data: list[Row]) -> bool:
    """R numbers the rows in a first column that has no name, not even an empty one."""
    if len(data) < 2 or any(len(row) != len(header) + 1 or not row[-1] for row in data):
        return False
    return any(all(row[0] == str(n) for n, row in enumerate(data, first)) for first in (0, 1))


def _is_matrix(header: Row, data: list[Row]) -> bool:
    """Whether each user has one row, and the column after holds ratings under no known name."""
    if RATINGS.candidates("item", header) or RATINGS.candidates("rating", header):
        return False
    users, second = _column(data, 0), _column(data, 1)
    return 1 < len(users) == len(set(users)) and _mostly(_STARS, second)


def _has_genre_flags(data: list[Row]) -> bool:
    return all(len(row) == 5 + len(MOVIELENS_GENRES) and {*row[5:]} <= {"0", "1"} for row in data)


def _usual_width(rows: list[Row]) -> int:
    """In a tie the later row wins, since titles come first."""
    return max(Counter(len(row) for row in reversed(rows)).most_common(1), default=(0, 0))[0]


def _column(rows: list[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at]]


def _mostly(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _advice(kind: Kind) -> str:
    usual = ",".join(kind.required)
    if kind is RATINGS:
        return f"say what the columns hold, as in --columns {usual},- or --columns rating=NAME"
    if kind is EVENTS:
        return "say what the columns hold, as in --columns user,item,type,time,value or item=NAME"
    usual += ",title" if kind is ITEMS else ""
    return f"give the file a header that includes {usual}, or --columns"
