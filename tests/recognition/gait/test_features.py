from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from lgei.recognition.gait.features import compute_walking_duration, extract_features
from lgei.recognition.gait.sections import SLICE_COUNT, STATISTICS, measure_sections
from lgei.simulate import Mount, View, draw_people, perform

STATURE_INDEX, STRIDE_FREQUENCY_INDEX = 0, 9


def simulate_walk(standing=0.0, **mount):
    scene = perform(draw_people(1, 3), 6, 3, across=14, standing=standing)
    return scene.actors[0], View(scene, Mount(distance=8, **mount)).tracks()[0]


@pytest.mark.parametrize("mount", [{}, {"rate": 5}, {"rate": 20}, {"height": 3, "tilt": 14}])
def test_stature_and_stride_frequency_match_the_ground_truth(mount):
    actor, track = simulate_walk(**mount)
    person, trajectory = actor.person, actor.trajectory
    stride_count = np.ptp(np.interp([0, 6], trajectory.times, trajectory.phase))
    (features,) = extract_features([track]).global_features
    assert features[STATURE_INDEX] == pytest.approx(person.stature + person.outfit.sole, abs=0.05)
    assert features[STRIDE_FREQUENCY_INDEX] == pytest.approx(stride_count / 6, abs=0.04)


def test_features_ignore_position_and_heading_and_a_mirror_changes_only_the_side():
    _, track = simulate_walk()
    transform = Rotation.from_euler("z", 2).as_matrix() @ np.diag([1, -1, 1])
    origin = np.array([20.0, -7, 3])
    moved = replace(
        track,
        points=(track.points @ transform.T + origin).astype(np.float32),
        feet=track.feet @ transform.T + origin,
        heading=2 - track.heading,
        origin=origin,
    )
    slices, global_features, sides = extract_features([track, moved])
    assert_allclose(*slices, atol=3e-3)
    assert_allclose(*global_features, atol=3e-3)
    assert sides[0] == -sides[1]


def test_the_sections_of_an_elliptical_cylinder_have_its_extents_and_moments():
    angles, heights = np.meshgrid(np.linspace(0, 2 * np.pi, 72, False), np.linspace(0, 1.7, 200))
    points = np.dstack([0.1 * np.cos(angles) + 0.03, 0.2 * np.sin(angles), heights])
    points = points.reshape(-1, 3).astype(np.float32)
    statistics = measure_sections(points, np.array([0, len(points)]), np.zeros(1), 1.7)[2]
    expected = {"x": 0.03, "y": 0, "front": 0.13, "back": 0.07, "left": 0.2, "width_u": 0.4}
    expected |= {"sd_u": 0.2 / np.sqrt(2), "sd_d": 0.1 / np.sqrt(2)}
    for name, value in expected.items():
        assert_allclose(statistics[:, 0, STATISTICS.index(name)], [value] * SLICE_COUNT, atol=1e-4)


def test_swaying_on_the_spot_is_not_walking():
    _, standing = simulate_walk(standing=1)
    assert compute_walking_duration(replace(standing, speed=standing.speed + 0.6)) == 0
    assert compute_walking_duration(simulate_walk()[1]) == pytest.approx(6, abs=0.5)
