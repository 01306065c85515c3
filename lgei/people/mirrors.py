"""Find mirror images: clusters that are another's reflection in a vertical plane."""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.background.model import Background
from lgei.people.config import MirrorConfig, TrackerConfig
from lgei.people.detection_table import DetectionIndices, Detections

_STATIC_CELL_M = 0.25


@dataclass(frozen=True)
class _Plane:
    """The leveled points p with `p @ normal == offset_m`. The normal faces away from the sensor."""

    normal: FloatArray
    offset_m: float

    def compute_depths(self, xy: FloatArray) -> FloatArray:
        return xy @ self.normal - self.offset_m

    def compute_tangential(self, xy: FloatArray) -> FloatArray:
        return xy @ (self.normal[::-1] * (-1, 1))

    def compute_crossings(self, xy: FloatArray) -> FloatArray:
        """Return the tangential coordinates at which the rays to `xy` cross the plane."""
        return self.compute_tangential(xy) * self.offset_m / (xy @ self.normal)

    def reflect_points(self, xy: FloatArray) -> FloatArray:
        return xy - 2 * self.compute_depths(xy)[:, None] * self.normal


def find_mirror_images(
    chains: list[DetectionIndices],
    detections: Detections,
    background: Background,
    config: TrackerConfig,
) -> BoolArray:
    """Return which of the C clusters are mirror images.

    A pair of chains that stay symmetric about a plane proposes a mirror. Once it is confirmed,
    every cluster behind it that is the reflection of another in the same frame is an image.
    """
    ranges = np.hypot(*detections.xy.T).clip(1)
    xy = detections.xy * (1 + config.trajectory.trunk_depth_m / ranges)[:, None]
    is_image = np.zeros(len(xy), bool)
    frames, limits = detections.frames, config.mirror
    for image in chains:
        for person in chains:
            if person is image or person[0] > image[-1] or image[0] > person[-1]:
                continue
            fit = _fit_symmetry(person, image, frames, xy, limits.min_frame_count)
            if not fit[3] < limits.max_asymmetry_m or is_image[image].mean() > 0.5:
                continue
            plane = _Plane(fit[:2], fit[2])
            if _is_mirror(plane, person, image, xy, detections, background, limits):
                behind = np.flatnonzero(plane.compute_depths(xy) > 0)
                is_image[behind] |= _has_cluster_near(
                    plane.reflect_points(xy[behind]),
                    behind,
                    frames,
                    detections.offsets,
                    xy,
                    limits.match_distance_m,
                )
    for chain in chains if is_image.any() else ():
        is_image[chain] = is_image[chain].mean() > 0.4  # Corrects misses and coincidences.
    return is_image


def _is_mirror(
    plane: _Plane,
    person: DetectionIndices,
    image: DetectionIndices,
    xy: FloatArray,
    detections: Detections,
    background: Background,
    config: MirrorConfig,
) -> bool:
    """Exclude the other causes of symmetry: people who walk abreast, or towards each other."""
    depths = plane.compute_depths(xy[image])
    if plane.offset_m < 0.2 or depths.min() < 0 or plane.compute_depths(xy[person]).max() > 0:
        return False
    first, second = detections.clusters[person], detections.clusters[image]
    for a, b in ((first, second), (second, first)):
        if np.median(a["top"]) > np.quantile(b["top"] + b["top_gap_m"], 0.9) + 0.05:
            return False
    paired = image[np.isin(detections.frames[image], detections.frames[person])]
    travel_m = (
        np.ptp(plane.compute_depths(xy[paired])),
        np.ptp(plane.compute_tangential(xy[paired])),
    )
    if min(travel_m) > config.min_travel_m:
        return True

    x, y, z = (background.static_points @ background.ground.rotation.T).T
    static = np.c_[x, y][np.abs(z - background.ground.get_elevation(np.c_[x, y]) - 1.4) < 1]
    crossings = plane.compute_crossings(xy[image])
    static_depths = plane.compute_depths(static)
    # A wall, or the mirror's frame, is in the plane and near the image.
    along = plane.compute_tangential(static[np.abs(static_depths) < 0.15])
    along = along[np.abs(along - np.median(crossings)) < 2 + np.ptp(crossings) / 2]
    if len(np.unique(along // _STATIC_CELL_M)) >= 4 and max(travel_m) > config.min_travel_m:
        return True
    # A frameless pane shows only in that the static scene behind it is a reflection too.
    behind = static[static_depths > 1]
    behind = behind[np.abs(plane.compute_crossings(behind) - np.median(crossings)) < 1]
    occupied = np.rint(static[static_depths < 0] / _STATIC_CELL_M) @ (1, 1j)
    occupied = np.add.outer(np.unique(occupied), (0, 1, -1, 1j, -1j))
    is_reflection = np.isin(
        np.rint(plane.reflect_points(behind) / _STATIC_CELL_M) @ (1, 1j), occupied
    )
    return bool(np.median(depths) > 0.6 and is_reflection.sum() > max(10, 0.4 * len(behind)))


@kernel
def _fit_symmetry(
    person: IntArray, image: IntArray, frames: IntArray, xy: FloatArray, min_frame_count: int
) -> FloatArray:
    """Return the normal, offset and RMS residual of the plane that reflects `person` to `image`."""
    pairs = np.empty((min(len(person), len(image)), 4))  # The differences and the midpoints.
    count = j = 0
    for first in person:
        while j < len(image) - 1 and frames[image[j]] < frames[first]:
            j += 1
        if frames[image[j]] == frames[first]:
            for axis in range(2):
                pairs[count, axis] = xy[image[j], axis] - xy[first, axis]
                pairs[count, 2 + axis] = (xy[image[j], axis] + xy[first, axis]) / 2
            count += 1
    fit = np.full(4, np.nan)
    if count >= min_frame_count:
        dx, dy, x, y = pairs[:count, 0], pairs[:count, 1], pairs[:count, 2], pairs[:count, 3]
        length = np.hypot(dx.sum(), dy.sum())
        fit[0], fit[1] = dx.sum() / length, dy.sum() / length
        offsets = x * fit[0] + y * fit[1]
        fit[2] = offsets.mean()
        fit[3] = np.sqrt(((dx * fit[1] - dy * fit[0]) ** 2).mean() + 4 * offsets.var())
    return fit


@kernel
def _has_cluster_near(
    positions: FloatArray,
    indices: IntArray,
    frames: IntArray,
    offsets: IntArray,
    xy: FloatArray,
    radius_m: float,
) -> BoolArray:
    """Return whether the frame of each of `indices` has another cluster near its position."""
    is_near = np.zeros(len(indices), np.bool_)
    for i, index in enumerate(indices):
        for other in range(offsets[frames[index]], offsets[frames[index] + 1]):
            distance = np.hypot(xy[other, 0] - positions[i, 0], xy[other, 1] - positions[i, 1])
            is_near[i] |= other != index and distance < radius_m
    return is_near
