"""Score whether two groups of tracks are one person, without a gallery.

The model is two-covariance PLDA with a variance for each embedding: people vary by 1 along each
axis, and a track adds its own variance to its person's mean.
"""

from collections.abc import Hashable
from os import PathLike

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.core.jit import kernel
from lgei.recognition.gait.embedding import Embeddings, IdentityModel, load_identity_model

LINK_THRESHOLD = 1.0  # log10 of the odds that a link needs. Chosen on validation seeds.
NEW_SUBJECT_PRIOR_COUNT = 10  # A new person has the prior of this many known ones.
SIMILAR_SUBJECT_PRIOR = 0.1  # The prior that someone else is of the same atypical build.
SHARED_VARIANCE_FRACTION = 0.03  # Of a track's variance: the part that pooling does not reduce.
_MAX_TEMPLATE_TRACK_COUNT = 20  # The latest ones are kept, which bounds memory.


def add_walk_variance(
    embeddings: Embeddings, model: IdentityModel, fraction: float = 1.0
) -> Embeddings:
    """Add `fraction` of each track's half of the variance between two walks of one person."""
    variance = embeddings.variance + fraction * model.drift_variance[0] / 2
    return Embeddings(embeddings.mean.astype(np.float64), variance.astype(np.float64))


def pool_tracks(embeddings: Embeddings) -> Embeddings:
    """Pool the (N, D) embeddings of one person into a template of shape (D,)."""
    precision = 1 / embeddings.variance
    weighted_sum = (precision * embeddings.mean).sum(axis=0)
    return build_template(weighted_sum, precision.sum(axis=0), len(precision))


def build_template(weighted_sum: FloatArray, precision: FloatArray, track_count: int) -> Embeddings:
    """Return `pool_tracks` from the sums, of shape (D,), of mean / variance and of 1 / variance."""
    repeat_count = 1 + SHARED_VARIANCE_FRACTION * (track_count - 1)
    return Embeddings(weighted_sum / precision, repeat_count / precision)


def compute_link_threshold(subject_count: int) -> float:
    """Return the log-likelihood ratio, in nats, that a link needs among `subject_count` people."""
    return float(LINK_THRESHOLD * np.log(10) + np.log(subject_count + NEW_SUBJECT_PRIOR_COUNT))


def compute_log_ratios(probe: Embeddings, templates: Embeddings) -> FloatArray:
    """Compare one embedding with many. All are centred on the population's mean.

    Parameters
    ----------
    probe : Embeddings of shape (D,)
    templates : Embeddings of shape (K, D)

    Returns
    -------
    ndarray of shape (K,)
        Log-likelihood ratios in nats, of one person against two.
    """
    means, variances = (np.ascontiguousarray(array.T, np.float64) for array in templates)
    mean, variance = (np.ascontiguousarray(array, np.float64) for array in probe)
    return _compute_log_ratios(mean, variance, means, variances)


@kernel
def _compute_log_ratios(
    mean: FloatArray, variance: FloatArray, means: FloatArray, variances: FloatArray
) -> FloatArray:
    """Given the probe, the template's density under three hypotheses about its person.

    They are: the probe's person, anyone from the population, and someone near the probe. The last
    keeps two children from matching only because everyone else is an adult.
    """
    count = means.shape[1]
    distances, volumes = np.zeros((2, count)), np.ones((2, count))
    for axis in range(len(mean)):
        shrinkage = 1 / (1 + variance[axis])
        posterior_mean, posterior_variance = mean[axis] * shrinkage, variance[axis] * shrinkage
        for index in range(count):
            value, noise = means[axis, index], variances[axis, index]
            same, anyone, similar = noise + posterior_variance, noise + 1, noise + 2
            inverse = 1 / (same * anyone * similar)  # One division serves all three.
            squared_error = (value - posterior_mean) ** 2
            same_distance = squared_error * anyone * similar
            distances[0, index] += (value * value * same * similar - same_distance) * inverse
            distances[1, index] += (squared_error * same * anyone - same_distance) * inverse
            volumes[0, index] *= anyone * anyone * similar * inverse
            volumes[1, index] *= similar * anyone * similar * inverse
    ratios = (distances + np.log(volumes)) / 2
    # The larger term of the mixture, which is within log 2 of the sum.
    return np.minimum(ratios[0], ratios[1] - np.log(SIMILAR_SUBJECT_PRIOR))


def compare_groups(first: Embeddings, second: Embeddings, model: IdentityModel) -> float:
    """Return log10 of the likelihood ratio that two groups of (N, D) embeddings are one person."""
    first, second = (pool_tracks(add_walk_variance(group, model)) for group in (first, second))
    centre = (first.mean + second.mean) / 2
    template = Embeddings((second.mean - centre)[None], second.variance[None])
    ratio = compute_log_ratios(Embeddings(first.mean - centre, first.variance), template)[0]
    return float(ratio / np.log(10))


class SubjectTemplates:
    """Anonymous templates in memory, for matching one new track at a time.

    Parameters
    ----------
    weights : path, optional
        The identity model. The default is the shipped one.

    Attributes
    ----------
    model : IdentityModel
        Its ``embed_tracks([track])`` gives the embedding that the methods take.
    """

    def __init__(self, weights: str | PathLike[str] | None = None) -> None:
        self.model = load_identity_model(weights)
        self._tracks: dict[Hashable, Embeddings] = {}

    def add(self, key: Hashable, embedding: Embeddings) -> None:
        """Add a track's `embedding`, of shape (1, D), to the template of the subject `key`."""
        rows = [*filter(None, [self._tracks.get(key)]), add_walk_variance(embedding, self.model)]
        self._tracks[key] = Embeddings(
            *(np.vstack(parts)[-_MAX_TEMPLATE_TRACK_COUNT:] for parts in zip(*rows, strict=True))
        )

    def remove(self, key: Hashable) -> None:
        """Delete the template of the subject `key`, if there is one."""
        self._tracks.pop(key, None)

    def score(self, embedding: Embeddings) -> dict[Hashable, float]:
        """Score a track's `embedding`, of shape (1, D), against each template.

        Returns
        -------
        dict
            By subject: log10 of the odds against a new person and the other subjects, minus
            `LINK_THRESHOLD`. At most one score is above 0, which means the same person.
        """
        if not self._tracks:
            return {}
        probe = pool_tracks(add_walk_variance(embedding, self.model))
        means, variances = map(np.array, zip(*map(pool_tracks, self._tracks.values()), strict=True))
        centre = np.vstack([means, probe.mean]).mean(axis=0)
        ratios = compute_log_ratios(
            Embeddings(probe.mean - centre, probe.variance), Embeddings(means - centre, variances)
        )
        return dict(
            zip(self._tracks, compute_link_scores(ratios, len(ratios)).tolist(), strict=True)
        )


def compute_link_scores(log_ratios: FloatArray, subject_count: int) -> FloatArray:
    """Convert a track's log-likelihood ratios for K subjects to K scores; above 0 is a link."""
    terms = np.append(log_ratios, np.log(subject_count + NEW_SUBJECT_PRIOR_COUNT))
    before, after = np.logaddexp.accumulate(terms), np.logaddexp.accumulate(terms[::-1])[::-1]
    alternatives = np.logaddexp(np.append(-np.inf, before[:-2]), after[1:])
    return np.asarray((log_ratios - alternatives) / np.log(10) - LINK_THRESHOLD)
