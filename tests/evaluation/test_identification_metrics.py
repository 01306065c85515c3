from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import average_precision_score, det_curve

from lgei.evaluation.identification_metrics import (
    ScoreMatrix,
    compute_chance_metrics,
    compute_cmc,
    compute_det,
    compute_metrics,
)


def compute_overall(*args, **kwargs):
    return compute_metrics(ScoreMatrix(*args, **kwargs)).set_index("metric")


def generate_gaussian_matrix(subject_count, separation, probes_per_subject=1):
    subjects = [f"s{index}" for index in range(subject_count)]
    scores = np.random.default_rng(0).normal(size=(subject_count, subject_count))
    scores = np.repeat(scores + separation * np.eye(subject_count), probes_per_subject, axis=0)
    return scores, np.repeat(subjects, probes_per_subject).tolist(), subjects


@given(st.lists(st.integers(0, 4), min_size=6, max_size=6))
def test_average_precision_equals_scikit_learn_with_ties(scores):
    gallery = list("abacba")
    searches = ScoreMatrix(np.array([scores], float), ["a"], gallery).searches
    expected = average_precision_score(np.equal(gallery, "a"), scores)
    assert searches["average_precision"][0] == pytest.approx(expected)


def test_ties_and_unscored_probes_are_errors():
    scores = np.array([[2, 1], [1, 1], [-np.inf, -np.inf], [0, 3]])
    matrix = ScoreMatrix(scores, list("aabb"), list("ab"))
    assert list(compute_cmc(matrix, 2)) == [0.5, 0.75]


def test_gaussian_scores_give_the_analytic_eer_and_dir():
    values = compute_overall(*generate_gaussian_matrix(600, 4))["value"]
    assert values["EER"] == pytest.approx(norm.cdf(-2), abs=0.01)
    threshold = norm.ppf(0.99 ** (1 / 599))
    assert values["DIR@1%FPIR"] == pytest.approx(norm.sf(threshold - 4), abs=0.08)


def test_det_points_lie_on_the_curve_of_scikit_learn():
    scores, probes, gallery = generate_gaussian_matrix(20, 1)
    false_match_rates, false_non_match_rates, _ = det_curve(np.eye(20).ravel(), scores.ravel())
    points = np.column_stack(compute_det(ScoreMatrix(scores, probes, gallery)))
    for rate in np.unique(false_non_match_rates):
        lowest = points[np.isclose(points[:, 1], rate), 0].min()
        assert lowest == pytest.approx(false_match_rates[false_non_match_rates == rate].min())


def test_interval_is_binomial_over_subjects_however_often_probes_repeat():
    once, repeated = (compute_overall(*generate_gaussian_matrix(100, 2.5, n)) for n in (1, 5))
    value, low, high = once.loc["rank-1", ["value", "low", "high"]]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(value * (1 - value) / 100), rel=0.15)
    assert list(repeated.loc["rank-1"]) == pytest.approx(list(once.loc["rank-1"]))


def test_unenrolled_probes_set_the_threshold_and_do_not_lower_rank1():
    scores = np.array([[9.0, 0], [0, 4], [5, 1]])
    values = compute_overall(scores, ["a", "b", "unknown"], ["a", "b"])["value"]
    assert (values["rank-1"], values["DIR@1%FPIR"]) == (1, 0.5)


def test_conditions_share_one_threshold():
    matrix = ScoreMatrix(np.array([[9.0, 5], [0, 4]]), ["a", "b"], ["a", "b"])
    values = compute_metrics(matrix, [["bag"], ["coat"]]).set_index(["metric", "condition"])[
        "value"
    ]
    assert dict(values["DIR@1%FPIR"]) == {"overall": 0.5, "bag": 1, "coat": 0}


def test_cross_view_protocol_skips_the_same_view_and_averages_view_pairs():
    # Both probes of view 0 are correct in view 1, and the probe of view 1 only in its own view.
    scores = np.array([[0.0, 9, 1, 0], [9, 0, 0, 1], [0, 1, 9, 0]])
    values = compute_overall(scores, list("aba"), list("abab"), list("001"), list("0011"))["value"]
    assert values["rank-1"] == 0.5


def test_chance_equals_the_mean_over_all_rankings():
    gallery = list("aabcde")
    scores = np.array(list(permutations(range(6))), float)
    matrix = ScoreMatrix(scores, ["a"] * len(scores), gallery)
    expected = compute_metrics(matrix)["value"][:4]
    assert list(compute_chance_metrics(matrix)["value"][:4]) == pytest.approx(list(expected))
