"""Identification and verification metrics of a probe x gallery score matrix.

A search compares one probe with a gallery. It is mated if the probe's subject is enrolled. Ties
are resolved against the method, and a score of -inf marks a sequence that could not be scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import digamma
from scipy.stats import hypergeom

from lgei.core.arrays import BoolArray, FloatArray, IntArray

OVERALL = "overall"
METRICS = ("rank-1", "rank-5", "mAP", "EER", "DIR@1%FPIR")
TARGET_FPIR = 0.01
RESAMPLE_COUNT = 1000
MAX_THRESHOLD_COUNT = 2000  # Up to this many genuine pairs, every one's score is a threshold.


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """The scores of P probes against G gallery sequences; higher is more alike."""

    scores: FloatArray
    """Shape (P, G)."""
    probe_subjects: Sequence[str]
    gallery_subjects: Sequence[str]
    probe_views: Sequence[str] | None = None
    gallery_views: Sequence[str] | None = None
    """If views are given, each probe is searched once in each other view's gallery."""
    impostor_scores: FloatArray | None = None
    """Shape (P, G): the scores with each probe's subject not enrolled, if they differ."""

    @cached_property
    def searches(self) -> pd.DataFrame:
        """One row per search.

        `probe` is a row index and `impostor` the column index of the highest impostor score. `rank`
        and `genuine_score` are those of the best genuine sequence: inf and -inf if none was scored.
        """
        enrolled = set(self.gallery_subjects)
        open_set_scores = self.scores if self.impostor_scores is None else self.impostor_scores
        rows = []
        for probe, subject in enumerate(self.probe_subjects):
            # The cross-view protocol is closed-set: a probe without a mate is an error.
            is_mated = subject in enrolled or self.probe_views is not None
            for view_pair, columns in self._select_galleries(probe):
                scores, is_genuine = self.scores[probe, columns], self._is_genuine[probe, columns]
                impostor_scores = np.where(is_genuine, -np.inf, open_set_scores[probe, columns])
                impostor = columns[np.where(is_genuine, -np.inf, scores).argmax()]
                rank, average_precision, genuine_score = _rank_gallery(scores, is_genuine)
                rows.append(
                    {
                        "probe": probe,
                        "subject": subject,
                        "view_pair": view_pair,
                        "is_mated": is_mated,
                        "gallery_count": len(columns),
                        "genuine_count": is_genuine.sum(),
                        "rank": rank,
                        "average_precision": average_precision,
                        "genuine_score": genuine_score,
                        "impostor": impostor,
                        "impostor_score": impostor_scores.max(),
                    }
                )
        return pd.DataFrame(rows)

    @cached_property
    def _is_genuine(self) -> BoolArray:
        codes, _ = pd.factorize(np.array([*self.probe_subjects, *self.gallery_subjects]))
        return np.equal.outer(*np.split(codes, [len(self.probe_subjects)]))

    @cached_property
    def _columns_by_view(self) -> dict[str, IntArray]:
        views = self.gallery_views or [""] * len(self.gallery_subjects)
        return {view: np.flatnonzero(np.equal(views, view)) for view in sorted(set(views))}

    def _select_galleries(self, probe: int) -> list[tuple[str, IntArray]]:
        """Return the name and the columns of each gallery in which `probe` is searched."""
        probe_view = None if self.probe_views is None else self.probe_views[probe]
        return [
            (f"{probe_view}/{view}", columns)
            for view, columns in self._columns_by_view.items()
            if view != probe_view
        ]

    def count_pair_errors(self, probes: IntArray) -> tuple[FloatArray, FloatArray]:
        """Count the verification errors of `probes`, for each subject and threshold.

        Parameters
        ----------
        probes : ndarray of shape (N,)
            Row indices.

        Returns
        -------
        false_matches, false_non_matches : ndarray of shape (S, T)
            For the S subjects of `probes` in sorted order, at T ascending thresholds. The first
            threshold accepts every pair and the last rejects every pair.
        """
        genuine = self.scores[probes][self._is_genuine[probes]]
        levels = np.linspace(0, 1, MAX_THRESHOLD_COUNT)
        thresholds = np.quantile(genuine, levels, method="nearest") if len(genuine) else genuine
        thresholds = np.unique([thresholds, np.nextafter(thresholds, np.inf)])
        subjects, codes = np.unique(np.take(self.probe_subjects, probes), return_inverse=True)
        histograms = np.zeros((2, len(subjects), len(thresholds) + 2))
        for probe, code in zip(probes, codes, strict=True):
            columns = np.concatenate([columns for _, columns in self._select_galleries(probe)])
            bins = np.searchsorted(thresholds, self.scores[probe, columns], side="right") + 1
            np.add.at(histograms, (self._is_genuine[probe, columns].astype(int), code, bins), 1)
        rejected_impostors, rejected_genuine = histograms.cumsum(axis=2)
        return rejected_impostors[:, -1:] - rejected_impostors, rejected_genuine


