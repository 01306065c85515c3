import numpy as np
import pytest

from lgei.core.errors import FileError, LgeiWarning
from lgei.core.frame import PointFrame
from lgei.people.config import BackgroundConfig, TrackerConfig
from lgei.people.finding import find_people
from tests.people.cylinder_scenes import SENSOR_HEIGHT_M, CylinderRecording, make_person


def test_a_walker_has_their_position_speed_heading_and_ground():
    (track,) = find_people(CylinderRecording(lambda t: make_person(5, -3 + 1.2 * t), 5)).tracks
    assert track.frames.tolist() == list(range(50))
    expected = np.c_[np.full(50, 5), -3 + 1.2 * track.times]
    assert np.linalg.norm(track.position - expected, axis=1).max() < 0.1
    assert track.speed[5:-5] == pytest.approx(1.2, abs=0.05)
    assert track.heading == pytest.approx(np.pi / 2, abs=0.05)
    assert track.feet[:, 2] == pytest.approx(-SENSOR_HEIGHT_M, abs=0.02)
    assert not track.partial.any()


def test_crossing_walkers_keep_their_tracks_and_the_far_one_is_partial():
    def make_cylinders(t):
        return make_person(6, -3 + t) + make_person(6.55, 3 - t)

    near, far = sorted(
        find_people(CylinderRecording(make_cylinders, 6)).tracks, key=lambda t: t.position[0, 0]
    )
    assert near.position[-1] == pytest.approx((6, 2.9), abs=0.15)
    assert far.position[-1] == pytest.approx((6.55, -2.9), abs=0.15)
    assert far.partial[29:32].all()
    assert not far.partial[:25].any() and not far.partial[36:].any()


def test_a_pillar_occludes_a_walker_without_ending_the_track():
    def make_cylinders(t):
        return [*make_person(8, -3 + t), (4, 0, 0.3, 0, 4)]

    (track,) = find_people(CylinderRecording(make_cylinders, 6)).tracks
    assert len(track) == 60
    assert track.counts[30] == 0
    assert track.partial[24:37].all() and not track.partial[:20].any()


def test_someone_who_leaves_is_not_joined_to_someone_who_comes_later():
    def make_cylinders(t):
        return make_person(5, -3 + t) if t < 3 else make_person(5, t - 9) if t >= 9 else []

    assert [len(track) for track in find_people(CylinderRecording(make_cylinders, 12)).tracks] == [
        30,
        30,
    ]


@pytest.mark.parametrize("still_s", [5, 9, 9.3])
def test_someone_who_stands_from_the_first_frame_is_kept(still_s):
    recording = CylinderRecording(lambda t: make_person(5, 1.3 * max(0, t - still_s)), 10)
    (track,) = find_people(recording).tracks
    assert len(track) == 100
    x, y, z = recording.frames[0].xyz.T
    assert track.counts[0] > 0.9 * ((np.hypot(x - 5, y) < 0.3) & (z > 0.05 - SENSOR_HEIGHT_M)).sum()


def test_someone_who_only_raises_an_arm_is_found_but_a_post_of_their_size_is_not():
    def make_cylinders(t):
        arm = [(5, 0.42, 0.05, 1.2, 2.0)] if 4 < t < 6 else []
        return make_person(5, 0) + arm + make_person(5, -3)

    (track,) = find_people(CylinderRecording(make_cylinders, 10)).tracks
    assert track.position.mean(axis=0) == pytest.approx((5, 0), abs=0.15)


def test_swaying_foliage_and_a_passing_van_get_no_track():
    rng = np.random.default_rng(1)

    def make_cylinders(t):
        leaves = rng.normal((7 + 0.15 * np.sin(2 * t), 3), 0.2, (12, 2))
        heights = rng.uniform(0.1, 1.4, 12)
        bush = [(x, y, 0.06, z, z + 0.4) for (x, y), z in zip(leaves, heights, strict=True)]
        return bush + [(9, -6 + 1.5 * t + along, 0.4, 0.2, 1.9) for along in np.arange(0, 4, 0.3)]

    assert find_people(CylinderRecording(make_cylinders, 6)).tracks == []


