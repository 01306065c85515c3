"""ADM and AXOR against geometry."""

from dataclasses import replace

import numpy as np
import pytest

from lgei.core.track import Track
from lgei.images.adm_axor import DEPTH_RANGE_M, align_frontal_plane, compute_adm_axor
from lgei.images.silhouettes import SilhouetteConfig


def build_board_track(hands, facing=np.pi, speed=0.0):
    """A board at (5, 0) with one more point, a hand, in each frame. Its heading is stale."""
    left, up = np.meshgrid(np.linspace(-0.2, 0.2, 15), np.linspace(0.02, 1.7, 60))
    board = np.column_stack([np.zeros(up.size), left.ravel(), up.ravel()])
    cos, sin, count = np.cos(facing), np.sin(facing), len(hands)
    points = np.vstack([np.vstack([board, hand]) for hand in hands])
    return Track(
        id=1,
        frames=np.arange(count),
        times=np.arange(count) / 10,
        feet=np.tile([5.0, 0, 0], (count, 1)),
        heading=np.full(count, 2.0),
        speed=np.full(count, speed),
        partial=np.zeros(count, bool),
        points=np.float32(points @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] + (5, 0, 0)),
        offsets=np.arange(count + 1) * (len(board) + 1),
        sensor="HDL-64E",
    )


def get_pixel(image, left, up):
    west, east, _, top = SilhouetteConfig().extent
    return image[
        int(len(image) * (1 - up / top)), int(image.shape[1] * (left - west) / (east - west))
    ]


@pytest.mark.parametrize(("facing", "expected"), [(180, 180), (130, 130), (20, 200), (-50, 130)])
def test_standing_subject_is_viewed_frontally_from_the_sensor_side(facing, expected):
    window = align_frontal_plane(build_board_track([(0.6, 0.4, 1.5)] * 3, np.radians(facing)))
    assert np.degrees(window.heading) % 360 == pytest.approx(expected, abs=0.5)


def test_walking_subject_is_viewed_along_the_trajectory():
    assert align_frontal_plane(
        build_board_track([(0, 0, 1)] * 3, speed=1.2)
    ).heading == pytest.approx(2.0)


def test_the_adm_averages_depth_and_holds_a_raised_hand():
    adm, _ = compute_adm_axor(
        build_board_track([(0.2, 0.52, 2.32), (0, 0, 1), (0, 0, 1), (0, 0, 1)])
    )
    assert get_pixel(adm, 0.1, 0.5) == pytest.approx(0.5, abs=1e-3)
    assert get_pixel(adm, 0.52, 2.32) == pytest.approx(
        (0.5 + 0.2 / (2 * DEPTH_RANGE_M)) / 4, abs=1e-3
    )
    assert get_pixel(adm, -0.52, 2.32) == 0


def test_axor_is_the_fraction_of_frames_in_which_a_pixel_changes():
    inner, outer = (0, 0.52, 2.02), (0, 0.82, 2.02)
    _, axor = compute_adm_axor(build_board_track([inner, outer, outer, outer, inner]))
    assert get_pixel(axor, 0.52, 2.02) == get_pixel(axor, 0.82, 2.02) == 0.5
    assert get_pixel(axor, 0, 1) == 0


def test_partial_frames_are_excluded():
    window = build_board_track([(0, 0, 1), (0, 0.52, 2.02), (0, 0, 1), (0, 0, 1)])
    adm, axor = compute_adm_axor(replace(window, partial=np.array([False, True, False, False])))
    assert get_pixel(adm, 0.52, 2.02) == 0 and not axor.any()
    assert not compute_adm_axor(replace(window, partial=np.ones(4, bool))).any()


def test_frontal_plane_faces_the_sensor_origin():
    window = replace(build_board_track([(0, 0, 1)] * 3), origin=np.array([10.0, 0, 0]))
    assert np.cos(align_frontal_plane(window).heading) == pytest.approx(1)
