"""Parse the names of point files: their sequence, their order and their timestamps."""

import re
from calendar import timegm
from collections import defaultdict
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.frame import Frame

_UNIX_TIME = re.compile(r"(?<!\d)(1\d{9})(?:[._-]?(\d{1,9}))?(?!\d)")
_DATE = r"(?<!\d)(20\d\d)\D?(0[1-9]|1[0-2])\D?(\d\d)"
_DATE_TIME = re.compile(_DATE + r"\D?(\d\d)" * 3 + r"[._,-]?(\d{3,9})(?!\d)")
_SECONDS_NANOSECONDS = re.compile(r"(?<![\d.])(\d{1,9})[-_](\d{9})(?=\D*$)")  # Simulation time.
_LAST_NUMBER = re.compile(r"(\d+)(?:\.(\d+))?(?=\D*$)")
STEP_LIMITS_S = (0.019, 2.0)  # Numbers whose median step is outside this range are not times.
_MAX_FILES_PER_SECOND = 25
_MIN_COUNTED_FILE_COUNT = 10  # Fewer numbers do not show that they count frames.
_MAX_COUNTER_STEP = 40  # A larger step is a carry in a time of day, or the start of another trial.
_MAX_SEQUENCE_COUNT = 100  # More sequences than this indicate random words, such as hashes.


class _ParsedName(NamedTuple):
    words: tuple[str, ...]
    """The words other than the timestamp or the frame number."""
    integer: int
    fraction: str


def format_frame_name(frame: Frame) -> str:
    """Return a file stem from which the frame's index and time can be parsed."""
    return f"frame{frame.index:06d}_{frame.time:.4f}s"


def group_by_sequence(files: list[Path]) -> dict[str, list[Path]]:
    """Split files into sequences, such as different sensors or trials.

    Files belong to different sequences if their words differ and their numbers overlap.

    Parameters
    ----------
    files : list of Path
        Point files with one suffix.

    Returns
    -------
    dict
        The files by the words that distinguish their sequence, or by "" if there is only one.
    """
    names = {file: _parse_name(file.stem) for file in files}
    groups = _group_files(files, {file: names[file].words for file in files})
    if max(map(len, groups.values()), default=0) <= _MAX_FILES_PER_SECOND:
        # The other numbers may be a clock's minutes and seconds, as in 12_00_01_7.
        groups = _group_files(
            files, {file: _split_words(re.sub(r"\d", " ", file.stem)) for file in files}
        )
    numbers = ([names[file][1:] for file in group] for group in groups.values())
    spans = sorted((min(values), max(values)) for values in numbers)
    has_overlap = any(earlier[1] >= later[0] for earlier, later in pairwise(spans))
    if not has_overlap or len(groups) > min(len(files) / 2, _MAX_SEQUENCE_COUNT):
        return {"": files}
    start = _count_common_prefix(list(groups))
    end = _count_common_prefix([words[start:][::-1] for words in groups])
    return {"-".join(words[start : len(words) - end]): group for words, group in groups.items()}


def parse_filename_timestamps(files: list[Path]) -> NDArray[np.float64] | None:
    """Parse Unix times in any unit, dates with times, or seconds with a decimal point.

    Parameters
    ----------
    files : list of Path
        N files of one sequence.

    Returns
    -------
    ndarray of shape (N,), or None
        Seconds, with a date taken as UTC, or None if the names hold no times.
    """
    matches = [_SECONDS_NANOSECONDS.search(file.stem) for file in files]
    if all(matches):
        integers, fractions = zip(*((int(m[1]), m[2]) for m in matches if m), strict=True)
    else:
        _, integers, fractions = zip(*(_parse_name(file.stem) for file in files), strict=True)
    digit_count = max(map(len, fractions))
    if not digit_count or len(files) < 2:
        return None
    # A short fraction lacks its trailing zeros or, if it counts nanoseconds, its leading zeros.
    candidates = [
        np.array(integers, float) - integers[0] + [float(f"0.{pad(part)}") for part in fractions]
        for pad in (str, lambda part: part.zfill(digit_count))
    ]
    times = min(candidates, key=lambda times: np.std(np.diff(np.sort(times))))
    steps = np.diff(np.sort(times))
    is_plausible = STEP_LIMITS_S[0] <= np.median(steps) <= STEP_LIMITS_S[1]
    return times + float(integers[0]) if is_plausible else None


def parse_frame_numbers(files: list[Path]) -> NDArray[np.int64]:
    """Count frames from 0, including those whose numbers are missing from a counter in the names.

    Parameters
    ----------
    files : list of Path
        N files of one sequence, in order.

    Returns
    -------
    ndarray of shape (N,)
        0 to N - 1, unless most of the names' numbers are consecutive and the others skip.
    """
    steps = np.diff([float(_parse_name(file.stem).integer) for file in files])
    if len(files) < _MIN_COUNTED_FILE_COUNT or steps.min() < 1 or np.mean(steps == 1) < 0.4:
        return np.arange(len(files))
    return np.append(0, np.cumsum(np.where(steps <= _MAX_COUNTER_STEP, steps, 1), dtype=np.int64))


def _parse_name(stem: str) -> _ParsedName:
    match = _UNIX_TIME.search(stem) or _DATE_TIME.search(stem) or _LAST_NUMBER.search(stem)
    if not match:
        return _ParsedName(_split_words(stem), 0, "")
    *integer, fraction = match.groups("")
    seconds = timegm(tuple(map(int, integer))) if match.re is _DATE_TIME else int(integer[0])
    return _ParsedName(
        _split_words(f"{stem[: match.start()]} {stem[match.end() :]}"), seconds, fraction
    )


def _split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))


def _count_common_prefix(names: list[tuple[str, ...]]) -> int:
    """Return the number of leading words that all `names` share."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _group_files(
    files: list[Path], keys: dict[Path, tuple[str, ...]]
) -> dict[tuple[str, ...], list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[keys[file]].append(file)
    return groups
