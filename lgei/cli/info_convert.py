"""`lgei info` and `lgei convert`."""

import json
from typing import Annotated, Any, Literal

import typer

from lgei.cli import options

commands = typer.Typer()


@commands.command()
@options.add_reader_options
def info(
    recording: options.Recording,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **reader_options: Any,
) -> None:
    """Print a recording's sensor, frame count, rate and lost packets."""
    from lgei.workflows.info import info

    properties = info(recording, **reader_options)
    if as_json:
        print(json.dumps(properties, indent=2))
        return
    for key, value in properties.items():
        print(f"{key:<14}{'unknown' if value is None else value}")


@commands.command()
@options.add_reader_options
def convert(
    recording: options.Recording,
    output: options.Output,
    format: Annotated[
        Literal["laz", "las", "pcd"], typer.Option(case_sensitive=False, help="The file format.")
    ] = "laz",
    **reader_options: Any,
) -> None:
    """Write each frame as a point file."""
    from lgei.workflows.convert import convert

    paths = convert(recording, output, format, **reader_options)
    print(f"Wrote {len(paths)} frames to {output}")
