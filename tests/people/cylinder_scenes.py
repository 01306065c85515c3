"""A second renderer, independent of the simulator: upright cylinders in a walled yard."""

import numpy as np

from lgei.core.frame import PointFrame
from lgei.core.recording import Recording

SENSOR_HEIGHT_M = 1.2
WALL_BOUNDS_M = ((-4.0, 14.0), (-7.0, 9.0))
ELEVATION, AZIMUTH = np.meshgrid(
    np.radians(np.arange(-15, 16, 2)), np.radians(np.arange(0, 360, 0.3))
)
RAYS = np.stack(
    [np.cos(ELEVATION) * np.cos(AZIMUTH), np.cos(ELEVATION) * np.sin(AZIMUTH), np.sin(ELEVATION)],
    -1,
).reshape(-1, 3)


def make_person(x, y, stature=1.75):
    """Cylinders, as x, y, radius, bottom and top."""
    return [(x, y, 0.19, 0, stature - 0.25), (x, y, 0.1, stature - 0.25, stature)]


class CylinderRecording(Recording):
    """`cylinders(t)` returns the objects at time t, and `pose(t)` the sensor's x and pitch."""

    name, sensor, rate_hz = "recording", "", 10.0

    def __init__(self, cylinders, seconds, pose=lambda t: (0, 0)):
        rng = np.random.default_rng(0)
        self.frames = [
            PointFrame(i, i / 10, _render_scan(cylinders(i / 10), *pose(i / 10), rng))
            for i in range(round(10 * seconds))
        ]

    def __iter__(self):
        return iter(self.frames)


def _render_scan(cylinders, shift, pitch_deg, rng):
    cos, sin = np.cos(np.radians(pitch_deg)), np.sin(np.radians(pitch_deg))
    dx, dy, dz = (RAYS @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])).T + 1e-12
    walls = [
        np.where(d > 0, high, low) / d
        for d, (low, high) in ((dx, np.subtract(WALL_BOUNDS_M[0], shift)), (dy, WALL_BOUNDS_M[1]))
    ]
    ranges = np.minimum(np.minimum(*walls), np.where(dz < 0, -SENSOR_HEIGHT_M / dz, np.inf))
    xy_norm_squared = dx**2 + dy**2
    for x, y, radius, bottom, top in cylinders:
        along = dx * (x - shift) + dy * y
        discriminant = along**2 - xy_norm_squared * ((x - shift) ** 2 + y**2 - radius**2)
        hit = (along - np.sqrt(discriminant.clip(0))) / xy_norm_squared
        z = SENSOR_HEIGHT_M + hit * dz
        ranges = np.where(
            (discriminant > 0) & (hit > 0) & (hit < ranges) & (z > bottom) & (z < top), hit, ranges
        )
    return RAYS * (ranges + rng.normal(0, 0.02, len(ranges)))[:, None]
