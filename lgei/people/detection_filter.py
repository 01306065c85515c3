"""Select the clusters that could be people."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, FloatArray
from lgei.people.cluster_shape import LEG_HEIGHT_M, Clusters
from lgei.people.config import DetectionConfig


def evaluate_shape_tests(clusters: Clusters, config: DetectionConfig) -> dict[str, BoolArray]:
    """Return, per test of a person's shape, which of C `clusters` pass it."""
    top, extent_m = clusters["top"], clusters["top"] - clusters["bottom"]
    # The top of the head may be almost a beam gap above the highest return.
    max_top = top + np.minimum(clusters["top_gap_m"], 0.45)
    # A person who pushes a cart is one connected object with it.
    has_head = (clusters["top_radius_m"] < config.max_head_radius_m) & (top > 1.3)
    return {
        "area": (clusters["area_m2"] > config.min_area_m2) & (clusters["point_count"] >= 6),
        "clearance": clusters["near_static_count"] < 0.75 * clusters["point_count"],
        "footprint": clusters["footprint_m"] < np.where(has_head, 2.0, 1.5),
        "min_height": max_top > config.min_stature_m,
        "max_height": top < 2.7,  # Raised hands.
        "extent": (extent_m > config.min_vertical_extent_m) | (extent_m > 0.55 * top),
    }


def find_prisms(clusters: Clusters, config: DetectionConfig) -> BoolArray:
    """Return which of C `clusters` have the same cross-section at all heights, like a box."""
    radius_m = clusters["trunk_radius_m"]
    deviations_m = [clusters[f"{end}_offset_m"] for end in ("top", "bottom")]
    deviations_m += [np.abs(clusters[f"{end}_radius_m"] - radius_m) for end in ("top", "bottom")]
    # A trunk is a prism too, if neither the head nor the legs are in view.
    shows_end = np.isfinite(clusters["top_gap_m"]) | (clusters["bottom"] < LEG_HEIGHT_M)
    is_uniform = np.max(deviations_m, axis=0) < config.max_prism_deviation_m
    return np.asarray(is_uniform & shows_end & (radius_m > config.min_prism_radius_m))


def filter_detections(clusters: Clusters, config: DetectionConfig) -> BoolArray:
    """Return which of a recording's C `clusters` have a person's shape and are not clutter.

    Moving foliage has a person's shape in some frames, and other shapes as often. A person who
    stands in the same position has many more points than those other clusters.
    """
    is_person = np.all(list(evaluate_shape_tests(clusters, config).values()), axis=0)
    is_other = ~is_person & (clusters["top"] > config.min_vertical_extent_m)
    person_count, other_count, other_point_count = sum_neighborhoods(
        np.c_[clusters["x"], clusters["y"]],
        config.clutter_cell_m,
        is_person,
        is_other,
        clusters["point_count"] * is_other,
    )
    is_cluttered = (other_count >= 5) & (other_count > 0.5 * person_count)
    is_small = clusters["point_count"] * other_count < 5 * other_point_count
    return np.asarray(is_person & ~(is_cluttered & is_small))


def sum_neighborhoods(xy: FloatArray, cell_m: float, *weights: NDArray) -> list[FloatArray]:
    """Sum each array of N `weights` over the 3 x 3 grid cells around each of (N, 2) positions."""
    cells = np.floor(xy.T / cell_m).astype(np.intp)
    u, v = cells - cells.min(axis=1, keepdims=True, initial=0) + 1
    size = max(u.max(initial=0), v.max(initial=0)) + 2
    grids = (np.bincount(u * size + v, values, size**2).reshape(size, size) for values in weights)
    return [cv2.boxFilter(grid.astype(float), -1, (3, 3), normalize=False)[u, v] for grid in grids]
