"""LAS and its compressed form, LAZ."""

import struct
from io import BytesIO
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lgei.core.frame import Frame
from lgei.io.pointcloud.point_cloud import PointCloud, check_point_count

SCALE_M = 0.001
_MAX_LAZ_RATIO = 1000  # Real points shrink about tenfold.


def open_las(path: Path) -> Any:
    """Return a laspy reader, after checking the header's counts, which laspy trusts."""
    import laspy

    file_size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(104)
        if not header.startswith(b"LASF") or len(header) < 104:
            raise ValueError("it has no LAS header")
        points_offset, record_count = struct.unpack_from("<II", header, 96)
        # A record's own header has 54 bytes.
        if points_offset > file_size or 54 * record_count > file_size:
            raise ValueError("its header's offsets exceed the file size")
        # The parallel decompressor trusts each chunk's size, and hangs in a forked process.
        reader = laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
        if reader.header.are_points_compressed and reader.header.point_count:
            # lazrs aborts the process if it cannot allocate a chunk table of the declared size.
            file.seek(points_offset)
            table_offset = int.from_bytes(file.read(8), "little", signed=True)
            file.seek(min(max(table_offset, 0), file_size) + 4)
            if table_offset + 8 > file_size or (
                table_offset > 0 and int.from_bytes(file.read(4), "little") > file_size
            ):
                reader.close()
                raise ValueError(f"truncated or corrupt LAZ chunk table at offset {table_offset}")
    return reader


def compute_point_capacity(path: Path, header: Any) -> float:
    """Return the most points that a file of this size and `header` can hold."""
    uncompressed_count = (
        path.stat().st_size - header.offset_to_point_data
    ) / header.point_format.size
    return float(uncompressed_count * (_MAX_LAZ_RATIO if header.are_points_compressed else 1))


def read_las(path: Path) -> PointCloud:
    """Read a LAS or LAZ file."""
    with open_las(path) as reader:
        check_point_count(
            path, reader.header.point_count, compute_point_capacity(path, reader.header)
        )
        points = reader.read_points(-1)
    names = {"x", "y", "z", "intensity"} | {"ring"} & set(points.point_format.dimension_names)
    return PointCloud.from_fields({name: np.asarray(points[name]) for name in names})


def select_laz_backend() -> Any:
    """Return the parallel backend, except in a child process, where it can deadlock."""
    from laspy import LazBackend

    return LazBackend.Lazrs if parent_process() else LazBackend.LazrsParallel


def build_las_header(
    xyz: NDArray[np.floating], extra_dimensions: dict[str, NDArray[np.number]]
) -> Any:
    """Build a LAS 1.4 header with a resolution of 1 mm.

    Parameters
    ----------
    xyz : ndarray of shape (N, 3)
        The first point sets the coordinate offset.
    extra_dimensions : dict of ndarray
        The name and dtype of each extra dimension.
    """
    import laspy

    header = laspy.LasHeader(version="1.4", point_format=0)  # The fastest to compress.
    header.generating_software = "lgei"
    header.scales = np.full(3, SCALE_M)
    header.offsets = np.round(xyz[0], -3).astype(np.float64) if len(xyz) else np.zeros(3)
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, extra_dimensions[name].dtype) for name in extra_dimensions]
    )
    for descriptor in header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs:
        descriptor.options = 0  # laspy would give the first point's values as minimum and maximum.
    return header


def build_las_data(
    header: Any, xyz: NDArray[np.floating], extra_dimensions: dict[str, NDArray[np.number]]
) -> Any:
    """Build laspy's data from `xyz` (N, 3) in metres and `extra_dimensions`, each (N,)."""
    import laspy

    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
    las.x, las.y, las.z = xyz.T.astype(np.float64)
    las.points.array["bit_fields"] = 0b001_001  # Return 1 of 1.
    for name, values in extra_dimensions.items():
        las.points.array[name] = values
    return las


def write_las(frame: Frame, path: Path) -> None:
    """Write `frame` with intensity and ring, compressed if `path` ends in .laz."""
    extra_dimensions: dict[str, NDArray[np.number]] = {"ring": frame.ring.astype(np.int16)}
    las = build_las_data(build_las_header(frame.xyz, extra_dimensions), frame.xyz, extra_dimensions)
    intensity = np.nan_to_num(frame.intensity.astype(np.float32))
    if frame.intensity.dtype.kind == "f" and intensity.max(initial=0) <= 1:
        intensity *= 255  # LAS stores integers, and KITTI's values range from 0 to 1.
    las.intensity = np.rint(intensity.clip(0, 65535)).astype(np.uint16)
    content = BytesIO()  # lazrs hides the cause of a failed write, such as a full disk.
    las.write(content, do_compress=path.suffix.lower() == ".laz", laz_backend=select_laz_backend())
    path.write_bytes(content.getbuffer())
