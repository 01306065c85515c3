"""Decide the identity of live tracks as they grow.

Testing a track repeatedly multiplies the chance of a false accept. So the tests become sparser
with the track's age, and the score that a name needs rises. Each test uses the track's retained
frames. The odds that a name needs grow in proportion to the age while all frames are retained, and
then with its square, so that the false accept probabilities of all tests have a finite sum.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lgei.core.track import Track
from lgei.recognition.gait.identity_assignment import MIN_WINDOW_DURATION_S, find_identity_conflicts
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.recognition.gait.subject_scoring import SubjectTemplates

TEST_INTERVAL_FRACTION = 0.2  # Of the track's age,
MIN_TEST_INTERVAL_S, MAX_TEST_INTERVAL_S = 0.4, 6.0  # within these limits.
ACCEPT_MARGIN = 1.0  # The score that the first test needs. Chosen on validation seeds.
WITHDRAWAL_SCORE = -2.0  # A name is withdrawn below this score, as after a switch of tracks.
NEW_SUBJECT_AGE_S = 6.0  # A track that has matched no template by this age is a new subject.
MAX_SUBJECT_COUNT = 1000


class Identity(NamedTuple):
    """What is known of a track's person. Each field is None until it is decided.

    Attributes
    ----------
    subject : int or None
        An anonymous number.
    name : str or None
        The enrolled name.
    score : float or None
        With a gallery, the score of the name or else of the closest one. Without, the score of the
        closest anonymous template.
    """

    subject: int | None = None
    name: str | None = None
    score: float | None = None


@dataclass
class _TrackState:
    entry_s: float
    next_test_age_s: float = MIN_WINDOW_DURATION_S
    identity: Identity = field(default_factory=Identity)


class _Subject(NamedTuple):
    last_seen_s: float
    name: str | None


class SequentialIdentifier:
    """Names live tracks from a gallery, and links them to anonymous subjects seen earlier.

    Parameters
    ----------
    classifier : OpenSetClassifier or None
        Fitted to the gallery, if there is one.
    templates : SubjectTemplates
        Receives a template for each track that ends.
    retention_s : float
        A subject's template is deleted this long after they were last seen.

    Attributes
    ----------
    model : IdentityModel
    """

    def __init__(
        self, classifier: OpenSetClassifier | None, templates: SubjectTemplates, retention_s: float
    ) -> None:
        self._classifier, self._templates, self._retention_s = classifier, templates, retention_s
        self.model = templates.model
        self._states: dict[int, _TrackState] = {}
        self._subjects: dict[int, _Subject] = {}  # In order of exit.
        self._subject_count = 0

    def update(
        self, time_s: float, active: list[Track], ended: list[Track], max_test_count: int
    ) -> dict[int, Identity]:
        """Run the tests that are due.

        Parameters
        ----------
        time_s : float
            The current time, on the clock of `Track.times`.
        active, ended : list of Track
            The tracks in view, and those that have ended since the previous call.
        max_test_count : int
            The most overdue of the active tracks are tested, and the others wait for a later call.

        Returns
        -------
        dict
            The identity of each of those tracks, by `Track.id`.
        """
        tracks = ended + active
        for track in tracks:
            self._states.setdefault(track.id, _TrackState(track.times[0]))
        self._expire_subjects(time_s)
        delays_s = {t: self._compute_age(t) - self._states[t.id].next_test_age_s for t in active}
        overdue = sorted((t for t in active if delays_s[t] >= 0), key=lambda t: -delays_s[t])
        due = [track for track in ended if self._compute_age(track) >= MIN_WINDOW_DURATION_S]
        due += overdue[:max_test_count]
        if self._classifier and due:
            for track, scores in zip(due, self._classifier.decision_function(due), strict=True):
                self._decide_name(track, dict(zip(self._classifier.classes_, scores, strict=True)))
            self._withdraw_conflicting_names(tracks)
        identities = {}
        for track in tracks:
            if track in due:
                self._schedule_test(track)
                self._decide_subject(track, is_final=track in ended)
            identities[track.id] = self._states[track.id].identity
            if track in ended:
                self._store_subject(track, self._states.pop(track.id).identity)
        return identities

    def _compute_age(self, track: Track) -> float:
        return float(track.times[-1] - self._states[track.id].entry_s + 1.01 / track.rate_hz)

    def _schedule_test(self, track: Track) -> None:
        state, age_s = self._states[track.id], self._compute_age(track)
        interval_s = max(TEST_INTERVAL_FRACTION * age_s, MIN_TEST_INTERVAL_S)
        if state.identity.name:  # The test can only withdraw the name.
            interval_s = MAX_TEST_INTERVAL_S
        state.next_test_age_s = age_s + min(interval_s, MAX_TEST_INTERVAL_S)

    def _decide_name(self, track: Track, scores: dict[str, float]) -> None:
        state, closest = self._states[track.id], max(scores, key=scores.__getitem__)
        age_s = self._compute_age(track)
        odds_factor = age_s / MIN_WINDOW_DURATION_S * max(age_s / track.seconds, 1)
        name = state.identity.name
        if scores[closest] > ACCEPT_MARGIN + np.log10(odds_factor):
            name = str(closest)
        elif name and scores[name] < WITHDRAWAL_SCORE:
            name = None
        state.identity = state.identity._replace(name=name, score=float(scores[name or closest]))

    def _withdraw_conflicting_names(self, tracks: list[Track]) -> None:
        states = [self._states[track.id] for track in tracks]
        names = [state.identity.name or "" for state in states]
        scores = [state.identity.score or 0.0 for state in states]
        for index in find_identity_conflicts(tracks, names, scores):
            states[index].identity = states[index].identity._replace(name=None)

    def _decide_subject(self, track: Track, is_final: bool) -> None:
        """Link `track` to an absent subject, by name or by template, or else number it anew."""
        state = self._states[track.id]
        subject, name, score = state.identity
        present = {other.identity.subject for other in self._states.values() if other is not state}
        candidates = {
            number: known.name
            for number, known in self._subjects.items()
            if number not in present
            and known.last_seen_s < state.entry_s
            and (name is None or known.name in (name, None))
        }
        if name and name in candidates.values():
            subject = max(number for number in candidates if candidates[number] == name)
        elif subject is None and candidates:
            scores = self._templates.score(self.model.embed_tracks([track]))
            closest = max(candidates, key=scores.__getitem__)
            subject = closest if scores[closest] > 0 else None
            score = score if self._classifier else scores[closest]
        if subject in self._subjects and name and self._subjects[subject].name not in (name, None):
            subject = None  # The gallery contradicts the link.
        is_decided = is_final or name or self._compute_age(track) >= NEW_SUBJECT_AGE_S
        if subject is None and (is_decided or not candidates):
            subject = self._subject_count = self._subject_count + 1
        state.identity = Identity(subject, name, score)

    def _store_subject(self, track: Track, identity: Identity) -> None:
        if identity.subject is not None and self._retention_s:
            self._templates.add(identity.subject, self.model.embed_tracks([track]))
            earlier = self._subjects.pop(identity.subject, None)
            name = identity.name or (earlier.name if earlier else None)
            self._subjects[identity.subject] = _Subject(track.times[-1], name)

    def _expire_subjects(self, time_s: float) -> None:
        present = {state.identity.subject for state in self._states.values()}
        for number, subject in list(self._subjects.items()):
            is_expired = time_s - subject.last_seen_s > self._retention_s
            if number not in present and (is_expired or len(self._subjects) > MAX_SUBJECT_COUNT):
                del self._subjects[number]
                self._templates.remove(number)
