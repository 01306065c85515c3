from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from lgei.recognition.gait.embedding import Embeddings
from lgei.recognition.gait.subject_clustering import cluster_tracks
from lgei.recognition.gait.subject_scoring import SubjectTemplates, compute_log_ratios

DIMENSION = 32
NO_HALVES = Embeddings(np.empty((0, DIMENSION)), np.empty((0, DIMENSION)))


def draw_embeddings(subjects, variance=0.05, offset=0.0, dimension=DIMENSION):
    rng = np.random.default_rng(0)
    centres = rng.normal(offset, 1, (max(subjects, default=0) + 1, dimension))
    means = centres[subjects] + rng.normal(0, np.sqrt(variance), (len(subjects), dimension))
    return Embeddings(means, np.full_like(means, variance))


def build_disjoint_intervals(count):
    return 10 * np.arange(count)[:, None] + [0, 5]


def test_the_ratio_is_that_of_the_joint_gaussians():
    rng = np.random.default_rng(0)
    means, variances = rng.normal(0, 0.5, (2, 3)), rng.uniform(0.1, 2, (2, 3))
    expected = sum(
        multivariate_normal([0, 0], 1 + np.diag(noise)).logpdf(pair)
        - multivariate_normal([0, 0], np.diag(1 + noise)).logpdf(pair)
        for pair, noise in zip(means.T, variances.T, strict=True)
    )
    probe, templates = Embeddings(means[0], variances[0]), Embeddings(means[1:], variances[1:])
    assert compute_log_ratios(probe, templates) == pytest.approx([expected])


@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize(
    "subjects", [[0], [0, 0], [0, 1], [0] * 40, [*range(40)], [*range(30)] * 4 + [30]]
)
def test_separable_subjects_are_recovered_wherever_the_population_lies(subjects, offset):
    intervals = build_disjoint_intervals(len(subjects))
    labels, scores = cluster_tracks(draw_embeddings(subjects, offset=offset), NO_HALVES, intervals)
    assert list(labels) == [subjects.index(subject) for subject in subjects]
    assert list(scores > 0) == [subjects.count(subject) > 1 for subject in subjects]


def test_uninformative_tracks_are_not_linked():
    embeddings = draw_embeddings([0, 1] * 5, variance=100)
    assert len(set(cluster_tracks(embeddings, NO_HALVES, build_disjoint_intervals(10))[0])) == 10


def test_the_halves_of_tracks_reveal_errors_that_the_model_understates():
    subjects = [*range(20)] * 3
    true = draw_embeddings(subjects, variance=0.1)
    embeddings = Embeddings(true.mean, true.variance / 10)
    differences = np.random.default_rng(1).normal(0, np.sqrt(0.4), true.mean.shape)
    halves, intervals = (
        Embeddings(differences, 4 * embeddings.variance),
        build_disjoint_intervals(60),
    )
    assert list(cluster_tracks(embeddings, halves, intervals)[0]) == subjects
    assert len(set(cluster_tracks(embeddings, NO_HALVES, intervals)[0])) == 60


def test_a_block_that_some_tracks_lack_does_not_disturb_the_others():
    subjects = [*range(10)] * 3
    embeddings = draw_embeddings(subjects)
    embeddings.mean[::2, 24:], embeddings.variance[::2, 24:] = 0, 1e6
    blocks = [slice(24), slice(24, None)]
    labels, _ = cluster_tracks(embeddings, NO_HALVES, build_disjoint_intervals(30), blocks)
    assert list(labels) == subjects


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 9)), max_size=12))
def test_overlapping_tracks_never_share_a_subject(tracks):
    intervals = np.array([(start, start + length) for _, start, length in tracks]).reshape(-1, 2)
    labels, _ = cluster_tracks(
        draw_embeddings([track[0] for track in tracks]), NO_HALVES, intervals
    )
    for first, second in combinations(range(len(tracks)), 2):
        if intervals[[first, second], 0].max() <= intervals[[first, second], 1].min():
            assert labels[first] != labels[second]


def test_templates_match_a_returning_subject_until_it_is_removed():
    templates = SubjectTemplates()
    embeddings = draw_embeddings([0, 1, 1, 2], dimension=templates.model.drift_variance.shape[1])
    ann, bob, bob_again, cy = (
        Embeddings(m[None], v[None]) for m, v in zip(*embeddings, strict=True)
    )
    templates.add("ann", ann)
    templates.add("bob", bob)
    assert [key for key, score in templates.score(bob_again).items() if score > 0] == ["bob"]
    assert max(templates.score(cy).values()) < 0
    templates.remove("bob")
    assert max(templates.score(bob_again).values()) < 0
