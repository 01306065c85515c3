import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei.core.errors import FileError
from lgei.core.frame import PointFrame
from lgei.people.presegmented import build_presegmented_track, track_presegmented
from lgei.people.trajectory import build_track, smooth_series
from tests.people.cylinder_scenes import CylinderRecording

SPINE = np.c_[np.zeros((18, 2)), np.linspace(0, 1.7, 18)]


def build_spine_track(path, rate_hz=10.0):
    frames = np.arange(len(path))
    points = np.concatenate([SPINE + np.r_[xy, 0] for xy in path])
    offsets = np.arange(len(path) + 1) * len(SPINE)
    return build_track(1, frames, frames / rate_hz, points, offsets, 0.0, rate_hz=rate_hz)


@pytest.mark.parametrize("rate_hz", [5, 10, 20])
def test_heading_follows_a_circle_and_not_the_sway_of_steps(rate_hz):
    t = np.arange(10 * rate_hz) / rate_hz
    radius = 2 + 0.03 * np.sin(2 * np.pi * 0.9 * t)
    track = build_spine_track(
        np.c_[20 + radius * np.cos(0.6 * t), radius * np.sin(0.6 * t)], rate_hz
    )
    error = np.angle(np.exp(1j * (track.heading - 0.6 * t - np.pi / 2)))
    assert np.degrees(np.abs(error[rate_hz:-rate_hz])).max() < 3


def test_heading_holds_through_a_stop_and_a_bow():
    t = np.arange(100) / 10
    y = np.minimum(t, 3) + 0.35 * np.exp(-(((t - 7) / 0.6) ** 2))
    assert build_spine_track(np.c_[np.full(100, 20), y]).heading == pytest.approx(
        np.pi / 2, abs=0.05
    )


@given(st.lists(st.booleans(), min_size=1, max_size=60).filter(any), st.floats(-50, 50))
def test_smoothing_preserves_a_constant_with_any_missing_frames(is_observed, x):
    values = np.where(is_observed, x, 0.0)[:, None]
    times = np.arange(len(values)) / 10
    assert smooth_series(values, np.array(is_observed, float), times, 10, 0.7) == pytest.approx(
        x, abs=1e-6
    )


def make_recording(clouds):
    recording = CylinderRecording(lambda t: [], 0)
    recording.frames = [PointFrame(i, i / 10, cloud) for i, cloud in enumerate(clouds)]
    return recording


def test_segmented_frames_become_one_track_with_every_point():
    clouds = [SPINE + np.array([8 - 0.1 * i, 2, -1.5]) for i in range(40)]
    clouds[20] = clouds[20][:0]
    result = track_presegmented(make_recording(clouds))
    (track,) = result.tracks
    assert track.points == pytest.approx(np.concatenate(clouds))
    assert np.flatnonzero(track.partial).tolist() == [20]
    assert np.cos(track.heading) == pytest.approx(-1, abs=0.01)
    assert np.nanmax(track.heights) == pytest.approx(1.7)
    assert len(result.detections) == 39


def test_a_full_scene_is_refused_as_a_segmented_person():
    with pytest.raises(FileError, match="not one segmented person"):
        build_presegmented_track(CylinderRecording(lambda t: [], 0.2))


@pytest.mark.parametrize(
    ("cloud", "reason"),
    [
        (SPINE[:, [0, 2, 1]], "z up"),
        (SPINE * 1000, "millimetres"),
        (SPINE + 5e5, "from the sensor"),
    ],
)
def test_segmented_frames_in_other_axes_or_units_are_refused(cloud, reason):
    with pytest.raises(FileError, match=reason):
        build_presegmented_track(make_recording([cloud] * 3))
