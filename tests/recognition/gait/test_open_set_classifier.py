from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import lgei
from lgei.recognition.gait.embedding import SHIPPED_WEIGHTS_PATH, load_identity_model, split_track
from lgei.recognition.gait.open_set_classifier import (
    UNKNOWN_PRIOR_COUNT,
    OpenSetClassifier,
    compute_log_odds,
)
from lgei.recognition.numpy_inference import WEIGHTS_DIRECTORY
from lgei.simulate import UNLIKE, Mount, View, draw_people, perform

SUBJECTS = draw_people(24, 5)
NAMES = np.array([subject.name for subject in SUBJECTS])


def simulate_tracks(subjects, seconds, seed, **mount):
    scenes = (perform([subject], seconds, (seed, i)) for i, subject in enumerate(subjects))
    return [View(scene, Mount(**mount)).perfect_tracks()[0] for scene in scenes]


@pytest.fixture(scope="module")
def gallery_tracks():
    return simulate_tracks(SUBJECTS, 45, 0)


@pytest.fixture(scope="module")
def classifier(gallery_tracks):
    return OpenSetClassifier().fit(gallery_tracks, NAMES)


@pytest.mark.parametrize(
    "mount", [{}, {"rate": 5}, {"rate": 20}, {"sensor": "HDL-32E", "height": 2.6, "tilt": 12}]
)
def test_enrolled_subjects_are_identified_on_any_sensor(classifier, mount):
    predictions = classifier.predict(simulate_tracks(SUBJECTS, 6, 1, **mount))
    assert np.mean(predictions == NAMES) >= 0.8
    assert all((predictions == NAMES) | (predictions == ""))


@pytest.mark.parametrize("distance", [6, 12, 25])
def test_unknown_subjects_are_rejected(classifier, distance):
    impostors = draw_people(30, 6) + draw_people(30, 7, UNLIKE)
    tracks = simulate_tracks(impostors, 12, 2, distance=distance)
    predictions = classifier.predict([window for track in tracks for window in split_track(track)])
    assert np.mean(predictions != "") <= 0.03


def test_pair_scores_and_cosine_similarity_rank_the_subjects_own_track_first(
    classifier, gallery_tracks
):
    probes = simulate_tracks(SUBJECTS, 6, 1)
    gallery, embeddings = map(lgei.compute_embeddings, (gallery_tracks, probes))
    similarities = embeddings @ gallery.T / np.linalg.norm(gallery, axis=1)
    for scores in (classifier.score_pairs(probes), similarities):
        assert np.mean(scores.argmax(axis=1) == np.arange(len(SUBJECTS))) > 0.9
    assert lgei.compute_embeddings([]).shape == (0, gallery.shape[1])


def test_distant_and_short_windows_have_a_larger_variance():
    (near,) = simulate_tracks(SUBJECTS[:1], 24, 3)
    (far,) = simulate_tracks(SUBJECTS[:1], 6, 3, distance=16)
    embeddings = load_identity_model().embed_tracks([near, near[:60], near[:15], far])
    whole, window, short, distant = embeddings.variance.mean(axis=1)
    assert whole < window < min(short, distant)


def test_frames_without_points_carry_no_evidence(classifier):
    (track,) = simulate_tracks(SUBJECTS[:1], 12, 4)
    offsets = track.offsets.clip(max=track.offsets[60])
    occluded = replace(track, offsets=offsets, points=track.points[: offsets[-1]])
    half, first, empty = classifier.decision_function([occluded, track[:60], occluded[60:]])
    assert half.argmax() == first.argmax() == 0
    assert_allclose(empty, empty[0], atol=0.01)
    assert list(classifier.predict([occluded[60:], track[:1]])) == ["", ""]
    assert classifier.decision_function([]).shape == (0, len(SUBJECTS))


def test_enrolling_the_same_frames_again_adds_no_confidence():
    (track,) = simulate_tracks(SUBJECTS[:1], 6, 5)
    once, often = (OpenSetClassifier().fit([track] * n, ["a"] * n) for n in (1, 9))
    assert_allclose(often.decision_function([track]), once.decision_function([track]), atol=1e-3)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-200, 200)))
def test_odds_are_against_every_other_subject_and_unknown(ratios):
    unknown = np.log(ratios.shape[1] + UNKNOWN_PRIOR_COUNT)
    for row, odds in zip(ratios, compute_log_odds(ratios), strict=True):
        competing = [logsumexp([unknown, *np.delete(row, i)]) for i in range(len(row))]
        assert_allclose(odds, row - competing, atol=1e-9)


def test_a_file_that_is_not_an_identity_model_is_refused_by_name(tmp_path):
    weights = dict(np.load(SHIPPED_WEIGHTS_PATH))
    (tmp_path / "truncated.npz").write_bytes(SHIPPED_WEIGHTS_PATH.read_bytes()[:5000])
    np.savez(tmp_path / "shape.npz", **weights | {"slice_mean": np.zeros(3)})
    np.savez(tmp_path / "nan.npz", **weights | {"threshold": np.nan})
    np.savez(tmp_path / "pickle.npz", **weights | {"drift": np.array([{}])})
    for path in (
        *tmp_path.iterdir(),
        tmp_path / "missing.npz",
        WEIGHTS_DIRECTORY / "activities.npz",
    ):
        with pytest.raises(lgei.LgeiError, match=path.name):
            load_identity_model(path)
