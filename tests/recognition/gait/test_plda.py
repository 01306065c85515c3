from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from lgei.recognition.gait.embedding import UNOBSERVED_VARIANCE, Embeddings, stack_embeddings
from lgei.recognition.gait.plda import PRIOR_SCALE, SIMILAR_IMPOSTOR_PRIOR, PldaModel

DIMENSION_COUNT = 32
NO_DRIFT, IDENTITY = np.zeros((2, DIMENSION_COUNT)), np.eye(DIMENSION_COUNT)


def draw_windows(rng, centre, count=8, error_sd=0.3):
    shape = (count, DIMENSION_COUNT)
    return Embeddings(rng.normal(centre, error_sd, shape), np.full(shape, 0.3**2))


def draw_subjects(rng, count, sd=1, mean=0, **options):
    centres = rng.normal(mean, sd, (count, DIMENSION_COUNT))
    return [draw_windows(rng, centre, **options) for centre in centres]


def fit_model(subjects, **options):
    return PldaModel.fit([[windows] for windows in subjects], [1] * len(subjects), **options)


def test_the_ratio_is_that_of_normal_densities_with_full_covariances():
    rng = np.random.default_rng(0)
    within, between = (np.cov(rng.normal(size=(DIMENSION_COUNT, 64))) for _ in range(2))
    means = rng.normal(size=(5, DIMENSION_COUNT))
    templates = Embeddings(means, np.full(means.shape, 0.1))
    probes = Embeddings(rng.normal(means[:3], 0.5), np.full(means[:3].shape, 0.4))
    model = PldaModel(templates, NO_DRIFT[0], within, between, IDENTITY.sum(0), [slice(None)])
    gain = between @ np.linalg.inv(between + 0.1 * within)
    differences = probes.mean[:, None] - means @ gain.T
    genuine = multivariate_normal.pdf(differences, cov=0.4 * within + between - gain @ between)
    anyone = multivariate_normal.pdf(probes.mean, cov=0.4 * within + between)[:, None]
    similar = multivariate_normal.pdf(differences, cov=0.4 * within + between + gain @ between)
    expected = genuine / ((1 - SIMILAR_IMPOSTOR_PRIOR) * anyone + SIMILAR_IMPOSTOR_PRIOR * similar)
    assert_allclose(model.compute_log_ratios(probes, NO_DRIFT), np.log(expected))


def test_a_large_gallery_determines_the_covariances_and_one_window_does_not():
    rng = np.random.default_rng(1)
    large = fit_model(draw_subjects(rng, 3000, 0.5, error_sd=0.6))
    single = fit_model([draw_windows(rng, 5, count=1)])
    assert_allclose(large.within, 4 * IDENTITY, atol=0.15)
    assert_allclose(large.between, (0.25 + 0.36 / 8) * IDENTITY, atol=0.04)
    assert_allclose([single.within, single.between], [IDENTITY, PRIOR_SCALE * IDENTITY], atol=1e-9)


def test_unobserved_windows_do_not_change_the_within_subject_covariance():
    observed = draw_windows(np.random.default_rng(2), 0)
    unobserved = Embeddings(0 * IDENTITY, UNOBSERVED_VARIANCE + 0 * IDENTITY)
    both = stack_embeddings([observed, unobserved])
    assert_allclose(fit_model([both]).within, fit_model([observed]).within, atol=1e-3)


def test_a_resemblance_counts_for_less_among_similar_subjects():
    rng = np.random.default_rng(3)
    model = fit_model(draw_subjects(rng, 1000, 0.3))
    impostors = stack_embeddings([draw_windows(rng, c, 1) for c in rng.normal(0, 0.3, (50, 32))])
    adapted, assumed = (
        np.exp(each.compute_log_ratios(impostors, NO_DRIFT)) > 100
        for each in (model, replace(model, between=IDENTITY))
    )
    assert adapted.mean() < 0.01 < assumed.mean()  # Markov's inequality.


def test_two_subjects_do_not_match_because_both_differ_from_the_gallery():
    rng = np.random.default_rng(4)
    child, *others = rng.normal(6, 1, (50, DIMENSION_COUNT))
    probes = stack_embeddings([draw_windows(rng, centre, 1) for centre in (child, *others)])
    model = fit_model([draw_windows(rng, child), *draw_subjects(rng, 40)])
    ratios = model.compute_log_ratios(probes, NO_DRIFT)[:, 0]
    assert ratios[1:].max() < 0 < ratios[0]


def test_a_block_that_the_probes_lack_does_not_affect_the_scores():
    subjects = draw_subjects(np.random.default_rng(5), 20)
    probes = Embeddings(*(array[::8] for array in stack_embeddings(subjects)))
    probes = Embeddings(probes.mean, np.where(np.arange(32) < 16, 0.09, np.full((20, 32), 1e6)))
    model = fit_model(subjects, blocks=[slice(16), slice(16, 32)])
    shuffled = probes._replace(mean=np.hstack([probes.mean[:, :16], probes.mean[::-1, 16:]]))
    ratios = model.compute_log_ratios(probes, NO_DRIFT)
    assert list(ratios.argmax(axis=1)) == list(range(20))
    assert_allclose(model.compute_log_ratios(shuffled, NO_DRIFT), ratios, atol=0.01)
