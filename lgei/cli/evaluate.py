"""`lgei evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from lgei.cli import options

commands = typer.Typer()

DATASET_HELP = "An LReID or SUSTech1K directory, or a CSV file of subject, recording and role."
METHOD_HELP = "ours, committee (the paper's), lgei (nearest neighbour) or height."


@commands.command()
@options.add_reader_options
def evaluate(
    dataset: Annotated[Path, Argument(metavar="DATASET", help=DATASET_HELP)],
    output: options.Output,
    method: Annotated[str, Option(metavar="NAME", help=METHOD_HELP)] = "ours",
    weights: options.Weights = None,
    **reader_options: Any,
) -> None:
    """Score a recognition method on a labelled gait data set.

    Writes scores.csv, metrics.csv and report.html.
    """
    from lgei.workflows.evaluate import evaluate

    result = evaluate(dataset, output, method=method, weights=weights, **reader_options)
    print(f"{result}\nOpen {output / 'report.html'}")
