import stat
from dataclasses import replace

import numpy as np
import pytest

import lgei
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.simulate import Mount, View, draw_people, perform
from testing.commands import run_command


def simulate_track(person, seed, colours=None, distance=8):
    """`colours` are the intensities of five height bands."""
    track = View(perform([person], 6, seed, standing=0), Mount(distance=distance)).tracks()[0]
    if colours is None:
        return replace(track, intensity=None)
    bands = (track.local[:, 2] / 0.35).astype(int).clip(0, 4)
    noise = np.random.default_rng(seed).normal(0, 3, len(bands))
    return replace(track, intensity=(colours[bands] + noise).astype(np.float32))


def write_dataset(directory, subjects):
    rows = [(f"S{index}", track) for index, tracks in enumerate(subjects) for track in tracks]
    lgei.write_tracks([replace(t, id=i) for i, (_, t) in enumerate(rows, 1)], directory / "all.laz")
    lines = [f"{name},all.laz,train,{i}\n" for i, (name, _) in enumerate(rows, 1)]
    (directory / "data.csv").write_text("subject,recording,role,track\n" + "".join(lines))
    return directory / "data.csv"


@pytest.fixture(scope="module")
def twins():
    """30 subjects of one body and gait, who differ only in the colours of their clothes."""
    (person,) = draw_people(1, 0)
    colours = np.random.default_rng(0).uniform(10, 100, (30, 5))
    return [
        [simulate_track(person, (i, k), row) for k in range(3)] for i, row in enumerate(colours)
    ]


@pytest.fixture(scope="module")
def intensity_result(twins, tmp_path_factory):
    directory = tmp_path_factory.mktemp("twins")
    return lgei.train(write_dataset(directory, twins[:21]), directory / "new.npz", intensity=True)


def test_intensity_separates_new_subjects_whom_geometry_cannot(twins, intensity_result):
    assert intensity_result.before.rank1 < 0.5 < 0.8 < intensity_result.after.rank1
    assert stat.S_IMODE(intensity_result.weights.stat().st_mode) == 0o600
    gallery, probes, _ = zip(*twins[21:], strict=True)
    classifier = OpenSetClassifier(weights=intensity_result.weights).fit(gallery, list("abcdefghi"))
    assert np.mean(classifier.decision_function(probes).argmax(axis=1) == np.arange(9)) > 0.8


def test_a_gallery_without_intensity_follows_a_change_of_weights(intensity_result, tmp_path):
    people = draw_people(3, 1)
    lgei.Gallery(tmp_path / "team").add([(p.name, simulate_track(p, 1)) for p in people])
    classifier = lgei.Gallery(tmp_path / "team", intensity_result.weights).fit_classifier()
    probes = [simulate_track(people[0], 1, colours) for colours in (None, np.arange(5) * 20)]
    without_intensity, with_intensity = classifier.decision_function(probes)
    assert classifier.plda_.templates.mean.shape[1] > lgei.compute_embeddings([]).shape[1]
    assert without_intensity.argmax() == 0
    assert with_intensity == pytest.approx(without_intensity, abs=0.5)


def test_training_that_gains_nothing_says_so_and_keeps_the_shipped_network(tmp_path):
    people = draw_people(9, 2)
    dataset = write_dataset(
        tmp_path, [[simulate_track(p, k, distance=6) for k in (0, 1)] for p in people]
    )
    result = run_command("train", dataset, "-o", tmp_path / "new.npz")
    assert "100.0% before" in result.stdout
    assert "gained nothing" in result.stdout
    track = simulate_track(people[0], 3)
    assert np.array_equal(
        *(lgei.compute_embeddings([track], w) for w in (None, tmp_path / "new.npz"))
    )
    assert load_identity_model(tmp_path / "new.npz").threshold >= load_identity_model().threshold
    with pytest.raises(lgei.LgeiError, match="0% of its training windows have intensity"):
        lgei.train(dataset, tmp_path / "other.npz", intensity=True)
    assert not (tmp_path / "other.npz").exists()


def test_too_few_subjects_and_a_wrong_output_name_are_refused(twins, tmp_path):
    dataset = write_dataset(tmp_path, twins[:4])
    with pytest.raises(lgei.LgeiError, match=r"data\.csv.*has 4 usable subjects"):
        lgei.train(dataset, tmp_path / "new.npz")
    with pytest.raises(lgei.LgeiError, match=r"not the name of an \.npz file"):
        lgei.train(dataset, dataset)
