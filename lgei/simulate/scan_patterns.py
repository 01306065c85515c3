"""Non-repetitive scan patterns.

The formulas are ours. They match the field of view and the point rate in Livox's data sheets, and
never repeat a direction, but they do not reproduce a real unit's sequence of directions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class ScanPattern:
    """A sensor whose lasers all start at its origin.

    Attributes
    ----------
    name : str
    point_rate_hz : int
        Firings per second, of all lasers together.
    laser_count : int
    compute_angles : callable
        Maps firing times in seconds and laser indices to azimuths and elevations in radians.
    """

    name: str
    point_rate_hz: int
    laser_count: int
    compute_angles: Callable[[FloatArray, IntArray], tuple[FloatArray, FloatArray]]

    def compute_directions(self, ray_indices: IntArray, bearing_deg: float) -> FloatArray:
        """Compute the directions of firings.

        Parameters
        ----------
        ray_indices : ndarray of shape (N,)
            Firings, counted from the start of the recording.
        bearing_deg : float
            Azimuth of the optical axis, anticlockwise from x.

        Returns
        -------
        ndarray of shape (N, 3)
            Unit vectors in sensor coordinates.
        """
        columns, lasers = np.divmod(ray_indices, self.laser_count)
        times = columns * (self.laser_count / self.point_rate_hz)
        azimuth, elevation = self.compute_angles(times, lasers)
        horizontal = np.cos(elevation) * np.exp(1j * (azimuth + np.radians(bearing_deg)))
        return np.column_stack([horizontal.real, horizontal.imag, np.sin(elevation)])


def _compute_helix_angles(times: FloatArray, lasers: IntArray) -> tuple[FloatArray, FloatArray]:
    """Rotate quickly through 360 degrees while sweeping slowly from -7 to 52 degrees."""
    sweep = abs(2 * ((np.pi * 1.39 * times + lasers / 4) % 1) - 1)
    return 2 * np.pi * (128 * 2**0.5 * times % 1), np.radians(-7 + 59 * sweep)


def _compute_rosette_angles(times: FloatArray, lasers: IntArray) -> tuple[FloatArray, FloatArray]:
    """Deflect a vertical row of lasers by two counter-rotating prisms: 70.4 x 77.2 degrees."""
    prisms = np.exp(2j * np.pi * 86 * 2**0.5 * times) + np.exp(-2j * np.pi * 45 * 3**0.5 * times)
    return np.radians(17.6 * prisms.real), np.radians(17.6 * prisms.imag + 1.36 * (lasers - 2.5))


SCAN_PATTERNS = (
    ScanPattern("Mid-360", 200_000, 4, _compute_helix_angles),
    ScanPattern("Avia", 240_000, 6, _compute_rosette_angles),
)


def find_scan_pattern(sensor: str) -> ScanPattern | None:
    """Return the pattern named `sensor`, ignoring case and punctuation, or None."""
    key = "".join(filter(str.isalnum, sensor.lower())).removeprefix("livox")
    return next((p for p in SCAN_PATTERNS if p.name.lower().replace("-", "") == key), None)
