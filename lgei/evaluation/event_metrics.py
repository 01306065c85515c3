"""Score the events detected in a continuous recording against the true gestures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lgei.core.track import Track
from lgei.evaluation.ground_truth_association import MAX_MATCH_DISTANCE_M, match_frames

MIN_TEMPORAL_IOU = 0.5  # Of an event and the gesture that it detects.
MAX_EVENT_DISTANCE_M = 2 * MAX_MATCH_DISTANCE_M  # Bending moves a track away from the feet.


def assign_event_subjects(
    events: pd.DataFrame, tracks: Sequence[Track], truth: pd.DataFrame
) -> pd.DataFrame:
    """Label each event with the subject whose median distance to its track is smallest.

    Parameters
    ----------
    events : DataFrame
        The columns track, first_frame and last_frame.
    tracks : sequence of Track
    truth : DataFrame
        The columns frame, person, x and y (metres).

    Returns
    -------
    DataFrame
        `events` with the column person, which is "" if nobody is within MAX_EVENT_DISTANCE_M.
    """
    tracks_by_id, subjects = {track.id: track for track in tracks}, []
    for event in events.itertuples():
        rows = truth[truth["frame"].between(event.first_frame, event.last_frame)]
        matches = match_frames([tracks_by_id[event.track]], rows, max_distance_m=np.inf)
        distances_m = matches.groupby("person")["distance_m"].median()
        subjects.append(distances_m.idxmin() if distances_m.min() < MAX_EVENT_DISTANCE_M else "")
    return events.assign(person=subjects)


def match_events(
    detected: pd.DataFrame, expected: pd.DataFrame, min_iou: float = MIN_TEMPORAL_IOU
) -> pd.DataFrame:
    """Match detected events to true gestures, one to one.

    Parameters
    ----------
    detected, expected : DataFrame
        The columns person, activity, first_frame and last_frame.
    min_iou : float
        The minimum intersection over union in time of a match.

    Returns
    -------
    DataFrame
        `expected` with the column prediction ("none" for a miss), followed by a row whose
        activity is "none" for each unmatched event.
    """
    predictions, unassigned = ["none"] * len(expected), set(range(len(detected)))
    starts, ends = (detected[column].to_numpy() for column in ("first_frame", "last_frame"))
    for index, gesture in enumerate(expected.itertuples()):
        start, end = gesture.first_frame, gesture.last_frame
        intersection = np.minimum(ends, end) - np.maximum(starts, start) + 1
        union = np.maximum(ends, end) - np.minimum(starts, start) + 1
        is_same_subject = (detected["person"] == gesture.person).to_numpy()
        is_match = is_same_subject & (intersection >= min_iou * union)
        if candidates := unassigned.intersection(np.flatnonzero(is_match)):
            best = max(candidates, key=lambda candidate: intersection[candidate])
            unassigned.remove(best)
            predictions[index] = detected["activity"].iloc[best]
    unmatched = detected.iloc[sorted(unassigned)]
    unmatched = unmatched.assign(prediction=unmatched["activity"], activity="none")
    tables = [expected.assign(prediction=predictions), unmatched[[*expected.columns, "prediction"]]]
    return pd.concat(tables, ignore_index=True)


def compute_event_f1(matches: pd.DataFrame) -> float:
    """Return the F1 of a `match_events` table. A wrong class lowers both precision and recall."""
    correct_count = (matches["activity"] == matches["prediction"]).sum()
    return float(2 * correct_count / (matches[["activity", "prediction"]] != "none").sum(axis=None))
