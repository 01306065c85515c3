"""Read and write tracks.laz: the points of all tracks, in a file that any LAS viewer opens.

Per-track and per-frame values are in one extended variable-length record (EVLR): two arrays in
NumPy's .npy format, with the format version as the record id.
"""

from collections.abc import Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.core.track import Track
from lgei.io.atomic_write import atomic_file
from lgei.io.pointcloud.las import (
    build_las_data,
    build_las_header,
    compute_point_capacity,
    open_las,
    select_laz_backend,
)
from lgei.io.read_errors import wrap_parse_errors

FORMAT_VERSION = 2
_USER_ID = "lgei"
_HEADER_SIZE = 1024  # Covers the LAS header and the descriptors of the extra dimensions.
_CHUNK_POINT_COUNT = 400_000
_TRACK_DTYPE_V1 = np.dtype(
    [("id", "<i8"), ("length", "<i8"), ("rate_hz", "<f8"), ("up", "<f8", 3), ("sensor", "<U32")]
)
_TRACK_DTYPE = np.dtype([*_TRACK_DTYPE_V1.descr, ("origin", "<f8", 3), ("has_intensity", "?")])
_FLOAT_INTENSITY = "intensity_float"  # An extra dimension, for values that are not uint16.
_FRAME_DTYPE = np.dtype(
    [
        ("frames", "<i8"),
        ("times", "<f8"),
        ("feet", "<f8", 3),
        ("heading", "<f8"),
        ("speed", "<f8"),
        ("partial", "?"),
        ("counts", "<i8"),
    ]
)
_FRAME_FIELDS = _FRAME_DTYPE.names or ()


def write_tracks(tracks: Sequence[Track], path: str | PathLike[str]) -> None:
    """Write tracks atomically. Points are rounded to 1 mm, and all other values are exact.

    Parameters
    ----------
    tracks : sequence of Track
        The tracks, whose order is kept.
    path : path
        The output file. It is readable only by its owner, and compressed unless it ends in .las.
    """
    from laspy import VLR, LasWriter
    from laspy.vlrs.vlrlist import VLRList

    track_table = np.array(
        [
            (
                track.id,
                len(track),
                track.rate_hz,
                track.up,
                track.sensor,
                track.origin,
                track.intensity is not None,
            )
            for track in tracks
        ],
        _TRACK_DTYPE,
    )
    frame_table = np.empty(track_table["length"].sum(), _FRAME_DTYPE)
    for name in _FRAME_FIELDS if tracks else ():
        frame_table[name] = np.concatenate([getattr(track, name) for track in tracks])
    record = BytesIO()
    np.save(record, track_table)
    np.save(record, frame_table)
    dimensions = _build_point_labels(track_table, frame_table) | _build_intensity_dimension(tracks)
    header = build_las_header(
        next((track.points for track in tracks if len(track.points)), np.empty((0, 3))),
        {name: values for name, values in dimensions.items() if name != "intensity"},
    )

    content = BytesIO()  # lazrs hides the cause of a failed write, such as a full disk.
    is_compressed = Path(path).suffix.lower() != ".las"
    with LasWriter(content, header, is_compressed, select_laz_backend(), closefd=False) as writer:
        for track in tracks:
            for start in range(0, len(track.points), _CHUNK_POINT_COUNT):
                xyz = track.points[start:][:_CHUNK_POINT_COUNT]
                written_count = writer.header.point_count
                extra = {
                    name: values[written_count : written_count + len(xyz)]
                    for name, values in dimensions.items()
                }
                writer.write_points(build_las_data(header, xyz, extra).points)
        vlr = VLR(_USER_ID, FORMAT_VERSION, "tracks and frames", record.getvalue())
        writer.write_evlrs(VLRList([vlr]))
    with atomic_file(path, private=True) as temporary_path:
        temporary_path.write_bytes(content.getbuffer())


def read_tracks(path: str | PathLike[str]) -> list[Track]:
    """Read a file that `write_tracks` wrote, in this or an earlier format version.

    Parameters
    ----------
    path : path
        A tracks.laz file.

    Returns
    -------
    list of Track

    Raises
    ------
    FileError
        If the file is truncated, was edited, or has a newer format version.
    """
    path = Path(path)
    with wrap_parse_errors(path, "tracks"), open_las(path) as reader:
        track_table, frame_table = _read_record(path, reader)
        point_count = reader.header.point_count
        if point_count != frame_table["counts"].sum() or point_count > compute_point_capacity(
            path, reader.header
        ):
            raise ValueError("points were added or removed after it was written")
        labels = _build_point_labels(track_table, frame_table)
        has_floats = _FLOAT_INTENSITY in reader.header.point_format.dimension_names
        points, intensity = (
            np.empty((point_count, 3), np.float32),
            np.empty(point_count, np.float32),
        )
        for start in range(0, point_count, _CHUNK_POINT_COUNT):
            las, span = (
                reader.read_points(_CHUNK_POINT_COUNT),
                slice(start, start + _CHUNK_POINT_COUNT),
            )
            if not all(np.array_equal(las[name], label[span]) for name, label in labels.items()):
                raise ValueError("its points were reordered after it was written")
            points[span] = np.stack([np.asarray(las[axis], np.float32) for axis in "xyz"], axis=1)
            intensity[span] = las[_FLOAT_INTENSITY if has_floats else "intensity"]
        return _build_tracks(track_table, frame_table, points, intensity)


