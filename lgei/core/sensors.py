"""Velodyne sensor models: beam geometry and firing times.

Beam angles are those of the calibration files of Kitware's VeloView. Firing times and vertical
beam offsets agree with Martin Valgur's velodyne-decoder.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lgei.core.arrays import FloatArray
from lgei.core.errors import LgeiError

DEFAULT_RATE_HZ = 10.0  # The factory setting, assumed for files with no timestamps.
RANGE_UNIT_M = 0.002  # On every model but the VLP-32C.


@dataclass(frozen=True, eq=False)
class Calibration:
    """Per-laser geometry. Each array has shape (laser_count,), in packet order.

    Attributes
    ----------
    elevation_rad : ndarray
        Beam angle above the horizontal plane.
    rotation_rad : ndarray
        Subtracted from the clockwise azimuth.
    distance_m : ndarray
        Added to the range.
    distance_x_m, distance_y_m : ndarray
        The value of `distance_m` at 2.40 m to the side and at 1.93 m ahead, or 0 without a
        two-point correction.
    vertical_m, horizontal_m : ndarray
        Offset of the beam's start above the origin and to the beam's left.
    range_unit_m : float
        Length of one count of a raw range.
    """

    elevation_rad: FloatArray
    rotation_rad: FloatArray
    distance_m: FloatArray
    distance_x_m: FloatArray
    distance_y_m: FloatArray
    vertical_m: FloatArray
    horizontal_m: FloatArray
    range_unit_m: float = RANGE_UNIT_M

    @classmethod
    def from_angles(
        cls,
        elevation_rad: ArrayLike,
        *,
        rotation_rad: ArrayLike = 0.0,
        vertical_m: ArrayLike = 0.0,
        range_unit_m: float = RANGE_UNIT_M,
    ) -> Calibration:
        """Build a calibration with no distance correction and no horizontal offset."""
        zero = np.zeros(np.shape(elevation_rad))
        elevations, rotations, verticals = (
            zero + np.asarray(values) for values in (elevation_rad, rotation_rad, vertical_m)
        )
        return cls(elevations, rotations, zero, zero, zero, verticals, zero, range_unit_m)

    def __len__(self) -> int:
        return len(self.elevation_rad)

    @property
    def ring(self) -> NDArray[np.int16]:
        """Rank of each laser by elevation, from the lowest beam."""
        return np.argsort(np.argsort(self.elevation_rad, kind="stable")).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Sensor:
    """A sensor model. A column is one firing of each of its lasers.

    Attributes
    ----------
    name : str
        The model, with the HDL-64E's series.
    beams : Calibration
        Nominal geometry. A real HDL-64E deviates from it and needs its own calibration.
    column_us : float
        Time between columns.
    firing_us : ndarray of shape (laser_count,)
        Delay of each laser from the start of its column.
    product_id : int
        The last byte of a packet, or 0 for the HDL-64E, which has none.
    """

    name: str
    beams: Calibration
    column_us: float
    firing_us: FloatArray
    product_id: int = 0

    @property
    def family(self) -> str:
        """The name without the HDL-64E's series."""
        return "HDL-64E" if self.laser_count == 64 else self.name

    @property
    def laser_count(self) -> int:
        """Number of lasers."""
        return len(self.beams)

    @property
    def columns_per_packet(self) -> int:
        """Columns in a single-return packet. A dual-return packet has half as many."""
        return 384 // self.laser_count

    @property
    def packet_us(self) -> float:
        """Time between single-return packets."""
        return self.column_us * self.columns_per_packet


def _build_single_lens_beams(
    elevation_deg: ArrayLike,
    lens_m: float,
    rotation_deg: ArrayLike = 0.0,
    range_unit_m: float = RANGE_UNIT_M,
) -> Calibration:
    """Build beams that cross the sensor's horizontal plane at `lens_m` from its axis."""
    elevation_rad = np.radians(elevation_deg)
    return Calibration.from_angles(
        elevation_rad,
        rotation_rad=np.radians(rotation_deg),
        vertical_m=-lens_m * np.tan(elevation_rad),
        range_unit_m=range_unit_m,
    )


def _interleave_elevations(lowest_deg: float, highest_deg: float, laser_count: int) -> FloatArray:
    """Return evenly spaced elevations that alternate between the lower and the upper half."""
    return np.linspace(lowest_deg, highest_deg, laser_count).reshape(2, -1).T.ravel()


