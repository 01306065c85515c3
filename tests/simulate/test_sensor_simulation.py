"""The ray caster and its packets, against geometry and the decoder."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from lgei.core.errors import LgeiError
from lgei.core.sensors import SENSORS
from lgei.io.velodyne.calibration import read_calibration
from lgei.simulate import Mount, View, draw_people, perform, ray_casting
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.scanner import Scanner, compute_azimuths

NOISELESS = {"noise": 0, "dropout": 0}


@pytest.fixture(scope="module")
def scene():
    return perform(draw_people(3, 0), 2.5, 0)


def assert_tracks_are_in_packets(view):
    frames = list(view.recording())
    assert len(frames) == view.frame_count
    for index in (0, len(frames) // 2, len(frames) - 1):
        direct_points = np.concatenate([track[index : index + 1].points for track in view.tracks()])
        distances, _ = KDTree(frames[index].xyz).query(direct_points)
        assert len(direct_points) > 50
        assert np.mean(distances < 0.003) > 0.97  # A column on the seam may fall in the next frame.


@pytest.mark.parametrize("sensor", [name for name in SENSORS if name != "HDL-64E S1"])
def test_the_decoder_finds_the_points_of_the_direct_tracks(sensor):
    assert_tracks_are_in_packets(View(perform(draw_people(3, 0), 0.4, 0), Mount(sensor)))


@pytest.mark.parametrize(
    "mount_settings",
    [
        {"roll": 180},
        {"precipitation": 0.05, "divergence": 3},
        {"sensor": "Avia"},
        {"bearing": 0},
        {"rate": 5},
        {"rate": 20},
        {"tilt": 15, "slope": 5, "height": 3},
    ],
)
def test_tracks_and_packets_agree_however_the_sensor_is_mounted(scene, mount_settings):
    assert_tracks_are_in_packets(View(scene, Mount(**mount_settings)))


def test_tracks_and_packets_agree_with_a_real_units_calibration(public):
    beams = read_calibration(public("calibration/ros_64e_s2.1-sztaki.yaml"))
    mount = Mount("HDL-64E", height=1.8, calibration=beams)
    assert_tracks_are_in_packets(View(perform(draw_people(3, 0), 0.4, 0), mount))


@given(
    st.sampled_from(["VLP-16", "VLP-32C", "HDL-64E"]),
    st.floats(1.5, 12),
    st.floats(0, 360),
    st.floats(0.1, 0.6),
)
def test_exactly_the_rays_that_intersect_a_sphere_return_from_its_surface(
    sensor, distance_m, bearing, radius
):
    scanner = Scanner.from_mount(Mount(sensor, bearing=bearing, **NOISELESS), noise_key=0)
    centre = distance_m * np.array(
        [np.cos(np.radians(bearing)), np.sin(np.radians(bearing)), -0.05]
    )
    axis = radius * np.array([0.6, 0, 0.8])
    sphere = ray_casting.Solids(
        np.array([[radius, radius, 0, 1, 0]]), np.array([0]), np.array([False])
    )
    poses = np.array([[[centre - axis, centre + axis, (0, 1, 0)]]])
    hits = ray_casting.cast_columns(
        scanner, sphere, poses, 1, range(int(3 * scanner.columns_per_revolution))
    )
    assert np.linalg.norm(hits.points - centre, axis=1) == pytest.approx(radius, abs=0.003)

    columns = np.arange(int(scanner.columns_per_revolution)) + int(
        (0.5 + scanner.center_phase) * scanner.columns_per_revolution
    )
    horizontal = np.outer(
        scanner.rotations[compute_azimuths(columns, scanner.columns_per_revolution) % 36000],
        scanner.direction,
    )
    x, y, z = centre[0], centre[1], centre[2] - scanner.origin_z
    along = horizontal.real * x + horizontal.imag * y + scanner.direction_z * z
    assert len(hits.rays) == np.sum((along > 0) & (x**2 + y**2 + z**2 - along**2 < radius**2))


def test_the_ground_lies_where_the_mounting_puts_it(scene):
    mount = Mount(height=2, tilt=10, slope=3, bearing=0, **NOISELESS)
    x, _, z = next(iter(View(scene, mount).recording())).xyz.T
    cos, sin = np.cos(np.radians(10)), np.sin(np.radians(10))
    ahead, up = cos * x + sin * z, cos * z - sin * x
    above = up + 2 - ahead * np.tan(np.radians(3))
    assert above.min() > -0.01
    assert np.mean(abs(above) < 0.002) > 0.15


def test_noise_and_dropout_match_the_settings(scene):
    def measure_ranges(**error_settings):
        packets = np.concatenate(list(View(scene, Mount(**error_settings)).packets(0, 0.5)))
        return packets["blocks"]["returns"]["range"].ravel() * 0.002

    exact, noisy = measure_ranges(**NOISELESS), measure_ranges(noise=0.03, dropout=0.1)
    assert np.mean(noisy[exact > 0] == 0) == pytest.approx(0.1, abs=0.005)
    error = (noisy - exact)[noisy > 0]
    assert (error.mean(), error.std()) == pytest.approx((0, 0.03), abs=0.0005)


def test_any_interval_gives_the_same_bytes_as_a_full_pass():
    scene = perform(draw_people(2, 1), 63, 1)
    all_bytes = b"".join(batch.tobytes() for batch in View(scene).packets())
    interval_bytes = b"".join(batch.tobytes() for batch in View(scene).packets(59.7, 60.4))
    assert len(interval_bytes) / len(all_bytes) == pytest.approx(0.7 / 63, rel=0.01)
    assert interval_bytes in all_bytes


@pytest.mark.parametrize(
    "mount_settings",
    [
        {},
        {"roll": 180},
        {"roll": 25, "bearing": 30},
        {"bearing": 0},
        {"tilt": 15, "slope": -5, "height": 2.5},
    ],
)
def test_the_truth_is_where_the_points_are(mount_settings):
    view = View(perform(draw_people(3, 2), 10, 2), Mount("HDL-32E", **mount_settings))
    truth = view.truth()
    for track, (_, rows) in zip(view.tracks(), truth.groupby("person"), strict=True):
        assert rows["points"].tolist() == track.counts.tolist()
        assert rows[["x", "y"]].to_numpy() == pytest.approx(track.position)
        forward, left, up = track.local.T
        trunk = (up > 1) & (up < 1.4)
        assert np.percentile(abs(forward[trunk]), 90) < 0.22
        assert np.percentile(abs(left[trunk]), 90) < 0.3
        assert -0.05 < up.min() < 0.1
        step = np.gradient(track.feet @ np.linalg.svd(track.up[None])[2][1:].T, axis=0)
        assert np.median(np.hypot(*step.T) * 10 - track.speed) == pytest.approx(0, abs=0.02)


def test_an_occluded_subject_loses_points_and_is_partial():
    together = perform(draw_people(5, 3), 20, 3)
    occluded, alone = (
        View(scene, Mount(**NOISELESS)).tracks()[0]
        for scene in (together, replace(together, actors=together.actors[:1]))
    )
    assert not alone.partial.any()
    assert occluded.partial.any()
    assert occluded.partial.tolist() == (occluded.counts / alone.counts < 0.85).tolist()


def test_gestures_are_in_the_truth():
    view = View(perform(draw_people(2, 0), 30, 0, gestures=ScriptedGestures()))
    truth, events = view.truth().set_index(["person", "frame"]).sort_index(), view.events()
    assert len(events) >= 2
    for person, activity, first, last in events.itertuples(index=False):
        assert set(truth.loc[person].loc[first:last, "activity"]) == {activity}
        assert 20 <= last + 1 - first <= 81


def test_impossible_mountings_are_refused(scene):
    with pytest.raises(LgeiError, match="rate=600"):
        Mount(rate=600)
    with pytest.raises(LgeiError, match="inside"):
        View(scene, Mount(distance=2))


def test_a_recording_is_the_same_with_and_without_the_packet_cache(monkeypatch):
    view = View(perform(draw_people(2, 3), 7.3, 3), Mount(rate=13))
    cached = view.recording()
    monkeypatch.setattr("lgei.simulate.recordings.MAX_CACHED_BYTES", 0)
    uncached = view.recording()
    for cached_frame, uncached_frame in zip(
        [*cached.sample(7), *cached], [*uncached.sample(7), *uncached], strict=True
    ):
        assert (cached_frame.index, cached_frame.time) == (
            uncached_frame.index,
            uncached_frame.time,
        )
        np.testing.assert_array_equal(cached_frame.xyz, uncached_frame.xyz)
