"""Gestures recorded with a Kinect, replayed on simulated bodies.

KARD is by Gaglio, Lo Re and Morana (2014). Florence 3D Actions is from the University of
Florence. `make data` downloads both.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from scipy.ndimage import median_filter

from lgei.core.arrays import FloatArray
from lgei.core.errors import FileError
from lgei.recognition.activity.labels import GESTURES
from lgei.simulate.gesture_schedule import Gesture
from lgei.simulate.gestures import mirror_gesture

# KARD's joints. Each of `SEGMENTS` runs from the mean of some to another.
HIPS, KNEES, FEET, SHOULDERS = [9, 12], [10, 13], [11, 14], [2, 5]
SEGMENT_ENDS = [(HIPS, 1), ([1], 0), ([5], 6), ([6], 7), ([2], 3), ([3], 4)]


@dataclass(frozen=True)
class _Source:
    file: str
    activities: dict[int, str]
    rate_hz: float
    joints: tuple[int, ...] = tuple(range(15))
    is_truncated: bool = False


SOURCES = (
    _Source("kard.zip", {1: "wave", 2: "wave", 3: "wave2", 12: "bend", 15: "phone"}, 30),
    # These files give no rate. At 10 Hz an arm rises about as fast as in KARD. Most clips stop
    # in mid-gesture, and those are played forwards and then backwards.
    _Source(
        "florence3d.zip",
        {1: "wave", 3: "phone", 5: "bend", 8: "watch", 9: "bend"},
        10,
        joints=(0, 1, 3, 4, 5, 6, 7, 8, 2, *range(9, 15)),
        is_truncated=True,
    ),
)


@dataclass(frozen=True, eq=False)
class RecordedGestures:
    """A sampler of `clips`, uniform over activities, with a mean gap of `interval_s`."""

    clips: tuple[Gesture, ...]
    interval_s: float = 6.0

    def draw(self, rng: np.random.Generator, habit_seed: int) -> Gesture:
        """Draw one clip, mirrored if `habit_seed` is odd."""
        activity = GESTURES[rng.integers(len(GESTURES))]
        clips = [clip for clip in self.clips if clip.activity == activity]
        clip = clips[rng.integers(len(clips))]
        return mirror_gesture(clip) if habit_seed % 2 else clip


def read_recorded_gestures(
    directory: str | Path, actors: Callable[[int], bool]
) -> RecordedGestures:
    """Read the clips of selected actors.

    Parameters
    ----------
    directory : path-like
        The directory that contains the archives of `SOURCES`.
    actors : callable
        Takes an actor's index, 1 to 10 in each source, and returns whether to include the
        actor.

    Returns
    -------
    RecordedGestures
    """
    return RecordedGestures(
        tuple(clip for actor_index, clip in _read_all_clips(Path(directory)) if actors(actor_index))
    )


def is_held_out(actor_index: int) -> bool:
    """Return whether an actor was excluded from the tuning of the scripted gestures."""
    return actor_index % 2 == 0


@cache
def _read_all_clips(directory: Path) -> list[tuple[int, Gesture]]:
    return [clip for source in SOURCES for clip in _read_clips(directory / source.file, source)]


def _read_clips(path: Path, source: _Source) -> Iterator[tuple[int, Gesture]]:
    if not path.is_file():
        raise FileError(path, "no such file; `make data` downloads it")
    with ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            name_match = re.search(r"a(\d+)_s(\d+)_.*\.txt$", name)
            if name_match and (activity := source.activities.get(int(name_match[1]))):
                joints = np.loadtxt(archive.read(name).splitlines()).reshape(-1, 15, 3)
                joints = _align_to_actor(joints[:, source.joints])
                displacement = np.linalg.norm(joints - joints[0], axis=-1).max(axis=1)
                if source.is_truncated and displacement[-1] > displacement.max() / 2:
                    joints = np.concatenate([joints, joints[::-1]])
                yield int(name_match[2]), _build_gesture(activity, joints, source.rate_hz)


def _align_to_actor(joints: FloatArray) -> FloatArray:
    """Express joints (T, 15, 3) as forward, left and up of the actor's initial pose."""
    joints = median_filter(joints, size=(3, 1, 1), mode="nearest")
    joints = np.stack([-joints[..., 2], joints[..., 0], joints[..., 1]], axis=-1)
    start = joints[:2].mean(axis=0)
    up = _normalize(start[1] - start[KNEES].mean(axis=0))
    left = (np.diff(start[SHOULDERS], axis=0) + np.diff(start[HIPS], axis=0))[0]
    left = _normalize(left - up * (left @ up))
    return joints @ np.stack([np.cross(left, up), left, up], axis=1)


def _build_gesture(activity: str, joints: FloatArray, rate_hz: float) -> Gesture:
    segments = [joints[:, end] - joints[:, start].mean(axis=1) for start, end in SEGMENT_ENDS]
    hips = joints[:, HIPS, 2].mean(axis=1)
    crouch = np.clip((hips[0] - hips) / (hips[0] - joints[0, FEET, 2].mean()), 0, 0.7)
    duration_s = float(np.clip(len(joints) / rate_hz, 2, 8))
    return Gesture(activity, duration_s, _normalize(np.stack(segments, axis=1)), crouch)


def _normalize(vectors: FloatArray) -> FloatArray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
