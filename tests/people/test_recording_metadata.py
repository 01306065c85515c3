"""The sensor's position, the vertical, intensity, timestamps and the frame rate."""

from functools import cache

import numpy as np
import pytest

from lgei.core.errors import FileError
from lgei.core.frame import PointFrame
from lgei.core.recording import Recording
from lgei.people.background.estimation import estimate_backgrounds
from lgei.people.cadence import estimate_cadence
from lgei.people.finding import find_people
from lgei.people.presegmented import build_presegmented_track
from lgei.people.tracker import Tracker
from lgei.simulate import Mount, Passes, View, draw_people, simulate_passes


class CloudRecording(Recording):
    """Each point's intensity is its x, so that a test can check the pairing."""

    name, sensor, rate_hz = "clouds", "", 10.0

    def __init__(self, clouds, ticks=None, **attributes):
        vars(self).update(attributes)
        ticks = range(len(clouds)) if ticks is None else ticks
        self.frames = [
            PointFrame(i, tick / 10, xyz, xyz[:, 0], origin=self.origin)
            for i, (tick, xyz) in enumerate(zip(ticks, clouds, strict=True))
        ]

    def __iter__(self):
        return iter(self.frames)


@cache
def simulate_pass(rate_hz=10):
    scene = simulate_passes(draw_people(1, 7), 7, Passes(((0, -4), (0, 4)), lead=0))
    return View(scene, Mount(rate=rate_hz))


@cache
def get_scene_clouds(rate_hz=10):
    return [frame.xyz for frame in simulate_pass(rate_hz).recording()]


def get_segmented_clouds():
    (track,) = simulate_pass().tracks()
    return np.split(track.points, track.offsets[1:-1])


def track_scene(recording):
    (track,) = find_people(recording).tracks
    return track


BOTH_PATHS = pytest.mark.parametrize(
    ("get_clouds", "build"),
    [(get_scene_clouds, track_scene), (get_segmented_clouds, build_presegmented_track)],
    ids=["scene", "segmented"],
)


@BOTH_PATHS
def test_origin_and_up_move_a_track_rigidly_and_intensity_follows_its_points(get_clouds, build):
    y_up, origin = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), (40.0, 1.1, -25.0)
    reference = build(CloudRecording(get_clouds()))
    clouds = [(xyz @ y_up.T + origin).astype(np.float32) for xyz in get_clouds()]
    track = build(CloudRecording(clouds, origin=origin, up=(0.0, 1.0, 0.0)))
    assert track.origin == pytest.approx(origin)
    assert (track.intensity == track.points[:, 0]).all()
    common = min(len(track), len(reference))
    assert track.feet[:common] == pytest.approx(reference.feet[:common] @ y_up.T + origin, abs=0.04)
    assert track.stature == pytest.approx(reference.stature, abs=0.02)
    assert track.partial.mean() < 0.1


@BOTH_PATHS
def test_dropped_frames_change_neither_speed_nor_duration(get_clouds, build):
    clouds = get_clouds()[:57]
    ticks = [tick for tick in range(57) if tick % 4 != 2]
    reference = build(CloudRecording(clouds))
    track = build(CloudRecording([clouds[tick] for tick in ticks], ticks))
    assert track.seconds == reference.seconds
    expected = np.interp(track.times, reference.times, reference.speed)
    assert track.speed[3:-3] == pytest.approx(expected[3:-3], abs=0.06)


def test_a_one_second_clip_has_its_true_heading_and_speed():
    expected = simulate_pass().tracks()[0][20:30]
    track = build_presegmented_track(CloudRecording(get_segmented_clouds()[20:30]))
    assert np.cos(track.heading - expected.heading).min() > np.cos(np.radians(10))
    assert track.speed.mean() == pytest.approx(expected.speed.mean(), rel=0.1)


@pytest.mark.parametrize("origin", [(0.0, 0.0, 0.0), (8.0, 0.0, 0.0)])
def test_frames_that_were_centred_one_by_one_are_refused(origin):
    clouds = [xyz - xyz.mean(axis=0) for xyz in get_segmented_clouds()[10:40]]
    with pytest.raises(FileError, match="centred on the person"):
        build_presegmented_track(CloudRecording(clouds, origin=origin))


def test_cadence_matches_the_simulated_gait():
    trajectory = simulate_pass().scene.actors[0].trajectory
    steps_per_s = 2 * np.ptp(trajectory.phase) / np.ptp(trajectory.times)
    track = track_scene(CloudRecording(get_scene_clouds(), rate_is_assumed=True))
    assert estimate_cadence(track).steps_per_s == pytest.approx(steps_per_s, rel=0.05)


def test_a_20_hz_recording_that_is_assumed_to_be_10_hz_is_refused():
    with pytest.raises(FileError, match="--rate"):
        find_people(CloudRecording(get_scene_clouds(20), rate_is_assumed=True))


def test_millimetres_are_refused_as_such():
    with pytest.raises(FileError, match="convert the coordinates to metres"):
        find_people(CloudRecording([1000 * xyz for xyz in get_scene_clouds()[:20]]))


def test_the_tracker_gives_a_lone_walker_one_tracklet_without_seeing_later_frames():
    recording = CloudRecording(get_scene_clouds())
    tracker = Tracker(estimate_backgrounds(recording))
    ids = set()
    for frame in recording.frames[:50]:
        detections = tracker.update(frame)
        ids.add(detections.tracklet_ids[detections.clusters["point_count"].argmax()])
    assert len(ids) == 1
