from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from lgei.core.spherical_grid import (
    COLUMN_COUNT,
    ROW_COUNT,
    compute_cell_directions,
    compute_cell_index,
)
from lgei.core.track import Track, compute_gravity_rotation


def make_track(counts, heading=0.0, up=(0, 0, 1), points=None):
    frames, up = np.arange(len(counts)), np.array(up, float)
    if points is None:
        points = np.arange(3 * sum(counts)).reshape(-1, 3)
    zeros = np.zeros(len(counts))
    offsets = np.r_[0, np.cumsum(counts)].astype(np.int64)
    feet, points = np.ones((len(counts), 3)), np.array(points, np.float32)
    return Track(
        1, frames, frames / 10, feet, zeros + heading, zeros, zeros > 0, points, offsets, up=up
    )


@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), st.integers(-9, 9), st.integers(-9, 9))
def test_a_slice_holds_the_points_of_its_frames(counts, start, stop):
    track = make_track(counts)
    window = track[start:stop]
    assert window.counts.tolist() == counts[start:stop]
    assert (
        window.points == track.points[np.isin(np.repeat(track.frames, counts), window.frames)]
    ).all()


@given(st.floats(-0.6, 0.6), st.floats(-np.pi, np.pi), st.floats(-np.pi, np.pi))
def test_local_axes_are_forward_left_and_up_under_any_tilt(tilt, tilt_azimuth, heading):
    rotation = Rotation.from_rotvec(
        tilt * np.array([np.cos(tilt_azimuth), np.sin(tilt_azimuth), 0])
    )
    nose = np.array([0.1, 0.02, 1.6])
    point = 1 + (rotation * Rotation.from_euler("z", heading)).apply(nose)
    up = rotation.apply([0, 0, 1])
    assert compute_gravity_rotation(up) == pytest.approx(rotation.inv().as_matrix())
    assert make_track([1], heading, up, [point]).local[0] == pytest.approx(nose, abs=1e-5)


def test_a_frame_without_points_has_no_height():
    heights = make_track([2, 0, 1, 0]).heights
    assert heights == pytest.approx([4, np.nan, 7, np.nan], nan_ok=True)


def test_stature_ignores_frames_in_which_the_subject_bends():
    heights = np.r_[np.full(6, 1.8), np.full(94, 1.2)]
    track = make_track([1] * 100, points=np.c_[np.ones((100, 2)), 1 + heights])
    assert replace(track, speed=1.2 * (heights > 1.5)).stature == pytest.approx(1.8)


@pytest.mark.parametrize("tilt", [np.pi / 2, np.pi - 1e-3, np.pi - 1e-7, np.pi])
def test_gravity_rotation_levels_an_inverted_sensor(tilt):
    up = np.array([np.sin(tilt), 0, np.cos(tilt)])
    rotation = compute_gravity_rotation(up)
    assert rotation @ up == pytest.approx([0, 0, 1], abs=1e-5)
    assert np.linalg.det(rotation) == pytest.approx(1)


def test_every_direction_lies_in_its_own_cell():
    cells = np.arange(COLUMN_COUNT, (ROW_COUNT - 1) * COLUMN_COUNT)
    assert (compute_cell_index(7 * compute_cell_directions(cells)) == cells).all()
