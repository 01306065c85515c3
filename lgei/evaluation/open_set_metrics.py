"""Score a classifier on probe windows of enrolled subjects and of impostors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lgei.core.arrays import FloatArray
from lgei.core.track import Track
from lgei.recognition.gait.embedding import Embeddings
from lgei.recognition.gait.identity_assignment import compute_decisions
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier


def score_probes(
    classifier: Any, windows: Sequence[Track | None], subjects: list[str]
) -> pd.DataFrame:
    """Identify each probe window with a fitted classifier.

    Parameters
    ----------
    classifier : object
        Has `classes_` and `decision_function`.
    windows : sequence of Track or None
        N probe windows; None where the tracker lost the subject.
    subjects : list of str
        The true subject of each window.

    Returns
    -------
    DataFrame with N rows
        The columns are `subject`, the flags `enrolled`, `lost` and `rank1`, and `score`: the
        highest score, or -inf for a lost window.
    """
    tracked_indices = [index for index, window in enumerate(windows) if window is not None]
    scores = classifier.decision_function([windows[index] for index in tracked_indices])
    decisions = compute_decisions(scores, classifier.classes_)
    decisions = decisions.set_axis(tracked_indices).reindex(range(len(windows)))
    table = pd.DataFrame({"subject": subjects, "enrolled": np.isin(subjects, classifier.classes_)})
    return table.assign(
        lost=decisions["score"].isna(),
        rank1=decisions["closest"] == table["subject"],
        score=decisions["score"].fillna(-np.inf),
    )


def score_as_impostors(
    gallery: Sequence[Embeddings],
    gallery_subjects: list[str],
    windows: Sequence[Track | None],
    subjects: list[str],
) -> FloatArray:
    """Identify each probe window against the gallery without its own subject.

    Parameters
    ----------
    gallery : sequence of Embeddings
        The window embeddings of each enrolled sequence.
    gallery_subjects : list of str
        The subject of each enrolled sequence.
    windows, subjects
        As for `score_probes`.

    Returns
    -------
    ndarray of shape (N,)
        1 for a false positive, 0 for a rejection and NaN for a lost window. The mean is the FPIR.
    """
    is_accepted = np.full(len(windows), np.nan)
    for subject in set(subjects):
        others = [
            pair for pair in zip(gallery, gallery_subjects, strict=True) if pair[1] != subject
        ]
        classifier = OpenSetClassifier().fit_embeddings(*zip(*others, strict=True))
        probes = {
            index: window
            for index, window in enumerate(windows)
            if window is not None and subjects[index] == subject
        }
        is_accepted[list(probes)] = classifier.predict(list(probes.values())) != ""
    return is_accepted
