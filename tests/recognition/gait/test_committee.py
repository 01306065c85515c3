from dataclasses import replace

import numpy as np
import pytest

from lgei.core.errors import LgeiError
from lgei.recognition.gait.committee import Committee, build_gait_cnn
from lgei.simulate import Mount, View, draw_people, perform


def simulate_windows(seed):
    tracks = View(perform(draw_people(3, 1000), 30, seed), Mount("HDL-64E", 8, 1.8)).tracks()
    pairs = [(t[start : start + 60], f"P{t.id}") for t in tracks for start in range(0, 240, 8)]
    return [list(part) for part in zip(*pairs, strict=True)]


@pytest.fixture(scope="module")
def committee():
    return Committee().fit(*simulate_windows(1000))


def test_the_cnn_has_the_layers_of_fig_4():
    weights = 5 * (3 * 3 + 1) + 9 * (7 * 7 * 5 + 1) + 98 * (3 * 1 * 9 + 1) + 4 * (98 + 1)
    assert build_gait_cnn((20, 15, 1), 4).count_params() == weights


def test_subjects_are_identified_on_another_walk(committee):
    windows, labels = simulate_windows(1001)
    assert np.mean(committee.predict(windows) == labels) > 0.8


def test_the_committee_takes_the_larger_output_of_its_members(committee):
    gallery, probes = simulate_windows(1000), simulate_windows(1001)[0]
    alone = [Committee(members=(name,)).fit(*gallery) for name in ("cnn", "mlp")]
    outputs = [member.decision_function(probes) for member in alone]
    assert np.allclose(committee.decision_function(probes), np.maximum(*outputs), atol=1e-5)


def test_fully_occluded_window_is_rejected(committee):
    occluded = replace(simulate_windows(1001)[0][0], partial=np.ones(60, bool))
    assert committee.predict([occluded]).tolist() == [""]
    assert committee.predict([]).tolist() == []


def test_gallery_of_one_subject_is_refused():
    windows, labels = simulate_windows(1000)
    with pytest.raises(LgeiError, match="two or more people"):
        Committee().fit(windows[:10], labels[:10])
