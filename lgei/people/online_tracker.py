"""Track people in a live stream, by repeating the association over its last seconds.

Each run may revise the previous one. Its tracks inherit the ids of the earlier tracks with which
they share the most detections, so a wrong link is repaired when later frames contradict it.
"""

import logging
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lgei.core.arrays import IntArray
from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.people.background.online import HISTORY_S, OnlineBackground
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.people.diagnosis import check_unobserved_floor
from lgei.people.finding import track_detections
from lgei.people.tracker import FrameDetections, Tracker

STEP_S = 0.5  # Between runs of the association,
STEADY_STEP_S, STEADY_AGE_S = 1.0, 4.0  # or this, while every track is older than that.
WINDOW_S = 9.0  # The frames that a run associates.
REVISION_S = 5.0  # Older frames of a track are final.
RETAINED_S = 18.0  # Of each track, for recognition.
EXIT_TIMEOUT_S, OCCLUDED_EXIT_TIMEOUT_S = 2.0, 5.0
MAX_FRAME_GAP_S = 2.0  # A longer interruption of the stream ends every track.
MAX_POSE_MISMATCH_S = 1.0  # After this long without a matching background, the sensor has moved.
MATCH_DISTANCE_M = 0.25
MIN_NEW_TRACK_S = 0.5
STATIONARY_RADIUS_M = 0.5
MAX_STATIONARY_S = 600.0  # A person who stays in one position is kept out of the background.

_logger = logging.getLogger("lgei")


class TrackUpdate(NamedTuple):
    """The tracks at `time`, in seconds. Each holds its last `RETAINED_S` seconds at most.

    Attributes
    ----------
    time : float
    active : list of Track
    ended : list of Track
        Those that were active in the previous update and no longer are.
    """

    time: float
    active: list[Track]
    ended: list[Track]


@dataclass
class _TrackState:
    track: Track
    anchor: complex  # Where the track has stayed since `anchor_time_s`.
    anchor_time_s: float


