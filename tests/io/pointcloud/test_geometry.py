"""The sensor's position, the vertical, and scans that arrive in parts."""

import numpy as np
import pytest
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

from lgei import LgeiError, convert, open_recording
from testing.bags import write_cloud_bag
from testing.captures import build_packets, read_all_points, save_file

COLUMN_COUNT = 900
ROOM_MIN, ROOM_MAX = np.array([-7, -6, -1.2]), np.array([11, 7, 2.0])


def cast_rays(azimuths, elevations, seed):
    """Return the points of a box-shaped room around the origin, with 1.5 cm of range noise."""
    rays = np.c_[np.cos(azimuths), np.sin(azimuths), np.tan(elevations)]
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    ranges = np.maximum(ROOM_MIN / rays, ROOM_MAX / rays).min(axis=1)
    return rays * np.random.default_rng(seed).normal(ranges, 0.015)[:, None]


def scan_room(start, stop, direction=1):
    """Return what 16 spinning beams see between two times, in revolutions."""
    columns = np.arange(round(start * COLUMN_COUNT), round(stop * COLUMN_COUNT))
    azimuths = direction * 2 * np.pi * (columns + 0.4) / (COLUMN_COUNT + 0.13)
    elevations = np.radians(np.tile(np.arange(-15, 16, 2), len(columns)))
    return cast_rays(azimuths.repeat(16), elevations, columns[0])


def scan_room_randomly(seed):
    """Return a non-repetitive pattern with a 70 degree field of view."""
    return cast_rays(*np.random.default_rng(seed).uniform(-0.6, 0.6, (2, 8000)), seed)


def write_pcds(directory, clouds, viewpoint=(0, 0, 0)):
    for index, xyz in enumerate(clouds):
        cloud = PointCloud.from_xyz_points(np.float32(xyz))
        cloud.metadata.viewpoint = (*viewpoint, 1, 0, 0, 0)
        cloud.save(directory / f"{index}.pcd")
    return directory


@pytest.mark.parametrize(
    ("origin", "angles_deg"),
    [((40, 25, 1.2), (0, 0)), ((0, 0, 1.2), (0, 0)), ((-3, 2, 2.5), (20, 130))],
)
def test_sensor_position_is_inferred_in_a_map_frame(tmp_path, origin, angles_deg):
    rotation = Rotation.from_euler("yz", angles_deg, degrees=True)
    scans = [np.random.default_rng(0).permutation(scan_room(i, i + 1)) for i in range(8)]
    clouds = [rotation.apply(scan) + origin for scan in scans]
    recording = open_recording(write_pcds(tmp_path, clouds))
    assert recording.origin == pytest.approx(origin, abs=0.03)
    frame = next(iter(recording))
    np.testing.assert_array_equal(frame.xyz, np.float32(clouds[0]))
    np.testing.assert_allclose(frame.polar()[1], np.linalg.norm(scans[0], axis=1), atol=0.05)


@pytest.mark.parametrize("name", ["people/xt32_two_walkers", "people/vlp16_labelled"])
def test_real_clouds_are_located_before_and_after_a_translation(tmp_path, public, name):
    recording = open_recording(public(name))
    assert recording.origin == (0, 0, 0)
    write_pcds(tmp_path, [frame.xyz + np.array([5, -3, 2]) for frame in recording.sample(8)])
    assert open_recording(tmp_path).origin == pytest.approx((5, -3, 2), abs=0.03)


def test_position_that_cannot_be_inferred_must_be_given(tmp_path):
    clouds = [scan_room_randomly(seed) + np.array([90, 25, 1.2]) for seed in range(8)]
    assert len(read_all_points(write_pcds(tmp_path, clouds))) == 8 * 8000
    with pytest.raises(LgeiError, match="--origin"):
        next(iter(open_recording(tmp_path))).polar()
    _, ranges = next(iter(open_recording(tmp_path, origin="90,25,1.2"))).polar()
    np.testing.assert_allclose(ranges, np.linalg.norm(scan_room_randomly(0), axis=1), atol=1e-4)


def test_viewpoint_gives_the_position_and_survives_conversion(tmp_path):
    write_pcds(tmp_path, [scan_room_randomly(0) + np.array([4, 2, 1.5])], viewpoint=(4, 2, 1.5))
    assert open_recording(tmp_path).origin == (4, 2, 1.5)
    assert open_recording(tmp_path, origin=(1, 2, 3)).origin == (1, 2, 3)
    (path,) = convert(tmp_path / "0.pcd", tmp_path / "converted", format="pcd")
    assert open_recording(path).origin == (4, 2, 1.5)


def test_viewpoint_is_ignored_if_the_points_are_in_the_sensors_frame(tmp_path):
    write_pcds(tmp_path, [scan_room(i, i + 1) for i in range(8)], viewpoint=(4, 2, 1.5))
    assert open_recording(tmp_path).origin == (0, 0, 0)


