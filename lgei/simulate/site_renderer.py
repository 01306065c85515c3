"""The general renderer: any site, mounting and scan pattern, traced in scene coordinates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.sensors import RANGE_UNIT_M
from lgei.io.velodyne.packet_format import CENTIDEGREES_PER_REVOLUTION
from lgei.simulate import courtyard
from lgei.simulate.box_casting import cast_boxes, cast_enclosure, select_rays
from lgei.simulate.mount import Mount
from lgei.simulate.ray_casting import cast_rays, draw_uniforms, measure_ranges
from lgei.simulate.rendering import (
    OBJECT_INTENSITY,
    SURFACE_INTENSITY,
    RenderedBatch,
    Renderer,
    compute_sample_times,
)
from lgei.simulate.scanner import Scanner, compute_azimuths, compute_columns
from lgei.simulate.scene import Scene
from lgei.simulate.site import Box

POSES_PER_PATTERN_FRAME = 4  # A scan pattern samples a body throughout a frame, which blurs it.
DROP_MIN_RANGE_M, DROP_SCALE_M = 0.5, 1.5  # A drop's range is the minimum + Gamma(2, scale).
DROP_INTENSITY = 2
SURFACE, VEGETATION, DROP = -1, -2, -3  # Owners of the returns that are not from moving objects.
_STREAM_OFFSET = 2**56  # Separates the hash keys of a ray's independent variates.


class _Rays(NamedTuple):
    origins: FloatArray
    directions: FloatArray
    keys: IntArray

    def select(self, indices: IntArray) -> _Rays:
        return _Rays(*(values.take(indices, axis=0) for values in self))  # type: ignore[arg-type]

    def draw_uniforms(self, stream: int) -> FloatArray:
        return draw_uniforms(self.keys + stream * _STREAM_OFFSET)


class _Body(NamedTuple):
    owner: int
    sizes: FloatArray
    is_foliage: bool
    poses: FloatArray
    cylinder: FloatArray


class _Snapshot(NamedTuple):
    """The geometry at one time."""

    bodies: list[_Body]
    boxes: FloatArray
    box_owners: IntArray


class SiteRenderer(Renderer):
    """Casts every ray at the enclosure, the boxes and the bodies, with one specular reflection."""

    def __init__(self, scene: Scene, mount: Mount) -> None:
        super().__init__(scene, mount)
        self._scanner = None if mount.pattern else Scanner.from_mount(mount, self.noise_key)
        self._poses_per_frame = POSES_PER_PATTERN_FRAME if mount.pattern else 1
        self._to_scene = np.linalg.inv(mount.axes).T
        self._walls = scene.site.build_boxes()
        self._object_count = len(scene.actors) + len(scene.carts)
        room = scene.site.room
        self._has_ceiling = bool(room and room.ceiling)
        wall_offsets = courtyard.compute_wall_offsets(mount, scene.across) * [[-1], [1]]
        self._bounds = room.bounds if room else mount.position + wall_offsets

    def render_frames(self, frames: range, with_background: bool) -> RenderedBatch:
        """Render `frames`: every ray, or only those that may hit an actor directly."""
        mount, scanner, actor_count = self.mount, self._scanner, len(self.scene.actors)
        snapshots = self._build_snapshots(np.arange(frames.start - 1, frames.stop))
        unoccluded_counts, visible_counts = np.zeros((2, len(frames) + 2, actor_count), np.int64)
        unit_m = scanner.range_unit_m if scanner else RANGE_UNIT_M
        hits, returns = [], [(np.empty(0, np.uint16), np.empty(0, np.uint8))]
        for step, local_rays in self._generate_rays(frames):
            frame, snapshot = step // self._poses_per_frame, snapshots[step]
            row = frame + 1 - frames.start
            rays = _Rays(
                local_rays.origins @ self._to_scene + mount.position,
                local_rays.directions @ self._to_scene,
                local_rays.keys,
            )
            if not with_background:
                selected = _select_rays_near_actors(rays, snapshot)
                rays, local_rays = rays.select(selected), local_rays.select(selected)
            distances, owners = self._trace_beams(rays, snapshot, unoccluded_counts[row])
            is_actor = (owners >= 0) & (owners < actor_count)
            visible_counts[row] += np.bincount(owners[is_actor], minlength=actor_count)
            if mount.precipitation:
                _add_drops(rays, mount.precipitation, distances, owners)

            offsets_m = np.zeros(len(distances))
            if scanner and scanner.range_offset_m.any():
                lasers = (rays.keys - self.noise_key) % len(scanner.origin)
                offsets_m = scanner.range_offset_m[lasers]
            ranges = measure_ranges(
                distances - offsets_m, rays.keys, mount.noise, mount.dropout, unit_m
            )
            selected = np.flatnonzero((owners >= 0) & (ranges > 0))
            origins, directions, _ = local_rays.select(selected)
            measured_m = ranges[selected] * unit_m + offsets_m[selected]
            points = (origins + measured_m[:, None] * directions).astype(np.float32)
            hits.append((np.full(len(selected), frame), owners[selected], points))
            if with_background:
                intensities = np.full(len(ranges), OBJECT_INTENSITY, np.uint8)
                intensities[owners == SURFACE] = SURFACE_INTENSITY
                intensities[owners == DROP] = DROP_INTENSITY
                returns.append((ranges, intensities))
        hit_frames, owners, points = map(np.concatenate, zip(*hits, strict=True))
        ranges, intensities = map(np.concatenate, zip(*returns, strict=True))
        return RenderedBatch(
            hit_frames, owners, points, unoccluded_counts, visible_counts, ranges, intensities
        )

    def _generate_rays(self, frames: range) -> Iterator[tuple[int, _Rays]]:
        """Yield each pose step, and its rays in sensor coordinates."""
        mount = self.mount
        if pattern := mount.pattern:
            for frame in frames:
                indices = compute_pattern_rays(mount, range(frame, frame + 1))
                for offset, part in enumerate(np.array_split(indices, self._poses_per_frame)):
                    directions = pattern.compute_directions(part, mount.bearing)
                    rays = _Rays(np.zeros_like(directions), directions, self.noise_key + part)
                    yield frame * self._poses_per_frame + offset, rays
            return
        assert self._scanner is not None
        columns, laser_count = np.array(compute_columns(mount, frames)), mount.model.laser_count
        azimuths = compute_azimuths(columns, mount.columns_per_revolution)
        column_frames = azimuths // CENTIDEGREES_PER_REVOLUTION
        for frame in range(column_frames[0], column_frames[-1] + 1):
            part = columns[column_frames == frame]
            keys = self.noise_key + np.arange(part[0] * laser_count, (part[-1] + 1) * laser_count)
            yield frame, _Rays(*self._scanner.compute_rays(part), keys)

    def _build_snapshots(self, frames: IntArray) -> dict[int, _Snapshot]:
        """Return the geometry at each pose step of `frames`."""
        scene, mount, step_count = self.scene, self.mount, self._poses_per_frame
        steps = np.arange(frames[0] * step_count, (frames[-1] + 1) * step_count)
        step_times = (steps + 0.5) / step_count / mount.rate
        bodies: list[list[_Body]] = [[] for _ in steps]

        def add_body(
            owner: int, sizes: FloatArray, is_foliage: bool, poses: FloatArray, mask: BoolArray
        ) -> None:
            cylinders = _compute_cylinders(sizes, poses)
            for index, pose, cylinder in zip(np.flatnonzero(mask), poses, cylinders, strict=True):
                bodies[index].append(_Body(owner, sizes, is_foliage, pose, cylinder))

        for owner, (actor, geometry) in enumerate(zip(scene.actors, self.geometries, strict=True)):
            if actor.exit_s < step_times[0] - 1 or actor.entry_s > step_times[-1] + 1:
                continue
            sample_times = compute_sample_times(mount, actor, frames)
            times = step_times if mount.pattern else sample_times
            if (is_present := actor.is_present(sample_times).repeat(step_count)).any():
                poses = geometry.compute_part_poses(actor.compute_joints(times[is_present]))
                add_body(owner, geometry.sizes, False, poses, is_present)
        if scene.site.room is None:
            bottoms, tops = courtyard.compute_part_ends(step_times, scene.across)
            poses = np.stack([bottoms, tops, np.broadcast_to((0, 1, 0), tops.shape)], axis=2)
            for part, is_foliage in enumerate(courtyard.IS_FOLIAGE.tolist()):
                sizes, part_poses = courtyard.PART_SIZES[[part]], poses[:, [part]].copy()
                add_body(VEGETATION, sizes, is_foliage, part_poses, np.ones(len(steps), bool))

        snapshots = {}
        for step, time_s, step_bodies in zip(steps.tolist(), step_times, bodies, strict=True):
            carts = {
                owner: cart.build_box(time_s)
                for owner, cart in enumerate(scene.carts, len(scene.actors))
                if cart.driver.is_present(time_s)
            }
            boxes = np.array([*self._walls, *carts.values()], float).reshape(-1, len(Box._fields))
            # The last entry is the owner of box index -1, the enclosure.
            box_owners = np.array([SURFACE] * len(self._walls) + [*carts, SURFACE])
            snapshots[step] = _Snapshot(step_bodies, boxes, box_owners)
        return snapshots

    def _trace_beams(
        self, rays: _Rays, snapshot: _Snapshot, unoccluded_counts: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Trace `rays`; near actors, combine each with four rays at the edge of its footprint."""
        distances, owners = self._trace_rays(rays, snapshot, unoccluded_counts)
        if not self.mount.divergence:
            return distances, owners
        selected = _select_rays_near_actors(rays, snapshot)
        origins, directions, keys = rays.select(selected)
        lateral = np.cross(directions, (1e-6, 0, 1))
        lateral *= 0.5e-3 * self.mount.divergence / np.linalg.norm(lateral, axis=1, keepdims=True)
        upward = np.cross(lateral, directions)
        samples = [(distances[selected], owners[selected])] + [
            self._trace_rays(_Rays(origins, directions + offset, keys), snapshot)
            for offset in (lateral, -lateral, upward, -upward)
        ]
        sample_distances, sample_owners = map(np.array, zip(*samples, strict=True))
        is_mixed = sample_distances <= sample_distances.min(axis=0) + self.mount.mixing
        distances[selected] = sample_distances.mean(axis=0, where=is_mixed)
        owners[selected] = sample_owners[sample_distances.argmin(axis=0), np.arange(len(selected))]
        return distances, owners

    def _trace_rays(
        self,
        rays: _Rays,
        snapshot: _Snapshot,
        unoccluded_counts: IntArray | None = None,
        is_reflected: bool = False,
    ) -> tuple[FloatArray, IntArray]:
        """Return each ray's path length and owner, and add to `unoccluded_counts`."""
        origins, directions, _ = rays
        distances = cast_enclosure(origins, directions, self._bounds, self._has_ceiling)
        enclosure_distances = distances.copy()
        owners, mirrors = np.full((2, len(distances)), SURFACE)
        if len(snapshot.boxes):
            uniforms = rays.draw_uniforms(1 + is_reflected)
            box_indices, mirrors = cast_boxes(
                origins, directions, uniforms, snapshot.boxes, distances
            )
            owners = snapshot.box_owners[box_indices]
        for body in snapshot.bodies:
            selected = select_rays(origins, directions, body.cylinder)
            depths = cast_rays(*rays.select(selected), body.sizes, body.is_foliage, body.poses)
            if unoccluded_counts is not None and body.owner >= 0:
                # A sole may penetrate the floor, which is not an occlusion.
                unoccluded_counts[body.owner] += (depths < enclosure_distances[selected]).sum()
            is_nearer = depths < distances[selected]
            nearer = selected[is_nearer]
            distances[nearer], owners[nearer], mirrors[nearer] = depths[is_nearer], body.owner, -1

        selected = np.flatnonzero(mirrors >= 0)
        if is_reflected:
            distances[selected] = np.inf
        elif len(selected):
            origins, directions, keys = rays.select(selected)
            cos, sin = snapshot.boxes[mirrors[selected], 2:4].T
            normals = np.column_stack([-sin, cos, 0 * cos])
            origins += (distances[selected, None] - 1e-6) * directions
            directions -= 2 * np.vecdot(directions, normals)[:, None] * normals
            reflected = _Rays(origins, directions, keys)
            depths, sources = self._trace_rays(reflected, snapshot, is_reflected=True)
            distances[selected] += depths
            owners[selected] = np.where(sources >= 0, sources + self._object_count, sources)
        return distances, owners


