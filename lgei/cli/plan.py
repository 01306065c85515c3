"""`lgei plan`."""

from typing import Annotated

import typer
from typer import Option

from lgei.cli import options

commands = typer.Typer()


@commands.command()
def plan(
    output: options.Output,
    sensor: Annotated[str | None, Option(help="The sensor's model, such as VLP-16.")] = None,
    calibration: options.Calibration = None,
    people: Annotated[int, Option(help="How many are to be told apart.")] = 5,
    distance: Annotated[list[float] | None, Option(help="Metres. Repeat for each to try.")] = None,
    height: Annotated[list[float] | None, Option(help="Metres. Repeat likewise.")] = None,
    tilt: Annotated[list[float] | None, Option(help="Degrees of dip. Repeat likewise.")] = None,
    rate: Annotated[float, Option(help="Turns a second, from 5 to 20.")] = 10,
    target: Annotated[float, Option(help="The least accuracy that counts as usable.")] = 0.9,
    casts: Annotated[int | None, Option(help="Random groups: 5, or 3 with over 16 beams.")] = None,
    seed: Annotated[int, Option(help="Chooses the groups.")] = 0,
    scheduler: options.Scheduler = None,
) -> None:
    """Find out, in simulation, where to mount a sensor.

    Writes plan.csv and report.html.
    """
    from lgei.workflows.plan import plan

    result = plan(
        sensor,
        output,
        calibration=calibration,
        rate=rate,
        people=people,
        distances=distance or (),
        heights=height or (),
        tilts=tilt or (),
        casts=casts,
        seed=seed,
        target=target,
        scheduler=scheduler,
    )
    print(f"{result}\nOpen {output / 'report.html'}")
