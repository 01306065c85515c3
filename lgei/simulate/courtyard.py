"""The default site: ground, four walls, poles, and foliage that moves in the wind.

All of it is beside or beyond the walking area, so only subjects occlude subjects.
"""

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.simulate.body_geometry import ELLIPSOID, TUBE
from lgei.simulate.mount import Mount
from lgei.simulate.site import OPEN_WALL_HEIGHT_M

SWAY_M = 0.12
# Bearing from the area's centre in degrees (0 is away from the sensor), distance beyond its
# boundary, bottom, top and radius in metres. The first bush is about the size of a person.
POLES = ((-35, 1.2, 0, 4.0, 0.06), (75, 1.5, 0, 3.0, 0.04), (-90, 1.5, 0, 1.0, 0.09))
TRUNKS = ((30, 3.5, 0, 2.6, 0.16),)
FOLIAGE = ((-65, 2.2, 0, 1.7, 0.45), (-5, 2.8, 0, 1.2, 0.8), (30, 3.5, 2.0, 4.6, 1.4))

PART_SIZES = np.array(
    [(radius, radius, *TUBE) for *_, radius in POLES + TRUNKS]
    + [(radius, radius, *ELLIPSOID) for *_, radius in FOLIAGE]
)
"""As `BodyGeometry.sizes`."""
IS_FOLIAGE = np.arange(len(PART_SIZES)) >= len(POLES + TRUNKS)


def compute_wall_offsets(mount: Mount, area_diameter_m: float) -> FloatArray:
    """Return the distances (2, 3) from the sensor to the courtyard's sides along -xyz and +xyz."""
    radius = area_diameter_m / 2
    return np.array(
        [
            (5, radius + 5, mount.height),
            (mount.distance + radius + 6, radius + 7, OPEN_WALL_HEIGHT_M),
        ]
    )


def compute_part_ends(times: FloatArray, area_diameter_m: float) -> FloatArray:
    """Pose the poles and the foliage.

    Parameters
    ----------
    times : ndarray of shape (T,)
        Seconds.
    area_diameter_m : float

    Returns
    -------
    ndarray of shape (2, T, P, 3)
        Bottom and top of each part, in scene coordinates.
    """
    bearing, margin, bottom, top, _ = np.array(POLES + TRUNKS + FOLIAGE).T
    base = (area_diameter_m / 2 + margin) * np.exp(1j * np.radians(bearing))
    phase = times[:, None] + bearing
    sway = SWAY_M * IS_FOLIAGE * (np.sin(2.3 * phase) + 1j * np.sin(1.4 * phase))
    return np.array(
        [
            np.stack(np.broadcast_arrays(xy.real, xy.imag, z), axis=-1)
            for xy, z in ((base + 0.3 * sway, bottom), (base + sway, top))
        ]
    )
