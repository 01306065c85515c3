from dataclasses import replace

import numpy as np
import pytest

from lgei.core.sensors import get_sensor
from lgei.io.velodyne.calibration import write_calibration


@pytest.fixture(scope="session")
def hdl64e_calibration(tmp_path_factory):
    """An HDL-64E's calibration, with every correction as large as a real one's."""
    rng = np.random.default_rng(1)
    distance = rng.uniform(1.0, 1.5, 64)
    beams = replace(
        get_sensor("HDL-64E").beams,
        rotation_rad=rng.uniform(-0.15, 0.15, 64),
        distance_m=distance,
        distance_x_m=distance + rng.uniform(0.01, 0.06, 64),
        distance_y_m=distance + rng.uniform(0.01, 0.06, 64),
        vertical_m=rng.uniform(0.1, 0.2, 64),
        horizontal_m=np.tile([0.026, -0.026], 32),
    )
    path = tmp_path_factory.mktemp("calibration") / "crooked.yaml"
    write_calibration(beams, path)
    return path