class OnlineTracker:
    """Tracks people one frame at a time, in constant memory.

    Parameters
    ----------
    config : TrackerConfig
    """

    def __init__(self, config: TrackerConfig = DEFAULT_CONFIG) -> None:
        self._config = config
        self._recording: Recording | None = None
        self._background: OnlineBackground | None = None
        self._tracker: Tracker | None = None
        self._window: deque[FrameDetections] = deque()
        self._states: dict[int, _TrackState] = {}
        self._ended: list[Track] = []
        self._track_count, self._is_floor_reported = 0, False
        self._time_s = self._associated_at_s = self._matched_at_s = -np.inf

    def update(self, frame: Frame, recording: Recording) -> list[TrackUpdate]:
        """Process the next frame.

        Parameters
        ----------
        frame : Frame
            Its index follows that of the previous frame.
        recording : Recording
            Describes the sensor. Its frames are not read.

        Returns
        -------
        list of TrackUpdate
            Empty unless the association ran, which it does once or twice per second.
        """
        updates = []
        is_new_sensor = self._recording is None or self._recording.sensor != recording.sensor
        has_moved = self._tracker and self._time_s - self._matched_at_s > MAX_POSE_MISMATCH_S
        if is_new_sensor or has_moved or frame.time - self._time_s > MAX_FRAME_GAP_S:
            updates += self.close_tracks()
        if has_moved:
            _logger.warning("warning: the sensor has moved; estimating the background again")
        if is_new_sensor or has_moved or self._background is None:
            self._background, self._tracker = OnlineBackground(recording, self._config), None
        self._recording, self._time_s = recording, frame.time

        allows_refresh = not any(
            HISTORY_S / 2 < frame.time - state.anchor_time_s < MAX_STATIONARY_S
            for state in self._states.values()
        )
        frames = self._background.update(frame, allows_refresh)
        if (background := self._background.background) is None:
            return updates
        if self._tracker is None:
            self._tracker = Tracker([background], self._config)
        if not self._window:
            self._matched_at_s = frame.time
        self._tracker.backgrounds = [background]
        self._window.extend(map(self._tracker.update, frames))
        if self._window[-1].pose_index >= 0:
            self._matched_at_s = frame.time
        while self._window[0].time < frame.time - WINDOW_S:
            self._window.popleft()
        min_age_s = min((state.track.seconds for state in self._states.values()), default=0)
        step_s = STEADY_STEP_S if min_age_s > STEADY_AGE_S else STEP_S
        if frame.time >= self._associated_at_s + step_s - 0.5 / recording.rate_hz:
            self._associated_at_s = frame.time
            self._associate_window()
            updates.append(self._end_tracks(list(filter(self._has_exited, self._states))))
        return updates

    def close_tracks(self) -> list[TrackUpdate]:
        """Process the buffered frames, and end every track. The background is kept."""
        if not self._window:
            return []
        self._associate_window()
        updates = [self._end_tracks([]), self._end_tracks(list(self._states))]
        self._window.clear()
        return updates

    def cut_track(self, track: Track, index: int) -> Track:
        """End an active or just ended `track` before its frame `index`, and return that part.

        The next association gives the later frames a new id.
        """
        head = track[: np.flatnonzero(track.counts[:index]).max(initial=0) + 1]
        self._states.pop(track.id, None)
        self._ended = [other for other in self._ended if other.id != track.id] + [head]
        return head

    def _end_tracks(self, track_ids: list[int]) -> TrackUpdate:
        ended = [self._states.pop(track_id).track for track_id in track_ids]
        self._ended = [t for t in self._ended + ended if t.times[-1] >= self._window[0].time]
        return TrackUpdate(self._time_s, [state.track for state in self._states.values()], ended)

    def _has_exited(self, track_id: int) -> bool:
        track = self._states[track_id].track
        undetected_s = self._time_s - track.times[-1]
        if not EXIT_TIMEOUT_S < undetected_s <= OCCLUDED_EXIT_TIMEOUT_S:
            return bool(undetected_s > EXIT_TIMEOUT_S)
        # In the frame whose real axis is the line of sight to the track's last position.
        position, radius_m = _get_position(track), self._config.association.occluder_radius_m
        others = np.array(
            [
                _get_position(state.track) * abs(position) / position
                for state in self._states.values()
                if self._time_s - state.track.times[-1] < STEP_S
            ],
            complex,
        )
        is_nearer = (others.real > 0) & (others.real < abs(position))
        return not (is_nearer & (abs(others.imag) < 2 * radius_m)).any()

    def _associate_window(self) -> None:
        assert self._tracker is not None and self._recording is not None
        if not any(len(frame.clusters) for frame in self._window):
            return
        backgrounds = self._tracker.backgrounds
        tracks = track_detections(self._window, backgrounds, self._recording, self._config).tracks
        if tracks and not backgrounds[0].ground.is_observed and not self._verify_floor(tracks):
            return
        tracks = [_drop_shared_frames(track, self._ended) for track in tracks]
        states = list(self._states.values())
        shared_counts = np.array(
            [[len(_find_shared_frames(track, state.track)) for state in states] for track in tracks]
        ).reshape(len(tracks), len(states))
        unmatched = dict(enumerate(tracks))
        for row, column in zip(*linear_sum_assignment(shared_counts, maximize=True), strict=True):
            if shared_counts[row, column]:
                self._revise_track(states[column], unmatched.pop(row))
        for track in unmatched.values():
            track = _drop_shared_frames(track, [state.track for state in states])
            if np.count_nonzero(track.counts) >= MIN_NEW_TRACK_S * track.rate_hz:
                self._track_count += 1
                self._states[self._track_count] = _TrackState(
                    replace(track, id=self._track_count), _get_position(track), track.times[-1]
                )

    def _verify_floor(self, tracks: list[Track]) -> bool:
        """Return whether `tracks` agree with a floor that is not in view, and else say why once."""
        assert self._recording is not None
        try:
            check_unobserved_floor(tracks, self._recording, self._config.ground)
        except FileError as error:
            if not self._is_floor_reported:
                _logger.warning("warning: %s", error)
            self._is_floor_reported = True
            return False
        return True

    def _revise_track(self, state: _TrackState, revised: Track) -> None:
        earlier = state.track
        first_revisable = np.count_nonzero(earlier.times < self._time_s - REVISION_S)
        start_frame = max(earlier.frames[0] + first_revisable, revised.frames[0])
        if start_frame > revised.frames[-1]:
            return
        first_retained = np.count_nonzero(earlier.times < self._time_s - RETAINED_S)
        state.track = concatenate_tracks(
            earlier[first_retained : start_frame - earlier.frames[0]],
            revised[start_frame - revised.frames[0] :],
        )
        if abs((position := _get_position(state.track)) - state.anchor) > STATIONARY_RADIUS_M:
            state.anchor, state.anchor_time_s = position, self._time_s


def _get_position(track: Track) -> complex:
    return complex(*track.position[-1])


def _find_shared_frames(track: Track, other: Track) -> IntArray:
    """Return the indices into `track` of the frames in which both show the same detection."""
    first_frame = track.frames[0] if len(track) else 0
    other_indices = np.flatnonzero(
        (other.frames >= first_frame) & (other.frames < first_frame + len(track))
    )
    indices = other.frames[other_indices] - first_frame
    distances_m = np.linalg.norm(track.feet[indices] - other.feet[other_indices], axis=1)
    is_detected = (track.counts[indices] > 0) & (other.counts[other_indices] > 0)
    return indices[is_detected & (distances_m < MATCH_DISTANCE_M)]


def _drop_shared_frames(track: Track, others: list[Track]) -> Track:
    """Return `track` from its first detection after those that `others` already have."""
    last = max((_find_shared_frames(track, other).max(initial=-1) for other in others), default=-1)
    if last < 0:
        return track
    later = last + 1 + np.flatnonzero(track.counts[last + 1 :])
    return track[later[0] if len(later) else len(track) :]


def concatenate_tracks(first: Track, second: Track) -> Track:
    """Return `first` followed by `second`, which starts in the next frame."""
    names = ["frames", "times", "feet", "heading", "speed", "partial", "points"]
    if first.intensity is not None:
        names.append("intensity")
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names
    }
    offsets = np.append(first.offsets, first.offsets[-1] + second.offsets[1:])
    return replace(second, id=first.id, offsets=offsets, **arrays)
