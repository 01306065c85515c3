"""Recorded strides on simulated bodies, from Andersson and Araujo's Kinect gait set (2015).

Each sequence shows one subject from the side, walking out and back. Only the limbs on the camera's
side are tracked reliably, so they are replayed on both sides of the body.
"""

import lzma
import tarfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from os import PathLike
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from lgei.core.arrays import ComplexArray, FloatArray
from lgei.core.errors import FileError, LgeiError
from lgei.simulate.bodies import ORDINARY, Person, Population, draw_people
from lgei.simulate.gaits import (
    GAIT_STATISTICS,
    STRIDE_COUNT,
    STRIDE_SAMPLE_COUNT,
    WAVEFORMS,
    Strides,
)
from lgei.simulate.random_streams import Seed, create_generator

ARCHIVE = "kinect_gait.tar.xz"
RATE_HZ = 30
KINECT_JOINT_COUNT = 20
HEAD, NECK, PELVIS, FEET = 0, 1, 11, [18, 19]
# For each of the gait's channels, the upper and the lower joint on the right. The left's are next.
LIMBS = np.array([(12, 14), (14, 16), (2, 4), (4, 6)])
STATURE_OFFSET_M = 0.13  # From the head's joint to the crown, plus from the foot's to the sole.
HARMONIC_COUNT = 4  # Higher harmonics of a stride are tracking jitter.
MIN_STRIDE_COUNT, MIN_SEQUENCE_COUNT = 3, 3


@dataclass(frozen=True)
class RecordedSubject:
    """A subject of the Kinect set, with stature in metres and the strides of each sequence."""

    name: str
    stature: float
    sequences: tuple[Strides, ...]


@dataclass(frozen=True)
class RecordedGait:
    """A gait that replays the strides of recorded `sequences`."""

    sequences: tuple[Strides, ...]

    def draw_strides(self, rng: np.random.Generator) -> Strides:
        """Return the strides in recorded order, cyclically from a random start."""
        durations_s = np.concatenate([sequence.durations_s for sequence in self.sequences])
        angles = np.concatenate([sequence.angles for sequence in self.sequences])
        order = (rng.integers(len(durations_s)) + np.arange(STRIDE_COUNT)) % len(durations_s)
        return Strides(durations_s[order], angles[order])


def replay(
    walkers: Sequence[RecordedSubject],
    count: int,
    seed: Seed,
    part: int,
    parts: int = 2,
    population: Population = ORDINARY,
) -> list[Person]:
    """Give recorded subjects' stature and strides to simulated bodies.

    Parameters
    ----------
    walkers : sequence of RecordedSubject
        The result of `read_recorded_subjects`, or a subset.
    count : int
        Number of subjects to select.
    seed : int or tuple of int
        One seed selects the same subjects for every `part`.
    part, parts : int
        Each subject's sequences are split into `parts` disjoint sets, and set `part` (from 0)
        is used. Use one for the gallery and another for the probe.
    population : Population
        Distribution of proportions and clothing.

    Returns
    -------
    list of Person
    """
    if count > len(walkers):
        raise LgeiError(f"count={count} exceeds the {len(walkers)} recorded subjects")
    if not 0 <= part < parts <= MIN_SEQUENCE_COUNT:
        raise LgeiError(
            f"expected 0 <= part < parts <= {MIN_SEQUENCE_COUNT}, got {part=}, {parts=}"
        )
    selected = [
        walkers[i] for i in create_generator("walkers", seed).permutation(len(walkers))[:count]
    ]
    return [
        replace(
            person,
            build=replace(person.build, stature=subject.stature),
            gait=RecordedGait(subject.sequences[part::parts]),
        )
        for person, subject in zip(draw_people(count, seed, population), selected, strict=True)
    ]