def _rank_gallery(scores: FloatArray, is_genuine: BoolArray) -> tuple[float, float, float]:
    """Return the rank of the first genuine sequence, the average precision and its score."""
    genuine = scores[is_genuine]
    best_score = genuine.max(initial=-np.inf)
    if best_score == -np.inf:
        return np.inf, 0.0, best_score
    # The same value as sklearn's average_precision_score, whose input checks cost 1 ms per search.
    is_retrieved = scores >= genuine[:, None]
    precision = is_retrieved[:, is_genuine].sum(axis=1) / is_retrieved.sum(axis=1)
    return 1 + int(np.sum(scores[~is_genuine] >= best_score)), precision.mean(), best_score


def compute_metrics(
    matrix: ScoreMatrix, conditions: Sequence[Sequence[str]] | None = None
) -> pd.DataFrame:
    """Compute `METRICS` overall and by condition, with 95% bootstrap intervals over subjects.

    Parameters
    ----------
    matrix : ScoreMatrix
        If some probes are not mated, they give the FPIR. Otherwise every probe is searched again
        without its own subject.
    conditions : sequence of sequence of str, optional
        The conditions of each of the P probes.

    Returns
    -------
    DataFrame
        The columns are `condition`, `metric`, `value`, `low` and `high`, as fractions. A metric
        that is undefined, such as rank-1 without a mated probe, is NaN.
    """
    probes_by_condition = {OVERALL: list(range(len(matrix.probe_subjects)))}
    for probe, names in enumerate(conditions or ()):
        for name in set(names) - {OVERALL}:
            probes_by_condition.setdefault(name, []).append(probe)
    rows = []
    for condition in (OVERALL, *sorted(probes_by_condition.keys() - {OVERALL})):
        searches = matrix.searches[matrix.searches["probe"].isin(probes_by_condition[condition])]
        with np.errstate(invalid="ignore"):
            estimates = _bootstrap_metrics(matrix, searches)
        for metric, values in zip(METRICS, estimates, strict=True):
            resampled = values[1:][np.isfinite(values[1:])]
            bounds = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else [np.nan] * 2
            rows.append((condition, metric, values[0], *bounds))
    return pd.DataFrame(rows, columns=["condition", "metric", "value", "low", "high"])


def compute_cmc(matrix: ScoreMatrix, max_rank: int) -> FloatArray:
    """Return the fraction of mated searches within each rank from 1 to `max_rank`."""
    searches = matrix.searches
    is_within = searches["rank"].to_numpy()[:, None] <= np.arange(1, max_rank + 1)
    return np.asarray(np.average(is_within, axis=0, weights=_compute_search_weights(searches)))


def compute_det(matrix: ScoreMatrix) -> tuple[FloatArray, FloatArray]:
    """Return the false match and false non-match rates at ascending thresholds, each (T,)."""
    counts = matrix.count_pair_errors(matrix.searches["probe"].unique())
    false_matches, false_non_matches = (errors.sum(axis=0) for errors in counts)
    return false_matches / false_matches[0], false_non_matches / false_non_matches[-1]


