"""The shipped gesture detector, on a body that shares no code with the simulator."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pandas.testing import assert_frame_equal

from lgei.core.errors import LgeiError
from lgei.evaluation.utd_mhad import VALIDATION_SUBJECTS, read_utd_mhad, resample_clip
from lgei.recognition.activity import event_detection
from lgei.recognition.activity.event_detection import (
    compute_log_probabilities,
    decode_labels,
    detect_events,
)
from lgei.recognition.activity.labels import GESTURES
from lgei.recognition.numpy_inference import load_weights
from lgei.simulate import Mount
from tests.recognition.activity.sphere_figure import FIRST_FRAME, simulate_gesture


@pytest.mark.parametrize(("heading_deg", "rate_hz"), [(180, 10), (250, 5), (40, 20)])
@pytest.mark.parametrize("activity", GESTURES)
def test_a_gesture_is_one_event_with_its_start_and_end(activity, heading_deg, rate_hz):
    track = simulate_gesture(activity, rate_hz=rate_hz, heading_deg=heading_deg)
    (event,) = detect_events([track]).itertuples()
    assert (event.track, event.activity) == (7, activity)
    times_s = (np.array([event.first_frame, event.last_frame]) - FIRST_FRAME) / rate_hz
    assert times_s == pytest.approx([2, 6], abs=0.8)


@pytest.mark.parametrize("heading_deg", [0, 90, 180, 300])
def test_standing_is_no_event(heading_deg):
    track = simulate_gesture("stand", heading_deg=heading_deg, distance_m=4 + heading_deg / 90)
    assert detect_events([track]).empty


def test_a_gesture_may_be_truncated_by_either_end_of_the_track():
    (first,) = detect_events([simulate_gesture("wave", -1, 3, duration_s=6.1)]).itertuples()
    (last,) = detect_events([simulate_gesture("wave", 3, 9, duration_s=6.1)]).itertuples()
    assert (first.first_frame, last.last_frame) == (FIRST_FRAME, FIRST_FRAME + 60)


def test_hands_above_the_top_beam_are_still_a_wave():
    track = simulate_gesture("wave2", distance_m=2.2)
    assert np.nanmax(track.heights) < 1.85
    assert list(detect_events([track]).activity) == ["wave2"]


def test_short_and_empty_tracks_have_no_events():
    track = simulate_gesture("wave", duration_s=2)
    without_points = replace(track, points=track.points[:0], offsets=0 * track.offsets)
    without_duration = replace(track, times=0 * track.times)
    for tracks in [], [track[:0]], [track[:1]], [track[:2]], [without_points], [without_duration]:
        events = detect_events(tracks)
        assert events.empty and list(events) == list(event_detection.EVENT_COLUMNS)


def test_a_frame_rate_too_low_for_gestures_is_refused():
    track = simulate_gesture("wave", duration_s=1)
    with pytest.raises(LgeiError, match="frames per second, not 2;"):
        detect_events([replace(track, times=5 * track.times)])


def test_translating_the_sensor_and_the_points_together_changes_nothing():
    track, shift = simulate_gesture("watch", heading_deg=220), np.array([-30.0, 12.0, 4.0])
    points = (track.points + shift).astype(np.float32)
    translated = replace(track, points=points, feet=track.feet + shift, origin=shift)
    assert_frame_equal(detect_events([translated]), detect_events([track]), atol=0.01)


def test_time_comes_from_timestamps_and_not_from_the_nominal_rate():
    track = simulate_gesture("wave", rate_hz=20)
    assert_frame_equal(detect_events([replace(track, rate_hz=2)]), detect_events([track]))


@pytest.mark.parametrize("gap_s", [0.5, 3, 1e9])
def test_an_event_keeps_its_frames_after_a_gap_in_the_recording(gap_s):
    track = simulate_gesture("wave", 4, 8, duration_s=10)
    track = replace(track, times=track.times + gap_s * (np.arange(len(track)) > 15))
    (event,) = detect_events([track]).itertuples()
    assert (event.first_frame, event.last_frame) == pytest.approx((140, 180), abs=8)


def test_processing_a_long_track_in_chunks_changes_nothing(monkeypatch):
    track, weights = simulate_gesture("phone", 8, 13, duration_s=24), load_weights("activities")
    expected = compute_log_probabilities(track, weights)
    monkeypatch.setattr(event_detection, "CHUNK_STEPS", 50)
    assert compute_log_probabilities(track, weights) == pytest.approx(expected, abs=1e-3)


@given(arrays(np.float32, (5, 3), elements=st.floats(-8, 0, width=32)))
def test_decoding_matches_exhaustive_search(log_probabilities):
    def compute_total(labels):
        transition_count = sum((a > 0) + (b > 0) for a, b in pairwise((0, *labels, 0)) if a != b)
        return log_probabilities[range(5), labels].sum() - 1.5 * transition_count

    expected = max(map(compute_total, product(range(3), repeat=5)))
    labels = decode_labels(log_probabilities, 1.5).tolist()
    assert compute_total(labels) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("activity", ["bend", "wave"])
def test_a_brief_gesture_needs_no_frames_before_or_after_it(activity):
    track = simulate_gesture(activity, 0.1, 1.7, duration_s=1.8, ramp_s=0.4)
    assert list(detect_events([track]).activity) == [activity]


def test_real_waves_and_bends_are_detected_and_similar_movements_are_not(public):
    is_correct = {"wave": [], "bend": [], "none": []}
    for clip in read_utd_mhad(public("motion/utd_mhad_depth.zip"), VALIDATION_SUBJECTS):
        labels = set(detect_events([resample_clip(clip, Mount("VLP-16", 6, 1.1))]).activity)
        is_correct[clip.activity].append(clip.activity in (labels or {"none"}))
    assert np.mean(is_correct["wave"] + is_correct["bend"]) >= 0.9
    assert np.mean(is_correct["none"]) >= 0.95


def test_a_forearm_held_up_for_long_or_while_walking_is_not_a_look_at_a_watch():
    track = simulate_gesture("watch")
    assert list(detect_events([track]).activity) == ["watch"]
    assert detect_events([replace(track, speed=track.speed + 1.2)]).empty
    assert detect_events([simulate_gesture("watch", 1, 13, duration_s=14)]).empty
