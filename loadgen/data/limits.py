"""Limits on input files. Past one comes a refusal that names it."""

MAX_BYTES = 4 * 2**30
"""Bytes in a file, and in what it inflates to. Ten million ratings take about 250 MB."""

MAX_ROWS = 200_000_000
"""Rows in a table. This bounds formats, such as Parquet, whose size says little about rows."""

MAX_LAYERS = 4
"""Archives and compressions around one table; a .tar.gz has two."""
