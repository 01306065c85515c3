import pandas as pd
from typer.testing import CliRunner

import lgei
from lgei.cli.app import app
from lgei.evaluation.event_metrics import assign_event_subjects, compute_event_f1, match_events


def test_the_command_writes_the_gestures_of_a_capture(tmp_path):
    lgei.simulate_recording(tmp_path, seconds=90, people=2, gestures=True)
    out = tmp_path / "out"
    result = CliRunner().invoke(app, ["activities", str(tmp_path / "capture.pcap"), "-o", str(out)])
    assert result.exit_code == 0, result.output

    events, made = pd.read_csv(out / "events.csv"), pd.read_csv(tmp_path / "true_events.csv")
    assert list(events) == ["track", "first_frame", "last_frame", "activity", "score"]
    tracks, truth = lgei.read_tracks(out / "tracks.laz"), pd.read_csv(tmp_path / "truth.csv")
    assert compute_event_f1(match_events(assign_event_subjects(events, tracks, truth), made)) > 0.75
    for name, count in events.activity.value_counts().items():
        assert f"{count} {name}" in result.output and name in (out / "report.html").read_text()


def test_walking_and_standing_give_a_table_with_no_rows(tmp_path):
    lgei.simulate_recording(tmp_path, seconds=40)
    found = lgei.activities(tmp_path / "capture.pcap", tmp_path / "out")
    assert found.people.tracks and pd.read_csv(tmp_path / "out/events.csv").empty


def test_the_real_walkers_raise_no_event_until_one_lifts_both_arms(public):
    events = lgei.activities(public("people/xt32_two_walkers")).events
    events = events[events.last_frame > 25]  # Until then, one of them has a hand at the face.
    assert list(events.activity) == ["wave2"] and events.first_frame.min() > 170


def test_real_jumping_jacks_are_a_two_handed_wave(public):
    events = lgei.activities(public("people/vlp16_jumping_jacks.pcap")).events
    assert set(events.activity) == {"wave2"}
