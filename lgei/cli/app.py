"""The `lgei` command."""

import atexit
import gc
import logging
import signal
import sys
import warnings
from typing import Annotated

import typer

from lgei.cli import (
    activities,
    evaluate,
    identity,
    info_convert,
    live,
    plan,
    reidentify,
    simulate,
    track,
    train,
)
from lgei.core.errors import LgeiError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    info_convert,
    track,
    identity,
    reidentify,
    evaluate,
    train,
    activities,
    live,
    simulate,
    plan,
):
    app.add_typer(group.commands)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"lgei {version('lgei')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Recognise people and their actions in a fixed lidar's recordings."""


def main() -> None:
    """Run the command line, and print an expected failure as one line."""
    # Garbage collection of numba's objects, on import and at exit, takes a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_: f"warning: {message}\n"
    logger = logging.getLogger("lgei")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.getLogger("distributed.client").disabled = True  # Its tracebacks repeat our errors.
    # By default SIGTERM ends Python without cleanup, which would leave staged outputs behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A name or a path that the terminal cannot encode must not fail a finished command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except LgeiError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {prefix}{error.strerror or error}")
    except MemoryError:
        sys.exit("error: out of memory; try a shorter recording, or fewer processes (LGEI_JOBS=1)")
