"""A file's rows with a column for each role, and the checks and notes that all kinds share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl

from loadgen.data import escaping, limits
from loadgen.data.archives import name_of
from loadgen.data.formats import open_table
from loadgen.data.layout import MOVIELENS_GENRES, Layout, find_layout
from loadgen.data.roles import Kind
from loadgen.data.table import SAMPLE, shown
from loadgen.errors import UserError
from node.wire.limits import MAX_ID

BAD_ID = f"has a control character or over {MAX_ID} characters"

_ODD_IDS = {
    r"^[0-9]+\.0$": "a whole number saved as a decimal",
    r"^[0-9][.,][0-9]+[Ee]\+[0-9]+$": "a long number that a spreadsheet has rounded",
    r"^(?:NULL|null|None|NaN|nan|NA|#?N/A|\\N)$": "a missing value",
    r'^(?:\{"|\["|=")': "a nested value or a formula",
}
_PLAIN_DIGITS = {
    "\N{MINUS SIGN}": "-",
    **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.-"},  # the full-width forms
}


@dataclass
class Rows:
    name: str
    unit: str

    frame: pl.DataFrame
    """`line`, `problem` (null in a good row), and a column for each role: at first, its text."""

    notes: list[str]
    header: Sequence[str] = ()
    skipped: int = 0

    @classmethod
    def read(cls, path: Path, kind: Kind, columns: str | None) -> Self:
        name, table = name_of(path), open_table(path, kind)
        batches = (batch for batch in map(_filled, table.batches) if batch.height)
        top = next(batches, None)
        if top is None:
            if kind.is_named_by(table.names or []):
                return cls(name, table.unit, _empty(kind), [f"{name}: {table.description}"])
            raise UserError(f"{name} is empty")
        sample = top.head(SAMPLE)
        limits.check_shape(name, columns=max(sample["cells"].list.len()))
        try:
            layout = find_layout(sample["cells"].to_list(), table, kind, columns)
        except UserError as error:
            raise UserError(f"{name}: {error}") from error

        notes = [f"{name}: {table.description}"]
        if table.names is None:
            notes[0] += _describe_top(layout, sample["line"].to_list(), table.unit)
        notes.append(layout.describe())
        if unused := layout.unused():
            notes.append(f"not used: {', '.join(unused[:8])}{', …' * (len(unused) > 8)}")
        data: Iterable[pl.DataFrame] = chain([top.slice(layout.start)], batches)
        if table.names is None:
            data = (_check_widths(batch, layout.width) for batch in data)
        frame = pl.concat(_pick(batch, layout) for batch in data)
        if table.exported and table.separator:
            frame = frame.with_columns(escaping.unescape(pl.col(*layout.columns)))
            notes.append("an export: the apostrophes that guard formulas were removed")
        for row in frame.head(1).iter_rows(named=True):
            cells = ", ".join(f"{role} {shown(row[role])}" for role in layout.columns)
            notes.append(f"{table.unit} {row['line']} reads as {cells}")
        rows = cls(name, table.unit, frame, notes, layout.header or ())
        if layout.header and not table.exported:
            names = [pl.col(role) == layout.header[at] for role, at in layout.columns.items()]
            rows.drop(pl.all_horizontal(names), "the header again, as when files are joined")
        return rows

    def flag(self, bad: pl.Expr, cause: str, role: str) -> None:
        """Give bad rows a problem, unless they have one. `{}` in `cause` is the role's text."""
        found = self.frame.select(bad.fill_null(False) & pl.col("problem").is_null()).to_series()
        if found.any():
            # Only the earliest problem is ever shown, so one wording serves every row.
            value = self.frame[role][int(found.arg_true()[0])]
            text = shown(value) if isinstance(value, str) else repr(value).removesuffix(".0")
            message = pl.lit(cause.replace("{}", text))
            problem = pl.when(found).then(message).otherwise("problem")
            self.frame = self.frame.with_columns(problem=problem)

    def check_ids(self, *roles: str) -> None:
        for role in roles:
            self.flag(pl.col(role) == "", f"the {role} is missing", role)
            self.flag(is_bad_id(pl.col(role)), f"the {role} {{}} {BAD_ID}", role)
            self._note_odd_ids(role)

    def parse_numbers(self, role: str, optional: bool = False) -> None:
        """Turn a role's text into finite numbers, or null where it is optional and missing."""
        text = self.frame[role]
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.has_nulls():
            text = text.str.strip_chars().str.replace_many(_PLAIN_DIGITS)
            numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            if (numbers.is_not_null() & text.str.contains(",", literal=True)).any():
                self.notes.append(f"a comma in a {role} is a decimal point")
        if not optional:
            self.flag(pl.lit(text == ""), f"the {role} is missing", role)
        unusable = (text != "") & ~numbers.is_finite().fill_null(False)
        self.flag(pl.lit(unusable), f"the {role} {{}} is not a finite number", role)
        self.frame = self.frame.with_columns(numbers)

    def drop_bad(self, skip_bad_rows: bool) -> None:
        bad = self.frame.filter(pl.col("problem").is_not_null())
        if bad.is_empty():
            return
        first = f"{self.unit} {bad['line'][0]}: {bad['problem'][0]}"
        count = counted(bad.height, "bad row")
        if bad.height == self.frame.height:
            raise UserError(f"{self.name}, {first}; no row is usable with {self.notes[1]}")
        if not skip_bad_rows:
            raise UserError(f"{self.name}, {first}; --skip-bad-rows would drop {count}")
        self.frame = self.frame.filter(pl.col("problem").is_null())
        self.skipped = bad.height
        self.notes.append(f"{count} skipped; the first is {first}")

    def drop(self, unwanted: pl.Expr, reason: str) -> int:
        """Leave out rows that are valid but redundant, and note how many."""
        found = self.frame.select(unwanted.fill_null(False)).to_series()
        if dropped := int(found.sum()):
            self.frame = self.frame.filter(~found)
            self.notes.append(f"{counted(dropped, 'row')} left out: {reason}")
        return dropped

    def repeated(self, *key: str) -> pl.DataFrame:
        """The rows whose key occurs more than once, in order."""
        # Hashes narrow the search at a fraction of the time and memory that text would take.
        hashes = self.frame.select(key).hash_rows()
        ordered = hashes.sort()
        repeated_hashes = ordered.filter(ordered == ordered.shift())
        rows = self.frame.filter(hashes.is_in(repeated_hashes.implode()))
        return rows.filter(pl.len().over(key) > 1)

    def keep_last(self, repeated: pl.DataFrame, key: list[str], reason: str) -> int:
        """Of the `repeated` rows with one key, keep the last in their given order."""
        superseded = repeated.filter(~pl.struct(key).is_last_distinct())["line"]
        return self.drop(pl.col("line").is_in(superseded.implode()), reason)

    def _note_odd_ids(self, role: str) -> None:
        ids = self.frame[role]
        odd = ids.filter(ids.str.contains("|".join(_ODD_IDS)))
        for pattern, likeness in _ODD_IDS.items():
            for first in odd.filter(odd.str.contains(pattern)).head(1):
                self.notes.append(
                    f"the {role} {shown(first)} looks like {likeness}; ids are kept exactly"
                )
        if (accented := ids.filter(ids.str.len_bytes() > ids.str.len_chars())).is_empty():
            return
        if loose := accented.filter(accented != accented.str.normalize("NFC")).head(1).to_list():
            self.notes.append(
                f"the {role} {loose[0]!a} is not in Unicode's composed form; ids are kept exactly, "
                "so it differs from one that looks the same"
            )

    @property
    def reading(self) -> str:
        return "\n  ".join(self.notes)


