"""The online tracker against the simulator's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from lgei.people import online_tracker
from lgei.people.background import online
from lgei.people.online_tracker import OnlineTracker
from lgei.simulate import (
    Mount,
    Passes,
    Site,
    View,
    Wall,
    draw_people,
    perform,
    simulate_passes,
)


def track_views(*views):
    """Feed the views' frames as one stream, and return the updates."""
    tracker, updates, index = OnlineTracker(), [], 0
    for view in views:
        for frame in (recording := view.recording()):
            frame.index, frame.time, index = index, index / 10, index + 1
            updates += tracker.update(frame, recording)
    return updates + tracker.close_tracks()


def list_ended_tracks(updates):
    return [track for update in updates for track in update.ended]


def test_people_present_from_the_start_keep_their_ids_through_crossings():
    view = View(perform(draw_people(4, 1), 22, 1, standing=0))
    updates, truth = track_views(view), view.truth().set_index("frame")
    assert updates[0].time < 5 and len(updates[0].active) >= 3
    subjects = {}
    for track in (track for update in updates for track in update.active):
        rows = truth.loc[track.frames[-5]]
        distances_m = np.hypot(*(rows[["x", "y"]] - track.position[-5]).to_numpy().T)
        subjects.setdefault(track.id, set()).add(rows["person"].iloc[distances_m.argmin()])
        assert distances_m.min() < 0.4
        assert track.seconds < online_tracker.RETAINED_S + 0.2
    assert sorted(map(sorted, subjects.values())) == [["P1"], ["P2"], ["P3"], ["P4"]]


def test_each_pass_is_reported_soon_after_its_entry_and_its_exit():
    scene = simulate_passes(draw_people(2, 0), 0, Passes(gap=(4, 4), lead=4))
    updates = track_views(View(scene))
    assert len(list_ended_tracks(updates)) == 2
    for track_id, actor in enumerate(scene.actors, 1):
        times = [u.time for u in updates if track_id in [track.id for track in u.active]]
        assert 0 < times[0] - actor.entry_s < 2
        assert 0 < times[-1] - actor.exit_s < 3


@pytest.mark.parametrize("change", [{"tilt": 1}, {"bearing": 80, "tilt": 3}])
def test_tracking_resumes_after_the_sensor_is_nudged(change):
    scene = perform(draw_people(2, 2), 12, 2, standing=0)
    nudged = View(scene, Mount(**change))
    *_, last, _ = track_views(View(replace(scene, seconds=6)), nudged)
    expected = nudged.truth().query("frame == 119").sort_values("x")[["x", "y"]]
    assert np.array(sorted(tuple(track.position[-1]) for track in last.active)) == pytest.approx(
        expected.to_numpy(), abs=0.25
    )


def test_a_parked_car_gets_no_track_and_becomes_background(monkeypatch):
    monkeypatch.setattr(online, "HISTORY_S", 6.0)
    monkeypatch.setattr(online, "MAX_REFRESH_INTERVAL_S", 5.0)
    foreground_counts, update_frame = [], online_tracker.Tracker.update

    def count_foreground(tracker, frame):
        detections = update_frame(tracker, frame)
        foreground_counts.append(detections.foreground_count)
        return detections

    monkeypatch.setattr(online_tracker.Tracker, "update", count_foreground)
    scene = replace(perform(draw_people(1, 0), 3.5, 0), actors=[])
    car = Wall((0, -2.2), (0, 2.2), height=1.5, thickness=1.8)
    updates = track_views(View(scene), View(replace(scene, seconds=9, site=Site(walls=(car,)))))
    assert not list_ended_tracks(updates)
    assert foreground_counts[-1] < 0.1 * foreground_counts[45]
