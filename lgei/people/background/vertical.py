"""Choose the vertical for any mounting: the one in which moving objects are upright people.

Static geometry cannot tell a floor from a ceiling or a wall. It only proposes candidates.
"""

from dataclasses import replace

import cv2
import numpy as np

from lgei.core.arrays import Float32Array, FloatArray
from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.core.recording import Recording
from lgei.core.spherical_grid import COLUMN_COUNT, ROW_COUNT, STEP_RAD, compute_cell_index
from lgei.people.background.ground import Ground, StaticCloud, fit_ground_plane
from lgei.people.background.model import Background, find_nearer_firings
from lgei.people.cluster_shape import Clusters
from lgei.people.config import TrackerConfig
from lgei.people.detection import Detector

_MIN_EVIDENCE = 3.0  # Clusters of upright people, summed over the frames.
_MAX_DIRECTION_COUNT = 4
_SAME_DIRECTION_COSINE = np.cos(np.radians(20))


def select_ground(
    background: Background,
    cloud: StaticCloud,
    frames: list[Frame],
    recording: Recording,
    config: TrackerConfig,
) -> Ground:
    """Return `background.ground`, unless the people in `frames` stand on another plane.

    Raises
    ------
    FileError
        If they refute `background.ground`, and fit two other verticals equally well.
    """
    detector, visible_ranges = Detector(config.detection), _compute_visible_ranges(background)
    polar = [frame.polar() for frame in frames]
    firings = [find_nearer_firings(*rays, background.range_limits)[0] for rays in polar]

    def measure_support(ground: Ground) -> tuple[float, float]:
        """Return the scores' sum, and their sum weighted by point count."""
        candidate = replace(background, ground=ground)
        clusters = np.concatenate(
            [
                detector.find_clusters(candidate.filter_firings(frame, cells, moving), candidate)[0]
                for frame, (cells, _), moving in zip(frames, polar, firings, strict=True)
            ]
        )
        scores = _score_clusters(clusters, ground, visible_ranges, config)
        return scores.sum(), scores @ clusters["point_count"]

    ratio, moving_count = config.ground.min_evidence_ratio, sum(map(len, firings))
    _, default_support = measure_support(background.ground)
    if ratio * default_support >= moving_count or moving_count < 30 * _MIN_EVIDENCE:
        return background.ground

    alternatives = []
    for prior_up in _propose_verticals(cloud.normals):
        ground = fit_ground_plane(cloud, prior_up, config.ground)
        evidence, support = measure_support(ground)
        if evidence >= _MIN_EVIDENCE and support > max(ratio * default_support, moving_count / 10):
            alternatives.append((support, ground))
    if not alternatives:
        return background.ground
    best_support, best = max(alternatives, key=lambda pair: pair[0])
    for support, other in alternatives:
        if ratio * support > best_support and other.up @ best.up < _SAME_DIRECTION_COSINE:
            first, second = (",".join(f"{x:.2f}" for x in each.up) for each in (best, other))
            raise FileError(
                recording.name,
                f"the vertical is ambiguous: the people in view fit both {first} and {second}; "
                "give the right one with --up",
            )
    return best


def _propose_verticals(normals: FloatArray) -> list[FloatArray]:
    """Return both signs of the dominant surface normals, and of the first two's cross product."""
    remaining = normals[:: len(normals) // 1000 + 1]
    directions: list[FloatArray] = []
    while len(remaining) >= 10 and len(directions) < _MAX_DIRECTION_COUNT:
        is_parallel = np.abs(remaining @ remaining.T) > _SAME_DIRECTION_COSINE
        members = remaining[is_parallel[is_parallel.sum(axis=1).argmax()]]
        directions.append(np.linalg.eigh(members.T @ members)[1][:, -1])
        remaining = remaining[np.abs(remaining @ directions[-1]) < np.cos(np.radians(35))]
    if len(directions) >= 2:  # Two walls give the vertical when neither floor nor ceiling shows.
        normal = np.cross(directions[0], directions[1])
        normal /= np.linalg.norm(normal)
        if np.abs(np.array(directions) @ normal).max() < _SAME_DIRECTION_COSINE:
            directions.append(normal)
    return [sign * direction for direction in directions for sign in (1, -1)]


def _compute_visible_ranges(background: Background) -> Float32Array:
    """Return per cell a range up to which the adjacent beams are free, or 0 if there are none."""
    image = background.median_ranges.reshape(ROW_COUNT, COLUMN_COUNT)
    radius = round(np.median(background.spacing.beam_gaps_rad) / STEP_RAD / 2)
    nearest = cv2.erode(image, np.ones((2 * radius + 1, 3), np.uint8))
    return np.where(np.isfinite(nearest), nearest, 0).astype(np.float32).ravel()


def _score_clusters(
    clusters: Clusters, ground: Ground, visible_ranges: Float32Array, config: TrackerConfig
) -> FloatArray:
    """Return from 0 to 1 how well each cluster fits a person who stands on `ground`."""
    xy, bottom, top = np.c_[clusters["x"], clusters["y"]], clusters["bottom"], clusters["top"]
    is_upright = (
        (top > config.detection.min_stature_m)
        & (top < config.detection.max_stature_m)
        & (top - bottom > config.detection.min_vertical_extent_m)
        & (clusters["footprint_m"] < 1.0)
    )
    # Rays pass between an inverted person's head and the ceiling, but not under a person's feet.
    probe_heights = bottom - 0.2 - np.minimum(clusters["top_gap_m"], 0.04 * np.hypot(*xy.T))
    probes = np.c_[xy, ground.get_elevation(xy) + probe_heights] @ ground.rotation
    is_free = visible_ranges[compute_cell_index(probes)] > np.linalg.norm(probes, axis=1)
    is_floating = is_free & (probe_heights > 0)
    # A head is narrower than a pair of legs.
    is_complete = (top - bottom > 1.2) & np.isfinite(clusters["top_gap_m"])
    is_tapered = clusters["top_radius_m"] < clusters["bottom_radius_m"]
    taper_score = np.where(is_complete, np.where(is_tapered, 1.0, 0.5), 0.8)
    return np.asarray((is_upright & ~is_floating) * taper_score)
