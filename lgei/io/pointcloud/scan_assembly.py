"""Assemble complete scans from clouds that each hold part of one.

A driver that is configured for the wrong spin rate or packet count publishes consecutive arcs of a
revolution, and several sensors on one topic publish sectors in turn. Angles here are in
revolutions, about the z axis through the sensor.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray
from lgei.core.errors import FileError
from lgei.core.frame import Vector3
from lgei.io.pointcloud.point_cloud import PointCloud, compute_voxel_keys
from lgei.io.pointcloud.recording import CloudSource, TimedCloud
from lgei.io.pointcloud.sensor_origin import locate_sensor
from lgei.io.read_errors import ReadErrorCounts

_HEAD_CLOUD_COUNT, _MIN_CLOUD_COUNT = 25, 6
_MAX_SENSOR_COUNT = 6
_VOXEL_M = 1.0  # Coarse enough that a non-repetitive scan pattern fills the same voxels.
_SAME_VIEW_OVERLAP, _OTHER_VIEW_OVERLAP = 0.95, 0.7
_MIN_SCENE_EXTENT_M = 3.0  # Anything smaller is a segmented object.
_MAX_ARC_GAP = 5 / 360  # Between the end of one arc and the start of the next.
_MIN_ARC_STEP, _MAX_ARC_WIDTH = 1 / 360, 345 / 360
_MAX_SECTOR_OVERLAP = 0.1  # Summed over the sectors of one scan.


def assemble_scans(source: CloudSource, origin: Vector3 | None, is_timed: bool) -> CloudSource:
    """Return a source of complete scans, which is `source` itself unless its clouds are partial.

    Parameters
    ----------
    source : CloudSource
        The clouds as the file stores them.
    origin : tuple of 3 floats, or None
        The sensor's position, if the user gave it.
    is_timed : bool
        Whether the clouds' times are measured. If not, `source.rate_hz` applies to whole scans.

    Raises
    ------
    FileError
        If the clouds alternate between views that overlap, and so are of different sensors.
    """
    clouds = islice(source.read(ReadErrorCounts()), 4 * _HEAD_CLOUD_COUNT)
    non_empty = (item for item in clouds if len(item.cloud.xyz))
    head = list(islice(non_empty, 3))
    if len(head) < 3 or not _has_changing_view([item.cloud.xyz for item in head]):
        return source
    head += islice(non_empty, _HEAD_CLOUD_COUNT - len(head))
    if len(head) < _MIN_CLOUD_COUNT:
        return source
    origin = origin or locate_sensor([item.cloud for item in head[:12]])
    azimuths = [_compute_azimuths(item.cloud, origin) for item in head]
    centers, widths = np.array([_find_arc(values) for values in azimuths]).T
    period = _find_view_period([item.cloud.xyz for item in head])

    drift = np.median(np.abs(_wrap(centers[period:] - centers[:-period]))) if period else np.inf
    if drift < _MIN_ARC_STEP and _are_sectors_disjoint(azimuths[:period]):
        direction = min((1, -1), key=lambda sign: (sign * np.diff(centers) % 1).sum())
        return _AssembledSource(source, head, origin, direction, period, is_timed)
    gaps = {
        sign: np.median(np.abs(_wrap(sign * np.diff(centers) - (widths[1:] + widths[:-1]) / 2)))
        for sign in (1, -1)
    }
    direction = min(gaps, key=gaps.__getitem__)
    step = np.median(np.abs(_wrap(np.diff(centers))))
    is_sweeping = step > _MIN_ARC_STEP and gaps[direction] < min(_MAX_ARC_GAP, step / 2)
    if is_sweeping and np.median(widths) < _MAX_ARC_WIDTH:
        return _AssembledSource(source, head, origin, direction, 0, is_timed)
    if period:
        raise FileError(
            source.name,
            f"its clouds repeat a cycle of {period} different views, as of several sensors on one "
            "topic; give each sensor its own topic, frame_id or directory, and use --source",
        )
    return source


class _AssembledSource(CloudSource):
    """Regroups the points of `source` by revolution.

    `direction` is 1 if the clouds advance anticlockwise, and -1 otherwise. If `sector_count` is
    not 0, a scan is that many whole clouds; otherwise clouds are split at a fixed azimuth.
    """

    def __init__(
        self,
        source: CloudSource,
        head: list[TimedCloud],
        origin: Vector3,
        direction: int,
        sector_count: int,
        is_timed: bool,
    ) -> None:
        self.name, self.start_time = source.name, source.start_time
        self.rate_hz, self.rate_is_assumed = source.rate_hz, source.rate_is_assumed
        self._source, self._origin, self._direction = source, origin, direction
        self._is_splitting, self._is_timed = not sector_count, is_timed
        if is_timed:
            centers = [_find_arc(direction * _compute_azimuths(i.cloud, origin))[0] for i in head]
            phases = np.append(0, np.cumsum(np.diff(centers) % 1))
            times, lag = np.array([item.time for item in head]), sector_count or len(head) // 4
            duration_s = float(np.median(times[lag:] - times[:-lag]))
            if duration_s <= 0:
                raise FileError(
                    self.name, "its clouds are partial scans with equal times; give --rate"
                )
            self.rate_hz = float(np.median(phases[lag:] - phases[:-lag])) / duration_s

    def read(self, error_counts: ReadErrorCounts) -> Iterator[TimedCloud]:
        start_s = None
        for index, (revolution, parts) in enumerate(self._group_parts(error_counts)):
            # A sliver at the edge of a cloud has the least reliable time.
            min_size = 0.1 * max(len(cloud.xyz) for _, cloud in parts)
            time = next(time for time, cloud in parts if len(cloud.xyz) >= min_size)
            time = time if self._is_timed else revolution / self.rate_hz
            start_s = time if start_s is None else start_s
            yield TimedCloud(index, time - start_s, _concatenate([cloud for _, cloud in parts]))

    def _group_parts(
        self, error_counts: ReadErrorCounts
    ) -> Iterator[tuple[int, list[tuple[float, PointCloud]]]]:
        """Yield each revolution's number, and its parts with their estimates of its start time."""
        pending: dict[int, list[tuple[float, PointCloud]]] = defaultdict(list)
        phase, previous = 0.0, None  # `phase` is the arc's centre, unwrapped, from the cut.
        for _, time, cloud in self._source.read(error_counts):
            if not len(cloud.xyz):
                continue
            azimuths = self._direction * _compute_azimuths(cloud, self._origin)
            center, width = _find_arc(azimuths)
            if previous is None:
                phase = width / 2 + 1e-6
            else:
                step = (center - previous[1]) % 1
                # Azimuths cannot show that whole revolutions were dropped, but times can.
                excess = (time - previous[0]) * self.rate_hz - step if self._is_timed else 0
                phase += step + max(int(excess + 0.15), 0)
            previous = time, center
            if self._is_splitting:
                revolutions = np.floor(phase + _wrap(azimuths - center))
                for revolution in range(int(revolutions.min()), int(revolutions.max()) + 1):
                    if (mask := revolutions == revolution).any():
                        start_s = time + (revolution - phase + width / 2) / self.rate_hz
                        pending[max(revolution, min(pending, default=0))].append(
                            (start_s, _select_points(cloud, mask))
                        )
            else:
                pending[int(phase)].append((time, cloud))
            while len(pending) > 1 and min(pending) < int(phase):
                yield min(pending), pending.pop(min(pending))
        yield from sorted(pending.items())


