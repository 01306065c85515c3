"""Run a command on one recording or on many, and print the result."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer


def run_on_recordings[Result](
    workflow: Callable[..., Result],
    recordings: list[Path],
    output: Path,
    *,
    options: Mapping[str, Any],
    summarize: Callable[[Result], dict[str, Any]],
    describe: Callable[[Result], str],
    scheduler: str | None = None,
) -> None:
    """Write one recording's results into `output`, or several into subdirectories of it.

    Parameters
    ----------
    workflow, recordings, output, options, summarize, scheduler
        See `run_batch`.
    describe : callable
        Maps the result for a single recording to the text to print.
    """
    from lgei.workflows.batch import run_batch

    if len(recordings) == 1 and not scheduler:
        typer.echo(describe(workflow(recording=recordings[0], output=output, **options)))
        typer.echo(f"Open {output / 'report.html'}")
        return
    summary = run_batch(
        workflow, recordings, output, options=options, summarise=summarize, scheduler=scheduler
    )
    print_batch_summary(summary, output)


def print_batch_summary(summary: Any, output: Path) -> None:
    """Print the messages and counts of `run_batch`'s `summary`. Exit with 1 if any job failed."""
    for status, message in zip(summary["status"], summary["message"], strict=True):
        if message:
            typer.echo(f"{'error' if status == 'failed' else 'warning'}: {message}", err=True)
    status_counts = summary["status"].value_counts(sort=False)
    counts = ", ".join(f"{count} {status}" for status, count in status_counts.items())
    typer.echo(f"{counts}; see {output / 'summary.csv'}")
    if "failed" in status_counts:
        raise typer.Exit(1)
