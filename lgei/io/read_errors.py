"""Count and report the parts of a recording that could not be read."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from lgei.core.errors import FileError, LgeiError, LgeiWarning

ReadErrorCounts = Counter[str]
"""Occurrences of each type of read error, keyed by its description in the plural."""

LOST_PACKETS = "lost packets"
STRAY_PACKETS = "stray packets"
CORRUPT_PACKETS = "corrupt packets"
CORRUPT_MESSAGES = "corrupt messages"
UNREADABLE_BYTES = "unreadable bytes"

# How each vendor's own software converts its packets to a supported format.
_CONVERSION_STEPS = {
    "Ouster": "convert them with the Ouster SDK: `ouster-cli source FILE save frames.pcd`",
    "Hesai": "export PCD or CSV files from PandarView, or replay them through Hesai's ROS driver "
    "and record its PointCloud2 topic",
    "Livox": "publish them as PointCloud2 with livox_ros_driver2 (xfer_format 0) and record that "
    "topic, or export LAS or CSV from Livox Viewer",
    "RoboSense": "export PCD or CSV files from RSView, or replay them through rslidar_sdk and "
    "record its PointCloud2 topic",
}


class ReadErrorReport:
    """The error counts of the last complete pass over the recording called `name`."""

    def __init__(self, name: str) -> None:
        self.name, self.counts = name, ReadErrorCounts()

    def finish_pass(self, error_counts: ReadErrorCounts) -> None:
        """Store `error_counts`, and issue an `LgeiWarning` unless an earlier pass has."""
        error_counts = +error_counts
        if error_counts and not self.counts:
            summary = ", ".join(f"{label}: {count:,}" for label, count in error_counts.items())
            message = f"{self.name}: read all but the damaged parts ({summary})"
            warnings.warn(message, LgeiWarning, stacklevel=3)
        self.counts = error_counts


def format_conversion_advice(vendor: str) -> str:
    """Return the part of an error message that says how to convert `vendor`'s packets."""
    steps = _CONVERSION_STEPS.get(vendor, "record the sensor as PointCloud2 or point files")
    return f"it holds {vendor} packets, which are not supported: {steps}"


@contextmanager
def wrap_parse_errors(path: str | PathLike[str], format_name: str) -> Iterator[None]:
    """Convert any exception that a parser raises in the block to a `FileError`.

    Parameters
    ----------
    path : path
        The file that is being parsed.
    format_name : str
        Completes the message "cannot be read as ...".
    """
    try:
        yield
    except LgeiError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:  # A panic in a Rust extension is not an Exception.
        if isinstance(error, OSError) and error.filename:
            raise FileError(error.filename, error.strerror or str(error)) from error
        reason = f"it lacks {error}" if type(error) is KeyError else " ".join(str(error).split())
        reason = reason[:200] or "it is corrupt"
        raise FileError(path, f"cannot be read as {format_name}: {reason}") from error
