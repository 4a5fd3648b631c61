"""What commands show: remarks and progress on stderr, tables on stdout. Nothing is markup."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from trustmesh import Status

LOG_SECONDS = 5.0
"""Seconds between lines of progress when stderr is not a terminal."""


def say(remark: str) -> None:
    print(remark, file=sys.stderr, flush=True)


class Stage:
    """Shows progress as a bar on a terminal, or else as periodic lines, and then the time taken."""

    def __init__(self, title: str, total: int | None = None) -> None:
        self.seconds = 0.0
        self._title = title
        self._total = total
        self._done = 0
        self._note = ""
        self._started = self._logged = time.monotonic()
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task(title, total=total, note="")

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._bar.stop()
        self.seconds = time.monotonic() - self._started
        if error is None:
            self._log()

    def advance(self, count: int) -> None:
        self.reach(self._done + count)

    def reach(self, done: int) -> None:
        self._done = done
        self.note(f"{done:,}" if self._total is None else f"{done:,} of {self._total:,}")

    def watch(self, status: Status) -> None:
        self.note(f"round {status.rounds}, sweep {status.sweeps}, {status.pending:,} profiles busy")

    def note(self, text: str) -> None:
        self._note = text
        self._bar.update(self._task, completed=self._done, note=text)
        if self._bar.disable and time.monotonic() - self._logged >= LOG_SECONDS:
            self._log()

    def _log(self) -> None:
        self._logged = time.monotonic()
        heading = f"{self._title}: {self._note}" if self._note else self._title
        say(f"{heading} ({self._logged - self._started:.1f} s)")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns are text; the rest are figures, set to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < names else "right")
    for row in rows:
        table.add_row(*row)
    # At the terminal's width, rich would cut figures short to make the table fit.
    Console(width=1_000, markup=False, emoji=False, highlight=False).print(table)


def figure(value: float | None, style: str = ".3f") -> str:
    return "-" if value is None else format(value, style)


def size(count: int | None) -> str:
    return "-" if count is None else f"{count / 2**20:,.1f} MiB"
