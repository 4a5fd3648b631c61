"""The `loadgen` entry point: the table of commands, and how a failure is shown."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

import typer

from loadgen.errors import UserError
from trustmesh.errors import Error

COMMANDS = {
    "up": "Run a local cluster of processes until Ctrl-C.",
    "describe": "Show how a file or data set is read, and what it holds.",
    "load": "Send ratings, links and items to a cluster.",
    "export": "Write a cluster's data to files that restore it.",
    "status": "Show a cluster's nodes and what they hold.",
    "reset": "Empty a cluster.",
    "retire": "Move a node's partitions away for good.",
    "evaluate": "Hide some ratings, and measure how well a cluster predicts them.",
    "compare": "Score every method that the thesis describes on one split, in memory.",
    "reproduce": "Repeat the thesis's experiments, and draw its figures.",
    "ablate": "Show what each part of blend adds, in memory.",
    "attack": "Inject fake profiles, in memory, and measure how far each method moves.",
    "bench": "Measure speed and memory, beside the central libraries.",
    "simulate": "Simulate agents who buy what their friends recommend.",
}
"""Each is the function `command` of `loadgen.commands.<name>`."""


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    arguments = list(arguments) or ["--help"]
    try:
        return _app(arguments[0])(arguments, prog_name="loadgen", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        return _fail("stopped; nothing was changed")
    except (UserError, Error) as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def main() -> None:
    signal.signal(signal.SIGTERM, _unwind)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _unwind)
    sys.exit(run(sys.argv[1:]))


def _app(chosen: str) -> typer.Typer:
    """Only the chosen command is imported: the rest would add seconds to every start."""
    app = typer.Typer(
        help="Load, run and measure a trustmesh cluster.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        if name == chosen:
            command = import_module(f"loadgen.commands.{name}").command
            app.command(name, help=command.__doc__ or summary)(command)
        else:
            app.command(name, short_help=summary)(lambda: None)
    return app


def _fail(message: str, code: int = 1) -> int:
    print("loadgen:", " ".join(message.splitlines()), file=sys.stderr)
    return code


def _unwind(number: int, _: FrameType | None) -> None:
    """Leave through every `finally`, as Ctrl-C does, so that child processes are stopped."""
    raise SystemExit(128 + number)
