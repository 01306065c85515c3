"""Ray intersection with body parts, and the range measurement model.

A ray's noise is a hash of its index, so any interval can be cast alone or again, and packets and
direct tracks agree. `cast_columns` visits only the rays of a Velodyne that are within each part's
angular bounds. It works in sweeps: revolutions centred on the walking area, during each of which a
body has one pose. `cast_rays` takes arbitrary rays.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.io.velodyne.packet_format import CENTIDEGREES_PER_REVOLUTION
from lgei.simulate.scanner import Scanner

MIN_RANGE_M, MAX_RANGE_M = 0.4, 100.0
FOLIAGE_OPACITY = 0.7  # Fraction of rays that foliage stops, uniformly over `FOLIAGE_DEPTH_M`.
FOLIAGE_DEPTH_M = 0.35


class Solids(NamedTuple):
    """P parts (see `body_geometry`), with each owner's parts adjacent.

    Attributes
    ----------
    sizes : ndarray of shape (P, 5)
    owners : ndarray of shape (P,)
    is_foliage : ndarray of shape (P,)
    """

    sizes: FloatArray
    owners: IntArray
    is_foliage: BoolArray


class Hits(NamedTuple):
    """The H rays that intersect a part, in sweep order.

    Attributes
    ----------
    rays, owners : ndarray of shape (H,)
    ranges : ndarray of shape (H,)
        In the sensor's unit, and 0 for a lost return.
    points : ndarray of shape (H, 3)
    unoccluded_counts, visible_counts : ndarray of shape (sweeps, owners)
        Rays that would hit each owner without occlusion, and rays that do.
    """

    rays: IntArray
    owners: NDArray[np.int16]
    ranges: NDArray[np.uint16]
    points: Float32Array
    unoccluded_counts: IntArray
    visible_counts: IntArray


def cast_columns(
    scanner: Scanner, solids: Solids, poses: FloatArray, sweep: int, columns: range
) -> Hits:
    """Cast a Velodyne's columns at parts.

    Parameters
    ----------
    scanner : Scanner
    solids : Solids
    poses : ndarray of shape (sweeps, P, 3, 3)
        In sensor coordinates, and NaN for an absent part.
    sweep : int
        Index of the first sweep.
    columns : range

    Returns
    -------
    Hits
    """
    laser_count = len(scanner.phase_lead)
    capacity, owners = len(columns) * laser_count, solids.owners[-1] + 1
    rays, owner = np.empty(capacity, np.int64), np.empty(capacity, np.int16)
    ranges, points = np.empty(capacity, np.uint16), np.empty((capacity, 3), np.float32)
    hits = Hits(rays, owner, ranges, points, *np.zeros((2, len(poses), owners), np.int64))
    depth = np.full((int(scanner.columns_per_revolution) + 2) * laser_count, np.inf, np.float32)
    nearest_owner, last_owner = np.full((2, len(depth)), -1, np.int16)
    hit_count = _cast_sweeps(
        scanner,
        solids,
        poses,
        sweep,
        columns.start,
        columns.stop,
        depth,
        nearest_owner,
        last_owner,
        hits,
    )
    return Hits(
        rays[:hit_count], owner[:hit_count], ranges[:hit_count], points[:hit_count], *hits[4:]
    )


def measure_static_ranges(
    scanner: Scanner, distances: Float32Array, columns: range
) -> NDArray[np.uint16]:
    """Return the measured ranges (columns, lasers) of the `distances` of `cast_planes`."""
    ranges = np.empty((len(columns), len(scanner.phase_lead)), np.uint16)
    _measure_columns(scanner, distances, columns.start, ranges)
    return ranges


@kernel
def _compute_hash(key: int) -> np.uint64:
    """Return 64 pseudo-random bits (SplitMix64, by Steele, Lea and Flood)."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def draw_uniforms(keys: IntArray) -> FloatArray:
    """Return a uniform variate in [0, 1) that depends only on the key, for each of `keys`."""
    return np.array([_compute_hash(key) / 2.0**64 for key in keys])


