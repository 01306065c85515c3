"""The pipeline of `lgei live`, from frames to events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from lgei.core.frame import Vector3
from lgei.core.track import Track
from lgei.io.udp.frame_stream import FrameStream, Silence
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.online_tracker import WINDOW_S, OnlineTracker, TrackUpdate
from lgei.recognition.activity.event_detection import MIN_FRAME_RATE_HZ
from lgei.recognition.activity.incremental import IncrementalEventDetector
from lgei.recognition.gait.embedding import IdentityModel
from lgei.recognition.gait.sequential_identification import Identity, SequentialIdentifier
from lgei.recognition.gait.track_splitting import find_subject_changes

ACTIVITY_INTERVAL_S = 2.0
CHANGE_CHECK_INTERVAL_S = 4.0  # Between tests of whether a track has passed to another person.
# Recognition is spread over the frames in which the tracker does not associate. Each of them tests
# one track's identity and one track's gestures, and one more of each for this many tracks.
TRACKS_PER_BUDGET = 6

type EventType = Literal["enter", "identity", "activity", "exit"]


class LiveEvent(NamedTuple):
    """One line of `lgei live`; docs/live.md describes the fields."""

    event: EventType
    time: float
    track: int
    x: float
    y: float
    subject: int | None
    name: str | None
    score: float | None
    activity: str | None


class LiveUpdate(NamedTuple):
    """The state of a live session, after a frame.

    Attributes
    ----------
    time : float
        Seconds from the first packet.
    events : list of LiveEvent
        Those since the previous update.
    tracks : list of Track
        The latest seconds of each person in view. They are extended once or twice per second.
    identities : dict of int to Identity
        By `Track.id`.
    """

    time: float
    events: list[LiveEvent]
    tracks: list[Track]
    identities: dict[int, Identity]


@dataclass
class _TrackState:
    next_detection_s: float
    identity: Identity = field(default_factory=Identity)
    detector: IncrementalEventDetector = field(default_factory=IncrementalEventDetector)


def generate_updates(
    stream: FrameStream,
    identifier: SequentialIdentifier,
    up: Vector3 | None = None,
    config: TrackerConfig = DEFAULT_CONFIG,
) -> Iterator[LiveUpdate]:
    """Track, identify and detect gestures until `stream` ends, and then end every track.

    Parameters
    ----------
    stream : FrameStream
    identifier : SequentialIdentifier
    up : tuple of 3 floats, optional
        The vertical, if it is not to be inferred.
    config : TrackerConfig

    Yields
    ------
    LiveUpdate
    """
    states: dict[int, _TrackState] = {}
    for (time_s, active, ended), is_busy in _track_stream(stream, identifier.model, up, config):
        budget = 0 if is_busy else 1 + len(active) // TRACKS_PER_BUDGET
        identities, events = identifier.update(time_s, active, ended, budget), []
        for track in ended + active:
            if track.id not in states:
                states[track.id] = _TrackState(time_s + ACTIVITY_INTERVAL_S)
                events.append(_build_event("enter", time_s, track, Identity()))
        due = [track for track in active if states[track.id].next_detection_s <= time_s]
        due = sorted(due, key=lambda track: states[track.id].next_detection_s)[:budget]
        for track in ended + active:
            state, identity, is_final = states[track.id], identities[track.id], track in ended
            if (identity.subject, identity.name) != (state.identity.subject, state.identity.name):
                state.identity = identity
                events.append(_build_event("identity", time_s, track, identity))
            if is_final or track in due:
                state.next_detection_s = time_s + ACTIVITY_INTERVAL_S
                events += [
                    _build_event(
                        "activity", time_s, track, identity._replace(score=score), activity
                    )
                    for activity, score in _detect_gestures(state.detector, track, is_final)
                ]
            if is_final:
                events.append(_build_event("exit", time_s, track, identity))
                del states[track.id]
        yield LiveUpdate(time_s, events, active, {t.id: identities[t.id] for t in active})


def _track_stream(
    stream: FrameStream, model: IdentityModel, up: Vector3 | None, config: TrackerConfig
) -> Iterator[tuple[TrackUpdate, bool]]:
    """Yield the tracks after each frame, and whether that frame has had its costly step."""
    tracker, may_check = OnlineTracker(config), False
    active: list[Track] = []
    checked_at_s: dict[int, float] = {}

    def cut_at_subject_change(track: Track) -> Track:
        start = int(np.count_nonzero(track.times < track.times[-1] - WINDOW_S))
        changes = find_subject_changes(track[start:], model)
        return tracker.cut_track(track, start + changes[0]) if changes else track

    for item in stream:
        if isinstance(item, Silence):
            updates = tracker.close_tracks()
        else:
            assert stream.head_recording is not None
            stream.head_recording.up = up
            updates = tracker.update(item, stream.head_recording)
        for time_s, active, ended in updates:
            checked_at_s = {track.id: checked_at_s.get(track.id, time_s) for track in active}
            may_check = True
            yield TrackUpdate(time_s, active, list(map(cut_at_subject_change, ended))), True
        if updates:
            continue
        track = min(active, key=lambda track: checked_at_s[track.id], default=None)
        if track and may_check and item.time - checked_at_s[track.id] > CHANGE_CHECK_INTERVAL_S:
            checked_at_s[track.id], may_check = item.time, False
            ended = [] if (head := cut_at_subject_change(track)) is track else [head]
            active = [other for other in active if not (ended and other is track)]
            yield TrackUpdate(item.time, active, ended), True
        else:
            yield TrackUpdate(item.time, active, []), False
    yield from ((update, True) for update in tracker.close_tracks())


def _detect_gestures(
    detector: IncrementalEventDetector, track: Track, is_final: bool
) -> list[tuple[str, float]]:
    """Return the new activities and their scores; none while most frames are being lost."""
    if len(track) < 2 or np.median(np.diff(track.times)) * MIN_FRAME_RATE_HZ > 1:
        return []
    gestures = detector.detect_new_events(track, is_final)
    return list(zip(gestures["activity"], gestures["score"], strict=True))


def _build_event(
    event: EventType, time_s: float, track: Track, identity: Identity, activity: str | None = None
) -> LiveEvent:
    x, y = track.position[-1].round(3).tolist()
    subject, name, score = identity
    score = None if score is None else round(float(score), 3)
    return LiveEvent(event, round(float(time_s), 3), track.id, x, y, subject, name, score, activity)
