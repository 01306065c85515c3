"""LReID (Guo et al., "LiDAR-based Person Re-identification", arXiv 2312.03033)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lgei.core.errors import FileError
from lgei.core.frame import Frame, PointFrame
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.evaluation.datasets.dataset import Dataset, LabelledSequence
from lgei.io.read_errors import wrap_parse_errors
from lgei.people.presegmented import build_presegmented_track

SPLIT_DIRECTORIES = ("bbox_train", "bbox_test")
PROBE_LIDAR = "4"  # Every probe of the published test split is this lidar's.
RATE_HZ = 10.0  # Not published; it fits the step length.
# The four lidars share one world frame, and their positions are not published. These were
# estimated from the convexity of the subjects' trunks, to within a few metres.
LIDAR_POSITIONS_M = {
    "1": (-5.6, -4.4, 0.0),
    "2": (23.4, 0.5, 0.0),
    "3": (34.8, 15.3, 0.0),
    "4": (0.3, 10.5, 0.0),
}
_FILE_NAME = re.compile(r"(?P<clip>(?P<subject>\d+)C(?P<lidar>[1-4])T\d+)F(?P<frame>\d+)\.bin")
_RECORD = np.dtype("V16")  # float32 x, y, z and intensity.


class LreidClip(Recording):
    """One subject as one lidar recorded them, in the world frame.

    Parameters
    ----------
    directory : Path
        The subject's directory.
    name : str
        The part of the file names before the frame number, such as "0001C1T0000".
    lidar : str
        A key of `LIDAR_POSITIONS_M`.
    """

    def __init__(self, directory: Path, name: str, lidar: str) -> None:
        self.name, self.sensor, self.rate_hz = str(directory / name), "", RATE_HZ
        self.origin, self.up = LIDAR_POSITIONS_M[lidar], (0.0, 0.0, 1.0)
        self.directory = directory
        self.file_names: dict[int, str] = {}

    def __iter__(self) -> Iterator[Frame]:
        frame_numbers = range(min(self.file_names), max(self.file_names) + 1)
        for index, frame_number in enumerate(frame_numbers):
            content = b""  # A missing file is an empty frame, so that later frames keep their time.
            if frame_number in self.file_names:
                content = (self.directory / self.file_names[frame_number]).read_bytes()
            if len(content) % _RECORD.itemsize:
                reason = f"has {len(content)} bytes, not a multiple of {_RECORD.itemsize}"
                raise FileError(self.directory / self.file_names[frame_number], reason)
            # The authors repeat points to pad each frame to 128 or 256 rows.
            rows = np.unique(np.frombuffer(content, _RECORD)).view("<f4").reshape(-1, 4)
            rows = rows[np.isfinite(rows).all(axis=1)]
            yield PointFrame(index, index / RATE_HZ, rows[:, :3], rows[:, 3])

    def read_tracks(self) -> list[Track]:
        """Return the clip as one track, with its lidar's position as `Track.origin`."""
        return [build_presegmented_track(self)]


def is_lreid_root(directory: Path) -> bool:
    """Return whether `directory` holds a split of LReID."""
    return any((directory / split).is_dir() for split in SPLIT_DIRECTORIES)


def open_lreid(root: Path) -> Dataset:
    """List the clips under `root`, without reading them.

    Parameters
    ----------
    root : Path
        Holds ``bbox_test``, ``bbox_train`` or both, with any subset of the subjects. The probes
        are those that ``info/query_IDX.txt`` lists, or else the test clips of lidar 4.

    Returns
    -------
    Dataset
        `LabelledSequence.view` is the lidar, "1" to "4".
    """
    train, test = (_list_clips(root / split) for split in SPLIT_DIRECTORIES)
    if not train and not test:
        raise FileError(root, "has no file named like bbox_test/0001/0001C1T0000F000.bin")
    if overlap := sorted({clip.subject for clip in train} & {clip.subject for clip in test}):
        raise FileError(root, f"subject {overlap[0]} is in both bbox_train and bbox_test")
    published_names = _read_probe_names(root / "info")
    probes = {clip for clip in test if clip.name in published_names} or {
        clip for clip in test if clip.view == PROBE_LIDAR
    }
    # Consecutive clips of one lidar overlap, so those of a probe's lidar cannot be its gallery.
    probe_views = {(clip.subject, clip.view) for clip in probes}
    sequences = train + [
        replace(clip, role="probe" if clip in probes else "gallery")
        for clip in test
        if clip in probes or (clip.subject, clip.view) not in probe_views
    ]
    return Dataset(root, "LReID", tuple(sequences))


def _list_clips(split_directory: Path) -> list[LabelledSequence]:
    """Return the clips under `split_directory` in order of name, with the role "train"."""
    clips: dict[str, LreidClip] = {}
    sequences = []
    for directory, _, file_names in split_directory.walk(follow_symlinks=True):
        for match in filter(None, map(_FILE_NAME.fullmatch, file_names)):
            name, subject, lidar, frame_number = match.groups()
            if name not in clips:
                clips[name] = LreidClip(directory, name, lidar)
                sequences.append(LabelledSequence(name, subject, "train", clips[name], view=lidar))
            clips[name].file_names[int(frame_number)] = match.string
    return sorted(sequences, key=lambda sequence: sequence.name)


def _read_probe_names(info_directory: Path) -> set[str]:
    """Return the published probes' clip names, or none if an index file is missing."""
    paths = [
        info_directory / f"{stem}.txt" for stem in ("query_IDX", "tracks_test_info", "test_name")
    ]
    if not all(path.is_file() for path in paths):
        return set()
    with wrap_parse_errors(info_directory, "LReID's index"):
        clip_indices, clip_ranges, file_names = (path.read_text().split() for path in paths)
        first_file_indices = clip_ranges[::4]  # A row is: first file, last file, subject, lidar.
        first_files = (file_names[int(first_file_indices[int(index)])] for index in clip_indices)
        return {file_name.partition("F")[0] for file_name in first_files}
