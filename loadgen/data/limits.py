"""Limits on input files. A file that exceeds one is refused, with a message that names it."""

from loadgen.errors import UserError

MAX_BYTES = 2 * 2**30
"""Bytes in a file, and in what it inflates to. Ten million ratings take about 250 MB."""

MAX_INFLATION = 200
"""The largest allowed ratio of inflated to packed size. Ratings compress about tenfold at most."""

FREE_INFLATION = 2**25
"""Any file may inflate to this many bytes, whatever the ratio."""

MAX_LAYERS = 4
"""Archives and compressions around one table; a .tar.gz has two."""

MAX_ROWS = 100_000_000
MAX_COLUMNS = 1_000

MAX_LINE = 2**20
"""Characters in one line of separated text."""

MAX_SHEET_CELLS = 100_000_000
"""Cells up to a sheet's last row and column. The reader sets memory aside for each, even empty."""


def check_bytes(name: str, size: int, packed: int | None = None) -> None:
    """Check `size` against the limits. `packed` is the compressed size, if it was compressed."""
    if size > MAX_BYTES:
        raise UserError(f"{name} holds over {MAX_BYTES:,} bytes, the limit; load it in parts")
    if packed is not None and size > max(FREE_INFLATION, MAX_INFLATION * packed):
        raise UserError(
            f"{name} inflates to over {MAX_INFLATION} times its size, the limit; "
            "give it uncompressed"
        )


def check_shape(name: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{name} has over {MAX_ROWS:,} rows, the limit; load it in parts")
    if columns > MAX_COLUMNS:
        raise UserError(f"{name} has over {MAX_COLUMNS:,} columns, the limit")
