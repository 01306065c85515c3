"""Gesture detection on a track that is still growing."""

import numpy as np
import pandas as pd

from lgei.core.track import Track
from lgei.recognition.activity.event_detection import detect_events

HISTORY_S = 16.0  # The longest wait for an event's end, plus the network's context before it.
CONTEXT_S = 6.0  # Kept before the first unconfirmed event, or before the previous call.
CONFIRMATION_DELAY_S = 1.0  # Frames after an event can still change its label or remove it.
MAX_REPORT_DELAY_S = 9.0  # A gesture that lasts longer is reported before it ends.


class IncrementalEventDetector:
    """Report each gesture of one live track once. Use one instance per track."""

    def __init__(self) -> None:
        self._last_reported_frame = -1
        self._unresolved_from_s = -np.inf

    def detect_new_events(self, track: Track, is_final: bool = False) -> pd.DataFrame:
        """Return the events that are confirmed and were not returned before.

        Call it every second or two. Its cost does not depend on the length of the track.

        Parameters
        ----------
        track : Track
            The track so far, or at least its last `HISTORY_S` seconds.
        is_final : bool
            Whether the track has ended, which confirms the remaining events.

        Returns
        -------
        DataFrame
            As `detect_events` returns. An event is confirmed `CONFIRMATION_DELAY_S` after its end
            or `MAX_REPORT_DELAY_S` after its start, whichever is earlier.
        """
        ages_s = track.times[-1:] - track.times
        is_stale = (ages_s > HISTORY_S) | (track.times < self._unresolved_from_s - CONTEXT_S)
        events = detect_events([track[np.count_nonzero(is_stale) :]])
        self._unresolved_from_s = track.times.max(initial=-np.inf)
        is_new = np.zeros(len(events), bool)
        for index, (first, last) in enumerate(events[["first_frame", "last_frame"]].to_numpy()):
            start_age_s, end_age_s = ages_s[np.searchsorted(track.frames, [first, last])]
            is_confirmed = end_age_s >= CONFIRMATION_DELAY_S or start_age_s >= MAX_REPORT_DELAY_S
            # Boundaries move as frames arrive, so an event is identified by its midpoint.
            is_reported = (first + last) / 2 <= self._last_reported_frame
            is_new[index] = not is_reported and (is_confirmed or is_final)
            if is_new[index] or is_reported:
                self._last_reported_frame = max(self._last_reported_frame, last)
            else:
                start_s = track.times[-1] - start_age_s
                self._unresolved_from_s = min(self._unresolved_from_s, start_s)
        return events[is_new].reset_index(drop=True)
