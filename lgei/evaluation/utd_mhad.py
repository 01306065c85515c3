"""UTD-MHAD's depth clips of real people, resampled along the beams of a lidar.

The data set is by Chen, Jafari and Kehtarnavaz (2015). A subject faces a Kinect at about 2.8 m,
and the background is removed. Only the front of the body is recorded, so every resampled clip is a
frontal view.
"""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from lgei.core.arrays import FloatArray
from lgei.core.errors import FileError, LgeiError
from lgei.core.jit import kernel
from lgei.core.track import Track
from lgei.people.trajectory import build_track
from lgei.simulate.mount import Mount

# The files state neither their rate nor their intrinsics. These are the Kinect's nominal values.
DEPTH_RATE_HZ = 30.0
FOCAL_LENGTH_PX = 285.6
RAY_STEP_M = 0.005  # Half of a pixel's width at the subject.
SURFACE_THICKNESS_M = 0.1  # The solid behind each pixel: about the diameter of a limb.
CROP_RADIUS_M = 1.2  # Beams are cast this far around the subject, which is more than arm's length.

ACTIONS = {
    3: ("wave", "wave"),
    4: ("clap", "none"),
    6: ("cross arms", "none"),
    19: ("knock", "none"),
    21: ("pick up and throw", "bend"),
    22: ("jog on the spot", "none"),
    23: ("walk on the spot", "none"),
    27: ("squat", "bend"),
}
"""The action numbers that are read, each with its name and the gesture that it counts as."""
VALIDATION_SUBJECTS = (1, 2)
"""The shipped gesture detector was tuned on these subjects. Score it on the others."""


@dataclass(frozen=True, eq=False)
class DepthClip:
    """One trial of one action.

    Attributes
    ----------
    subject, trial : int
        The data set's numbers, from 1.
    action : str
        The name of the action, from `ACTIONS`.
    activity : str
        The gesture that the action counts as, or "none".
    depth_mm : ndarray of shape (T, rows, columns)
        Depth along the optical axis, and 0 on the background.
    """

    subject: int
    trial: int
    action: str
    activity: str
    depth_mm: NDArray[np.uint16]


def read_utd_mhad(
    path: str | PathLike[str], subjects: Collection[int] | None = None
) -> list[DepthClip]:
    """Read the clips of `ACTIONS`, sorted by file name.

    Parameters
    ----------
    path : path-like
        A directory or zip archive with files named ``a3_s1_t1_depth.mat``, at any depth.
    subjects : collection of int, optional
        The subjects to read. The default is all.

    Returns
    -------
    list of DepthClip
        Each takes about 10 MB.
    """
    path = Path(path)
    if not path.is_dir() and not zipfile.is_zipfile(path):
        raise FileError(path, "expected a directory or a zip archive of UTD-MHAD depth files")
    root: Traversable = path if path.is_dir() else zipfile.Path(path)
    clips = []
    for file in sorted(_list_files(root), key=lambda file: file.name):
        match = re.fullmatch(r"a(\d+)_s(\d+)_t(\d+)_depth\.mat", file.name)
        if match is None:
            continue
        action, subject, trial = map(int, match.groups())
        if action in ACTIONS and (subjects is None or subject in subjects):
            try:
                with file.open("rb") as stream:
                    depth_mm = loadmat(stream)["d_depth"]
            except (KeyError, OSError, ValueError, MatReadError, zipfile.BadZipFile) as error:
                raise FileError(str(file), f"cannot read the array d_depth: {error}") from error
            clips.append(DepthClip(subject, trial, *ACTIONS[action], depth_mm.transpose(2, 0, 1)))
    if not clips:
        raise FileError(path, f"no file like a3_s1_t1_depth.mat for subjects={subjects or 'all'}")
    return clips


def _list_files(directory: Traversable) -> Iterator[Traversable]:
    for entry in directory.iterdir():
        yield from _list_files(entry) if entry.is_dir() else [entry]


