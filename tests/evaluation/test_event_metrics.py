import pandas as pd
import pytest

from lgei.evaluation.event_metrics import assign_event_subjects, compute_event_f1, match_events
from lgei.evaluation.observation import observe_view
from lgei.recognition.activity.event_detection import detect_events
from lgei.simulate import UNLIKE, Mount, View, draw_people, perform
from lgei.simulate.recorded_gestures import is_held_out, read_recorded_gestures


def build_events(*rows):
    return pd.DataFrame(rows, columns=["person", "activity", "first_frame", "last_frame"])


def test_match_needs_the_correct_subject_time_and_class():
    expected = build_events(*[("A", "wave", start, start + 39) for start in (0, 100, 200, 300)])
    detected = build_events(
        ("A", "wave", 0, 19),  # An IoU of exactly 0.5.
        ("A", "wave", 20, 39),  # A duplicate detection.
        ("A", "phone", 100, 139),
        ("B", "wave", 200, 239),
        ("A", "wave", 300, 318),
    )
    matches = match_events(detected, expected)
    assert list(matches.prediction[:4]) == ["wave", "phone", "none", "none"]
    assert compute_event_f1(matches) == pytest.approx(2 * 1 / (4 + 5))
    assert compute_event_f1(match_events(detected[:0], expected)) == 0


def test_recorded_gestures_of_held_out_actors_are_detected_from_packets(public):
    gestures = read_recorded_gestures(public("motion/kard.zip").parent, is_held_out)
    tables = []
    for seed in range(4):
        view = View(perform(draw_people(3, seed, UNLIKE), 100, seed, gestures=gestures), Mount())
        observation = observe_view(view)
        events = detect_events(observation.tracks)
        events = assign_event_subjects(events, observation.tracks, observation.truth)
        tables.append(match_events(events, view.events()))
    matches = pd.concat(tables)
    assert len(matches) > 100
    assert compute_event_f1(matches) > 0.78  # Its standard error is about 0.04.
