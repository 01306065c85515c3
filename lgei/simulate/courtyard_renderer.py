"""The fast renderer, for an upright Velodyne beside the walking area of the plain courtyard."""

from functools import cached_property

import numpy as np

from lgei.core.arrays import Float32Array, FloatArray
from lgei.io.velodyne.packet_format import CENTIDEGREES_PER_REVOLUTION
from lgei.simulate import courtyard, ray_casting
from lgei.simulate.mount import Mount
from lgei.simulate.plane_casting import cast_planes
from lgei.simulate.rendering import (
    OBJECT_INTENSITY,
    SURFACE_INTENSITY,
    RenderedBatch,
    Renderer,
    compute_phase_offsets,
)
from lgei.simulate.scanner import Scanner, compute_azimuths, compute_columns
from lgei.simulate.scene import Scene
from lgei.simulate.site import COURTYARD

POSE_BLOCK_SWEEPS = 600  # Bodies are posed in blocks, so memory does not grow with the duration.
MAX_ACTOR_COUNT = 250  # Every actor has poses in every block, present or not.
MAX_TILT_DEG = 60


class CourtyardRenderer(Renderer):
    """Tabulates the walls by azimuth, and casts only the rays near each part."""

    def __init__(self, scene: Scene, mount: Mount) -> None:
        super().__init__(scene, mount)
        self._scanner = Scanner.from_mount(mount, self.noise_key)
        self._pose_block: tuple[int, FloatArray] | None = None
        sizes = [geometry.sizes for geometry in self.geometries] + [courtyard.PART_SIZES]
        owners = np.repeat(np.arange(len(sizes)), [len(each) for each in sizes])
        self._body_part_count = len(owners) - len(courtyard.PART_SIZES)
        is_foliage = np.append(np.zeros(self._body_part_count, bool), courtyard.IS_FOLIAGE)
        self._solids = ray_casting.Solids(np.concatenate(sizes), owners, is_foliage)

    @staticmethod
    def is_applicable(scene: Scene, mount: Mount) -> bool:
        """Return whether `scene` and `mount` need nothing that this renderer omits."""
        return (
            scene.site == COURTYARD
            and 0 < len(scene.actors) <= MAX_ACTOR_COUNT
            and not (scene.carts or mount.pattern or mount.roll)
            and not (mount.precipitation or mount.divergence)
            and abs(mount.tilt) <= MAX_TILT_DEG
            and mount.distance >= scene.across / 2
        )

    def render_frames(self, frames: range, with_background: bool) -> RenderedBatch:
        """Render `frames`, which must not span a multiple of `POSE_BLOCK_SWEEPS`."""
        scanner, actor_count = self._scanner, len(self.scene.actors)
        laser_count, columns = len(scanner.origin), compute_columns(self.mount, frames)
        parts = slice(None if with_background else self._body_part_count)
        sizes, owners, is_foliage = self._solids
        solids = ray_casting.Solids(sizes[parts], owners[parts], is_foliage[parts])
        block, row = divmod(frames.start, POSE_BLOCK_SWEEPS)
        if self._pose_block is None or self._pose_block[0] != block:
            self._pose_block = block, self._compute_poses(block)
        poses = np.ascontiguousarray(self._pose_block[1][row : row + len(frames) + 2, parts])
        hits = ray_casting.cast_columns(scanner, solids, poses, frames.start - 1, columns)

        ranges, intensities = np.empty(0, np.uint16), np.empty(0, np.uint8)
        if with_background:
            ranges = ray_casting.measure_static_ranges(scanner, self._wall_distances, columns)
            ranges = ranges.ravel()
            intensities = np.full(len(ranges), SURFACE_INTENSITY, np.uint8)
            rays = hits.rays - columns.start * laser_count
            ranges[rays], intensities[rays] = hits.ranges, OBJECT_INTENSITY
        selected = np.flatnonzero((hits.owners < actor_count) & (hits.ranges > 0))
        hit_columns = hits.rays[selected] // laser_count
        azimuths = compute_azimuths(hit_columns, scanner.columns_per_revolution)
        return RenderedBatch(
            azimuths // CENTIDEGREES_PER_REVOLUTION,
            hits.owners[selected].astype(np.int64),
            hits.points.take(selected, axis=0),
            hits.unoccluded_counts[:, :actor_count],
            hits.visible_counts[:, :actor_count],
            ranges,
            intensities,
        )

    def _compute_poses(self, block: int) -> FloatArray:
        """Return the poses (sweeps, P, 3, 3) of a block, with one more sweep at each end."""
        mount, start = self.mount, block * POSE_BLOCK_SWEEPS
        frame_count = max(1, round(self.scene.seconds * mount.rate))
        sweeps = np.arange(start - 1, min(start + POSE_BLOCK_SWEEPS, frame_count) + 1)
        poses = np.full((len(sweeps), len(self._solids.sizes), 3, 3), np.nan)
        first_part = 0
        for actor, geometry in zip(self.scene.actors, self.geometries, strict=True):
            phase_offsets = compute_phase_offsets(mount, actor, sweeps)
            times = (sweeps + mount.center_phase + phase_offsets) / mount.rate
            parts = slice(first_part, first_part := first_part + len(geometry.sizes))
            if (is_present := actor.is_present(times)).any():
                joints = mount.transform_to_sensor(actor.compute_joints(times[is_present]))
                poses[is_present, parts] = geometry.compute_part_poses(joints)
        for end, points in enumerate(
            courtyard.compute_part_ends(sweeps / mount.rate, self.scene.across)
        ):
            poses[:, first_part:, end] = mount.transform_to_sensor(points)
        poses[:, first_part:, 2] = mount.axes[:, 1]
        return poses

    @cached_property
    def _wall_distances(self) -> Float32Array:
        # The inside is where normal . point < limit. The last plane is the open sky.
        normals = np.array([(0, 0, -1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1)])
        offsets = courtyard.compute_wall_offsets(self.mount, self.scene.across)
        limits = offsets[(normals.sum(axis=1) > 0).astype(int), abs(normals).argmax(axis=1)]
        planes = np.column_stack([normals @ np.linalg.inv(self.mount.axes), limits])
        return cast_planes(self._scanner, planes)
