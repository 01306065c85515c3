"""Times of point files whose names hold none."""

import numpy as np
import pytest

from lgei import LgeiError, open_recording

TIMES_S = np.delete(np.arange(14) / 20, [3, 8])


def write_frames(directory, numbers=range(12)):
    directory.mkdir(exist_ok=True)
    for number in numbers:
        np.float32([[1, 1, 1, 0]]).tofile(directory / f"{number:06}.bin")


@pytest.mark.parametrize(
    "format_line",
    [
        lambda i, t: f"{t:e}",
        lambda i, t: f"{t:.3f}".replace(".", ","),
        lambda i, t: f"{1700000000 + t:.6f}",
        lambda i, t: f"{1700000000000 + round(t * 1e3)}",
        lambda i, t: f"{i},{1700000000 * 10**9 + round(t * 1e9)}",
        lambda i, t: f"1700000000 {round(t * 1e9)}",
        lambda i, t: f"{i:06}.bin\t{t:.3f}",
        lambda i, t: f"{t:.3f} {i:06}.bin",
        lambda i, t: f"2011-09-26 13:02:{25 + t:012.9f}",
        lambda i, t: f"2024-03-01T13:02:{25 + t:06.3f}Z",
    ],
)
@pytest.mark.parametrize("header", ["", "\ufeff# frame time\r\n\r\n"])
def test_timestamp_file_gives_the_times(tmp_path, format_line, header):
    write_frames(tmp_path)
    lines = (format_line(*item) + "\r\n" for item in enumerate(TIMES_S))
    (tmp_path / "timestamps.txt").write_text(header + "".join(lines), encoding="utf-8")
    recording = open_recording(tmp_path)
    assert (recording.rate_hz, recording.rate_is_assumed) == (pytest.approx(20, rel=1e-4), False)
    assert [frame.time for frame in recording] == pytest.approx(TIMES_S, abs=1e-5)


@pytest.mark.parametrize(("name", "child"), [("timestamps.txt", "data"), ("times.txt", "velodyne")])
def test_kitti_layouts_have_the_file_in_the_parent(tmp_path, name, child):
    write_frames(tmp_path / child)
    np.savetxt(tmp_path / name, 1.7e9 + TIMES_S)
    for path in (tmp_path, tmp_path / child):
        recording = open_recording(path)
        assert (recording.rate_hz, recording.start_time) == (pytest.approx(20, rel=1e-4), 1.7e9)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (TIMES_S[:-1], "11 times for 12 point files"),
        (TIMES_S[::-1], "time 2 does not increase"),
        (range(12), "no frame period"),
        ([0.1, "soon"], "line 2: 'soon' is not a time"),
    ],
)
def test_inconsistent_timestamp_file_is_refused_unless_the_rate_is_given(tmp_path, lines, reason):
    write_frames(tmp_path)
    (tmp_path / "timestamps.txt").write_text("\n".join(map(str, lines)))
    with pytest.raises(LgeiError, match=rf"timestamps\.txt: .*{reason}.*--rate"):
        open_recording(tmp_path)
    assert not open_recording(tmp_path, rate=20).rate_is_assumed


def test_missing_frame_numbers_leave_gaps_at_the_assumed_rate(tmp_path):
    numbers = np.array([number for number in range(100, 140) if number % 4 != 3])
    write_frames(tmp_path, numbers)
    recording = open_recording(tmp_path)
    assert (recording.rate_hz, recording.rate_is_assumed, recording.start_time) == (10, True, None)
    assert [frame.time for frame in recording] == pytest.approx((numbers - 100) / 10)
