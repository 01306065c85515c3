"""Frame times from a timestamps.txt or times.txt, as KITTI and many exporters write them."""

import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.core.errors import FileError
from lgei.io.delimited_text import open_text
from lgei.io.pointcloud.filename_timestamps import STEP_LIMITS_S

MAX_FILE_SIZE = 100_000_000  # Three million frames.
_MAX_STEP_S = 0.9  # A step of 1 is a frame counter.
_FILE_NAMES = ("timestamps.txt", "times.txt")
_KITTI_DIRECTORIES = ("data", "velodyne")  # Their timestamp file is in the parent directory.
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?")
_NUMBER = r"\d+(?:\.\d+|,\d{1,9})?(?:[eE][-+]?\d+)?"
_SECONDS_NANOSECONDS = re.compile(r"(\d{10})[-_ \t;]+(\d{1,9})|(\d{10}),\s+(\d{1,9})")
_TIME_WITH_LABEL = re.compile(rf"({_NUMBER})|[^\s,;]+[\s,;]+({_NUMBER})|({_NUMBER})[\s,;]+\S+")


def find_timestamp_file(frame_directory: Path, recording_path: Path) -> Path | None:
    """Return the timestamp file of the frames in `frame_directory`, if there is one.

    The parent directory is also searched if it is `recording_path`, or has KITTI's layout.
    """
    directories = [frame_directory]
    if frame_directory != recording_path or frame_directory.resolve().name in _KITTI_DIRECTORIES:
        directories.append(frame_directory.resolve().parent)
    paths = (path for directory in directories for path in sorted(directory.glob("[tT]*")))
    return next((path for path in paths if path.name.lower() in _FILE_NAMES), None)


def read_timestamp_file(path: Path, frame_count: int) -> FloatArray:
    """Read one time per line: a date and time, or a number in s, ms, µs or ns.

    Parameters
    ----------
    path : Path
        The file. It may have a header, and each time may have an index or a file name beside it.
    frame_count : int
        The number of point files.

    Returns
    -------
    ndarray of shape (frame_count,)
        Increasing seconds. A date without a time zone is taken as UTC.
    """
    advice = "correct it, or give --rate"
    if path.stat().st_size > MAX_FILE_SIZE:
        raise FileError(path, f"is over {MAX_FILE_SIZE:,} bytes; {advice}")
    values: list[float] = []
    with open_text(path) as file:
        for line_number, line in enumerate(file, 1):
            text = line.replace('"', "").strip(" \t\r\n,;")
            try:
                values.append(_parse_time(text))
            except ValueError:
                if values and text and not text.startswith("#"):
                    reason = f"line {line_number}: {text[:40]!r} is not a time"
                    raise FileError(path, f"{reason}; {advice}") from None
    if len(values) != frame_count:
        raise FileError(path, f"has {len(values)} times for {frame_count} point files; {advice}")
    steps = np.diff(values)
    if not np.all(steps > 0):
        raise FileError(path, f"time {np.argmin(steps > 0) + 2} does not increase; {advice}")
    for unit_s in (1, 1e-3, 1e-6, 1e-9):
        if STEP_LIMITS_S[0] <= np.median(steps) * unit_s < _MAX_STEP_S:
            return np.array(values) * unit_s
    raise FileError(path, f"its median step, {np.median(steps):g}, is no frame period; {advice}")


def _parse_time(text: str) -> float:
    if match := _DATE_TIME.search(text):
        time = datetime.fromisoformat(match[0])
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if match := _SECONDS_NANOSECONDS.fullmatch(text):
        seconds, nanoseconds = filter(None, match.groups())
        return int(seconds) + int(nanoseconds) * 1e-9
    if match := _TIME_WITH_LABEL.fullmatch(text):
        return float(match[match.lastindex or 0].replace(",", "."))
    raise ValueError(text)
