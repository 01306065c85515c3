"""The sequential decisions, with scripted scores."""

from types import SimpleNamespace

import numpy as np
import pytest

from lgei.core.track import Track
from lgei.recognition.gait.sequential_identification import SequentialIdentifier


class ScriptedTemplates:
    """Scores a track above 0 against the templates of tracks with the same `sensor` label."""

    model = SimpleNamespace(embed_tracks=lambda tracks: tracks[0].sensor)

    def __init__(self):
        self.labels = {}

    def add(self, key, label):
        self.labels[key] = label

    def remove(self, key):
        del self.labels[key]

    def score(self, label):
        return {key: 1.0 if other == label else -5.0 for key, other in self.labels.items()}


def build_track(track_id, start_s, stop_s, label=""):
    frames = np.arange(round(10 * max(start_s, stop_s - 18)), round(10 * stop_s))
    zeros = np.zeros(len(frames))
    return Track(
        *(track_id, frames, frames / 10, np.zeros((len(frames), 3)), zeros, zeros, zeros > 0),
        *(np.zeros((0, 3), np.float32), np.zeros(len(frames) + 1, int)),
        sensor=label,
    )


def build_identifier(compute_score=None, retention_s=60):
    classifier = compute_score and SimpleNamespace(
        classes_=np.array(["Ann"]),
        decision_function=lambda tracks: np.array([[compute_score(track)] for track in tracks]),
    )
    return SequentialIdentifier(classifier, ScriptedTemplates(), retention_s)


def follow_track(identifier, track_id, start_s, stop_s, label=""):
    """Return the track's identity after each half second, and at its end."""
    identities = [
        identifier.update(time_s, [build_track(track_id, start_s, time_s, label)], [], 1)[track_id]
        for time_s in np.arange(start_s + 1, stop_s, 0.5)
    ]
    track = build_track(track_id, start_s, stop_s, label)
    return [*identities, identifier.update(stop_s, [], [track], 1)[track_id]]


def test_a_name_needs_two_seconds_and_is_withdrawn_by_contrary_evidence():
    identifier = build_identifier(lambda track: 3 if track.times[-1] < 5 else -4)
    names = [identity.name for identity in follow_track(identifier, 1, 0, 10)]
    assert (names[1], names[2], names[-1]) == (None, "Ann", None)


def test_an_hour_of_independent_tests_adds_almost_no_false_accept():
    """One test in 200 scores above 0, with the tail of a log10 likelihood ratio."""
    rng, accept_count = np.random.default_rng(0), 0
    for _ in range(10):
        identifier = build_identifier(lambda _: -np.log10(200 * rng.random()))
        identifier.update(2, [build_track(1, 0, 2)], [], 0)
        accept_count += any(
            identifier.update(time_s, [build_track(1, 0, time_s)], [], 1)[1].name
            for time_s in range(30, 3600, 7)
        )
    assert accept_count == 0  # A fixed threshold would accept nine of the ten.


def test_concurrent_tracks_share_neither_a_name_nor_a_subject():
    identifier = build_identifier(lambda track: 2 + track.id)
    follow_track(identifier, 1, 0, 4)
    identities = identifier.update(17, [build_track(i, 10, 17, "other") for i in (2, 3)], [], 2)
    assert [identities[i].name for i in (2, 3)] == [None, "Ann"]
    assert identities[3].subject == 1 != identities[2].subject


@pytest.mark.parametrize(("return_s", "expected_subject"), [(30, 1), (100, 3)])
def test_a_returning_person_keeps_their_number_until_the_template_expires(
    return_s, expected_subject
):
    identifier = build_identifier()
    visits = [(1, 0, 4, "a"), (2, 10, 14, "b"), (3, return_s, return_s + 4, "a")]
    subjects = [follow_track(identifier, *visit)[-1].subject for visit in visits]
    assert subjects == [1, 2, expected_subject]
    identifier.update(1000, [], [], 1)
    assert not identifier._templates.labels