@kernel
def _draw_foliage_depth(key: int) -> float:
    uniform = _compute_hash(~key) / 2.0**64 / FOLIAGE_OPACITY
    return uniform * FOLIAGE_DEPTH_M if uniform < 1 else np.inf


@kernel
def measure_ranges(
    distances: FloatArray, keys: IntArray, noise: float, dropout: float, unit_m: float
) -> NDArray[np.uint16]:
    """Return the measured ranges (N,) of true `distances`, in `unit_m`; 0 for no return."""
    ranges = np.empty(len(keys), np.uint16)
    for ray in range(len(keys)):
        ranges[ray] = _measure_range(distances[ray], keys[ray], noise, dropout, unit_m)
    return ranges


@kernel
def _measure_range(distance: float, key: int, noise: float, dropout: float, unit: float) -> int:
    """Return a range in units, or 0. The noise is a sum of four uniform variates."""
    bits = np.int64(_compute_hash(key))
    total = (bits & 4095) + (bits >> 12 & 4095) + (bits >> 24 & 4095) + (bits >> 36 & 4095)
    distance += (total - 8190) * (noise * 3**0.5 / 4096)
    in_range = MIN_RANGE_M < distance < min(MAX_RANGE_M, 65535 * unit)
    is_valid = ((bits >> 48 & 65535) >= dropout * 65536) & in_range
    return int(distance * (1 / unit) + 0.5) if is_valid else 0


@kernel
def _measure_columns(
    scanner: Scanner, distances: Float32Array, first: int, ranges: NDArray[np.uint16]
) -> None:
    hit_count, laser_count = ranges.shape
    correction, noise, dropout = scanner.range_offset_m, scanner.noise, scanner.dropout
    for column in range(first, first + hit_count):
        azimuth = (
            int(column * (CENTIDEGREES_PER_REVOLUTION / scanner.columns_per_revolution))
            % CENTIDEGREES_PER_REVOLUTION
        )
        row, out = distances[azimuth], ranges[column - first]
        for laser in range(laser_count):
            key = scanner.noise_key + column * laser_count + laser
            out[laser] = _measure_range(
                row[laser] - correction[laser], key, noise, dropout, scanner.range_unit_m
            )


@kernel
def _cast_sweeps(
    scanner: Scanner,
    solids: Solids,
    poses: FloatArray,
    first_sweep: int,
    start: int,
    stop: int,
    depth: Float32Array,
    nearest_owner: NDArray[np.int16],
    last_owner: NDArray[np.int16],
    hits: Hits,
) -> int:
    """Fill `hits`, and return their number. `depth` is each ray's nearest intersection."""
    laser_count, step, hit_count = (
        len(scanner.phase_lead),
        CENTIDEGREES_PER_REVOLUTION / scanner.columns_per_revolution,
        0,
    )
    axes = np.empty((3, 3))
    for sweep in range(len(poses)):
        centre = first_sweep + sweep + scanner.center_phase
        first = max(start, int(np.ceil((centre - 0.5) * scanner.columns_per_revolution)))
        last = min(stop, int(np.ceil((centre + 0.5) * scanner.columns_per_revolution)))
        first_hit = hit_count
        for part in range(poses.shape[1] if first < last else 0):
            pose, size, owner = poses[sweep, part], solids.sizes[part], solids.owners[part]
            if np.isnan(pose[0, 0]):
                continue
            left, right, near, far, low, high = _compute_bounds(
                pose, size, scanner.center_phase, scanner.max_origin_radius_m
            )
            compute_unit_axes(pose, size, axes)
            for laser in range(laser_count):
                horizontal, vertical = scanner.direction[laser], scanner.direction_z[laser]
                z, gradient = scanner.origin_z[laser], vertical / np.sqrt(1 - vertical**2)
                if z + min(near * gradient, far * gradient) > high:
                    continue
                if z + max(near * gradient, far * gradient) < low:
                    continue
                laser_phase = centre - scanner.phase_lead[laser]
                for column in range(
                    max(first, int((laser_phase + left) * scanner.columns_per_revolution) + 1),
                    min(last, int((laser_phase + right) * scanner.columns_per_revolution) + 2),
                ):
                    rotation = scanner.rotations[int(column * step) % CENTIDEGREES_PER_REVOLUTION]
                    origin = scanner.origin[laser] * rotation - complex(pose[0, 0], pose[0, 1])
                    distance = intersect_part(
                        axes, size, origin, z - pose[0, 2], horizontal * rotation, vertical
                    )
                    ray, cell = column * laser_count + laser, (column - first) * laser_count + laser
                    if solids.is_foliage[part]:
                        distance += _draw_foliage_depth(scanner.noise_key + ray)
                    if distance == np.inf:
                        continue
                    if last_owner[cell] < 0:
                        hits.rays[hit_count], hit_count = ray, hit_count + 1
                    hits.unoccluded_counts[sweep, owner] += last_owner[cell] != owner
                    last_owner[cell] = owner
                    if distance < depth[cell]:
                        depth[cell], nearest_owner[cell] = distance, owner
        for hit in range(first_hit, hit_count):
            cell = hits.rays[hit] - first * laser_count
            _record_hit(scanner, hits, hit, depth[cell])
            hits.owners[hit] = nearest_owner[cell]
            hits.visible_counts[sweep, nearest_owner[cell]] += 1
            depth[cell], last_owner[cell] = np.inf, -1
    return hit_count


