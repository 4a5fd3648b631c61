"""Limits on input files. Past one comes a refusal that names it."""

from loadgen.errors import UserError

MAX_BYTES = 2 * 2**30
"""Bytes in a file, and in what it inflates to. Ten million ratings take about 250 MB."""

MAX_ROWS = 100_000_000
"""Rows in a table. This bounds formats, such as Parquet, whose size says little about rows."""

MAX_COLUMNS = 1_000

MAX_LAYERS = 4
"""Archives and compressions around one table; a .tar.gz has two."""


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{name} holds over {MAX_BYTES:,} bytes, the limit; load it in parts")


def check_shape(name: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{name} has over {MAX_ROWS:,} rows, the limit; load it in parts")
    if columns > MAX_COLUMNS:
        raise UserError(f"{name} has over {MAX_COLUMNS:,} columns, the limit")
