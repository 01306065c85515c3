"""The paper's classifiers with their outputs cached on disk, keyed by their training data.

Nothing here imports the shipped models, so new weights leave these entries valid.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.core.track import Track
from lgei.recognition.activity.cnns import ActivityCNNs
from lgei.recognition.gait.committee import Committee
from lgei.recognition.gait.sequence_committee import SequenceCommittee
from lgei.study.cache import cached


class CachedCommittee:
    """A `SequenceCommittee` that is trained only if its scores are not in the cache.

    Parameters
    ----------
    committee : Committee
        The untrained committee.
    """

    def __init__(self, committee: Committee) -> None:
        self.committee = committee

    def fit(self, tracks: Sequence[Track], subjects: Sequence[str]) -> Self:
        """Store N gallery `tracks` and their N `subjects`."""
        self.tracks_, self.subjects_ = list(tracks), list(subjects)
        self.classes_ = np.unique(subjects)
        return self

    def decision_function(self, tracks: Sequence[Track]) -> Float32Array:
        """Return the scores (P, subjects) of P probe `tracks`."""
        return _compute_committee_scores(self.committee, self.tracks_, self.subjects_, list(tracks))


@cached
def _compute_committee_scores(
    committee: Committee, gallery: list[Track], subjects: list[str], probes: list[Track]
) -> Float32Array:
    return SequenceCommittee(committee).fit(gallery, subjects).decision_function(probes)


@cached
def train_and_predict_activities(
    classifier: ActivityCNNs, images: Float32Array, labels: list[str], test_images: Float32Array
) -> NDArray[np.str_]:
    """Fit `classifier` on `images` (N, 2, 20, 15) and `labels`, and predict `test_images`."""
    return classifier.fit(images, labels).predict(test_images)
