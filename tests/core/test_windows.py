import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lgei.core.windows import compute_time_window_slices, compute_window_slices


def test_consecutive_windows_exclude_the_remainder():
    assert compute_window_slices(130, 60) == [slice(0, 60), slice(60, 120)]
    assert compute_window_slices(59, 60) == []


def test_a_fractional_step_does_not_accumulate_rounding_error():
    assert [span.start for span in compute_window_slices(20, 10, step=10 / 3)] == [0, 3, 7, 10]


@given(st.integers(1, 500), st.integers(1, 20))
def test_a_partition_covers_each_frame_once(frame_count, window_count):
    frames = range(frame_count)
    windows = [frames[s] for s in compute_window_slices(frame_count, window_count=window_count)]
    assert [frame for window in windows for frame in window] == list(frames)
    assert max(map(len, windows)) - min(map(len, windows)) <= 1


@given(st.integers(1, 100), st.integers(0, 100), st.integers(2, 20))
def test_evenly_spread_windows_reach_both_ends(window_length, extra_length, window_count):
    frame_count = window_length + extra_length
    slices = compute_window_slices(frame_count, window_length, window_count=window_count)
    assert (len(slices), slices[0].start, slices[-1].stop) == (window_count, 0, frame_count)


def test_time_windows_are_unchanged_by_dropped_frames():
    times = np.delete(np.arange(125), np.s_[2::4]) / 10
    windows = [times[span] for span in compute_time_window_slices(times, 6, 10)]
    assert [(window[0], window[-1]) for window in windows] == [(0, 5.9), (6, 11.9)]


def test_timestamp_jitter_does_not_change_the_frames_per_window():
    times = np.arange(600) / 10.05 + np.random.default_rng(0).uniform(-0.02, 0.02, 600)
    assert compute_time_window_slices(times, 6, 10) == compute_window_slices(600, 60)
