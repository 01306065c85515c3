"""The distances from a Velodyne's lasers to enclosing planes, tabulated by azimuth."""

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.jit import kernel
from lgei.io.velodyne.packet_format import CENTIDEGREES_PER_REVOLUTION
from lgei.simulate.scanner import Scanner


def cast_planes(scanner: Scanner, planes: FloatArray) -> Float32Array:
    """Return distances (azimuths, lasers) to enclosing `planes`; infinite through the last."""
    distances = np.empty((CENTIDEGREES_PER_REVOLUTION, len(scanner.phase_lead)), np.float32)
    _cast_planes(scanner, planes, distances)
    return distances


@kernel
def _cast_planes(scanner: Scanner, planes: FloatArray, distances: Float32Array) -> None:
    for azimuth in range(CENTIDEGREES_PER_REVOLUTION):
        row = distances[azimuth]
        for plane in range(len(planes)):
            normal = complex(planes[plane, 0], -planes[plane, 1]) * scanner.rotations[azimuth]
            vertical, limit = planes[plane, 2], planes[plane, 3]
            for laser in range(len(row)):
                gap = (
                    limit
                    - (normal * scanner.origin[laser]).real
                    - vertical * scanner.origin_z[laser]
                )
                rate = (normal * scanner.direction[laser]).real + vertical * scanner.direction_z[
                    laser
                ]
                distance = gap / rate if rate > 0 else np.inf
                if plane == 0 or distance < row[laser]:
                    row[laser] = distance if plane < len(planes) - 1 else np.inf
