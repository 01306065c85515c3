"""The Stanford polygon format, of which only the vertices are read."""

import re
from io import BytesIO
from pathlib import Path

from lgei.io.pointcloud.point_cloud import PointCloud, check_point_count

_MAX_HEADER_SIZE = 2**16


def read_ply(path: Path) -> PointCloud:
    """Read the vertices of an ASCII or binary PLY file."""
    from plyfile import PlyData

    with path.open("rb") as file:
        header, terminator, _ = file.read(_MAX_HEADER_SIZE).partition(b"end_header")
    if not terminator:
        raise ValueError("its header has no end_header line")
    for element_count in re.findall(rb"[\r\n]\s*element\s+\S+\s+(\S+)", header):
        check_point_count(path, int(element_count), path.stat().st_size)
    source: Path | BytesIO = path  # plyfile memory-maps a path, but rejects a non-ASCII comment.
    if not header.isascii():
        source = BytesIO(re.sub(rb"[^\0-\x7f]", b"?", header) + path.read_bytes()[len(header) :])
    return PointCloud.from_fields(PlyData.read(source)["vertex"].data)