def resample_clip(clip: DepthClip, mount: Mount, seed: int = 0) -> Track:
    """Scan the recorded surface with the beams of `mount`.

    The subject stands on level ground at `mount.distance` and faces the sensor. Each revolution
    scans the nearest depth frame in time.

    Parameters
    ----------
    clip : DepthClip
        The subject must stand upright in its first frame, which locates the ground.
    mount : Mount
        The sensor, its pose, its rate, its range noise and its dropout.
    seed : int
        Seeds the noise, the dropout and the azimuth of each revolution's firings.

    Returns
    -------
    Track
        In the sensor's coordinates, with position and heading estimated as the tracker does.
    """
    rng = np.random.default_rng([seed, clip.subject, clip.trial, *clip.action.encode()])
    camera = _locate_camera(clip.depth_mm[0]) + np.array([mount.distance, 0, -mount.height])
    to_scene = np.linalg.inv(mount.axes).T
    times = np.arange(0, (len(clip.depth_mm) - 0.5) / DEPTH_RATE_HZ, 1 / mount.rate)
    clouds = []
    for depth_index in np.rint(times * DEPTH_RATE_HZ).astype(int):
        origins, directions = _compute_rays(mount, phase=rng.random())
        ranges = _intersect_depth_image(
            np.ascontiguousarray(clip.depth_mm[depth_index]),
            origins @ to_scene - camera,
            directions @ to_scene,
        )
        is_return = np.isfinite(ranges) & (rng.random(len(ranges)) >= mount.dropout)
        ranges = rng.normal(ranges[is_return], mount.noise)
        clouds.append(origins[is_return] + ranges[:, None] * directions[is_return])
    offsets = np.cumsum([0, *map(len, clouds)])
    if not offsets[-1]:
        raise LgeiError(
            f"no beam of the {mount.sensor} meets the subject at distance={mount.distance:g}, "
            f"height={mount.height:g}, tilt={mount.tilt:g}"
        )
    return build_track(
        1,
        np.arange(len(times)),
        times,
        np.concatenate(clouds).astype(np.float32),
        offsets,
        -mount.height,
        rate_hz=mount.rate,
        sensor=mount.model.family,
        up=mount.axes[:, 2],
    )


def _locate_camera(depth_mm: NDArray[np.uint16]) -> FloatArray:
    """Return the camera's position (forward, left, up) relative to the subject's feet."""
    rows, columns = np.nonzero(depth_mm)
    forward = depth_mm[rows, columns] / 1000
    left = (depth_mm.shape[1] / 2 - columns - 0.5) * forward / FOCAL_LENGTH_PX
    up = (depth_mm.shape[0] / 2 - rows - 0.5) * forward / FOCAL_LENGTH_PX
    return -np.array([np.median(forward), np.median(left), np.quantile(up, 0.002)])


def _compute_rays(mount: Mount, phase: float) -> tuple[FloatArray, FloatArray]:
    """Return the origins and directions, each (N, 3), of the firings towards the subject."""
    step_rad = 2 * np.pi / mount.columns_per_revolution
    half_count = int(np.arctan2(CROP_RADIUS_M, mount.distance) / step_rad)
    azimuths = np.radians(mount.bearing) + step_rad * (np.arange(-half_count, half_count) + phase)
    azimuth, elevation = np.meshgrid(azimuths, mount.beams.elevation_rad)
    horizontal = np.cos(elevation) * np.exp(1j * azimuth)
    directions = np.stack([horizontal.real, horizontal.imag, np.sin(elevation)], axis=-1)
    origins = np.outer(np.repeat(mount.beams.vertical_m, len(azimuths)), [0, 0, 1])
    return origins, directions.reshape(-1, 3)


@kernel
def _intersect_depth_image(
    depth_mm: NDArray[np.uint16], origins: FloatArray, directions: FloatArray
) -> FloatArray:
    """Return the range of each ray, or infinity. Rays are in camera axes: forward, left, up."""
    row_count, column_count = depth_mm.shape
    ranges = np.full(len(origins), np.inf)
    depths_mm = depth_mm.ravel()[depth_mm.ravel() > 0]
    if not len(depths_mm):
        return ranges
    nearest_m, farthest_m = depths_mm.min() / 1000, depths_mm.max() / 1000
    for ray in range(len(origins)):
        for step in range(int((farthest_m - nearest_m) / RAY_STEP_M) + 2):
            forward = nearest_m + step * RAY_STEP_M
            distance = (forward - origins[ray, 0]) / directions[ray, 0]
            left = origins[ray, 1] + distance * directions[ray, 1]
            up = origins[ray, 2] + distance * directions[ray, 2]
            column = column_count / 2 - FOCAL_LENGTH_PX * left / forward
            row = row_count / 2 - FOCAL_LENGTH_PX * up / forward
            if distance > 0 and 0 <= row < row_count and 0 <= column < column_count:
                surface_m = depth_mm[int(row), int(column)] / 1000
                if surface_m > 0 and 0 <= forward - surface_m < SURFACE_THICKNESS_M:
                    ranges[ray] = distance
                    break
    return ranges