def _has_changing_view(clouds: list[NDArray[np.floating]]) -> bool:
    """Return whether consecutive `clouds` differ by more than moving people explain."""
    if (
        np.ptp(np.concatenate([xyz[:: len(xyz) // 1000 + 1] for xyz in clouds]), axis=0).max()
        < _MIN_SCENE_EXTENT_M
    ):
        return False
    keys = [compute_voxel_keys(xyz, _VOXEL_M) for xyz in clouds]
    return min(_compute_overlap(*pair) for pair in pairwise(keys)) < _SAME_VIEW_OVERLAP


def _find_view_period(clouds: list[NDArray[np.floating]]) -> int:
    """Return the length of the cycle of views in `clouds`, or 0 if they do not cycle."""
    keys = [compute_voxel_keys(xyz[:: len(xyz) // 20_000 + 1], _VOXEL_M) for xyz in clouds]
    if np.quantile([_compute_overlap(*pair) for pair in pairwise(keys)], 0.4) > _OTHER_VIEW_OVERLAP:
        return 0
    for period in range(2, min(_MAX_SENSOR_COUNT, len(keys) // 3) + 1):
        overlaps = list(map(_compute_overlap, keys, keys[period:], strict=False))
        if np.quantile(overlaps, 0.3) > _SAME_VIEW_OVERLAP:
            return period
    return 0


def _compute_overlap(first_keys: NDArray[np.int64], second_keys: NDArray[np.int64]) -> float:
    """Return the lesser of the fractions of each cloud's points that are in the other's voxels."""
    pairs = (first_keys, second_keys), (second_keys, first_keys)
    return min(float(np.isin(a[:: len(a) // 997 + 1], np.unique(b)).mean()) for a, b in pairs)


def _are_sectors_disjoint(azimuths: list[FloatArray]) -> bool:
    occupancy = sum(
        np.bincount((values * 360).astype(int) % 360, minlength=360) > 0 for values in azimuths
    )
    return bool(np.sum(occupancy > 1) <= _MAX_SECTOR_OVERLAP * np.count_nonzero(occupancy))


def _compute_azimuths(cloud: PointCloud, origin: Vector3) -> FloatArray:
    x, y = cloud.xyz[:, 0] - origin[0], cloud.xyz[:, 1] - origin[1]
    return np.arctan2(y, x).astype(np.float64) / (2 * np.pi) % 1


def _find_arc(azimuths: FloatArray) -> tuple[float, float]:
    """Return the centre and the width of the shortest arc that contains `azimuths`."""
    ordered = np.sort(azimuths % 1)
    gaps = np.diff(ordered, append=ordered[0] + 1)
    width = 1 - float(gaps.max())
    return float(ordered[gaps.argmax()] - width / 2) % 1, width


def _wrap(angles: FloatArray) -> FloatArray:
    return (angles + 0.5) % 1 - 0.5


def _select_points(cloud: PointCloud, mask: NDArray[np.bool_]) -> PointCloud:
    intensity = None if cloud.intensity is None else cloud.intensity[mask]
    ring = None if cloud.ring is None else cloud.ring[mask]
    return PointCloud(cloud.xyz[mask], intensity, ring, cloud.viewpoint)


def _concatenate(clouds: list[PointCloud]) -> PointCloud:
    """Join `clouds`. A field that any of them lacks is dropped."""
    intensities = [cloud.intensity for cloud in clouds if cloud.intensity is not None]
    rings = [cloud.ring for cloud in clouds if cloud.ring is not None]
    return PointCloud(
        np.concatenate([cloud.xyz for cloud in clouds]),
        np.concatenate(intensities) if len(intensities) == len(clouds) else None,
        np.concatenate(rings) if len(rings) == len(clouds) else None,
        clouds[0].viewpoint,
    )
