"""Points as delimited text, as VeloView, LidarView, Ouster and CloudCompare export them."""

from itertools import islice
from pathlib import Path

from lgei.io.delimited_text import (
    TextLayout,
    detect_layout,
    read_numeric_columns,
    read_rows,
)
from lgei.io.pointcloud.point_cloud import (
    EMPTY_CLOUD,
    INTENSITY_NAMES,
    POSITIONAL_FIELDS,
    RING_NAMES,
    PointCloud,
    check_point_count,
)

# The coordinate columns of each program and version, after `normalize_column_name`.
_AXIS_COLUMNS = [
    tuple(map(template.format, axes))
    for template, axes in (
        ("points_m_xyz_{}", "012"),
        ("points_{}", "012"),
        ("{}_m", "xyz"),
        ("{}1_m", "xyz"),  # Ouster's first return.
        ("{}", "xyz"),
    )
]


def read_csv(path: Path) -> PointCloud:
    """Read a table whose header names the coordinates. The file's axes are kept."""
    return _read_points(path, detect_layout(path, *_AXIS_COLUMNS))


def read_xyz(path: Path) -> PointCloud:
    """Read a table with such a header, or else rows of x, y, z and optionally intensity."""
    if not path.stat().st_size:
        return EMPTY_CLOUD
    layout = detect_layout(path, *_AXIS_COLUMNS, min_unnamed_count=3)
    for line_number, cells in islice(read_rows(path, layout), 1):
        if len(cells) == 1 and cells[0].isdigit():  # CloudCompare writes the point count.
            layout = layout._replace(skipped_line_count=line_number)
    return _read_points(path, layout)


def _read_points(path: Path, layout: TextLayout) -> PointCloud:
    columns = layout.columns if any(layout.columns) else POSITIONAL_FIELDS[: len(layout.columns)]
    axes = next(axes for axes in _AXIS_COLUMNS if set(axes) <= set(columns))
    indices = {axis: columns.index(name) for axis, name in zip("xyz", axes, strict=True)}
    indices |= {
        name: columns.index(name) for name in INTENSITY_NAMES + RING_NAMES if name in columns
    }
    values = read_numeric_columns(path, layout, list(indices.values()))
    check_point_count(path, values.shape[1])
    return PointCloud.from_fields(dict(zip(indices, values, strict=True)))
