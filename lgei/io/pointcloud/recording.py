"""Recordings of point clouds, independent of their container."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.core.errors import FileError
from lgei.core.frame import Frame, PointFrame, Vector3
from lgei.core.recording import Recording, sample_evenly
from lgei.core.sensors import get_sensor_family
from lgei.io.pointcloud.point_cloud import PointCloud
from lgei.io.pointcloud.sensor_origin import POOLED_CLOUD_COUNT, is_sensor_centered, locate_sensor
from lgei.io.read_errors import ReadErrorCounts, ReadErrorReport

MAX_MEDIAN_RANGE_M = 150.0  # No lidar has most of its returns beyond this range.
MAX_FLOAT32_COORDINATE_M = 8192.0  # Beyond it, float32 is coarser than a millimetre.


class TimedCloud(NamedTuple):
    """A cloud with its index in the recording, and its time in seconds from the first."""

    frame_index: int
    time: float
    cloud: PointCloud


class CloudSource(ABC):
    """The clouds of one sensor, which can be read repeatedly. See `Recording` for attributes."""

    name: str
    rate_hz: float
    rate_is_assumed: bool
    start_time: float | None

    @abstractmethod
    def read(self, error_counts: ReadErrorCounts) -> Iterator[TimedCloud]:
        """Yield the clouds in order, and count what is skipped in `error_counts`."""

    def sample(self, count: int) -> list[TimedCloud]:
        """See `Recording.sample`."""
        return sample_evenly(self.read(ReadErrorCounts()), count)


class CloudRecording(Recording):
    """One frame per cloud of `source`.

    Parameters
    ----------
    source : CloudSource
        The clouds.
    sensor : str or None
        The sensor's name, which is only reported.
    origin : tuple of 3 floats, or None
        The sensor's position. If None, it is taken from the clouds on first use.
    """

    def __init__(self, source: CloudSource, sensor: str | None, origin: Vector3 | None) -> None:
        self.name, self.sensor, self._source = source.name, get_sensor_family(sensor), source
        self.rate_hz, self.rate_is_assumed = source.rate_hz, source.rate_is_assumed
        self.start_time = source.start_time
        self.error_report = ReadErrorReport(self.name)
        if origin is not None:
            self.origin = origin

    @cached_property
    def origin(self) -> Vector3:  # type: ignore[override]
        """The position that the first clouds state or imply. See `locate_sensor`."""
        head = islice(self._source.read(ReadErrorCounts()), 10 * POOLED_CLOUD_COUNT)
        clouds = list(islice((cloud for _, _, cloud in head if len(cloud.xyz)), POOLED_CLOUD_COUNT))
        origin = locate_sensor(clouds)
        if clouds and not any(origin) and not is_sensor_centered(clouds[-1].xyz):
            reason = "a sensor at (0, 0, 0) cannot have measured its points, as in a map frame"
            raise FileError(self.name, f"{reason} or UTM; give its position with --origin X,Y,Z")
        return origin

    def __iter__(self) -> Iterator[Frame]:
        error_counts = ReadErrorCounts()
        for timed_cloud in self._source.read(error_counts):
            yield CloudFrame(self, *timed_cloud)
        self.error_report.finish_pass(error_counts)

    def sample(self, count: int) -> list[Frame]:
        """See `Recording.sample`."""
        return [CloudFrame(self, *timed_cloud) for timed_cloud in self._source.sample(count)]


class CloudFrame(PointFrame):
    """A frame of `recording`, in any coordinates. Only `polar` needs metres and the origin."""

    def __init__(self, recording: Recording, index: int, time: float, cloud: PointCloud) -> None:
        super().__init__(index, time, cloud.xyz, cloud.intensity, cloud.ring)
        self._recording, self.incomplete = recording, not len(cloud.xyz)
        if cloud.xyz.itemsize == 8 and np.abs(cloud.xyz).max(initial=0) > MAX_FLOAT32_COORDINATE_M:
            self._xyz = cloud.xyz  # Georeferenced coordinates keep their precision.

    def polar(self) -> tuple[NDArray[np.int32], Float32Array]:
        """See `Frame.polar`. Raises `FileError` unless the points are metres from the sensor."""
        self._origin = self._recording.origin
        cells, ranges = super().polar()
        if max(map(abs, self._origin)) > MAX_FLOAT32_COORDINATE_M:
            reason = (
                f"its sensor is over {MAX_FLOAT32_COORDINATE_M:,.0f} m from the coordinate origin, "
                "as in UTM, where tracks would lose precision; subtract an offset from the points"
            )
        elif 2 * np.count_nonzero(ranges > MAX_MEDIAN_RANGE_M) > len(ranges):
            median_range = float(np.median(ranges))
            reason = f"its points lie {median_range:,.0f} from the sensor, as in "
            if np.ptp(self.xyz, axis=0).max() < median_range / 2:
                reason += "a map frame or UTM; give the sensor's position with --origin X,Y,Z"
            else:
                reason += "millimetres or centimetres; export them in metres"
        else:
            return cells, ranges
        raise FileError(self._recording.name, reason)