@pytest.mark.parametrize(
    ("up", "expected"),
    [
        ("z", (0, 0, 1)),
        (" -Z", (0, 0, -1)),
        ("+y", (0, 1, 0)),
        ("(3, 0, 4)", (0.6, 0, 0.8)),
        ([0, 0, 2], (0, 0, 1)),
    ],
)
def test_up_is_an_axis_or_a_vector(tmp_path, up, expected):
    assert open_recording(save_file(tmp_path, build_packets()), up=up).up == expected


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("up", "w"),
        ("up", "0,0,0"),
        ("origin", "1,2"),
        ("origin", "1,5,2,3"),
        ("origin", "1,2,nan"),
        ("origin", 3),
    ],
)
def test_invalid_origin_or_up_is_refused(tmp_path, option, value):
    with pytest.raises(LgeiError, match=f"--{option} is .*expected"):
        open_recording(tmp_path, **{option: value})


def test_origin_with_packets_is_refused(tmp_path):
    with pytest.raises(LgeiError, match="omit --origin"):
        open_recording(save_file(tmp_path, build_packets()), origin=(0, 0, 2))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("fraction", [0.02, 0.25, 0.4, 0.5, 0.504, 0.7, 0.9])
def test_partial_revolutions_are_assembled(tmp_path, fraction, direction):
    starts = np.arange(0, 6.5, fraction)
    clouds = [scan_room(start, start + fraction, direction) for start in starts]
    recording = open_recording(write_cloud_bag(tmp_path, "mcap", starts / 10, clouds))
    frames = list(recording)
    assert recording.rate_hz == pytest.approx(10, rel=0.01)
    assert [frame.time for frame in frames[:6]] == pytest.approx(np.arange(6) / 10, abs=0.002)
    assert [len(frame.xyz) for frame in frames[:6]] == pytest.approx(
        [16 * COLUMN_COUNT] * 6, abs=16
    )
    assert sum(len(frame.xyz) for frame in frames) == sum(map(len, clouds))


@pytest.mark.parametrize("dropped_count", [1, 2, 3, 5])
def test_dropped_parts_do_not_mix_revolutions(tmp_path, dropped_count):
    starts = np.delete(np.arange(40) * 0.4, range(28, 28 + dropped_count))
    clouds = [scan_room(start, start + 0.4) for start in starts]
    frames = list(open_recording(write_cloud_bag(tmp_path, "mcap", starts / 10, clouds)))
    assert max(len(frame.xyz) for frame in frames) <= 16 * (COLUMN_COUNT + 1)
    assert frames[-1].time == pytest.approx(1.5, abs=0.002)


def test_partial_revolutions_in_a_map_frame_without_times_are_assembled(tmp_path):
    write_pcds(
        tmp_path, [scan_room(0.4 * i, 0.4 * (i + 1)) + np.array([40, 25, 1]) for i in range(25)]
    )
    recording = open_recording(tmp_path)
    assert [frame.time for frame in recording] == pytest.approx(np.arange(10) / 10)
    assert recording.rate_is_assumed
    assert recording.origin == pytest.approx((40, 25, 1), abs=0.03)


@pytest.mark.parametrize("delay_s", [0, 0.002, 0.05])
@pytest.mark.parametrize("width", [0.2, 0.5])
def test_disjoint_sectors_on_one_topic_are_merged(tmp_path, width, delay_s):
    times = [i // 2 / 10 + i % 2 * delay_s for i in range(16)]
    clouds = [scan_room(i / 2, i / 2 + width) for i in range(16)]
    frames = list(open_recording(write_cloud_bag(tmp_path, "mcap", times, clouds)))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(8) / 10, abs=1e-4)
    np.testing.assert_array_equal(frames[3].xyz, np.float32(np.concatenate(clouds[6:8])))


def test_overlapping_views_on_one_topic_are_refused_or_selected_by_frame_id(tmp_path):
    times, scales = np.arange(16) / 20, np.tile([1, 0.6], 8)
    clouds = [scan_room(i, i + 1) * scale for i, scale in enumerate(scales)]
    with pytest.raises(LgeiError, match="several sensors on one topic"):
        open_recording(write_cloud_bag(tmp_path, "ros1", times, clouds))
    path = write_cloud_bag(tmp_path, "mcap", times, clouds, ["left", "right"])
    with pytest.raises(LgeiError, match="--source from /points:left, /points:right"):
        open_recording(path)
    recording = open_recording(path, source="/points:right")
    assert recording.rate_hz == pytest.approx(10, rel=1e-4)
    np.testing.assert_array_equal([frame.xyz for frame in recording], np.float32(clouds[1::2]))


@pytest.mark.parametrize(
    "build_cloud",
    [
        scan_room_randomly,
        lambda i: scan_room(i, i + 0.3),
        lambda i: scan_room(i, i + 1) - np.array([0.4 * i, 0, 0]),
        lambda i: Rotation.from_euler("z", 0.1 * i).apply(scan_room(i, i + 0.3)),
    ],
    ids=["non-repetitive", "sector", "moving", "panning"],
)
def test_complete_frames_are_left_intact(tmp_path, build_cloud):
    clouds = [build_cloud(i) for i in range(10)]
    frames = open_recording(write_pcds(tmp_path, clouds))
    np.testing.assert_array_equal([frame.xyz for frame in frames], np.float32(clouds))
