import re
import subprocess
import sys
import time
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from lgei.people.result import TrackingResult
from lgei.simulate import Mount, View, draw_people, perform
from lgei.visualization.reports.overhead_map import HEIGHT, WIDTH, build_overhead_map
from lgei.visualization.reports.track_report import write_report
from lgei.visualization.reports.track_summary import build_track_summary
from testing.tracks import arrange_in_sequence

NO_POINTS = np.empty((0, 3), np.float32)


@pytest.fixture(scope="module")
def scene():
    return perform(draw_people(2, 0), 10, 0, standing=0)


@pytest.fixture(scope="module")
def tracks(scene):
    return View(scene).tracks()


def build_result(tracks, **fields):
    stage_counts = {"returns": 5000, "foreground": 0}
    return TrackingResult("a.pcap", 100, tracks, pd.DataFrame(), NO_POINTS, stage_counts, **fields)


def read_report_text(directory):
    page = (directory / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", page)).split())


def test_a_summary_gives_the_height_and_times(scene, tracks):
    for track, person in zip(tracks, scene.people, strict=True):
        summary = build_track_summary(track)
        assert summary.height_m == pytest.approx(person.stature, abs=0.06)
        assert (summary.start_s, summary.end_s, summary.notes) == (0, pytest.approx(10), [])


def test_the_height_ignores_frames_in_which_the_person_stands_bent(tracks):
    track = tracks[0][10:]
    is_bent = np.arange(len(track)) >= 8
    points = track.points.copy()
    bent_points = np.repeat(is_bent, track.counts)
    points[bent_points, 2] = points[bent_points, 2].clip(max=track.feet[0, 2] + 1.2)
    bent = replace(track, points=points, speed=np.where(is_bent, 0, track.speed))
    assert build_track_summary(bent).height_m == pytest.approx(track[:8].heights.max(), abs=0.05)


def test_a_summary_says_what_limits_a_track(scene, tracks):
    far = View(scene, Mount(distance=25)).tracks()[0]
    assert build_track_summary(far).notes[-1].startswith("Too far")
    standing = replace(tracks[0], speed=0 * tracks[0].speed)
    hidden = replace(tracks[0], points=NO_POINTS, intensity=None, offsets=0 * tracks[0].offsets)
    for track in (tracks[0][:1], standing, hidden):
        assert build_track_summary(track).notes[0].startswith("Cannot be enrolled")


@pytest.mark.parametrize("origin", [(0, 0, 0), (400, 250, 1)])
def test_the_map_is_to_scale_with_y_up_and_the_sensor_at_its_origin(tracks, origin):
    feet = np.array([[0, 4.0, -1], [3, 4.0, -1]]) + origin
    track = replace(tracks[0][:2], feet=feet, origin=np.array(origin, float))
    drawn = build_overhead_map(NO_POINTS, [track])
    (x0, y0), (x1, y1) = np.array(drawn.polylines[1].split(), int).reshape(2, 2)
    metre = drawn.scale_bar_width / drawn.scale_bar_m
    assert (x1 - x0, y1 - y0) == pytest.approx((3 * metre, 0), abs=1)
    assert drawn.sensor == pytest.approx((x0, y0 + 4 * metre), abs=1)
    assert 0 < x0 < x1 < WIDTH and 0 < y0 < drawn.sensor[1] < HEIGHT
    assert build_track_summary(track).distance_m == pytest.approx(4.5)


def test_visits_are_grouped_by_name_with_their_matches_and_events(tracks, tmp_path):
    name = "<b>Zoë</b>"
    matches = [[(name, 3.0), ("Bo", -2.0)], [("Ann", -1.0)], [(name, 1.0)]]
    identities = pd.DataFrame({"track": [1, 2, 3], "name": [name, "", name], "matches": matches})
    events = pd.DataFrame(
        {"track": [2], "first_frame": 140, "last_frame": 179, "activity": "wave", "score": 0.9}
    )
    result = build_result(arrange_in_sequence([*tracks, tracks[0]]))
    write_report(result, tmp_path, identities=identities, events=events)
    overview, named, unknown = re.split(
        f"{name}: 2 visits|Unknown: 1 visit", read_report_text(tmp_path)
    )
    assert "People identified 1 Visits 3 Unknown visits 1" in overview
    assert f"{name} 2 0:00 0:32 0:20" in overview
    assert "wave" in overview
    assert f"{name} 3.00 Bo -2.00 No events" in named and "Track 3" in named
    assert "Ann -1.00" in unknown and "wave 0:14 0:18 0.90" in unknown


def test_the_rate_is_stated_and_whether_it_was_assumed(tracks, tmp_path):
    write_report(build_result(tracks, rate_hz=19.98), tmp_path)
    assert "Frame rate 20 Hz" in read_report_text(tmp_path)
    assert "assumed" not in read_report_text(tmp_path)
    write_report(build_result(tracks, rate_is_assumed=True), tmp_path)
    assert "Frame rate 10 Hz (assumed)" in read_report_text(tmp_path)


def test_clock_times_are_local(tracks, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        write_report(build_result(tracks, start_time=1_700_000_000.0), tmp_path)
    time.tzset()
    assert "2023-11-14 23:13:20 CET" in read_report_text(tmp_path)
    assert "Seen 23:13:20 to 23:13:30" in read_report_text(tmp_path)


def test_an_empty_report_gives_the_trackers_reason(tmp_path):
    write_report(build_result([], empty_reason="nothing moves."), tmp_path)
    assert "Nobody was found: nothing moves." in read_report_text(tmp_path)
    assert "returns 5,000" in read_report_text(tmp_path)


def test_a_report_needs_no_slow_import():
    code = "import sys, lgei.visualization.reports.track_report; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy.ndimage", "sklearn", "keras"} & set(modules)
