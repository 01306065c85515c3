"""A sensor, its pose in the scene and its measurement errors."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field, InstanceOf

from lgei.core.arrays import FloatArray
from lgei.core.errors import LgeiError
from lgei.core.sensors import Calibration, Sensor, get_sensor
from lgei.core.validation import validated
from lgei.simulate.scan_patterns import ScanPattern, find_scan_pattern

HEADROOM_M = 2.2  # A sensor at least this high may be above the walking area.


@validated
class Mount:
    """A sensor at (-distance, 0, height) in scene coordinates.

    The scene's origin is on the ground at the centre of the walking area, and its z is up.

    Attributes
    ----------
    sensor : str
        A Velodyne model, "Mid-360" or "Avia".
    distance : float
        Horizontal distance to the centre of the area, in metres.
    height : float
        Height above the ground, in metres.
    bearing : float
        Direction of the area, in degrees anticlockwise from the sensor's x. At 0, subjects cross
        the azimuth seam.
    tilt : float
        Downward tilt towards the area, in degrees.
    slope : float
        Rise of the ground towards the area, in degrees.
    rate : float
        Frames per second.
    noise : float
        Standard deviation of a range, in metres.
    dropout : float
        Fraction of returns that are lost.
    calibration : Calibration or None
        A beam table that replaces the model's.
    roll : float
        Rotation about the tilted direction of the area, in degrees. 180 is an inverted sensor.
    precipitation : float
        Fraction of firings that end on a drop, if it is nearer than the surface.
    divergence : float
        Full angle of a beam, in milliradians. It widens the silhouettes of moving objects.
    mixing : float
        With `divergence`, surfaces up to this many metres behind the nearest one in a beam's
        footprint are averaged into a mixed return.
    """

    sensor: str = "VLP-16"
    distance: Annotated[float, Field(ge=0, le=80)] = 6.0
    height: Annotated[float, Field(ge=0.1, le=20)] = 1.1
    bearing: Annotated[float, Field(ge=-360, le=360)] = 90.0
    tilt: Annotated[float, Field(ge=-90, le=90)] = 0.0
    slope: Annotated[float, Field(ge=-15, le=15)] = 0.0
    rate: Annotated[float, Field(ge=5, le=20)] = 10.0
    noise: Annotated[float, Field(ge=0, le=0.2)] = 0.02
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.02
    calibration: InstanceOf[Calibration] | None = None
    roll: Annotated[float, Field(ge=-180, le=180)] = 0.0
    precipitation: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    divergence: Annotated[float, Field(ge=0, le=30)] = 0.0
    mixing: Annotated[float, Field(ge=0, le=3)] = 0.0

    def __post_init__(self) -> None:
        if self.mixing and not self.divergence:
            raise LgeiError(f"mixing={self.mixing:g} requires a divergence above 0")
        if self.pattern and self.calibration:
            raise LgeiError(f"a {self.pattern.name} has no beam table, so it takes no calibration")
        if not self.pattern and len(self.beams) != self.model.laser_count:
            raise LgeiError(
                f"the calibration has {len(self.beams)} lasers, "
                f"and a {self.sensor} has {self.model.laser_count}"
            )

    def validate_outside_area(self, area_diameter_m: float) -> None:
        """Raise `LgeiError` if subjects in an area of that diameter would hit the sensor."""
        if self.distance < area_diameter_m / 2 and self.height < HEADROOM_M:
            raise LgeiError(
                f"a sensor at distance={self.distance:g} m is inside an area "
                f"{area_diameter_m:g} m across, and below height={HEADROOM_M:g} m"
            )

    @cached_property
    def pattern(self) -> ScanPattern | None:
        """The scan pattern of a non-repetitive sensor, or None for a Velodyne."""
        return find_scan_pattern(self.sensor)

    @cached_property
    def model(self) -> Sensor:
        """The Velodyne model. A non-repetitive sensor has none, and raises `LgeiError`."""
        return get_sensor(self.sensor)

    @property
    def family(self) -> str:
        """The sensor's name, as in `Track.sensor`."""
        return self.pattern.name if self.pattern else self.model.family

    @cached_property
    def beams(self) -> Calibration:
        """A Velodyne's beam table, without the two-point range correction."""
        beams = self.calibration or self.model.beams
        return replace(beams, distance_x_m=0 * beams.distance_m, distance_y_m=0 * beams.distance_m)

    @property
    def columns_per_revolution(self) -> float:
        """Firings of each of a Velodyne's lasers per revolution; not an integer."""
        return 1e6 / self.rate / self.model.column_us

    @property
    def center_phase(self) -> float:
        """Fraction of a revolution, clockwise from x, at which the sensor faces the area."""
        return -self.bearing % 360 / 360

    @property
    def position(self) -> FloatArray:
        """The sensor's position in scene coordinates."""
        return np.array([-self.distance, 0, self.height])

    @cached_property
    def axes(self) -> FloatArray:
        """The scene's x, y and z as the columns of a 3 x 3 matrix, in sensor coordinates."""
        bearing, roll, tilt, slope = np.radians([self.bearing, self.roll, self.tilt, self.slope])
        cos, sin = np.cos(bearing), np.sin(bearing)
        yaw_matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        cos, sin = np.cos(roll), np.sin(roll)
        roll_matrix = np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
        cos, sin = np.cos(tilt), np.sin(tilt)
        pitch_matrix = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        # A shear, so that subjects stay upright on a slope.
        slope_matrix = np.array([[1, 0, 0], [0, 1, 0], [np.tan(slope), 0, 1]])
        return np.asarray(yaw_matrix @ roll_matrix @ pitch_matrix @ slope_matrix)

    def transform_to_sensor(self, points: FloatArray) -> FloatArray:
        """Transform `points` (..., 3) from scene coordinates to sensor coordinates."""
        return np.asarray((points - self.position) @ self.axes.T)