def compute_pattern_rays(mount: Mount, frames: range) -> IntArray:
    """Return the indices of the rays that a scan pattern fires during `frames`."""
    assert mount.pattern is not None
    rays_per_frame = mount.pattern.point_rate_hz / mount.rate
    return np.arange(int(frames.start * rays_per_frame), int(frames.stop * rays_per_frame))


def _compute_cylinders(sizes: FloatArray, poses: FloatArray) -> FloatArray:
    """Return the bounding cylinder (T, 5) of parts at `poses` (T, P, 3, 3); see `select_rays`."""
    ends = poses[:, :, :2].reshape(len(poses), -1, 3)
    margin_m = 1.1 * (sizes[:, :2].max(axis=1) * sizes[:, 2:].max(axis=1)).max()
    low, high = ends.min(axis=1), ends.max(axis=1)
    center = (low + high)[:, :2] / 2
    radius = np.linalg.norm(ends[..., :2] - center[:, None], axis=2).max(axis=1) + margin_m
    return np.column_stack([center, radius, low[:, 2] - margin_m, high[:, 2] + margin_m])


def _select_rays_near_actors(rays: _Rays, snapshot: _Snapshot) -> IntArray:
    is_selected = np.zeros(len(rays.keys), bool)
    for body in snapshot.bodies:
        if body.owner >= 0:
            is_selected[select_rays(rays.origins, rays.directions, body.cylinder)] = True
    return np.flatnonzero(is_selected)


def _add_drops(rays: _Rays, fraction: float, distances: FloatArray, owners: IntArray) -> None:
    """End a `fraction` of the rays on a drop, where it is nearer than the surface."""
    selected = np.flatnonzero(rays.draw_uniforms(3) < fraction)
    drop_rays = rays.select(selected)
    product = drop_rays.draw_uniforms(4) * drop_rays.draw_uniforms(5)
    drop_distances = DROP_MIN_RANGE_M - DROP_SCALE_M * np.log(product)
    is_nearer = drop_distances < distances[selected]
    distances[selected[is_nearer]], owners[selected[is_nearer]] = drop_distances[is_nearer], DROP
