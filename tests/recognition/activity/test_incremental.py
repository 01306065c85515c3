import pytest

from lgei.recognition.activity.incremental import IncrementalEventDetector
from tests.recognition.activity.sphere_figure import FIRST_FRAME, simulate_gesture


def collect_reports(track):
    """Return the time of each report and its event, with an update per second at 10 Hz."""
    detector = IncrementalEventDetector()
    return [
        (stop / 10, event)
        for stop in [0, 1, *range(10, len(track) + 1, 10)]
        for event in detector.detect_new_events(track[:stop], stop == len(track)).itertuples()
    ]


@pytest.mark.parametrize("activity", ["bend", "phone", "wave2"])
def test_a_gesture_is_reported_once_soon_after_its_end(activity):
    ((time_s, event),) = collect_reports(simulate_gesture(activity, duration_s=24))
    assert event.activity == activity and 6 < time_s <= 8
    assert (event.first_frame - FIRST_FRAME, event.last_frame - FIRST_FRAME) == pytest.approx(
        (20, 60), abs=8
    )


def test_a_gesture_longer_than_the_history_is_reported_once_before_its_end():
    ((time_s, event),) = collect_reports(simulate_gesture("wave", 1, 30, duration_s=34))
    assert event.activity == "wave" and time_s <= 12


def test_the_end_of_the_track_confirms_a_gesture_in_progress():
    ((time_s, event),) = collect_reports(simulate_gesture("wave", 2, 9, duration_s=5))
    assert (time_s, event.activity) == (5, "wave")