def _compute_hdl64e_firing_us(period_us: float, delays_us: tuple[float, ...]) -> FloatArray:
    """Return the delays of two banks that fire together, in eight bursts of four lasers."""
    return np.tile(np.add.outer(period_us * np.arange(8), delays_us).ravel(), 2)


# fmt: off
_VLP32C_ELEVATION_DEG = (
    -25, -1, -1.667, -15.639, -11.31, 0, -0.667, -8.843,
    -7.254, 0.333, -0.333, -6.148, -5.333, 1.333, 0.667, -4,
    -4.667, 1.667, 1, -3.667, -3.333, 3.333, 2.333, -2.667,
    -3, 7, 4.667, -2.333, -2, 15, 10.333, -1.333,
)
_VLP32C_ROTATION_DEG = (
    -1.4, 4.2, -1.4, 1.4, -1.4, 1.4, -4.2, 1.4, -1.4, 4.2, -1.4, 1.4, -4.2, 1.4, -4.2, 1.4,
    -1.4, 4.2, -1.4, 4.2, -4.2, 1.4, -1.4, 1.4, -1.4, 1.4, -1.4, 4.2, -4.2, 1.4, -1.4, 1.4,
)
# fmt: on
_VLP16 = _build_single_lens_beams(_interleave_elevations(-15, 15, 16), 0.04191)
_HI_RES = _build_single_lens_beams(_interleave_elevations(-10, 10, 16), 0.04191)
_HDL32E = _build_single_lens_beams(_interleave_elevations(-92 / 3, 32 / 3, 32).round(2), 0.02895)
_VLP32C = _build_single_lens_beams(_VLP32C_ELEVATION_DEG, 0.0424, _VLP32C_ROTATION_DEG, 0.004)
_HDL64E = Calibration.from_angles(np.radians(np.linspace(2, -24.8, 64)))
_HDL64E_FIRING_US = _compute_hdl64e_firing_us(6.0, (0, 1.26, 2.46, 3.66))

SENSORS = {
    sensor.name: sensor
    for sensor in (
        Sensor("VLP-16", _VLP16, 55.296, 2.304 * np.arange(16.0), 0x22),
        Sensor("Puck Hi-Res", _HI_RES, 55.296, 2.304 * np.arange(16.0), 0x24),
        Sensor("HDL-32E", _HDL32E, 46.08, 1.152 * np.arange(32.0), 0x21),
        Sensor("VLP-32C", _VLP32C, 55.296, 2.304 * (np.arange(32.0) // 2), 0x28),
        # The S1 reports one azimuth per block, which applies to all lasers of the block.
        Sensor("HDL-64E S1", _HDL64E, 64.0, np.zeros(64)),
        Sensor("HDL-64E S2", _HDL64E, 48.0, _HDL64E_FIRING_US),
        Sensor("HDL-64E S3", _HDL64E, 48.0, _HDL64E_FIRING_US),
    )
}
# An HDL-64E's timing depends on its return mode, not on its series, as in VeloView's decoder.
HDL64E_DUAL_RETURN = Sensor(
    "HDL-64E S3", _HDL64E, 57.6, _compute_hdl64e_firing_us(7.2, (0, 1.3, 2.5, 3.7))
)
_ALIASES = {"HDL-64E": "HDL-64E S2", "Puck": "VLP-16", "Puck LITE": "VLP-16"}


def get_sensor(name: str) -> Sensor:
    """Look up a sensor model.

    Parameters
    ----------
    name : str
        A key of `SENSORS` or an alias, in any case and punctuation. "HDL-64E" is the S2.

    Returns
    -------
    Sensor

    Raises
    ------
    LgeiError
        If the model is not supported.
    """
    for model_name in (*SENSORS, *_ALIASES):
        if _normalize_name(model_name) == _normalize_name(name):
            return SENSORS[_ALIASES.get(model_name, model_name)]
    raise LgeiError(f"the sensor {name!r} is not supported; choose from {', '.join(SENSORS)}")


def get_sensor_family(name: str | None) -> str:
    """Return the family of a Velodyne model, any other `name` unchanged, and "" for None."""
    try:
        return get_sensor(name or "").family
    except LgeiError:
        return name or ""


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
