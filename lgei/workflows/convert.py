"""`lgei convert`: write one point file per frame."""

from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lgei.core.errors import FileError, LgeiError
from lgei.core.frame import ZERO_VECTOR
from lgei.io.atomic_write import atomic_directory
from lgei.io.open_recording import open_recording
from lgei.io.pointcloud.directory import read_point_cloud
from lgei.io.pointcloud.filename_timestamps import format_frame_name
from lgei.io.pointcloud.las import write_las
from lgei.io.pointcloud.pcd import write_pcd

_FORMATS = ("laz", "las", "pcd")


def convert(
    recording: str | PathLike[str],
    output: str | PathLike[str],
    format: str = "laz",
    **reader_options: Any,
) -> list[Path]:
    """Write each frame of a recording to a point file, whose name holds its index and time.

    Parameters
    ----------
    recording : path
        A capture, a bag, or point files.
    output : path
        The output directory. It must not hold another recording's frames. The files show
        people, so only their owner can read them.
    format : {"laz", "las", "pcd"}
        The output format.
    **reader_options
        Passed to `open_recording`.

    Returns
    -------
    list of Path
        The files, in frame order.
    """
    output, suffix = Path(output), format.lower().lstrip(".")
    if suffix not in _FORMATS:
        raise LgeiError(f"cannot write {format!r}; choose from {', '.join(_FORMATS)}")
    frames = open_recording(recording, **reader_options)
    origin = ZERO_VECTOR
    if suffix == "pcd":
        with suppress(FileError):  # Points can be converted without the sensor's position.
            origin = frames.origin
    write_frame = partial(write_pcd, origin=origin) if suffix == "pcd" else write_las
    names = []
    with atomic_directory(output, private=True) as temporary_directory:
        for frame in frames:
            names.append(f"{format_frame_name(frame)}.{suffix}")
            write_frame(frame, temporary_directory / names[-1])
        # Another recording's frames would be overwritten, or read back as part of this one.
        for existing_path in sorted(output.glob(f"*[0-9]*.{suffix}")):
            new_path = temporary_directory / existing_path.name
            if new_path.exists() and np.array_equal(
                read_point_cloud(existing_path).xyz, read_point_cloud(new_path).xyz
            ):
                continue
            reason = f"holds other frames, such as {existing_path.name}; use an empty directory"
            raise FileError(output, reason)
    return [output / name for name in names]
