"""`lgei train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from lgei.cli import options
from lgei.cli.evaluate import DATASET_HELP

commands = Typer()


@commands.command()
@options.add_reader_options
def train(
    dataset: Annotated[Path, Argument(metavar="DATASET", help=DATASET_HELP)],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Such as weights.npz.")],
    intensity: Annotated[
        bool, Option("--intensity", help="Also use reflectance, which follows clothing.")
    ] = False,
    **reader_options: Any,
) -> None:
    """Adapt the identity model to a data set's training subjects.

    Pass the result to other commands with --weights.
    """
    from lgei.workflows.train import train

    result = train(dataset, output, intensity=intensity, **reader_options)
    print(f"{result}\nWrote {output}; use it with --weights.")