def test_a_small_tilt_of_the_sensor_keeps_the_track_and_adds_none():
    def make_cylinders(t):
        return [*make_person(5, -4 + t), (3, 3, 0.15, 0, 1.7)]

    (track,) = find_people(
        CylinderRecording(make_cylinders, 8, pose=lambda t: (0, 2.0 * (t > 4)))
    ).tracks
    assert len(track) == 80


def test_frames_taken_while_the_sensor_moves_are_excluded_and_counted():
    def get_pose(t):
        return (1 - t, 12 * (1 - t)) if t < 0.5 else (0, 0)

    with pytest.warns(LgeiWarning, match="moving in 5 frames"):
        (track,) = find_people(
            CylinderRecording(lambda t: make_person(5, -4 + t), 8, get_pose)
        ).tracks
    assert track.frames[0] == 5


@pytest.mark.parametrize("speed", [0.4, 2.0])
def test_a_moving_sensor_is_refused(speed):
    posts = [(x, y, 0.2, 0, 1.7) for x in (2, 5, 8) for y in (-3, 3)]
    with pytest.raises(FileError, match="sensor is moving"):
        find_people(CylinderRecording(lambda t: posts, 4, pose=lambda t: (speed * t, 0)))


@pytest.mark.parametrize("frames", [1, 2, 30])
@pytest.mark.parametrize("points", [0, 1, 500])
def test_a_nearly_empty_recording_has_no_track(frames, points):
    recording = CylinderRecording(lambda t: [], 0)
    cloud = np.random.default_rng(0).uniform(-5, 5, (points, 3))
    recording.frames = [PointFrame(i, i / 10, cloud) for i in range(frames)]
    result = find_people(recording)
    assert (result.frame_count, result.tracks, len(result.table())) == (frames, [], 0)
    assert result.stage_counts["returns"] == frames * points


@pytest.mark.parametrize("sample_count", [100, 10], ids=["sampled", "missed by the sample"])
def test_a_sensor_that_is_fixed_and_then_moves_is_tracked_while_it_is_fixed(sample_count):
    def make_cylinders(t):
        return [*make_person(5, -3 + t), *((x, 5, 0.2, 0, 1.7) for x in (2, 5, 8))]

    recording = CylinderRecording(make_cylinders, 15, lambda t: (max(0, t - 6), 0))
    config = TrackerConfig(background=BackgroundConfig(sampled_frame_count=sample_count))
    with pytest.warns(LgeiWarning, match="sensor was moving"):
        (track,) = find_people(recording, config).tracks
    assert track.frames[0] == 0
    assert 55 <= track.frames[-1] <= 63


def test_two_people_who_walk_abreast_are_not_mirror_images():
    def make_cylinders(t):
        return make_person(3 + t, 0.6) + make_person(3 + t, 1.4)

    assert len(find_people(CylinderRecording(make_cylinders, 4)).tracks) == 2


@pytest.mark.parametrize(
    ("make_cylinders", "seconds", "reason"),
    [
        (lambda t: [], 3, "nothing moved"),
        (lambda t: make_person(5, t), 0.4, "too short"),
        (lambda t: make_person(5, t) if 1 < t < 1.6 else [], 3, "at most 0.5 s"),
        (lambda t: [(5, t, 0.2, 0, 0.5)], 3, "unlike people"),
        (lambda t: [(9, t - 4 + y, 0.4, 0.2, 1.9) for y in np.arange(0, 4, 0.3)], 6, "vehicles"),
    ],
    ids=["empty", "short", "brief", "dog", "van"],
)
def test_an_empty_result_names_its_cause(make_cylinders, seconds, reason):
    result = find_people(CylinderRecording(make_cylinders, seconds))
    assert result.tracks == []
    assert reason in result.empty_reason
