import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from lgei.recognition.gait.embedding import SHIPPED_WEIGHTS_PATH, load_identity_model
from lgei.recognition.gait.features import GaitFeatures
from lgei.recognition.gait.network import apply_network
from lgei.recognition.numpy_inference import save_weights
from lgei.training.gait_dataset import CONDITIONS, simulate_dataset, simulate_windows
from lgei.training.gait_optimizer import OptimizerConfig, compute_batch_log_ratios
from lgei.training.train_gait import GaitTrainingConfig, train_gait_model


def test_the_loss_uses_the_ratio_of_joint_and_independent_normal_densities():
    mean, variance = np.random.default_rng(0).random((2, 3, 4))
    ratios = compute_batch_log_ratios(
        mean.reshape(-1, 1), variance.reshape(-1, 1), np.array([[0.4]]), np
    )
    # Window 0 of subject 1, against windows 1 to 3 of subject 2.
    values, noise = (np.r_[array[1, 0], array[2, 1:]] for array in (mean, variance + 0.2))
    joint = np.full((4, 4), 0.8) + np.diag(noise)
    independent = joint.copy()
    independent[0, 1:] = independent[1:, 0] = 0
    same, different = (multivariate_normal.logpdf(values, cov=c) for c in (joint, independent))
    assert_allclose(ratios[0, 1, 2], same - different)


def test_simulated_subjects_have_the_stature_of_their_latent_and_a_walking_speed():
    rows = [
        row
        for seed in range(15)
        for row in simulate_windows(CONDITIONS[5], np.random.default_rng(seed))
    ]
    statures, speeds, latents = np.array([(w.stature, np.median(w.speed), t[0]) for w, t in rows]).T
    assert np.corrcoef(statures, latents)[0, 1] > 0.7
    assert 1.55 < statures.mean() < 1.8
    assert 0.9 < np.median(speeds) < 1.5


def test_saved_weights_separate_the_subjects_that_they_were_trained_on(tmp_path):
    dataset = simulate_dataset(range(12))
    dataset.conditions[:] = 0  # Every batch then holds all subjects.
    config = GaitTrainingConfig(body_units=64, optimizer=OptimizerConfig(step_count=150))
    save_weights(tmp_path / "new.npz", train_gait_model(dataset, config))
    weights = load_identity_model(tmp_path / "new.npz").weights
    first, second = (
        apply_network(weights, GaitFeatures(*(array[:, i] for array in dataset[:3])))[0]
        for i in (0, 1)
    )
    distances = np.linalg.norm(first[:, None] - second, axis=2)
    assert np.mean(distances.argmin(axis=1) == np.arange(12)) > 0.7
    assert weights.keys() == load_identity_model().weights.keys()
    assert SHIPPED_WEIGHTS_PATH.stat().st_size < 5e6