def is_bad_id(text: pl.Expr) -> pl.Expr:
    return (text.str.len_chars() > MAX_ID) | text.str.contains(r"\p{Cc}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _filled(batch: pl.DataFrame) -> pl.DataFrame:
    cells = pl.col("cells")
    if (batch["cells"].list.first() != "").all():
        return batch
    return batch.filter((cells.list.join("") != "") | pl.col("problem").is_not_null())


def _empty(kind: Kind) -> pl.DataFrame:
    texts = dict.fromkeys(("problem", *kind.required), pl.String)
    return pl.DataFrame(schema={"line": pl.UInt32, **texts})


def _pick(batch: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    cells = pl.col("cells")
    roles = {
        role: cells.list.get(at, null_on_oob=True).fill_null("")
        for role, at in layout.columns.items()
    }
    if layout.genre_flags:
        flags = enumerate(MOVIELENS_GENRES, layout.width - len(MOVIELENS_GENRES))
        genres = [
            pl.when(cells.list.get(at, null_on_oob=True) == "1").then(pl.lit(genre))
            for at, genre in flags
        ]
        roles["categories"] = pl.concat_str(genres, separator="|", ignore_nulls=True)
    return batch.select("line", "problem", **roles)


def _check_widths(batch: pl.DataFrame, width: int) -> pl.DataFrame:
    """Flag rows that are too wide or have no separator. A row may omit its last cells."""
    if (batch["cells"].list.len() == width).all():
        return batch
    cells = pl.col("cells").list
    long = f"it has more than {width} fields (quote a value that holds the separator)"
    return batch.with_columns(
        pl.coalesce(
            "problem",
            pl.when(cells.slice(width).list.join("") != "").then(pl.lit(long)),
            pl.when((cells.len() == 1) & (width > 1)).then(
                pl.lit(f"it has one field, not {width}")
            ),
        )
    )


def _describe_top(layout: Layout, lines: list[int], unit: str) -> str:
    titles = layout.start - (layout.header is not None)
    header = f"header on {unit} {lines[titles]}" if layout.header else "no header"
    return f", {header}" + (f", {counted(titles, f'title {unit}')} passed over" if titles else "")