@kernel
def cast_rays(
    origins: FloatArray,
    directions: FloatArray,
    keys: IntArray,
    sizes: FloatArray,
    is_foliage: bool,
    poses: FloatArray,
) -> FloatArray:
    """Cast arbitrary rays at the parts of one owner.

    Parameters
    ----------
    origins, directions : ndarray of shape (N, 3)
    keys : ndarray of shape (N,)
        Noise key of each ray.
    sizes : ndarray of shape (P, 5)
    is_foliage : bool
    poses : ndarray of shape (P, 3, 3)

    Returns
    -------
    ndarray of shape (N,)
        Distance to the nearest part in multiples of the direction, or infinity.
    """
    distances, axes = np.full(len(keys), np.inf), np.empty((3, 3))
    for part in range(len(poses)):
        pose, size = poses[part], sizes[part]
        compute_unit_axes(pose, size, axes)
        for ray in range(len(keys)):
            origin = complex(origins[ray, 0] - pose[0, 0], origins[ray, 1] - pose[0, 1])
            horizontal = complex(directions[ray, 0], directions[ray, 1])
            origin_z, vertical = origins[ray, 2] - pose[0, 2], directions[ray, 2]
            distance = intersect_part(axes, size, origin, origin_z, horizontal, vertical)
            if is_foliage:
                distance += _draw_foliage_depth(keys[ray])
            distances[ray] = min(distances[ray], distance)
    return distances


@kernel
def _record_hit(scanner: Scanner, hits: Hits, hit: int, distance: float) -> None:
    """Store a hit's measured range, and the point that a decoder computes from it."""
    column, laser = divmod(hits.rays[hit], len(scanner.phase_lead))
    correction, key = scanner.range_offset_m[laser], scanner.noise_key + hits.rays[hit]
    units = _measure_range(
        distance - correction, key, scanner.noise, scanner.dropout, scanner.range_unit_m
    )
    hits.ranges[hit], distance = units, units * scanner.range_unit_m + correction
    rotation = scanner.rotations[
        int(column * (CENTIDEGREES_PER_REVOLUTION / scanner.columns_per_revolution))
        % CENTIDEGREES_PER_REVOLUTION
    ]
    horizontal = (scanner.origin[laser] + distance * scanner.direction[laser]) * rotation
    hits.points[hit, 0], hits.points[hit, 1] = horizontal.real, horizontal.imag
    hits.points[hit, 2] = scanner.origin_z[laser] + distance * scanner.direction_z[laser]


