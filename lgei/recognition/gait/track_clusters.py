"""Agglomerative clustering of tracks, with cannot-link constraints for concurrent ones.

scikit-learn's clustering has no such constraints, and needs the N x N matrix. Here each cluster
stores only its best partner, so memory is linear in the number of tracks.
"""

import heapq

import numpy as np

from lgei.core.arrays import FloatArray, IntArray
from lgei.recognition.gait.embedding import Embeddings
from lgei.recognition.gait.subject_scoring import (
    build_template,
    compute_link_scores,
    compute_link_threshold,
    compute_log_ratios,
)

_CANDIDATE_COUNT = 64  # The nearest clusters, which alone get the exact likelihood ratio.


class TrackClusters:
    """A partition of N tracks, at first into N clusters.

    Parameters
    ----------
    embeddings : Embeddings of shape (N, D)
        Centred, and scaled so that subjects vary by 1.
    intervals : ndarray of shape (N, 2)
        Each track's first and last frame.

    Attributes
    ----------
    labels : ndarray of shape (N,)
        Each track's cluster, which is the index of one of its tracks.
    """

    def __init__(self, embeddings: Embeddings, intervals: IntArray) -> None:
        self.labels = np.arange(len(intervals))
        self._embeddings, self._intervals = embeddings, intervals
        self._members = {label: np.array([label]) for label in range(len(intervals))}
        self._track_sums = np.stack([embeddings.mean, np.ones_like(embeddings.mean)], axis=1)
        self._track_sums /= embeddings.variance[:, None]
        self._sums = self._track_sums.copy()
        self._templates = Embeddings(embeddings.mean.copy(), embeddings.variance.copy())
        # Euclidean distance on these axes is the ratio's distance term for two typical tracks.
        variance = np.median(embeddings.variance, axis=0)
        self._scale = 1 / np.sqrt(variance * (variance + 2))
        self._points = (embeddings.mean * self._scale).astype(np.float32)
        self._half_norms = (self._points**2).sum(axis=1) / 2  # Infinite for a merged cluster.

    def merge_all(self) -> None:
        """Merge the best pair of clusters until none reaches `compute_link_threshold`."""
        queue = [self._find_partner(label) for label in self._members]
        heapq.heapify(queue)
        while -queue[0][0] > compute_link_threshold(len(self._members)):
            negative_ratio, label, size, partner = heapq.heappop(queue)
            if len(self._members.get(label, ())) != size:  # It has merged since it was queued.
                continue
            # The partner may have grown. Unless that lowered the ratio, no new search is needed.
            partner = int(self.labels[partner])
            ratio = self._compare(self._get_template(label), [partner])[0]
            if ratio > -negative_ratio - 1e-9 and not self._are_concurrent(label, partner):
                label = self._merge_pair(label, partner)
            heapq.heappush(queue, self._find_partner(label))

    def score_track(self, index: int) -> float:
        """Return `compute_link_scores` of a track for the rest of its cluster.

        A track that is alone is scored for the best other cluster, if there is one, and else has 0.
        """
        label = int(self.labels[index])
        probe = Embeddings(self._embeddings.mean[index], self._embeddings.variance[index])
        candidates = self._find_candidates(probe, label)
        ratios, other_count = self._compare(probe, candidates), len(self._members[label]) - 1
        if not other_count:
            return (
                float(compute_link_scores(ratios, len(self._members)).max())
                if len(candidates)
                else 0
            )
        for position in np.flatnonzero(ratios > 0):
            if _do_overlap(
                self._intervals[[index]], self._intervals[self._members[candidates[position]]]
            ):
                ratios[position] = -np.inf
        weighted_sum, precision = self._sums[label] - self._track_sums[index]
        others = build_template(weighted_sum[None], precision[None], other_count)
        ratios = np.append(compute_log_ratios(probe, others), ratios)
        return float(compute_link_scores(ratios, len(self._members))[0])

    def _get_template(self, label: int) -> Embeddings:
        return Embeddings(self._templates.mean[label], self._templates.variance[label])

    def _compare(self, probe: Embeddings, labels: IntArray | list[int]) -> FloatArray:
        return compute_log_ratios(probe, Embeddings(*(array[labels] for array in self._templates)))

    def _find_candidates(self, probe: Embeddings, excluded_label: int) -> IntArray:
        if len(self._members) <= _CANDIDATE_COUNT:
            labels = np.fromiter(self._members, np.int64)
        else:
            point = (probe.mean * self._scale).astype(np.float32)
            distances = self._half_norms - self._points @ point
            labels = np.argpartition(distances, _CANDIDATE_COUNT)[:_CANDIDATE_COUNT]
        return labels[labels != excluded_label]

    def _find_partner(self, label: int) -> tuple[float, int, int, int]:
        """Return a queue entry: the negative ratio, `label`, its size, and its best partner."""
        template, size = self._get_template(label), len(self._members[label])
        candidates = self._find_candidates(template, label)
        ratios = self._compare(template, candidates)
        for position in np.argsort(-ratios)[: np.count_nonzero(ratios > 0)]:
            if not self._are_concurrent(label, candidates[position]):
                return -float(ratios[position]), label, size, int(candidates[position])
        return np.inf, label, size, label

    def _are_concurrent(self, first: int, second: int) -> bool:
        return _do_overlap(*(self._intervals[self._members[label]] for label in (first, second)))

    def _merge_pair(self, first: int, second: int) -> int:
        members = np.concatenate([self._members[first], self._members.pop(second)])
        self._members[first] = members[np.argsort(self._intervals[members, 0], kind="stable")]
        self.labels[members] = first
        self._sums[first] += self._sums[second]
        template = build_template(self._sums[first, 0], self._sums[first, 1], len(members))
        self._templates.mean[first], self._templates.variance[first] = template
        self._points[first] = template.mean * self._scale
        self._half_norms[[first, second]] = self._points[first] @ self._points[first] / 2, np.inf
        return first


def _do_overlap(first: IntArray, second: IntArray) -> bool:
    """Whether two (K, 2) arrays of sorted, disjoint intervals have a frame in common."""
    short, long = sorted((first, second), key=len)
    started_counts = long[:, 0].searchsorted(short[:, 1], "right")
    return bool((started_counts > long[:, 1].searchsorted(short[:, 0])).any())
