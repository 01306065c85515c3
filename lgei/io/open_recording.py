"""Detect a recording's format and open it."""

import math
import re
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

from lgei.core.errors import FileError, LgeiError
from lgei.core.frame import Vector3
from lgei.core.recording import Recording
from lgei.io.pcap.reader import Capture, is_capture
from lgei.io.pointcloud.directory import DirectorySource, detect_format
from lgei.io.pointcloud.recording import CloudRecording, CloudSource
from lgei.io.pointcloud.scan_assembly import assemble_scans
from lgei.io.rosbag.file_discovery import is_bag
from lgei.io.velodyne.packet_format import PacketSource
from lgei.io.velodyne.recording import PacketRecording

MAX_RATE_HZ = 1000.0
# Files that are commonly given by mistake, by their first bytes in lower case.
_UNSUPPORTED_SIGNATURES = {
    (b"<!doctype html", b"<html"): "is a web page; download the raw file instead",
    (b"version https://git-lfs",): "is a Git LFS pointer; fetch the file with `git lfs pull`",
    (b"pk\x03\x04", b"\xfd7zxz", b"bzh", b"7z\xbc", b"(\xb5/\xfd"): (
        "is an archive; unpack it first"
    ),
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): (
        "looks like a pickle, which could run code if it were opened; use the point files"
    ),
}


def open_recording(
    path: str | PathLike[str],
    sensor: str | None = None,
    calibration: str | PathLike[str] | None = None,
    rate: float | None = None,
    source: str | None = None,
    origin: Sequence[float] | str | None = None,
    up: Sequence[float] | str | None = None,
) -> Recording:
    """Open a capture, a ROS bag, a directory of point files, or one point file.

    Parameters
    ----------
    path : path
        The recording.
    sensor : str, optional
        The sensor model, if the file does not identify it.
    calibration : path, optional
        A ROS YAML or db.xml file, for packets. An HDL-64E requires it.
    rate : float, optional
        Frames per second, if the file has no timestamps.
    source : str, optional
        Selects one of several sensors ("192.168.1.201:2368", or either half), topics or
        sequences of files.
    origin : 3 floats or "X,Y,Z", optional
        The sensor's position in the coordinates of the point clouds, in metres. By default it is
        a PCD's VIEWPOINT, or is inferred from the scan lines.
    up : 3 floats, "X,Y,Z" or an axis such as "z" or "-y", optional
        The vertical in the file's coordinates.

    Returns
    -------
    Recording

    Raises
    ------
    LgeiError
        If an option is invalid, or the file cannot be read.
    """
    path = Path(path)
    if rate is not None and not 0 < rate <= MAX_RATE_HZ:
        raise LgeiError(f"the rate must be above 0 and at most {MAX_RATE_HZ:g} frames per second")
    position = None if origin is None else parse_origin(origin)
    vertical = None if up is None else parse_up(up)
    recording: Recording
    try:
        data_source = _open_source(path, rate, source)
        if isinstance(data_source, CloudSource):
            if calibration is not None:
                reason = "holds points, to which a calibration cannot be applied"
                raise FileError(path, f"{reason}; omit --calibration, or give the packets")
            is_timed = not rate and not data_source.rate_is_assumed
            scans = assemble_scans(data_source, position, is_timed)
            recording = CloudRecording(scans, sensor, position)
        elif position and any(position):
            raise FileError(path, "holds packets, whose origin is the sensor; omit --origin")
        else:
            calibration_path = None if calibration is None else fspath(calibration)
            recording = PacketRecording(data_source, sensor, calibration_path, rate)
    except OSError as error:
        raise FileError(error.filename or path, error.strerror or str(error)) from error
    recording.up = vertical
    return recording


def parse_origin(origin: Sequence[float] | str) -> Vector3:
    """Convert three numbers, or the text "X,Y,Z", to a tuple; or raise `LgeiError`."""
    if (vector := _parse_vector(origin)) is None:
        raise LgeiError(f"--origin is {origin!r}; expected X,Y,Z in metres, such as 40,25,1.2")
    return vector


def parse_up(up: Sequence[float] | str) -> Vector3:
    """Convert an axis name such as "-z", or a vector, to a unit vector; or raise `LgeiError`."""
    if isinstance(up, str) and (match := re.fullmatch(r"([-+]?)([xyz])", _normalize_text(up))):
        up = [float(f"{match[1]}1") if axis == match[2] else 0.0 for axis in "xyz"]
    vector = _parse_vector(up)
    if vector is None or not (length := math.hypot(*vector)):
        raise LgeiError(f"--up is {up!r}; expected an axis such as z or -y, or a vector X,Y,Z")
    return vector[0] / length, vector[1] / length, vector[2] / length


def _normalize_text(text: str) -> str:
    return text.strip("()[] ").lower().replace("\N{MINUS SIGN}", "-")


def _parse_vector(value: Sequence[float] | str) -> Vector3 | None:
    parts = re.split(r"\s*[,;]\s*|\s+", _normalize_text(value)) if isinstance(value, str) else value
    try:
        x, y, z = map(float, parts)
    except TypeError, ValueError:
        return None
    return (x, y, z) if math.isfinite(x + y + z) else None


def _open_source(path: Path, rate: float | None, source: str | None) -> PacketSource | CloudSource:
    header = b"" if path.is_dir() else _read_header(path)
    if is_bag(path, header):
        from lgei.io.rosbag.reader import open_bag

        return open_bag(path, rate, source)
    if is_capture(header):
        return Capture(path, source)
    if path.is_dir() or detect_format(path):
        return DirectorySource(path, rate, source)
    for signatures, reason in _UNSUPPORTED_SIGNATURES.items():
        if header.lower().lstrip().startswith(signatures):
            raise FileError(path, reason)
    raise FileError(path, "is not a capture, a ROS bag or a point file")


def _read_header(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise FileError(path, "is a pipe or a device, which cannot be read twice; save it first")
    with path.open("rb") as file:
        header = file.read(512)
    if not header:
        raise FileError(path, "is empty")
    return header
