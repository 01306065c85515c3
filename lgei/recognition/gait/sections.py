"""The shape of a body's horizontal sections, frame by frame.

x is forward and y is left. u is across the line of sight, where range noise does not act, and d
is along it, towards the sensor. Most statistics are means over a section's points, so they do
not depend on the number of points.
"""

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel

SLICE_COUNT = 22
LOWEST_SLICE = 0.08  # A fraction of stature. Lower points depend on how the ground was removed.
MAX_BODY_RADIUS_M = 0.9  # A point further from the trunk's axis is not part of a walker.
TRUNK_HALF_WIDTH_M, ARM_OFFSET_M = 0.14, 0.23  # Laterally, the trunk blends into the arms.
LEG_HEIGHT_M = 0.72  # Below the hands of most adults.
STATISTICS = (
    *("x", "y", "u", "d", "rms_x", "rms_y", "rms_u", "xy", "ud", "abs_y"),
    *(f"histogram_x{index}" for index in range(7)),
    *(f"histogram_y{index}" for index in range(6)),
    *("trunk", "trunk_x", "trunk_rms_x", "left_arm_x", "right_arm_x", "left_arm", "right_arm"),
    *("sd_u", "sd_d", "width_u", "front", "back", "left", "right", "max_u", "min_u"),
)
STATISTIC_COUNT = len(STATISTICS)
_MEAN_COUNT = STATISTICS.index("sd_u")


@kernel
def measure_outlines(local: Float32Array, offsets: IntArray) -> FloatArray:
    """Return five rows with a value for each frame, all 0 for a frame without points.

    They are the heights of the highest beam, of the next beam and of the lowest point, and the
    legs' SD along x and covariance of x and y.
    """
    outlines = np.zeros((5, len(offsets) - 1))
    for frame in range(len(offsets) - 1):
        top = second = count = sum_x = sum_y = sum_xx = sum_xy = 0.0
        bottom = np.inf
        for i in range(offsets[frame], offsets[frame + 1]):
            x, y, z = local[i, 0], local[i, 1], local[i, 2]
            if x * x + y * y < MAX_BODY_RADIUS_M**2:
                top, bottom = max(top, z), min(bottom, z)
                if z < LEG_HEIGHT_M:
                    count, sum_x, sum_y = count + 1, sum_x + x, sum_y + y
                    sum_xx, sum_xy = sum_xx + x * x, sum_xy + x * y
        for i in range(offsets[frame], offsets[frame + 1]):
            if second < local[i, 2] < top - 0.05:
                second = local[i, 2]
        outlines[0, frame], outlines[1, frame], outlines[2, frame] = top, second, min(bottom, top)
        if count > 1:
            outlines[3, frame] = np.sqrt(max(sum_xx / count - (sum_x / count) ** 2, 1e-8))
            outlines[4, frame] = sum_xy / count - sum_x * sum_y / count**2
    return outlines


@kernel
def measure_sections(
    local: Float32Array, offsets: IntArray, view_angles: FloatArray, stature_m: float
) -> tuple[FloatArray, FloatArray, Float32Array]:
    """Return, for slices x frames, the point count, the mean offset in slices, and `STATISTICS`.

    A point is shared linearly between the slices above and below it.
    """
    shape = (SLICE_COUNT, len(view_angles))
    counts, level_offsets = np.zeros(shape), np.zeros(shape)
    statistics = np.zeros((*shape, STATISTIC_COUNT), np.float32)
    terms, sums = np.zeros(_MEAN_COUNT), np.zeros((SLICE_COUNT, _MEAN_COUNT))
    extents = np.zeros((SLICE_COUNT, 6))
    for frame in range(len(view_angles)):
        sums[:], extents[:] = 0, -MAX_BODY_RADIUS_M
        cos, sin = np.cos(view_angles[frame]), np.sin(view_angles[frame])
        for i in range(offsets[frame], offsets[frame + 1]):
            x, y = np.float64(local[i, 0]), np.float64(local[i, 1])
            level = (
                (local[i, 2] / stature_m - LOWEST_SLICE) / (1 - LOWEST_SLICE) * (SLICE_COUNT - 1)
            )
            if not (0 <= level < SLICE_COUNT and x * x + y * y < MAX_BODY_RADIUS_M**2):
                continue
            u = sin * x - cos * y
            _compute_point_terms(x, y, u, cos * x + sin * y, terms)
            edges = (x, -x, y, -y, u, -u)
            for index in range(int(level), min(int(level) + 2, SLICE_COUNT)):
                weight = 1 - abs(level - index)
                counts[index, frame] += weight
                level_offsets[index, frame] += weight * (level - index)
                for k in range(_MEAN_COUNT):
                    sums[index, k] += weight * terms[k]
                for k in range(6):
                    extents[index, k] = max(extents[index, k], edges[k])
        for index in range(SLICE_COUNT):
            count = counts[index, frame]
            if count > 0:
                level_offsets[index, frame] /= count
                _finish_section(sums[index], count, extents[index], statistics[index, frame])
    return counts, level_offsets, statistics


@kernel
def _compute_point_terms(x: float, y: float, u: float, d: float, terms: FloatArray) -> None:
    """Fill `terms` with one point's contribution to the first `_MEAN_COUNT` of `STATISTICS`."""
    moments = (x, y, u, d, x * x, y * y, u * u, x * y, u * d, abs(y))
    for k in range(10):
        terms[k] = moments[k]
    bin_x, bin_y = min(max(x / 0.1 + 3, 0), 6), min(max(y / 0.11 + 2.5, 0), 5)
    for k in range(7):
        terms[10 + k] = max(1 - abs(bin_x - k), 0)
    for k in range(6):
        terms[17 + k] = max(1 - abs(bin_y - k), 0)
    trunk = max(1 - abs(y) / TRUNK_HALF_WIDTH_M, 0.02)
    arm = min(max((abs(y) - TRUNK_HALF_WIDTH_M) / (ARM_OFFSET_M - TRUNK_HALF_WIDTH_M), 0.0), 1.0)
    left, right = arm * (y > 0), arm * (y < 0)
    parts = (trunk, trunk * x, trunk * x * x, left * x, right * x, left, right)
    for k in range(7):
        terms[23 + k] = parts[k]


@kernel
def _finish_section(
    sums: FloatArray, count: float, extents: FloatArray, statistics: Float32Array
) -> None:
    """Fill `statistics` from the sums of a section's terms and from its extents."""
    for k in range(_MEAN_COUNT):
        statistics[k] = sums[k] / count
    u, d, xx, yy, uu = statistics[2], statistics[3], statistics[4], statistics[5], statistics[6]
    statistics[4], statistics[5], statistics[6] = np.sqrt(xx), np.sqrt(yy), np.sqrt(uu)
    statistics[24], statistics[25] = sums[24] / sums[23], np.sqrt(sums[25] / sums[23])
    # An arm with few points is shrunk towards the trunk's axis.
    statistics[26] /= statistics[28] + 0.1
    statistics[27] /= statistics[29] + 0.1
    statistics[30] = np.sqrt(abs(uu - u * u))
    statistics[31] = np.sqrt(abs(xx + yy - uu - d * d))
    statistics[32] = extents[4] + extents[5]
    for k in range(6):
        statistics[33 + k] = extents[k]
