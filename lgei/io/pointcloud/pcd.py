"""The Point Cloud Library's PCD format: ASCII, binary or compressed."""

import re
import struct
from io import BufferedReader, BytesIO
from itertools import compress, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from lgei.core.frame import ZERO_VECTOR, Frame, Vector3
from lgei.io.pointcloud.point_cloud import EMPTY_CLOUD, PointCloud, check_point_count

_MAX_HEADER_LINE_COUNT = 100
_MAX_VALUES_PER_POINT = 4096  # PCL's longest descriptor has 1,980.
_MAX_LZF_RATIO = 88  # Three compressed bytes expand to at most 264.


def read_pcd(path: Path) -> PointCloud:
    """Read a PCD file. The translation of its VIEWPOINT becomes the cloud's `viewpoint`."""
    import pypcd4

    with path.open("rb") as file:
        header = _read_header(file)
        x, y, z = map(float, header.pop("VIEWPOINT", "0 0 0").split()[:3])
        if not np.isfinite([x, y, z]).all():
            raise ValueError("its VIEWPOINT is not finite")
        header_lines = [f"{key} {text}\n" for key, text in header.items()]
        metadata = pypcd4.MetaData.parse_header(header_lines)
        if sum(metadata.count) > _MAX_VALUES_PER_POINT:
            raise ValueError(f"it declares {sum(metadata.count):,} values per point")
        if metadata.points == 0:
            return EMPTY_CLOUD
        return PointCloud.from_fields(_read_data(path, file, metadata, header_lines), (x, y, z))


def write_pcd(frame: Frame, path: Path, origin: Vector3 = ZERO_VECTOR) -> None:
    """Write `frame` as binary PCD, with intensity and ring, and `origin` as its VIEWPOINT."""
    import pypcd4

    columns = [*frame.xyz.T, frame.intensity.astype(np.float32), frame.ring.astype(np.int16)]
    fields = ("x", "y", "z", "intensity", "ring")
    cloud = pypcd4.PointCloud.from_points(columns, fields, [column.dtype for column in columns])
    cloud.metadata.viewpoint = (*origin, 1.0, 0.0, 0.0, 0.0)
    cloud.save(path, pypcd4.Encoding.BINARY)


def _read_header(file: BinaryIO) -> dict[str, str]:
    """Read the header as PCL does, and normalize it to the subset that pypcd4 accepts."""
    header: dict[str, str] = {}
    for _ in range(_MAX_HEADER_LINE_COUNT):
        key, *values = file.readline(4096).partition(b"#")[0].decode("utf-8-sig").split() or [""]
        header[key.upper()] = " ".join(values)
        if "DATA" in header:
            break
    else:
        raise ValueError("its header has no DATA line")
    header.pop("VERSION", None)  # Older versions differ only in the lines that they lack.
    if "COLUMNS" in header:
        header["FIELDS"] = header.pop("COLUMNS")
    header["FIELDS"] = re.sub(r"[^\w ]", "_", header["FIELDS"])  # pypcd4 stops at a bracket.
    for key, default in {"SIZE": "4 ", "TYPE": "F ", "COUNT": "1 "}.items():
        header.setdefault(key, default * len(header["FIELDS"].split()))
    # A padding field with COUNT 0 occupies no bytes.
    is_stored = [count != "0" for count in header["COUNT"].split()]
    for key in ("FIELDS", "SIZE", "TYPE", "COUNT"):
        if len(header[key].split()) != len(is_stored):
            raise ValueError(f"its {key} and COUNT lines differ in length")
        header[key] = " ".join(compress(header[key].split(), is_stored))
    if "POINTS" in header:
        header.setdefault("WIDTH", header["POINTS"])
    header.setdefault("POINTS", str(int(header["WIDTH"]) * int(header.get("HEIGHT", 1))))
    keys = ("FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS", "DATA")
    return {key: header[key] for key in keys if key in header}


def _read_data(
    path: Path, file: BinaryIO, metadata: Any, header_lines: list[str]
) -> NDArray[np.void]:
    import pypcd4

    dtype, point_count = metadata.build_dtype(), metadata.points
    data_size = path.stat().st_size - file.tell()
    if metadata.data == "ascii":
        check_point_count(path, point_count, (data_size + 1) / (2 * sum(metadata.count)))
        # pypcd4 accepts only single spaces, and only integers in an integer field.
        float_dtype = np.dtype([(name, np.float64) for name in dtype.names])
        # Windows writes NaN as -nan(ind).
        lines = (line.replace(b"(ind)", b"") for line in filter(bytes.strip, file))
        rows = np.loadtxt(islice(lines, point_count), float_dtype, ndmin=1)
        check_point_count(path, point_count, len(rows))
        return rows
    if metadata.data == "binary":
        check_point_count(path, point_count, data_size / dtype.itemsize)
        return np.fromfile(file, dtype, point_count)
    compressed_size, uncompressed_size = struct.unpack("<II", sizes := file.read(8))
    max_size = _MAX_LZF_RATIO * compressed_size if compressed_size <= data_size else 0
    check_point_count(path, point_count, max_size / dtype.itemsize)
    if uncompressed_size != point_count * dtype.itemsize:
        raise ValueError("its header and its compressed data differ in size")
    content = "".join(header_lines).encode() + sizes + file.read(compressed_size)
    return np.asarray(pypcd4.PointCloud.from_fileobj(BufferedReader(BytesIO(content))).pc_data)
