"""The paper's committee, trained on whole sequences of any length."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from lgei.core.arrays import Float32Array
from lgei.core.track import Track
from lgei.core.windows import compute_window_slices
from lgei.recognition.gait.committee import Committee

WINDOW_S, WINDOWS_PER_SUBJECT = 6.0, 100  # Section 4 of the paper.
PAPER_MAX_SUBJECT_COUNT = 5
# Windows shorter than their sequence differ from each other, which gives the discriminant analysis
# a within-subject scatter even if each subject has one short sequence.
MAX_WINDOW_FRACTION = 2 / 3


class SequenceCommittee:
    """A `Committee` that draws its own training windows from each sequence.

    Parameters
    ----------
    committee : Committee, optional
        The untrained committee. Its step count, selected for at most five subjects, is scaled
        with the number of subjects.
    """

    def __init__(self, committee: Committee | None = None) -> None:
        self.committee = committee or Committee()

    def fit(self, tracks: Sequence[Track], subjects: Sequence[str]) -> Self:
        """Train on windows spread evenly over N `tracks`, labelled by their N `subjects`."""
        track_counts = Counter(subjects)
        windows, labels = [], []
        for track, subject in zip(tracks, subjects, strict=True):
            length = min(round(WINDOW_S * track.rate_hz), round(MAX_WINDOW_FRACTION * len(track)))
            count = min(-(-WINDOWS_PER_SUBJECT // track_counts[subject]), len(track) - length + 1)
            windows += [
                track[s] for s in compute_window_slices(len(track), length, window_count=count)
            ]
            labels += [subject] * count
        scale = max(len(track_counts) / PAPER_MAX_SUBJECT_COUNT, 1)
        training = replace(
            self.committee.training, steps=int(scale * self.committee.training.steps)
        )
        self.committee_ = replace(self.committee, training=training).fit(windows, labels)
        self.classes_ = self.committee_.classes_
        return self

    def decision_function(self, tracks: Sequence[Track]) -> Float32Array:
        """Return the scores (N, subjects) of N whole `tracks`, in [-1, 1]."""
        return self.committee_.decision_function(tracks)
