"""Recordings whose frames are rendered on demand."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import LgeiError
from lgei.core.frame import Frame, PointFrame
from lgei.core.recording import Recording
from lgei.core.sensors import RANGE_UNIT_M
from lgei.io.velodyne.packet_format import PACKET_DTYPE
from lgei.io.velodyne.recording import StreamRecording
from lgei.simulate.mount import Mount
from lgei.simulate.rendering import RenderedBatch
from lgei.simulate.scanner import compute_columns, encode_packets
from lgei.simulate.site_renderer import compute_pattern_rays

BATCH_FRAME_COUNT = 20  # Frames rendered at once.
MAX_CACHED_BYTES = 300e6  # A recording caches its returns up to this size: a minute of HDL-64E.

type RenderFunction = Callable[[range], RenderedBatch]


def split_batches(frames: range) -> Iterator[range]:
    """Split `frames` at the multiples of `BATCH_FRAME_COUNT`."""
    if frames:
        aligned_start = frames.start - frames.start % BATCH_FRAME_COUNT
        for start in range(aligned_start, frames.stop, BATCH_FRAME_COUNT):
            yield range(max(start, frames.start), min(start + BATCH_FRAME_COUNT, frames.stop))


def select_frames(mount: Mount, frame_count: int, start_s: float, stop_s: float) -> range:
    """Return the frames that cover the interval from `start_s` to `stop_s`."""
    stop = ceil(min(stop_s * mount.rate - 1e-6, frame_count))
    return range(int(start_s * mount.rate + 1e-6), stop)


def render_packets(mount: Mount, render: RenderFunction, frames: range) -> NDArray[np.void]:
    """Render one batch of `frames` as Velodyne packets."""
    if mount.pattern:
        raise LgeiError(f"the packets of a {mount.family} are not simulated; use its recording")
    if mount.model.name == "HDL-64E S1":
        raise LgeiError("the HDL-64E S1's packets are not simulated; use the S2 with its beams")
    batch = render(frames)
    return encode_packets(mount, compute_columns(mount, frames), batch.ranges, batch.intensities)


def open_packet_recording(mount: Mount, render: RenderFunction, frame_count: int) -> Recording:
    """Return a recording that decodes rendered packets, and caches them if they fit."""

    def count_packets(frame: int) -> int:
        return compute_columns(mount, range(frame)).stop // mount.model.columns_per_packet

    @cache
    def render_aligned_batch(start: int) -> NDArray[np.void]:
        frames = range(start, min(start + BATCH_FRAME_COUNT, frame_count))
        return render_packets(mount, render, frames)

    is_cached = count_packets(frame_count) * PACKET_DTYPE.itemsize <= MAX_CACHED_BYTES

    def generate_packets(start_s: float, stop_s: float) -> Iterator[NDArray[np.void]]:
        for frames in split_batches(select_frames(mount, frame_count, start_s, stop_s)):
            if is_cached:
                start = frames.start - frames.start % BATCH_FRAME_COUNT
                ends = (
                    count_packets(f) - count_packets(start) for f in (frames.start, frames.stop)
                )
                yield render_aligned_batch(start)[slice(*ends)]
            else:
                yield render_packets(mount, render, frames)

    name, duration_s = f"simulated {mount.sensor}", frame_count / mount.rate
    return StreamRecording(name, generate_packets, duration_s, mount.model, mount.beams)


class PatternRecording(Recording):
    """The point frames of a non-repetitive sensor."""

    def __init__(self, mount: Mount, render: RenderFunction, frame_count: int) -> None:
        assert mount.pattern is not None
        self.name, self.sensor, self.rate_hz = f"simulated {mount.family}", mount.family, mount.rate
        self._frame_count, pattern = frame_count, mount.pattern
        frame_bytes = 16 * pattern.point_rate_hz / mount.rate

        @lru_cache(int(MAX_CACHED_BYTES / frame_bytes / BATCH_FRAME_COUNT))
        def render_aligned_batch(start: int) -> list[Frame]:
            frames = range(start, min(start + BATCH_FRAME_COUNT, frame_count))
            batch, first_ray = render(frames), 0
            point_frames: list[Frame] = []
            for index in frames:
                rays = compute_pattern_rays(mount, range(index, index + 1))
                span = slice(first_ray, first_ray := first_ray + len(rays))
                has_return = batch.ranges[span] > 0
                xyz = pattern.compute_directions(rays[has_return], mount.bearing)
                xyz *= RANGE_UNIT_M * batch.ranges[span][has_return, None]
                intensity = batch.intensities[span][has_return]
                point_frames.append(PointFrame(index, index / mount.rate, xyz, intensity))
            return point_frames

        self._render_aligned_batch = render_aligned_batch

    def __iter__(self) -> Iterator[Frame]:
        for start in range(0, self._frame_count, BATCH_FRAME_COUNT):
            yield from self._render_aligned_batch(start)
