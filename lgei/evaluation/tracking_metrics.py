"""Score tracks against the ground truth: a table of frame, person, x, y and points."""

from collections.abc import Sequence

import motmetrics
import numpy as np
import pandas as pd

from lgei.core.track import Track
from lgei.evaluation.ground_truth_association import MAX_MATCH_DISTANCE_M, match_frames

MIN_VISIBLE_POINT_COUNT = 8  # IDF1 ignores a subject in a frame that has fewer of their points.


def assign_track_subjects(tracks: Sequence[Track], truth: pd.DataFrame) -> dict[int, str]:
    """Map each `Track.id` to the subject it matches most often, if in a quarter of its frames."""
    match_counts = match_frames(tracks, truth).groupby(["track", "person"]).size()
    lengths = {track.id: len(track) for track in tracks}
    best = match_counts.sort_values().groupby("track").tail(1)
    return {id: subject for (id, subject), count in best.items() if count >= lengths[id] / 4}


def compute_idf1(tracks: Sequence[Track], truth: pd.DataFrame) -> float:
    """Return IDF1 (Ristani et al., 2016): the F1 of the best pairing of tracks with subjects.

    Parameters
    ----------
    tracks : sequence of Track
    truth : DataFrame
        One row per frame and subject. Rows with fewer than `MIN_VISIBLE_POINT_COUNT` points are
        ignored, and so is a track in a frame where it matches only such rows. Each `visit` of a
        subject, if that column exists, is a trajectory of its own.

    Returns
    -------
    float
        From 0 to 1.
    """
    identity_columns = truth.columns.intersection(["person", "visit"]).tolist()
    truth = truth.assign(subject=truth.groupby(identity_columns).ngroup())
    matches = match_frames(tracks, truth)
    is_visible = matches["points"] >= MIN_VISIBLE_POINT_COUNT
    distances: dict[tuple[int, int, int], float] = (
        matches[is_visible].set_index(["frame", "subject", "track_index"])["distance_m"].to_dict()
    )
    has_visible_match = is_visible.groupby([matches["frame"], matches["track_index"]]).any()
    ignored = set(has_visible_match.index[~has_visible_match])

    visible = truth[truth["points"] >= MIN_VISIBLE_POINT_COUNT]
    subjects_by_frame = visible.groupby("frame")["subject"].agg(list).to_dict()
    tracks_by_frame: dict[int, list[int]] = {}
    for index, track in enumerate(tracks):
        for frame in track.frames.tolist():
            if (frame, index) not in ignored:
                tracks_by_frame.setdefault(frame, []).append(index)

    accumulator = motmetrics.MOTAccumulator()
    for frame in sorted(subjects_by_frame.keys() | tracks_by_frame.keys()):
        subjects, indices = subjects_by_frame.get(frame, []), tracks_by_frame.get(frame, [])
        matrix = [[distances.get((frame, i, j), np.nan) for j in indices] for i in subjects]
        accumulator.update(subjects, indices, matrix, frame)
    return float(motmetrics.metrics.create().compute(accumulator, metrics=["idf1"])["idf1"].iloc[0])


def compute_track_purity(tracks: Sequence[Track], truth: pd.DataFrame) -> pd.Series:
    """Return the fraction of each track's frames with points that show its most frequent subject.

    A frame shows the nearest subject within twice the matching distance, or nobody. A false track
    therefore has purity 0.

    Returns
    -------
    Series
        From 0 to 1, indexed by `Track.id`.
    """
    matches = match_frames(tracks, truth, 2 * MAX_MATCH_DISTANCE_M)
    nearest = matches.sort_values("distance_m").drop_duplicates(["track_index", "frame"])
    purity = pd.Series(0.0, [track.id for track in tracks])
    for index, rows in nearest.groupby("track_index"):
        frames = tracks[index].frames[tracks[index].counts > 0]
        frame_counts = rows.loc[rows["frame"].isin(frames), "person"].value_counts().to_numpy()
        purity.iloc[index] = frame_counts.max(initial=0) / max(len(frames), 1)
    return purity
