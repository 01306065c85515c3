"""Match tracks to the ground truth, frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lgei.core.arrays import IntArray
from lgei.core.track import Track
from lgei.core.windows import compute_window_slices

UNMATCHED = -1
MAX_MATCH_DISTANCE_M = 0.4  # About the width of a trunk, so a track rarely matches two subjects.


@dataclass(frozen=True, eq=False, repr=False)
class GroundTruthTrack:
    """One subject's whole time in a recording, including the frames in which tracking failed.

    Attributes
    ----------
    subject : str
    first_frame : int
    rate_hz : float
    tracks : sequence of Track
        The tracker's output.
    matched_track_indices : ndarray of shape (T,)
        For each frame from `first_frame`, the index in `tracks` of the match, or UNMATCHED.
    """

    subject: str
    first_frame: int
    rate_hz: float
    tracks: Sequence[Track]
    matched_track_indices: IntArray

    @classmethod
    def from_track(cls, subject: str, track: Track) -> GroundTruthTrack:
        """Treat a labelled `track` as the whole ground truth of `subject`."""
        return cls(subject, track.frames[0], track.rate_hz, [track], np.zeros(len(track), np.int64))

    def __len__(self) -> int:
        return len(self.matched_track_indices)

    @property
    def main_track(self) -> Track | None:
        """The track that matches the subject in the most frames, or None if none matches."""
        indices = self.matched_track_indices[self.matched_track_indices != UNMATCHED]
        return self.tracks[int(np.bincount(indices).argmax())] if len(indices) else None

    def get_window(self, span: slice) -> Track | None:
        """Return the frames `span` of the track that matches in more than half of them.

        `span` counts from `first_frame`. The result is None if there is no such track. Frames in
        which the track follows another subject are not removed.
        """
        indices = self.matched_track_indices[span]
        votes = np.bincount(indices[indices != UNMATCHED], minlength=1)
        if 2 * votes.max() <= span.stop - span.start:
            return None
        track = self.tracks[int(votes.argmax())]
        offset = self.first_frame - track.frames[0]
        return track[max(span.start + offset, 0) : span.stop + offset]

    def get_centred_window(self, frame: int, window_s: float) -> Track | None:
        """Return the window of `window_s` seconds around `frame`, shifted to fit the recording."""
        length = round(window_s * self.rate_hz)
        start = int(np.clip(frame - self.first_frame - length // 2, 0, len(self) - length))
        return self.get_window(slice(start, start + length))

    def compute_slices(self, window_s: float, step_s: float | None = None) -> list[slice]:
        """Return the spans of `window_s` seconds that start every `step_s` (or `window_s`)."""
        step = None if step_s is None else step_s * self.rate_hz
        return compute_window_slices(len(self), max(round(window_s * self.rate_hz), 1), step=step)


def match_frames(
    tracks: Sequence[Track], truth: pd.DataFrame, max_distance_m: float = MAX_MATCH_DISTANCE_M
) -> pd.DataFrame:
    """Find, in each frame, the tracks that are near a subject's true position.

    Parameters
    ----------
    tracks : sequence of Track
    truth : DataFrame
        One row per frame and subject, with at least the columns frame, x and y (metres).
    max_distance_m : float
        The largest horizontal distance between a track and a subject that is a match.

    Returns
    -------
    DataFrame
        The rows of `truth`, repeated for each matching track, with the added columns track
        (`Track.id`), track_index (into `tracks`) and distance_m.
    """
    frames, positions = truth["frame"].to_numpy(), truth[["x", "y"]].to_numpy()
    matches = [truth[:0].assign(track=0, track_index=0, distance_m=0.0)]
    for track_index, track in enumerate(tracks):
        rows = np.flatnonzero(np.isin(frames, track.frames))
        offsets = track.position[np.searchsorted(track.frames, frames[rows])] - positions[rows]
        distances_m = np.hypot(*offsets.T)
        is_match = distances_m <= max_distance_m
        matches.append(
            truth.iloc[rows[is_match]].assign(
                track=track.id, track_index=track_index, distance_m=distances_m[is_match]
            )
        )
    return pd.concat(matches, ignore_index=True)


def match_tracks_to_ground_truth(
    tracks: Sequence[Track], truth: pd.DataFrame
) -> list[GroundTruthTrack]:
    """Assign to each subject, in each frame, the nearest matching track.

    Parameters
    ----------
    tracks : sequence of Track
    truth : DataFrame
        The columns frame, time (seconds), person, x and y (metres).

    Returns
    -------
    list of GroundTruthTrack
        One per subject, in the order of their names.
    """
    truth = truth[["frame", "time", "person", "x", "y"]].sort_values("frame")
    matches = match_frames(tracks, truth).sort_values("distance_m", kind="stable")
    nearest = matches.drop_duplicates(["frame", "person"])
    subjects = []
    for subject, rows in truth.groupby("person"):
        first_frame, own = rows["frame"].iloc[0], nearest[nearest["person"] == subject]
        indices = np.full(rows["frame"].iloc[-1] - first_frame + 1, UNMATCHED)
        indices[own["frame"] - first_frame] = own["track_index"]
        rate_hz = float(1 / rows["time"].diff().median())
        subjects.append(GroundTruthTrack(str(subject), first_frame, rate_hz, tracks, indices))
    return subjects


def split_labelled_windows(
    subjects: Sequence[GroundTruthTrack], window_s: float, step_s: float | None = None
) -> tuple[list[Track | None], list[str]]:
    """Split each subject's time into windows of `window_s` seconds that start every `step_s`.

    Returns
    -------
    windows : list of Track or None
        None where tracking lost the subject.
    labels : list of str
        The subject of each window.
    """
    spans = [(each, span) for each in subjects for span in each.compute_slices(window_s, step_s)]
    return [each.get_window(span) for each, span in spans], [each.subject for each, _ in spans]


def drop_lost_windows(
    windows: Sequence[Track | None], labels: Sequence[str]
) -> tuple[list[Track], list[str]]:
    """Return `windows` and `labels` without the windows that are None."""
    pairs = [(w, label) for w, label in zip(windows, labels, strict=True) if w is not None]
    return [window for window, _ in pairs], [label for _, label in pairs]
