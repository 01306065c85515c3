"""`lgei reidentify`."""

from typing import Any

import typer

from lgei.cli import batch, options

commands = typer.Typer()


@commands.command()
@options.add_reader_options
def reidentify(
    recordings: options.Recordings,
    output: options.Output,
    weights: options.Weights = None,
    segmented: options.Segmented = False,
    scheduler: options.Scheduler = None,
    **reader_options: Any,
) -> None:
    """Give all the tracks of a person one anonymous number, without a gallery.

    Writes subjects.csv, and all that `track` writes. Gait is biometric data: ask for consent.
    """
    from lgei.workflows.reidentify import describe_reidentification, reidentify

    result = reidentify(
        recordings,
        output,
        weights=weights,
        scheduler=scheduler,
        segmented=segmented,
        **reader_options,
    )
    typer.echo(describe_reidentification(result))
    typer.echo(f"Open {output / 'report.html'}")
    if result.summary is not None:
        batch.print_batch_summary(result.summary, output)
