"""Score the grouping of passes by person, and the report's gait measurements."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import pair_confusion_matrix

from lgei.core.track import Track
from lgei.evaluation.ground_truth_association import match_frames
from lgei.simulate import Scene


def compute_pairwise_scores(true_labels: ArrayLike, labels: ArrayLike) -> tuple[float, float]:
    """Compare two clusterings of N items over all pairs.

    Returns
    -------
    precision : float
        The fraction of the pairs joined by `labels` that are one person; 1 if there is none.
    recall : float
        The fraction of the pairs of one person that `labels` joins.
    """
    (_, false_count), (missed_count, true_count) = pair_confusion_matrix(true_labels, labels)
    joined_count = true_count + false_count
    precision = true_count / joined_count if joined_count else 1.0
    return float(precision), float(true_count / (true_count + missed_count))


def match_passes(scene: Scene, truth: pd.DataFrame, tracks: Sequence[Track]) -> pd.DataFrame:
    """Give each pass of a scene the track that follows it longest, and its true gait.

    Two passes on one track then share a subject, and a pass without a track joins no other, so
    the tracker's errors count.

    Parameters
    ----------
    scene : Scene
        From `simulate_passes`.
    truth : DataFrame
        From `View.truth`.
    tracks : sequence of Track

    Returns
    -------
    DataFrame
        One row per pass: person, track (NaN if none), height_m, speed_m_s, steps_per_min, stride_m.
    """
    rows = []
    for actor in scene.actors:
        path = actor.trajectory
        is_present = (actor.entry_s <= path.times) & (path.times <= actor.exit_s)
        duration_s, stride_count = np.ptp(path.times[is_present]), np.ptp(path.phase[is_present])
        distance_m = abs(np.diff(path.position[is_present])).sum()
        rows.append(
            {
                "person": actor.person.name,
                "height_m": actor.person.stature,
                "speed_m_s": distance_m / duration_s,
                "steps_per_min": 120 * stride_count / duration_s,
                "stride_m": distance_m / stride_count,
            }
        )
    passes = pd.DataFrame(rows)
    passes["visit"] = passes.groupby("person").cumcount() + 1
    frame_counts = match_frames(tracks, truth).value_counts(["person", "visit", "track"])
    best = frame_counts.index.to_frame(index=False).drop_duplicates(["person", "visit"])
    return passes.merge(best, how="left").drop(columns="visit")