@cache
def read_recorded_subjects(directory: str | PathLike[str]) -> tuple[RecordedSubject, ...]:
    """Read the Kinect gait archive.

    Parameters
    ----------
    directory : path-like
        The directory that contains `ARCHIVE`.

    Returns
    -------
    tuple of RecordedSubject
        The subjects with at least `MIN_SEQUENCE_COUNT` usable sequences, sorted by name.
    """
    path = Path(directory) / ARCHIVE
    sequences: dict[str, dict[str, Strides]] = defaultdict(dict)
    statures = defaultdict(list)
    try:
        with tarfile.open(path, "r|xz") as archive:
            for member in archive:
                if file := archive.extractfile(member):
                    lines, name = file.read().decode().splitlines(), PurePosixPath(member.name)
                    joints = np.loadtxt(lines, delimiter=";", usecols=(1, 2, 3))
                    joints = joints.reshape(-1, KINECT_JOINT_COUNT, 3)
                    heights = joints[:, HEAD, 1] - joints[:, FEET, 1].min(axis=1)
                    statures[name.parent.name].append(np.median(heights) + STATURE_OFFSET_M)
                    if (
                        len((strides := extract_valid_strides(joints)).durations_s)
                        >= MIN_STRIDE_COUNT
                    ):
                        sequences[name.parent.name][name.name] = strides
    except (OSError, EOFError, ValueError, tarfile.TarError, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", error)
        raise FileError(path, f"cannot be read ({reason}); `make data` downloads it") from error
    return tuple(
        RecordedSubject(
            name,
            float(np.median(statures[name])),
            tuple(subject_sequences[sequence] for sequence in sorted(subject_sequences)),
        )
        for name, subject_sequences in sorted(sequences.items())
        if len(subject_sequences) >= MIN_SEQUENCE_COUNT
    )


def extract_valid_strides(joints: FloatArray) -> Strides:
    """Segment a sequence into strides, and drop those with tracking faults.

    Parameters
    ----------
    joints : ndarray of shape (T, 20, 3)
        Kinect joints in metres, with y up.

    Returns
    -------
    Strides
    """
    angles, side_labels = _compute_sagittal_angles(joints)
    leg_extension = gaussian_filter1d(angles[0] + angles[1], 2)
    strikes, _ = find_peaks(leg_extension, distance=0.7 * RATE_HZ, prominence=np.radians(30))
    durations_s, cycles = [], []
    for start, stop in pairwise(strikes):
        if not 0.85 <= (stop - start) / RATE_HZ <= 1.6 or np.ptp(side_labels[start:stop]):
            continue
        raw = angles[:, start:stop]
        harmonics = np.fft.rfft(raw)[:, : HARMONIC_COUNT + 1]
        jitter = (raw - np.fft.irfft(harmonics, stop - start)).std(axis=1)
        harmonics[-1, 1:] = 0  # Leg motion leaks into the pelvis: keep only the mean lean.
        cycle = _align_to_heel_strike(harmonics * STRIDE_SAMPLE_COUNT / (stop - start))
        knee = np.degrees(cycle[0] - cycle[1])
        if jitter.max() < np.radians(5) and knee.min() > -12 and 30 < knee.max() < 90:
            durations_s.append((stop - start) / RATE_HZ)
            cycles.append(cycle)
    if not cycles:
        return Strides(np.empty(0), np.empty((0, len(angles), STRIDE_SAMPLE_COUNT)))
    # A left-right swap by the Kinect is smooth, but an outlier among the sequence's strides.
    deviation = np.sqrt(((cycles - np.median(cycles, axis=0)) ** 2).mean(axis=2))
    is_inlier = (np.degrees(deviation) < (8, 10, 12, 18, 6)).all(axis=1)
    return Strides(np.array(durations_s)[is_inlier], np.array(cycles)[is_inlier])


def _compute_sagittal_angles(joints: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return angles (channels, T), and labels (T,) that change where the subject turns."""
    frames = np.arange(len(joints))
    right = LIMBS[:, 0]
    left_is_near = gaussian_filter1d((joints[:, right, 2] - joints[:, right + 1, 2]).sum(1), 15) > 0
    upper, lower = (joints[frames, ends[:, None] + left_is_near] for ends in LIMBS.T)
    limbs, trunk = lower - upper, joints[:, NECK] - joints[:, PELVIS]
    angles = np.vstack([np.arctan2(limbs[..., 0], -limbs[..., 1]), np.arctan2(*trunk.T[:2])])
    forward = np.sign(gaussian_filter1d(angles[0] - angles[1], 15))  # Knees bend one way.
    return angles * forward, forward + left_is_near


def _align_to_heel_strike(harmonics: ComplexArray) -> FloatArray:
    """Synthesise a cycle whose leg swing is in phase with the model gait."""
    model = np.fft.rfft(GAIT_STATISTICS[6:8, 0] @ WAVEFORMS[:2])[1]
    shift = np.angle(model / harmonics[:2, 1].sum())
    return np.fft.irfft(
        harmonics * np.exp(1j * shift * np.arange(HARMONIC_COUNT + 1)), STRIDE_SAMPLE_COUNT
    )
