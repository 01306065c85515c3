"""`lgei simulate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lgei.cli import options

commands = typer.Typer()


@commands.command()
def simulate(
    output: options.Output,
    scenario: Annotated[
        Path | None,
        Option(help="A TOML file, or an example such as doorway. Default: three people at 6 m."),
    ] = None,
    seed: Annotated[int, Option(help="Selects the people.")] = 0,
    segment: Annotated[int, Option(help="Selects a sequence of the same people.")] = 1,
    people: Annotated[int | None, Option(help="Number of walking people.")] = None,
    seconds: Annotated[float | None, Option(help="Duration.")] = None,
    only: Annotated[
        str | None, Option(metavar="NAME", help="One person, such as P2, walks alone.")
    ] = None,
    gestures: Annotated[bool, Option("--gestures", help="People stop to wave and so on.")] = False,
    sensor: Annotated[str | None, Option(help="The sensor's model.")] = None,
    calibration: options.Calibration = None,
    distance: Annotated[float | None, Option(help="Metres to the centre of the area.")] = None,
    height: Annotated[float | None, Option(help="Metres above the ground.")] = None,
    tilt: Annotated[float | None, Option(help="Downward tilt in degrees.")] = None,
    rate: Annotated[float | None, Option(help="Frames per second, from 5 to 20.")] = None,
    roll: Annotated[float | None, Option(help="Roll in degrees; 180 is inverted.")] = None,
    precipitation: Annotated[
        float | None, Option(help="Fraction of firings that end on a drop.")
    ] = None,
) -> None:
    """Simulate a recording of people walking.

    Writes capture.pcap and calibration.yaml (or point_frames/), and the ground truth as CSV.
    """
    from lgei.workflows.simulate import CAPTURE_NAME, POINT_DIRECTORY_NAME, simulate_recording

    truth = simulate_recording(
        output,
        scenario,
        seed=seed,
        segment=segment,
        people=people,
        seconds=seconds,
        only=only,
        gestures=gestures,
        sensor=sensor,
        calibration=calibration,
        distance=distance,
        height=height,
        tilt=tilt,
        rate=rate,
        roll=roll,
        precipitation=precipitation,
    )
    names = ", ".join(truth["person"].unique())
    summary = f"{truth['frame'].nunique()} frames of {names}" if names else "a scene without people"
    name = CAPTURE_NAME if (output / CAPTURE_NAME).exists() else POINT_DIRECTORY_NAME
    print(f"Simulated {summary}: {output / name}")