@kernel
def _compute_bounds(
    pose: FloatArray, size: FloatArray, center_phase: float, offset: float
) -> tuple[float, float, float, float, float, float]:
    """Return a part's limits in azimuth (revolutions from the centre), radius and z."""
    radius = 1.1 * max(size[0], size[1]) * max(size[2], size[3], size[4])
    derotation = np.exp(2j * np.pi * center_phase)
    a, b = (
        complex(pose[0, 0], pose[0, 1]) * derotation,
        complex(pose[1, 0], pose[1, 1]) * derotation,
    )
    inner, outer = min(abs(a), abs(b)), max(abs(a), abs(b))
    inner = np.sqrt(max(inner**2 - abs(a - b) ** 2 / 4, 1e-9))
    half = np.arcsin((radius + offset) / inner) if radius + offset < inner else np.pi
    start_azimuth, end_azimuth = -np.arctan2(a.imag, a.real), -np.arctan2(b.imag, b.real)
    return (
        (min(start_azimuth, end_azimuth) - half) / (2 * np.pi),
        (max(start_azimuth, end_azimuth) + half) / (2 * np.pi),
        max(inner - radius - offset, 0.0),
        outer + radius,
        min(pose[0, 2], pose[1, 2]) - radius,
        max(pose[0, 2], pose[1, 2]) + radius,
    )


@kernel
def compute_unit_axes(pose: FloatArray, size: FloatArray, axes: FloatArray) -> None:
    """Fill `axes` with rows that scale a vector by the part's half width, half depth and length."""
    x, y, z = pose[1, 0] - pose[0, 0], pose[1, 1] - pose[0, 1], pose[1, 2] - pose[0, 2]
    p, q, r = pose[2, 0], pose[2, 1], pose[2, 2]
    p, q, r = y * r - z * q, z * p - x * r, x * q - y * p
    u, v, w = q * z - r * y, r * x - p * z, p * y - q * x
    width = size[0] * np.sqrt(u * u + v * v + w * w)
    depth = size[1] * np.sqrt(p * p + q * q + r * r)
    length = x * x + y * y + z * z
    axes[0, 0], axes[0, 1], axes[0, 2] = u / width, v / width, w / width
    axes[1, 0], axes[1, 1], axes[1, 2] = p / depth, q / depth, r / depth
    axes[2, 0], axes[2, 1], axes[2, 2] = x / length, y / length, z / length


@kernel
def intersect_part(
    axes: FloatArray,
    size: FloatArray,
    origin: complex,
    origin_z: float,
    horizontal: complex,
    vertical: float,
) -> float:
    """Return the distance to the quadric u^2 + v^2 = c0 + c1 w + c2 w^2, for w in [0, 1]."""
    u = axes[0, 0] * origin.real + axes[0, 1] * origin.imag + axes[0, 2] * origin_z
    v = axes[1, 0] * origin.real + axes[1, 1] * origin.imag + axes[1, 2] * origin_z
    w = axes[2, 0] * origin.real + axes[2, 1] * origin.imag + axes[2, 2] * origin_z
    du = axes[0, 0] * horizontal.real + axes[0, 1] * horizontal.imag + axes[0, 2] * vertical
    dv = axes[1, 0] * horizontal.real + axes[1, 1] * horizontal.imag + axes[1, 2] * vertical
    dw = axes[2, 0] * horizontal.real + axes[2, 1] * horizontal.imag + axes[2, 2] * vertical
    c0, middle, end = size[2] ** 2, size[3] ** 2, size[4] ** 2
    c1, c2 = 4 * middle - 3 * c0 - end, 2 * (c0 + end) - 4 * middle
    a = du * du + dv * dv - c2 * dw * dw
    b = u * du + v * dv - (c1 / 2 + c2 * w) * dw
    discriminant = b * b - a * (u * u + v * v - c0 - (c1 + c2 * w) * w)
    if discriminant < 0:
        return np.inf
    middle, half = -b / a, np.sqrt(discriminant) / abs(a)
    for distance in (middle - half, middle + half):
        if distance > 0 and 0 <= w + distance * dw <= 1:
            return distance
    return np.inf
