"""Silhouettes and LGEIs against geometry, and against a reference built on scipy.ndimage."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from lgei.core.track import Track
from lgei.images.lgei import NETWORK_INPUT_SHAPE, compute_lgei, compute_lgeis
from lgei.images.silhouettes import (
    SilhouetteConfig,
    project_points,
    render_morphology_steps,
    render_silhouettes,
)
from testing.reference_images import compute_reference_lgei, render_reference_silhouette


def build_track(clouds, sensor="VLP-16", feet=(0, 0, 0), heading=0.0, partial=None):
    count = len(clouds)
    return Track(
        id=1,
        frames=np.arange(count),
        times=np.arange(count) / 10,
        feet=np.tile(np.array(feet, float), (count, 1)),
        heading=np.full(count, heading),
        speed=np.ones(count),
        partial=np.zeros(count, bool) if partial is None else partial,
        points=np.concatenate(clouds).astype(np.float32),
        offsets=np.cumsum([0, *map(len, clouds)]),
        sensor=sensor,
    )


def build_random_track(frames, seed=0, sensor="VLP-16"):
    """Random points that reach past every edge of the image, with empty and partial frames."""
    rng = np.random.default_rng(seed)
    low, high = (-1.1, -1.1, -0.1), (1.1, 1.1, 2.7)
    clouds = [rng.uniform(low, high, (rng.integers(0, 4) * 40, 3)) for _ in range(frames)]
    return build_track(clouds, sensor, partial=rng.random(frames) < 0.2)


def build_board_track(distance, spacing_deg, sensor):
    """A board 0.3 m wide and 1.75 m tall, cut by the beams of a sensor 1.1 m up."""
    z = distance * np.tan(np.radians(np.arange(-15, 15, spacing_deg)))
    y, z = np.meshgrid(np.linspace(-0.15, 0.15, 12), z[(z > -1.1) & (z < 0.65)])
    points = np.column_stack([np.full(y.size, distance), y.ravel(), z.ravel()])
    return build_track([points], sensor, feet=(distance, 0, -1.1), heading=np.pi / 2)


def test_subject_walks_right_with_feet_on_the_bottom_row():
    ahead_on_the_ground, left_shoulder = (5, 3.52, 0.01), (4.78, 3.01, 1.55)
    track = build_track([[ahead_on_the_ground], [left_shoulder]], feet=(5, 3, 0), heading=np.pi / 2)
    side = project_points(track, SilhouetteConfig(cell_m=0.1))
    front = project_points(track, SilhouetteConfig(cell_m=0.1, plane="frontal"))
    assert np.argwhere(side).tolist() == [[0, 49, 24], [1, 34, 19]]
    assert np.argwhere(front[1]).tolist() == [[34, 21]]


def test_stretch_removes_stature():
    person = np.random.default_rng(0).uniform((-0.3, -0.2, 0), (0.3, 0.2, 1.6), (200, 3))
    short, tall = build_track([person]), build_track([person * 1.25])
    assert (
        project_points(short, SilhouetteConfig()) != project_points(tall, SilhouetteConfig())
    ).any()
    assert (
        project_points(short, SilhouetteConfig(stretch=True))
        == project_points(tall, SilhouetteConfig(stretch=True))
    ).all()


def test_only_the_default_reading_gives_fig_7():
    def count_components(distance, config):
        return ndimage.label(
            render_silhouettes(build_board_track(distance, 2, "VLP-16"), config)[0]
        )[1]

    assert count_components(6, SilhouetteConfig()) == 1
    assert count_components(12, SilhouetteConfig()) > 1
    assert count_components(6, SilhouetteConfig(reading="alternating")) > 1


@pytest.mark.parametrize(("spacing", "cycles"), [(0.33, 0), (1.0, 2), (1.33, 3), (2.0, 5)])
def test_an_unknown_sensor_gets_cycles_by_its_beam_spacing(spacing, cycles):
    assert SilhouetteConfig().compute_cycle_count(build_board_track(6, spacing, "")) == cycles


def test_one_dilation_connects_the_hdl64e_at_10_m():
    assert (
        ndimage.label(
            render_silhouettes(build_board_track(10, 26.8 / 63, "HDL-64E"), SilhouetteConfig())[0]
        )[1]
        == 1
    )


def test_beam_spacing_is_found_in_a_levelled_cloud():
    track = build_board_track(6, 1.0, "")
    slanted = track.points + np.outer(track.points[:, 1], [0, 0, 0.3]).astype(np.float32)
    assert SilhouetteConfig().compute_cycle_count(replace(track, points=slanted)) == 2


configs = st.builds(
    SilhouetteConfig,
    plane=st.sampled_from(["side", "frontal"]),
    dilation=st.sampled_from([1, 3, 5, 9]),
    kernel_width=st.sampled_from([1, 3, 5]),
    kernel_height=st.sampled_from([1, 5, 7]),
    cycles=st.integers(0, 6),
    reading=st.sampled_from(["stacked", "alternating"]),
)


@settings(max_examples=25)
@given(configs, st.sampled_from(["VLP-16", "HDL-64E"]), st.integers(0, 99))
def test_silhouettes_equal_the_reference(config, sensor, seed):
    track = build_random_track(2, seed, sensor)
    for frame, image in enumerate(render_silhouettes(track, config)):
        assert (image == render_reference_silhouette(track[frame : frame + 1], config)).all()


@pytest.mark.parametrize("reading", ["stacked", "alternating"])
@pytest.mark.parametrize("height", [4, 5])
def test_the_last_step_is_the_silhouette(reading, height):
    config, track = (
        SilhouetteConfig(reading=reading, kernel_height=height),
        build_board_track(6, 2, "VLP-16"),
    )
    stages = render_morphology_steps(track, config)
    assert len(stages) == 12
    assert (stages["erosion 5"] == render_silhouettes(track, config)[0]).all()


@pytest.mark.parametrize("keep_partial", [False, True])
def test_overlapping_windows_equal_the_reference(keep_partial):
    config, track = (
        SilhouetteConfig(keep_partial=keep_partial),
        build_random_track(150, sensor="HDL-64E"),
    )
    mirrored = replace(track, points=track.points * np.float32([-1, 1, 1]))
    windows = [track[55:130], track[0:60], track[140:], track[3:9], mirrored[3:9], track[7:7]]
    expected = np.array([compute_reference_lgei(window, config) for window in windows])
    assert (compute_lgeis(windows, config) == expected).all()
    blocks = expected.reshape(-1, 20, 10, 15, 10).mean((2, 4))
    assert np.allclose(compute_lgeis(windows, config, NETWORK_INPUT_SHAPE), blocks, atol=1e-6)


def test_fully_occluded_window_is_blank():
    assert not compute_lgei(replace(build_random_track(5), partial=np.ones(5, bool))).any()


def test_truncated_copy_batched_with_its_original_does_not_change_either_lgei():
    track = build_random_track(80, sensor="HDL-64E")
    # The copy shares the original's arrays, but each of its frames holds other points.
    truncated = replace(track, points=track.points[40:], offsets=(track.offsets - 40).clip(0) // 2)
    windows = [track[:60], truncated[:60], truncated[10:70], track[20:]]
    expected = [compute_reference_lgei(window, SilhouetteConfig()) for window in windows]
    assert np.array_equal(compute_lgeis(windows), expected)


def test_more_frames_than_one_byte_counts_average_correctly():
    track = build_track([[(0, 0, 1)]] * 300)
    assert compute_lgei(track).max() == 1


def test_beam_spacing_is_measured_from_the_sensor_origin():
    track, origin = build_board_track(6, 2.0, ""), np.array([40.0, 25.0, 1.2])
    moved = replace(track, points=np.float32(track.points + origin), origin=origin)
    assert SilhouetteConfig().compute_cycle_count(moved) == 5
