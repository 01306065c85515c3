from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lgei.recognition.activity.basis_point_set import (
    BASIS_POINTS,
    BASIS_RADIUS_M,
    encode_postures,
    mirror_postures,
    sample_frames,
)
from tests.recognition.activity.sphere_figure import simulate_gesture


def test_a_feature_encodes_the_distance_to_the_nearest_point():
    cloud = np.float32([[0.1, 0.2, 0.5], [-0.1, -0.2, 0.5], [0.3, -0.1, 1.5], [-0.3, 0.1, 1.5]])
    track = replace(simulate_gesture("stand", duration_s=0.1), offsets=np.array([0, 4]))
    postures = encode_postures(track, cloud + np.float32([0.4, -0.3, 0]))
    distances_m = np.linalg.norm(BASIS_POINTS[:, None] - cloud, axis=-1).min(axis=1)
    expected = 255 * (1 - distances_m / BASIS_RADIUS_M).clip(0)
    assert postures[0, : len(expected)] == pytest.approx(expected, abs=0.6)
    mirrored = encode_postures(track, cloud * np.float32([1, -1, 1]))
    assert_array_equal(mirror_postures(postures), mirrored)


@pytest.mark.parametrize(
    ("times_s", "expected_indices", "expected_unobserved"),
    [
        ([7.0, 7.2, 7.4], [0, 0, 1, 1, 2, 2], []),
        (np.arange(8) / 20, [0, 2, 4, 6], []),
        ([0, 0.1, 0.2, 0.9, 1.0], [0, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4], [5, 6]),
    ],
)
def test_each_sample_takes_the_nearest_frame(times_s, expected_indices, expected_unobserved):
    indices, is_observed = sample_frames(np.array(times_s))
    assert_array_equal(indices, expected_indices)
    assert_array_equal(np.flatnonzero(~is_observed), expected_unobserved)
