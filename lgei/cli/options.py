"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Recording = Annotated[
    Path, Argument(metavar="REC", help="A capture, a bag, or a directory of point files.")
]
Recordings = Annotated[
    list[Path], Argument(metavar="REC...", help="Captures, bags, or directories of point files.")
]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="Created if missing.")]
Calibration = Annotated[Path | None, Option(help="The sensor's ROS YAML or db.xml file.")]
Segmented = Annotated[
    bool, Option("--segmented", help="Each frame already holds one segmented person.")
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="An identity model from `lgei train`.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work, and the data, to this Dask cluster.")
]

# Keyword arguments of `lgei.open_recording`.
_READER_OPTIONS = {
    "sensor": Annotated[str | None, Option(help="The sensor's model, if the file omits it.")],
    "calibration": Calibration,
    "rate": Annotated[float | None, Option(help="Frames per second, if the file omits it.")],
    "source": Annotated[str | None, Option(help="The sensor or topic, if the file has several.")],
    "origin": Annotated[
        str | None, Option(metavar="X,Y,Z", help="The sensor's position, if the file omits it.")
    ],
    "up": Annotated[
        str | None, Option(metavar="AXIS", help="The vertical, such as -z, if it is not inferred.")
    ],
}


def add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Declare the options of the recording reader on `command`.

    Parameters
    ----------
    command : callable
        A typer command that ends in ``**reader_options``, which receives the options that the
        user gave.

    Returns
    -------
    callable
        The command, with a signature in which typer finds each option.
    """

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        omitted = {name for name in _READER_OPTIONS if arguments[name] is None}
        command(**{name: value for name, value in arguments.items() if name not in omitted})

    *parameters, _ = inspect.signature(command).parameters.values()
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READER_OPTIONS.items()
    ]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
