"""Ray intersection with the enclosure, upright boxes and bounding cylinders."""

import numpy as np

from lgei.core.arrays import FloatArray, IntArray
from lgei.core.jit import kernel


@kernel
def cast_enclosure(
    origins: FloatArray, directions: FloatArray, bounds: FloatArray, has_ceiling: bool
) -> FloatArray:
    """Cast rays at an axis-aligned box from inside.

    Parameters
    ----------
    origins, directions : ndarray of shape (N, 3)
    bounds : ndarray of shape (2, 3)
        Minimum and maximum corner.
    has_ceiling : bool
        If false, rays leave through the top.

    Returns
    -------
    ndarray of shape (N,)
        Distances in multiples of the direction, or infinity.
    """
    distances = np.empty(len(origins))
    for ray in range(len(origins)):
        x = _intersect_slab(origins[ray, 0], directions[ray, 0], bounds[0, 0], bounds[1, 0])[1]
        y = _intersect_slab(origins[ray, 1], directions[ray, 1], bounds[0, 1], bounds[1, 1])[1]
        z = _intersect_slab(origins[ray, 2], directions[ray, 2], bounds[0, 2], bounds[1, 2])[1]
        is_sky = not has_ceiling and directions[ray, 2] > 0 and z < min(x, y)
        distances[ray] = np.inf if is_sky else min(x, y, z)
    return distances


@kernel
def cast_boxes(
    origins: FloatArray,
    directions: FloatArray,
    uniforms: FloatArray,
    boxes: FloatArray,
    distances: FloatArray,
) -> tuple[IntArray, IntArray]:
    """Cast rays at boxes, and shorten `distances` in place.

    Parameters
    ----------
    origins, directions : ndarray of shape (N, 3)
    uniforms : ndarray of shape (N,)
        A variate in [0, 1) for each ray, which decides transmission and reflection.
    boxes : ndarray of shape (B, 10)
        Rows of `site.Box`.
    distances : ndarray of shape (N,)

    Returns
    -------
    box_indices, mirror_indices : ndarray of shape (N,)
        The box on which each ray ends, and the box that reflects it; -1 for none.
    """
    box_indices, mirror_indices = np.full(len(origins), -1), np.full(len(origins), -1)
    for box in range(len(boxes)):
        x, y, cos, sin, half_length, half_width, bottom, top, opacity, reflectance = boxes[box]
        for ray in range(len(origins)):
            px, py = origins[ray, 0] - x, origins[ray, 1] - y
            dx, dy = directions[ray, 0], directions[ray, 1]
            near, far = _intersect_slab(
                cos * py - sin * px, cos * dy - sin * dx, -half_width, half_width
            )
            if far <= 0 or near >= distances[ray]:
                continue
            along = _intersect_slab(
                cos * px + sin * py, cos * dx + sin * dy, -half_length, half_length
            )
            upward = _intersect_slab(origins[ray, 2], directions[ray, 2], bottom, top)
            near, far = max(near, along[0], upward[0]), min(far, along[1], upward[1])
            if not 0 < near < far:
                continue
            # Multiples of a uniform variate, modulo 1, serve as the variates of each face.
            front = uniforms[ray] * (1 + 1009 * box) % 1
            distance = near
            if front >= opacity:
                distance = far if reflectance == 0 and front * 101 % 1 < opacity else np.inf
            if distance < distances[ray]:
                distances[ray], box_indices[ray] = distance, box
                mirror_indices[ray] = box if front < reflectance else -1
    return box_indices, mirror_indices


@kernel
def select_rays(origins: FloatArray, directions: FloatArray, cylinder: FloatArray) -> IntArray:
    """Return the indices of the rays that may enter an upright `cylinder`.

    Parameters
    ----------
    origins, directions : ndarray of shape (N, 3)
    cylinder : ndarray of shape (5,)
        Centre x and y, radius, bottom and top.

    Returns
    -------
    ndarray of shape (K,)
    """
    x, y, radius, bottom, top = cylinder
    indices, count = np.empty(len(origins), np.int64), 0
    for ray in range(len(origins)):
        px, py = x - origins[ray, 0], y - origins[ray, 1]
        dx, dy = directions[ray, 0], directions[ray, 1]
        norm_squared = dx * dx + dy * dy + 1e-18
        discriminant = radius * radius * norm_squared - (px * dy - py * dx) ** 2
        if discriminant < 0:
            continue
        middle, half = (px * dx + py * dy) / norm_squared, np.sqrt(discriminant) / norm_squared
        near, far = _intersect_slab(origins[ray, 2], directions[ray, 2], bottom, top)
        if max(near, middle - half, 0) <= min(far, middle + half):
            indices[count], count = ray, count + 1
    return indices[:count]


@kernel
def _intersect_slab(
    origin: float, direction: float, low: float, high: float
) -> tuple[float, float]:
    """Return the distances at which a coordinate enters and leaves [low, high]."""
    inverse = 1 / direction
    first, second = (low - origin) * inverse, (high - origin) * inverse
    return min(first, second), max(first, second)
