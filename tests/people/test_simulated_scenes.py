import numpy as np
import pytest

from lgei import LgeiWarning, open_recording
from lgei.evaluation.tracking_metrics import compute_idf1
from lgei.io.pcap.writer import write_pcap
from lgei.people.finding import find_people
from lgei.simulate import Mount, View, draw_people, perform


@pytest.mark.parametrize(
    ("people", "mount", "min_idf1"),
    [
        (3, Mount("VLP-16", 6, 1.1), 0.99),
        (5, Mount("VLP-16", 12, 1.1), 0.93),
        (5, Mount("HDL-64E", 12, 1.8), 0.95),
    ],
    ids=["near", "far", "far HDL-64E"],
)
def test_identities_hold_through_a_minute_of_crossings(people, mount, min_idf1):
    views = [View(perform(draw_people(people, seed), 60, seed), mount) for seed in range(3)]
    assert (
        np.mean([compute_idf1(find_people(v.recording()).tracks, v.truth()) for v in views])
        >= min_idf1
    )


@pytest.mark.parametrize(
    "mounting",
    [
        {"tilt": 15, "height": 3.0, "distance": 8},
        {"tilt": -15, "height": 0.8},
        {"height": 3.0, "distance": 12},
        {"height": 0.8},
        {"slope": 6},
        {"bearing": 0},
        {"sensor": "VLP-32C", "height": 2.0},
        {"rate": 5},
        {"rate": 20},
    ],
    ids=str,
)
def test_no_mounting_needs_a_setting(mounting):
    view = View(perform(draw_people(3, 7), 20, 7), Mount(**mounting))
    tracks, expected = find_people(view.recording()).tracks, view.tracks()[0]
    assert len(tracks) == 3
    assert compute_idf1(tracks, view.truth()) > 0.97
    for track in tracks:
        assert np.degrees(np.arccos(min(1, track.up @ expected.up))) < 1
    track = min(tracks, key=lambda t: np.abs(t.feet - expected.feet[t.frames]).mean())
    assert np.abs((track.feet - expected.feet[track.frames]) @ expected.up).max() < 0.05


@pytest.mark.parametrize(("lost_count", "period"), [(40, 200), (14, 47)])
def test_bursts_of_lost_packets_cause_no_identity_switch(tmp_path, lost_count, period):
    view = View(perform(draw_people(3, 7), 20, 7))
    packets = np.concatenate(list(view.packets()))
    write_pcap(
        [packets[np.arange(len(packets)) % period < period - lost_count]], tmp_path / "lossy.pcap"
    )
    with pytest.warns(LgeiWarning, match="lost packets"):
        tracks = find_people(open_recording(tmp_path / "lossy.pcap")).tracks
    assert len(tracks) == 3
    assert compute_idf1(tracks, view.truth()) > 0.97


def test_people_who_cross_as_a_recording_starts_or_ends_are_tracked_to_its_boundaries():
    """A track that is one frame short of 12 s has lost_count half of its 6 s windows."""
    mount = Mount(distance=12)
    views = [View(perform(draw_people(5, seed), 12, seed), mount) for seed in range(8)]
    tracks = [track for view in views for track in find_people(view.recording()).tracks]
    assert sum(len(track) == 120 for track in tracks) >= 38


def test_the_ground_before_a_far_walker_does_not_make_them_partial():
    view = View(perform(draw_people(1, 7), 8, 7), Mount("HDL-64E", 40, 2.0))
    (track,) = find_people(view.recording()).tracks
    assert track.partial.mean() < 0.2
