"""One person's points over time."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel

WAIST_HEIGHT_M = 1.0  # The height at which a tilted body axis is reported as one x and y.
_STATURE_MIN_SPEED_M_S = 0.5  # Bending moves the trunk more slowly than this.
_STATURE_MIN_FRAME_COUNT = 5
_STATURE_QUANTILE = 0.9  # Beams usually miss the top of the head; a raised hand is rarer.


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    """One person over T consecutive frames, in the recording's coordinates.

    A frame in which the person is fully occluded has no points, and is partial. `track[a:b]` is a
    `Track` of frames a to b - 1 that shares this one's memory.

    Attributes
    ----------
    id : int
    frames : ndarray of shape (T,)
        Frame indices in the recording.
    times : ndarray of shape (T,)
        Seconds from the recording's start. They are uneven where frames were dropped.
    feet : ndarray of shape (T, 3)
        The smoothed point on the ground under the trunk, in metres.
    heading : ndarray of shape (T,)
        The current or most recent walking direction, in radians anticlockwise from x.
    speed : ndarray of shape (T,)
        Metres per second.
    partial : ndarray of shape (T,)
        Whether the person is partially occluded or in contact with another.
    points : ndarray of shape (P, 3)
        Metres, in frame order.
    offsets : ndarray of shape (T + 1,)
        Frame i holds `points[offsets[i]:offsets[i + 1]]`.
    rate_hz : float
        The sensor's nominal frame rate.
    sensor : str
        The sensor's model, or "" if it is unknown.
    up : ndarray of shape (3,)
        The vertical unit vector, which is not z if the sensor is tilted.
    origin : ndarray of shape (3,)
        The sensor's position, in metres.
    intensity : ndarray of shape (P,) or None
        Each point's intensity on the recording's scale, or None if it is unknown.
    """

    id: int
    frames: IntArray
    times: FloatArray
    feet: FloatArray
    heading: FloatArray
    speed: FloatArray
    partial: BoolArray
    points: Float32Array
    offsets: IntArray
    rate_hz: float = 10.0
    sensor: str = ""
    up: FloatArray = field(default_factory=lambda: np.array([0.0, 0.0, 1.0]))
    origin: FloatArray = field(default_factory=lambda: np.zeros(3))
    intensity: Float32Array | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"Track({self.id}: {len(self)} frames, {len(self.points)} points)"

    def __getitem__(self, span: slice) -> Track:
        start, stop, step = span.indices(len(self))
        if step != 1:
            raise ValueError(f"a Track's frames are consecutive, so step must be 1, not {step}")
        offsets = self.offsets[start : max(start, stop) + 1]
        point_span = slice(offsets[0], offsets[-1])
        return replace(
            self,
            frames=self.frames[span],
            times=self.times[span],
            feet=self.feet[span],
            heading=self.heading[span],
            speed=self.speed[span],
            partial=self.partial[span],
            points=self.points[point_span],
            intensity=None if self.intensity is None else self.intensity[point_span],
            offsets=offsets - offsets[0],
        )

    @property
    def seconds(self) -> float:
        """The time from the start of the first frame to the end of the last."""
        if not len(self):
            return 0.0
        # Rounding to whole frames keeps timestamp jitter from moving a track across a threshold.
        return (round((self.times[-1] - self.times[0]) * self.rate_hz) + 1) / self.rate_hz

    @property
    def counts(self) -> IntArray:
        """The number of points in each frame, of shape (T,)."""
        return np.diff(self.offsets)

    @property
    def position(self) -> FloatArray:
        """The trunk's x and y in metres, of shape (T, 2)."""
        return (self.feet + WAIST_HEIGHT_M * self.up)[:, :2]

    @cached_property
    def local(self) -> Float32Array:
        """The points in the body frame (forward, left, up from the ground), of shape (P, 3)."""
        return _transform_to_body_frame(
            self.points, self.offsets, self.feet, self.heading, compute_gravity_rotation(self.up)
        )

    @property
    def heights(self) -> FloatArray:
        """Each frame's highest point in metres above the ground, or NaN, of shape (T,)."""
        has_points, elevations = self.counts > 0, self.points @ self.up.astype(np.float32)
        heights = np.full(len(self), np.nan)
        heights[has_points] = np.maximum.reduceat(elevations, self.offsets[:-1][has_points])
        return heights - self.feet @ self.up

    @property
    def stature(self) -> float:
        """The height in metres over the unoccluded walking frames, or NaN without points.

        A track with too few such frames uses its unoccluded frames, and failing that all frames.
        """
        heights, has_points = self.heights, self.counts > 0
        is_unoccluded = has_points & ~self.partial
        for is_used in (is_unoccluded & (self.speed > _STATURE_MIN_SPEED_M_S), is_unoccluded):
            if is_used.sum() >= _STATURE_MIN_FRAME_COUNT:
                return float(np.quantile(heights[is_used], _STATURE_QUANTILE))
        if not has_points.any():
            return np.nan
        return float(np.quantile(heights[has_points], _STATURE_QUANTILE))


def compute_gravity_rotation(up: FloatArray) -> FloatArray:
    """Return the smallest rotation that takes `up` to z (Rodrigues' formula).

    Parameters
    ----------
    up : ndarray of shape (3,)
        A unit vector. For -z, where no rotation is smallest, the axis of rotation is x.

    Returns
    -------
    ndarray of shape (3, 3)
    """
    x, y, z = up
    if z < -1 + 1e-10:
        return np.diag([1.0, -1.0, -1.0])
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return np.asarray(np.eye(3) + cross + cross @ cross / (1 + z))


@kernel
def _transform_to_body_frame(
    points: Float32Array,
    offsets: IntArray,
    feet: FloatArray,
    heading: FloatArray,
    rotation: FloatArray,
) -> Float32Array:
    local = np.empty((len(points), 3), np.float32)
    for frame in range(len(heading)):
        cos, sin = np.cos(heading[frame]), np.sin(heading[frame])
        for i in range(offsets[frame], offsets[frame + 1]):
            x = points[i, 0] - feet[frame, 0]
            y = points[i, 1] - feet[frame, 1]
            z = points[i, 2] - feet[frame, 2]
            leveled_x = rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z
            leveled_y = rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z
            local[i, 0] = cos * leveled_x + sin * leveled_y
            local[i, 1] = cos * leveled_y - sin * leveled_x
            local[i, 2] = rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z
    return local