def is_tracks_file(path: str | PathLike[str]) -> bool:
    """Return whether `path` is a LAS or LAZ file that `write_tracks` wrote, even if truncated."""
    path = Path(path)
    if not path.is_file():
        return False
    with wrap_parse_errors(path, "tracks"), path.open("rb") as file:
        header = file.read(_HEADER_SIZE)
    # The generating software, and the name of an extra dimension that converted frames lack.
    return header.startswith(b"LASF") and header[58:63] == b"lgei\0" and b"track\0" in header


def _build_intensity_dimension(tracks: Sequence[Track]) -> dict[str, NDArray[np.number]]:
    """Return the intensities as LAS's own uint16 dimension if that is lossless."""
    if all(track.intensity is None for track in tracks):
        return {}
    parts = [
        np.zeros(len(track.points), np.float32) if track.intensity is None else track.intensity
        for track in tracks
    ]
    if all(np.array_equal(part, np.rint(part).clip(0, 65535)) for part in parts):
        return {"intensity": np.concatenate(parts, dtype=np.uint16, casting="unsafe")}
    return {_FLOAT_INTENSITY: np.concatenate(parts, dtype=np.float32)}


def _build_tracks(
    track_table: NDArray[np.void],
    frame_table: NDArray[np.void],
    points: NDArray[np.float32],
    intensity: NDArray[np.float32],
) -> list[Track]:
    offsets = np.append(0, np.cumsum(frame_table["counts"]))
    ends = np.cumsum(track_table["length"])
    return [
        Track(
            id=int(track["id"]),
            **{name: frame_table[name][start:end].copy() for name in _FRAME_FIELDS[:-1]},
            points=points[offsets[start] : offsets[end]],
            offsets=offsets[start : end + 1] - offsets[start],
            rate_hz=float(track["rate_hz"]),
            sensor=str(track["sensor"]),
            up=track["up"].copy(),
            origin=track["origin"].copy(),
            intensity=intensity[offsets[start] : offsets[end]] if track["has_intensity"] else None,
        )
        for track, start, end in zip(track_table, ends - track_table["length"], ends, strict=True)
    ]


def _build_point_labels(
    track_table: NDArray[np.void], frame_table: NDArray[np.void]
) -> dict[str, NDArray[np.number]]:
    """Return each point's frame and track, in the smallest type, which compresses fastest."""
    labels = {
        "frame": frame_table["frames"],
        "track": np.repeat(track_table["id"], track_table["length"]),
    }
    for name, values in labels.items():
        fits_uint16 = values.min(initial=0) >= 0 and values.max(initial=0) < 2**16
        labels[name] = np.repeat(
            values.astype(np.uint16 if fits_uint16 else np.int32), frame_table["counts"]
        )
    return labels


def _read_record(path: Path, reader: Any) -> tuple[NDArray[np.void], NDArray[np.void]]:
    if 0 < reader.header.number_of_evlrs < 100:
        reader.read_evlrs()
    record = next((vlr for vlr in reader.evlrs or () if vlr.user_id == _USER_ID), None)
    if record is None:
        raise FileError(path, "holds points but no tracks; give a tracks.laz from `lgei track`")
    if not 1 <= record.record_id <= FORMAT_VERSION:
        reason = (
            f"has format version {record.record_id}, and this lgei reads up to {FORMAT_VERSION}"
        )
        raise FileError(path, f"{reason}; upgrade lgei")
    content = BytesIO(record.record_data)
    track_table, frame_table = (np.load(content, allow_pickle=False) for _ in range(2))
    if record.record_id == 1 and track_table.dtype == _TRACK_DTYPE_V1:
        # Version 1 has the sensor at the origin, and no intensities.
        track_table = np.array(
            [(*row, (0, 0, 0), False) for row in track_table.tolist()], _TRACK_DTYPE
        )
    if (track_table.dtype, frame_table.dtype) != (_TRACK_DTYPE, _FRAME_DTYPE) or track_table[
        "length"
    ].sum() != len(frame_table):
        raise ValueError("its track table is corrupt")
    return track_table, frame_table
