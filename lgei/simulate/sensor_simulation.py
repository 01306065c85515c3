"""A scene as one sensor records it: frames, packets, segmented tracks and ground truth."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray, IntArray
from lgei.core.recording import Recording
from lgei.core.track import WAIST_HEIGHT_M, Track, compute_gravity_rotation
from lgei.people.trajectory import build_track
from lgei.simulate import recordings
from lgei.simulate.courtyard_renderer import CourtyardRenderer
from lgei.simulate.kinematics import SimulatedActor
from lgei.simulate.mount import Mount
from lgei.simulate.rendering import RenderedBatch, Renderer, compute_sample_times, locate_feet
from lgei.simulate.scene import Scene
from lgei.simulate.seats import SeatedActor
from lgei.simulate.site_renderer import SiteRenderer

MIN_UNOCCLUDED_FRACTION = 0.85  # A frame in which less of a subject is visible is partial.
MAX_STANDING_SPEED_M_S = 0.2
TRUTH_COLUMNS = (
    *("frame", "time", "person", "x", "y", "points", "visible", "heading", "speed", "activity"),
    "visit",
)


class _TruePoses(NamedTuple):
    """An actor in the frames in which they are present."""

    frames: IntArray
    feet: FloatArray
    heading: FloatArray
    speed: FloatArray


@dataclass(frozen=True, eq=False)
class View:
    """One sensor's view of a scene. Results are in its coordinates and frame indices.

    Attributes
    ----------
    scene : Scene
    mount : Mount
    """

    scene: Scene
    mount: Mount = field(default_factory=Mount)
    _batch_counts: dict[range, tuple[IntArray, IntArray]] = field(
        default_factory=dict, init=False, repr=False
    )

    def __post_init__(self) -> None:
        scene, mount = self.scene, self.mount
        scene.site.validate_clearance(
            np.array([-mount.distance + 0j]), mount.height, 0, "the sensor"
        )
        if any(np.isinf(actor.entry_s) and actor.trajectory.speed.any() for actor in scene.actors):
            mount.validate_outside_area(scene.across)

    @property
    def frame_count(self) -> int:
        """Number of frames."""
        return max(1, round(self.scene.seconds * self.mount.rate))

    def recording(self) -> Recording:
        """Return the recording, whose frames are rendered on demand.

        A Velodyne's frames are decoded from packets, by the same decoder as a capture's.
        """
        if self.mount.pattern:
            return recordings.PatternRecording(self.mount, self._render, self.frame_count)
        return recordings.open_packet_recording(self.mount, self._render, self.frame_count)

    def packets(self, start: float = 0.0, stop: float = np.inf) -> Iterator[NDArray[np.void]]:
        """Yield a Velodyne's packets.

        Parameters
        ----------
        start, stop : float
            Interval in seconds, which is extended to complete frames.

        Yields
        ------
        ndarray of `PACKET_DTYPE`
        """
        frames = recordings.select_frames(self.mount, self.frame_count, start, stop)
        for batch_frames in recordings.split_batches(frames):
            yield recordings.render_packets(self.mount, self._render, batch_frames)

    def tracks(self) -> list[Track]:
        """Return each actor's returns, exactly as in the recording, with the true trajectory."""
        batches = [self._render(frames, with_background=False) for frames in self._batches]
        frames = np.concatenate([batch.frames for batch in batches])
        owners = np.concatenate([batch.owners for batch in batches])
        order = np.argsort(keys := owners * self.frame_count + frames, kind="stable")
        keys, points = keys[order], np.concatenate([batch.points for batch in batches])
        tracks = []
        for index, actor in enumerate(self.scene.actors):
            poses = self._compute_true_poses(actor)
            counts, visible = self._count_returns(index, poses.frames)
            start = keys.searchsorted(index * self.frame_count + poses.frames[:1].sum())
            tracks.append(
                Track(
                    index + 1,
                    poses.frames,
                    poses.frames / self.mount.rate,
                    *poses[1:],
                    partial=(visible < MIN_UNOCCLUDED_FRACTION) | (counts == 0),
                    points=points.take(order[start : start + counts.sum()], axis=0),
                    offsets=np.append(0, counts.cumsum()),
                    rate_hz=self.mount.rate,
                    sensor=self.mount.family,
                    up=self.mount.axes[:, 2],
                )
            )
        return tracks

    def perfect_tracks(self) -> list[Track]:
        """Return `tracks`, with position and heading estimated from the points as in tracking."""
        return [_estimate_poses(track) if len(track.points) else track for track in self.tracks()]

    def truth(self) -> pd.DataFrame:
        """Return one row per frame and present subject, with `TRUTH_COLUMNS`."""
        tables, visit_counts = [], Counter[str]()
        for index, actor in enumerate(self.scene.actors):
            frames, feet, heading, speed = self._compute_true_poses(actor)
            x, y, _ = (feet + WAIST_HEIGHT_M * self.mount.axes[:, 2]).T
            idle_activity = "sit" if isinstance(actor, SeatedActor) else "stand"
            activity = np.where(speed < MAX_STANDING_SPEED_M_S, idle_activity, "walk").astype(
                object
            )
            for start, gesture in actor.schedule.gestures:
                first, last = self._convert_to_frames(start, start + gesture.duration_s)
                activity[(frames >= first) & (frames <= last)] = gesture.activity
            visit_counts[name := actor.person.name] += 1
            columns = (
                *(frames, frames / self.mount.rate, name, x, y),
                *(
                    *self._count_returns(index, frames),
                    heading,
                    speed,
                    activity,
                    visit_counts[name],
                ),
            )
            tables.append(pd.DataFrame(dict(zip(TRUTH_COLUMNS, columns, strict=True))))
        if not tables:
            return pd.DataFrame(columns=TRUTH_COLUMNS)
        return pd.concat(tables).sort_values("frame", kind="stable", ignore_index=True)

    def events(self) -> pd.DataFrame:
        """Return one row per gesture: person, activity, first_frame and last_frame."""
        rows = [
            (person, activity, *self._convert_to_frames(start, end))
            for person, activity, start, end in self.scene.events.itertuples(index=False)
        ]
        return pd.DataFrame(rows, columns=["person", "activity", "first_frame", "last_frame"])

    def distractors(self) -> pd.DataFrame:
        """Return the moving objects that are not people: carts and mirror images.

        Returns
        -------
        DataFrame
            One row per frame and object that has returns: frame, object, the x and y of the
            returns' centroid, and points.
        """
        scene = self.scene
        if not scene.carts and not any(wall.reflectance for wall in scene.site.walls):
            return pd.DataFrame(columns=["frame", "object", "x", "y", "points"])
        names = [person.name for person in scene.people] + [cart.name for cart in scene.carts]
        labels = np.array(names + [f"reflection of {name}" for name in names])
        tables = []
        for batch in map(self._render, self._batches):
            x, y, _ = batch.points.T
            table = pd.DataFrame(
                {"frame": batch.frames, "object": labels[batch.owners], "x": x, "y": y}
            )
            table = table[batch.owners >= len(scene.actors)].assign(points=1)
            tables.append(table.groupby(["frame", "object"]).sum())
        sums = pd.concat(tables).groupby(["frame", "object"]).sum()
        return sums.assign(x=sums["x"] / sums["points"], y=sums["y"] / sums["points"]).reset_index()

    @cached_property
    def _renderer(self) -> Renderer:
        is_plain = CourtyardRenderer.is_applicable(self.scene, self.mount)
        return (CourtyardRenderer if is_plain else SiteRenderer)(self.scene, self.mount)

    @cached_property
    def _batches(self) -> list[range]:
        return list(recordings.split_batches(range(self.frame_count)))

    def _render(self, frames: range, with_background: bool = True) -> RenderedBatch:
        """Render a batch, and keep its counts so that the ground truth needs no second pass."""
        batch = self._renderer.render_frames(frames, with_background)
        if frames == self._batches[frames.start // recordings.BATCH_FRAME_COUNT]:
            is_actor = batch.owners < len(self.scene.actors)
            cells = (batch.frames + 1 - frames.start) * len(self.scene.actors) + batch.owners
            point_counts = np.bincount(cells[is_actor], minlength=batch.visible_counts.size)
            counts = np.array(
                [
                    point_counts.reshape(batch.visible_counts.shape),
                    batch.unoccluded_counts,
                    batch.visible_counts,
                ]
            )
            actors = np.flatnonzero(counts.any(axis=(0, 1)))
            self._batch_counts[frames] = actors, counts[..., actors]
        return batch

    def _count_returns(self, actor_index: int, frames: IntArray) -> tuple[IntArray, FloatArray]:
        """Return an actor's point count and visible fraction in each of `frames`."""
        totals = np.zeros((3, self.frame_count + 2), np.int64)
        for batch_frames in self._batches:
            if batch_frames not in self._batch_counts:
                self._render(batch_frames, with_background=False)
            actors, counts = self._batch_counts[batch_frames]
            for column in np.flatnonzero(actors == actor_index):
                totals[:, batch_frames.start : batch_frames.stop + 2] += counts[..., column]
        point_counts, unoccluded_counts, visible_counts = totals[:, frames + 1]
        return point_counts, visible_counts / unoccluded_counts.clip(1)

    def _convert_to_frames(self, start_s: float, end_s: float) -> tuple[int, int]:
        rate_hz = self.mount.rate
        return round(start_s * rate_hz), min(round(end_s * rate_hz), self.frame_count) - 1

    def _compute_true_poses(self, actor: SimulatedActor) -> _TruePoses:
        mount, trajectory, frames = self.mount, actor.trajectory, np.arange(self.frame_count)
        times = compute_sample_times(mount, actor, frames)
        is_present = actor.is_present(times)
        frames, times = frames[is_present], times[is_present]
        # Headings are measured in the levelled frame of `compute_gravity_rotation`.
        x_axis_heading = np.radians(mount.bearing)
        if mount.roll:
            x, y, _ = compute_gravity_rotation(mount.axes[:, 2]) @ mount.axes[:, 0]
            x_axis_heading = np.arctan2(y, x)
        heading = np.interp(times, trajectory.times, trajectory.heading) + x_axis_heading
        return _TruePoses(
            frames,
            locate_feet(mount, actor, times),
            (heading + np.pi) % (2 * np.pi) - np.pi,
            np.interp(times, trajectory.times, trajectory.speed),
        )


def _estimate_poses(track: Track) -> Track:
    return build_track(
        track.id,
        track.frames,
        track.times,
        track.points,
        track.offsets,
        ground=track.feet @ track.up,
        rate_hz=track.rate_hz,
        sensor=track.sensor,
        partial=track.partial,
        up=track.up,
    )
