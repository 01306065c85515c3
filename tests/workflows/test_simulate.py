from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import velodyne_decoder
from scipy.spatial import KDTree
from typer.testing import CliRunner

from lgei.cli.app import app
from lgei.core.errors import LgeiError
from lgei.io.open_recording import open_recording
from lgei.simulate import Mount, View, read_scenario
from lgei.workflows.simulate import simulate_recording


@pytest.mark.parametrize("sensor", ["VLP-16", "HDL-64E", "HDL-32E", "VLP-32C", "Puck Hi-Res"])
def test_velodyne_decoder_reads_back_the_same_points(tmp_path, sensor):
    simulate_recording(tmp_path, sensor=sensor, seconds=0.3)
    beams = velodyne_decoder.Calibration.read(str(tmp_path / "calibration.yaml"))
    model = velodyne_decoder.Model.HDL64E_S2 if sensor == "HDL-64E" else None
    config = velodyne_decoder.Config(model=model, calibration=beams)
    scans = velodyne_decoder.read_pcap(str(tmp_path / "capture.pcap"), config)
    reference_points = np.concatenate([points[:, :3] for _, points in scans])

    view = View(replace(read_scenario(), seconds=0.3).simulate_scene(0), Mount(sensor))
    decoded_points = np.concatenate([frame.xyz for frame in view.recording()])
    people = np.concatenate([track.points for track in view.tracks()])
    assert len(reference_points) == len(decoded_points)
    assert KDTree(reference_points).query(decoded_points)[0].max() < 0.005
    assert KDTree(reference_points).query(people)[0].max() < 0.005


def test_the_command_writes_one_persons_walk_with_its_truth(tmp_path):
    arguments = ["simulate", "-o", str(tmp_path), "--only", "p2", "--seconds", "1", "--rate", "20"]
    assert "20 frames of P2" in CliRunner().invoke(app, arguments).output
    truth = pd.read_csv(tmp_path / "truth.csv")
    assert truth["frame"].tolist() == list(range(20))
    assert truth["points"].min() > 10


@pytest.mark.parametrize(
    "arguments", [{"only": "P9"}, {"seed": -1}, {"distance": 0}, {"sensor": "HDL-64E S1"}]
)
def test_invalid_arguments_create_no_output(tmp_path, arguments):
    with pytest.raises(LgeiError):
        simulate_recording(tmp_path / "out", seconds=1, **arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("names", [["capture.pcap"], ["calibration.yaml", "truth.csv"]])
def test_a_users_own_files_are_never_replaced(tmp_path, names):
    for name in names:
        (tmp_path / name).write_text("frame,time,person,x,y")
    with pytest.raises(LgeiError, match=names[0]):
        simulate_recording(tmp_path, seconds=0.2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["frame,time,person,x,y"] * len(
        names
    )


def test_an_earlier_simulation_is_replaced(tmp_path):
    for seconds in (0.2, 0.3):
        simulate_recording(tmp_path, seconds=seconds)
    assert pd.read_csv(tmp_path / "truth.csv")["frame"].max() == 2


def test_a_scan_pattern_is_written_as_point_files_that_replace_earlier_ones(tmp_path):
    for seconds in (0.4, 0.2):
        simulate_recording(tmp_path, sensor="mid360", seconds=seconds, rate=20)
    recording = open_recording(tmp_path / "point_frames")
    assert (len(list(recording)), recording.rate_hz) == (4, pytest.approx(20))
    with pytest.raises(LgeiError, match="another type of sensor"):
        simulate_recording(tmp_path, seconds=0.2)
