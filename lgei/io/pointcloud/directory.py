"""A directory of point files, with one frame per file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from natsort import natsorted

from lgei.core.errors import FileError
from lgei.core.recording import validate_unix_time
from lgei.core.sensors import DEFAULT_RATE_HZ
from lgei.io.pointcloud.filename_timestamps import (
    group_by_sequence,
    parse_filename_timestamps,
    parse_frame_numbers,
)
from lgei.io.pointcloud.las import read_las
from lgei.io.pointcloud.pcd import read_pcd
from lgei.io.pointcloud.ply import read_ply
from lgei.io.pointcloud.point_cloud import EMPTY_CLOUD, PointCloud
from lgei.io.pointcloud.raw_arrays import read_kitti, read_npy
from lgei.io.pointcloud.recording import CloudSource, TimedCloud
from lgei.io.pointcloud.text_points import read_csv, read_xyz
from lgei.io.pointcloud.timestamp_files import find_timestamp_file, read_timestamp_file
from lgei.io.read_errors import ReadErrorCounts, wrap_parse_errors
from lgei.io.source_selection import select_source

type Format = tuple[str, Callable[[Path], PointCloud]]
_FORMATS: dict[str, Format] = {
    ".pcd": ("PCD", read_pcd),
    ".ply": ("PLY", read_ply),
    ".las": ("LAS", read_las),
    ".laz": ("LAZ", read_las),
    ".bin": ("KITTI points", read_kitti),
    ".npy": ("a NumPy array of points", read_npy),
    ".csv": ("a CSV of points", read_csv),
    ".xyz": ("rows of x y z", read_xyz),
    ".asc": ("rows of x y z", read_xyz),
    ".txt": ("rows of x y z", read_xyz),
}
_SIGNATURES = {
    ".pcd": rb"(#.*\n)*(# \.PCD|VERSION [0.]|FIELDS )",
    ".ply": rb"ply\r?\n",
    ".las": rb"LASF",
    ".npy": rb"\x93NUMPY",
}
_THREAD_COUNT, _SERIAL_FILE_COUNT, _MIN_PARALLEL_FILE_SIZE = 2, 8, 20_000
_MIN_FILE_COUNT = 5  # A shorter sequence is ignored if a longer one exists.
_MAX_FAILED_FILE_COUNT = 20  # After this many unreadable files, their suffix is ignored.


def detect_format(path: Path) -> Format | None:
    """Return the format's name and reader, by the file's signature or else by its suffix."""
    with path.open("rb") as file:
        header = file.read(512)
    matching_suffixes = (
        suffix for suffix, pattern in _SIGNATURES.items() if re.match(pattern, header)
    )
    return _FORMATS.get(next(matching_suffixes, path.suffix.lower()))


def read_point_cloud(path: Path) -> PointCloud:
    """Read one point file of any supported format, or raise `FileError`."""
    if not (file_format := detect_format(path)):
        raise FileError(path, "is not a point file")
    with wrap_parse_errors(path, file_format[0]):
        return file_format[1](path)


def has_point_files(directory: Path) -> bool:
    """Return whether `directory`, or a subdirectory, holds a readable sequence of point files."""
    directories = [directory, *filter(Path.is_dir, _list_visible(directory))]
    return any(_find_sequences(candidate, []) for candidate in directories)


class DirectorySource(CloudSource):
    """One cloud per file. A file that cannot be read gives an empty cloud.

    Parameters
    ----------
    path : Path
        A directory of point files, or one point file.
    rate : float or None
        Frames per second. It overrides the files' timestamps.
    source : str or None
        Selects one of several sequences of files.
    """

    def __init__(self, path: Path, rate: float | None, source: str | None) -> None:
        if path.is_dir():
            files = _find_frame_files(path, source)
        else:
            files = [path]
            read_point_cloud(path)
        times = parse_filename_timestamps(files)
        if times is not None:
            files, times = [files[i] for i in np.argsort(times)], np.sort(times)
        elif len(files) > 1 and not rate and (file := find_timestamp_file(files[0].parent, path)):
            times = read_timestamp_file(file, len(files))
        self.name, self.rate_is_assumed = str(path), times is None and not rate
        self.start_time = None if times is None else validate_unix_time(times[0])
        if times is None or rate:
            self.rate_hz = rate or DEFAULT_RATE_HZ
            numbers = parse_frame_numbers(files) if times is None else np.arange(len(files))
            times = numbers / self.rate_hz
        else:
            self.rate_hz, times = 1 / float(np.median(np.diff(times))), times - times[0]
        self._files, self._times = files, times.tolist()
        self._typical_size = files[len(files) // 2].stat().st_size

    def read(self, error_counts: ReadErrorCounts) -> Iterator[TimedCloud]:
        """See `CloudSource.read`."""
        errors: list[str] = []
        indices = range(len(self._files))
        # The first files are often the only ones read. Small files are bound by the interpreter.
        is_large = self._typical_size >= _MIN_PARALLEL_FILE_SIZE
        serial_count = _SERIAL_FILE_COUNT if is_large else len(indices)
        read_file = partial(self._read_file, errors=errors)
        yield from map(read_file, indices[:serial_count])
        with ThreadPoolExecutor(_THREAD_COUNT) as pool:  # The decoders release the GIL.
            yield from pool.map(read_file, indices[serial_count:], buffersize=2 * _THREAD_COUNT)
        if errors:
            error_counts[f"unreadable files, such as {min(errors)}"] = len(errors)

    def sample(self, count: int) -> list[TimedCloud]:
        """See `CloudSource.sample`."""
        total = len(self._files)
        indices = range(total) if total <= 2 * count else np.arange(count) * total // count
        return [self._read_file(int(index), []) for index in indices]

    def _read_file(self, index: int, errors: list[str]) -> TimedCloud:
        try:
            cloud = read_point_cloud(self._files[index])
        except FileError as error:
            errors.append(f"{self._files[index].name}, which {error.reason}")
            cloud = EMPTY_CLOUD
        return TimedCloud(index, self._times[index], cloud)


def _find_frame_files(directory: Path, source: str | None) -> list[Path]:
    """Return the point files of `directory` or, if it has very few, of a subdirectory."""
    errors: list[FileError] = []
    sequences = _find_sequences(directory, errors)
    if max(map(len, sequences.values()), default=0) < _MIN_FILE_COUNT:
        for subdirectory in filter(Path.is_dir, _list_visible(directory)):
            sequences |= {
                f"{subdirectory.name}:{label}": files
                for label, files in _find_sequences(subdirectory, []).items()
            }
    if not sequences:
        suffixes = ", ".join(_FORMATS)
        reason = f"holds no point files ({suffixes}); for a capture or a bag, name the file itself"
        raise errors[0] if errors else FileError(directory, reason)
    max_count = max(map(len, sequences.values()))
    min_count = 0 if source else min(max_count // 2 + 1, _MIN_FILE_COUNT)
    candidates = [label for label, files in sequences.items() if len(files) >= min_count]
    return sequences[
        select_source(directory, candidates, source and source.lstrip("."), "sets of frames")
    ]


def _find_sequences(directory: Path, errors: list[FileError]) -> dict[str, list[Path]]:
    """Group files by suffix and sequence, in natural order, skipping suffixes without points."""
    by_suffix = defaultdict(list)
    for path in _list_visible(directory):
        if path.suffix.lower() in _FORMATS and path.is_file():
            by_suffix[path.suffix.lower()].append(path)
    sequences: dict[str, list[Path]] = {}
    for suffix in _FORMATS:
        if suffix == ".txt" and sequences:  # Beside other point files, these are labels or notes.
            continue
        files = by_suffix[suffix]
        # Among numbered frames, a file without a number is a map, a list or a note.
        numbered = [path for path in files if re.search(r"\d", path.stem)]
        files = numbered if 2 * len(numbered) >= len(files) else files
        for path in islice(files, _MAX_FAILED_FILE_COUNT):
            if not path.stat().st_size:  # An empty file does not identify its format.
                continue
            try:
                read_point_cloud(path)
            except FileError as error:
                if numbered or suffix not in (".txt", ".csv"):  # Not a note or a list.
                    errors.append(error)
            else:
                sequences |= {
                    f"{words}:{suffix[1:]}".lstrip(":"): group
                    for words, group in group_by_sequence(files).items()
                }
                break
    return sequences


def _list_visible(directory: Path) -> list[Path]:
    paths = (path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return natsorted(paths, key=lambda path: path.name.lower())