def compute_chance_metrics(matrix: ScoreMatrix) -> pd.DataFrame:
    """Return the expected overall metrics of random scores, in the form of `compute_metrics`."""
    searches = matrix.searches
    total, genuine = (searches[name].to_numpy() for name in ("gallery_count", "genuine_count"))
    ranks = [1 - hypergeom.pmf(0, total, genuine, np.minimum(rank, total)) for rank in (1, 5)]
    # The expected average precision of a random ranking (Bestgen, 2015).
    harmonic = digamma(total + 1) + np.euler_gamma
    precision = ((genuine - 1) * (total - harmonic) / np.maximum(total - 1, 1) + harmonic) / total
    weights = _compute_search_weights(searches)
    rank1, rank5, mean_precision = np.average([*ranks, precision * (genuine > 0)], 1, weights)
    values = [rank1, rank5, mean_precision, 0.5, TARGET_FPIR * rank1]
    return pd.DataFrame({"condition": OVERALL, "metric": METRICS, "value": values})


def _compute_search_weights(searches: pd.DataFrame) -> FloatArray:
    """Return weights that give each pair of views the same total, and unmated searches none."""
    mated_counts = searches.groupby("view_pair")["is_mated"].transform("sum")
    return np.asarray(searches["is_mated"] / mated_counts.clip(lower=1))


def _bootstrap_metrics(matrix: ScoreMatrix, searches: pd.DataFrame) -> list[FloatArray]:
    """Return each of `METRICS`, on all subjects at index 0 and then on each resample."""
    subjects, codes = np.unique(searches["subject"], return_inverse=True)
    subject_count = len(subjects)
    resamples = np.random.default_rng(0).multinomial(
        subject_count, np.full(subject_count, 1 / subject_count), RESAMPLE_COUNT
    )
    subject_weights = np.vstack([np.ones(subject_count), resamples])
    search_weights = _compute_search_weights(searches)

    def average_searches(values: pd.Series) -> FloatArray:
        sums, totals = (np.bincount(codes, search_weights * factor) for factor in (values, 1))
        return np.asarray(subject_weights @ sums / (subject_weights @ totals))

    counts = matrix.count_pair_errors(searches["probe"].unique())
    false_matches, false_non_matches = (subject_weights @ errors for errors in counts)
    equal_error_rates = [
        _interpolate_equal_error_rate(matches / matches[0], non_matches / non_matches[-1])
        for matches, non_matches in zip(false_matches, false_non_matches, strict=True)
    ]
    thresholds = _compute_open_set_thresholds(matrix.searches, list(subjects), subject_weights)
    accepted_scores = np.where(searches["rank"] == 1, searches["genuine_score"], -np.inf)
    identification_rates = [
        np.average(accepted_scores > threshold, weights=search_weights * weights[codes])
        if np.isfinite(threshold) and (search_weights * weights[codes]).any()
        else np.nan
        for threshold, weights in zip(thresholds, subject_weights, strict=True)
    ]
    return [
        average_searches(searches["rank"] <= 1),
        average_searches(searches["rank"] <= 5),
        average_searches(searches["average_precision"]),
        np.array(equal_error_rates),
        np.array(identification_rates),
    ]


def _interpolate_equal_error_rate(match_rates: FloatArray, non_match_rates: FloatArray) -> float:
    return float(np.interp(0, non_match_rates - match_rates, non_match_rates))


def _compute_open_set_thresholds(
    searches: pd.DataFrame, subjects: Sequence[str], subject_weights: FloatArray
) -> FloatArray:
    """Return, for each row of `subject_weights`, the threshold that `TARGET_FPIR` exceeds.

    One threshold serves all conditions, so the impostors come from all `searches`. An impostor
    subject outside `subjects` is resampled with an independent Poisson weight.
    """
    impostors = searches if searches["is_mated"].all() else searches[~searches["is_mated"]]
    impostors = impostors[np.isfinite(impostors["impostor_score"])].sort_values("impostor_score")
    codes, impostor_subjects = pd.factorize(impostors["subject"])
    weights = np.random.default_rng(1).poisson(size=(len(subject_weights), len(impostor_subjects)))
    weights[0] = 1
    indices = pd.Index(subjects).get_indexer(impostor_subjects)
    weights[:, indices >= 0] = subject_weights[:, indices[indices >= 0]]
    scores = impostors["impostor_score"].to_numpy()
    return np.array(
        [
            np.quantile(scores, 1 - TARGET_FPIR, method="inverted_cdf", weights=row[codes])
            if row.any()
            else np.nan
            for row in weights
        ]
    )
