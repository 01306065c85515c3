"""Points, against velodyne-decoder, VeloView and plain geometry."""

import warnings
from zipfile import ZipFile

import numpy as np
import pytest
import velodyne_decoder as vd
from scipy.spatial import KDTree

from lgei import open_recording
from lgei.core.sensors import get_sensor
from lgei.core.spherical_grid import COLUMN_COUNT, compute_cell_index
from lgei.io.pcap.writer import write_pcap
from lgei.io.read_errors import ReadErrorCounts
from lgei.io.velodyne.calibration import write_calibration
from testing.captures import MODELS, build_packets, read_all_points, save_file

ORACLE_MODELS = dict(
    zip(MODELS, ("VLP16", "PuckHiRes", "HDL32E", "VLP32C", "HDL64E_S2", "HDL64E_S3"), strict=True)
)


def decode_with_oracle(path, model, calibration=None):
    model = getattr(vd.Model, ORACLE_MODELS[model])
    beams = (
        vd.Calibration.read(str(calibration))
        if calibration
        else vd.Calibration.default_calibs[model]
    )
    config = vd.Config(model=model, calibration=beams, min_range=0, max_range=1000)
    return np.concatenate([points for _, points in vd.read_pcap(str(path), config)])


def match_points_within_20_m(actual, expected):
    """Return the expected points within 20 m, and each one's nearest distance and index."""
    expected = expected[np.linalg.norm(expected[:, :3], axis=1) < 20]
    return expected, *KDTree(actual, balanced_tree=False).query(expected[:, :3])


@pytest.mark.parametrize(
    ("model", "rate_hz", "dual"),
    [
        (model, rate_hz, dual)
        for model in MODELS
        for rate_hz, dual in [(5, False), (20, False), (10, True)]
        # The oracle takes an HDL-64E's timing from its series, and not from its return mode.
        if "64" not in model or dual == model.endswith("S3")
    ],
)
def test_every_model_agrees_with_velodyne_decoder(
    tmp_path, hdl64e_calibration, model, rate_hz, dual
):
    calibration = hdl64e_calibration if "64" in model else None
    path = tmp_path / "capture.pcap"
    write_pcap([build_packets(model, 0.3, rate_hz, dual, start_deg=300)], path)
    recording = open_recording(path, calibration=calibration)
    assert (recording.config.sensor.name, recording.config.return_mode == "dual") == (model, dual)
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.002)

    frames, expected = list(recording), decode_with_oracle(path, model, calibration)
    actual = np.concatenate([frame.xyz for frame in frames])
    assert len(actual) == len(expected)
    expected, distance, nearest = match_points_within_20_m(actual, expected)
    assert distance.max() < 0.005
    for field, column in (("ring", vd.PointField.ring), ("intensity", vd.PointField.intensity)):
        if field == "ring" or not calibration:  # It rescales an HDL-64E's intensity.
            values = np.concatenate([getattr(frame, field) for frame in frames])
            assert np.mean(values[nearest] == expected[:, int(column)]) > 0.99


@pytest.mark.parametrize("name", ["ros_64e_s2.1-sztaki.yaml", "ros_64e_s3-xiesc.yaml"])
def test_real_hdl64e_calibrations_agree_with_velodyne_decoder(tmp_path, public, name):
    calibration, model = public(f"calibration/{name}"), "HDL-64E S2"
    packets = build_packets(model, 0.3)
    packets["blocks"]["returns"]["range"] *= 3
    path = save_file(tmp_path, packets)
    actual = read_all_points(path, calibration=calibration)
    assert (
        match_points_within_20_m(actual, decode_with_oracle(path, model, calibration))[1].max()
        < 0.005
    )


@pytest.mark.parametrize(
    ("name", "model"),
    [("vlp16_gps.pcap", "VLP-16"), ("hdl32e_moving.pcap", "HDL-32E")],
)
def test_real_captures_agree_with_velodyne_decoder(public, name, model):
    path = public(f"captures/{name}")
    actual, expected = read_all_points(path), decode_with_oracle(path, model)
    assert len(actual) == len(expected)
    assert match_points_within_20_m(actual, expected[::7])[1].max() < 0.005


@pytest.mark.filterwarnings("ignore:.*lost packets")
@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("captures/vlp16_dual_lossy.payloads", "VLP-16"),
        ("captures/vlp16_dual_ros2", "VLP-16"),
        ("captures/vlp32c_ros2", "VLP-32C"),
        ("captures/vlp16_says_hdl32.pcap", "VLP-16"),
        ("people/vlp16_jumping_jacks.pcap", "VLP-16"),
    ],
)
def test_real_bags_sectors_and_dual_returns_agree_with_velodyne_decoder(
    tmp_path, public, name, model
):
    """The oracle gets the packets as a pcap file, without those that contain a sector jump."""
    recording = open_recording(public(name))
    raw_packets = np.concatenate(
        [batch.packets for batch in recording._source.read(ReadErrorCounts())]
    )
    azimuths = raw_packets["blocks"]["azimuth"].astype(int)
    raw_packets["product"] = MODELS[model][2]
    path = save_file(tmp_path, raw_packets[(azimuths[:, -1] - azimuths[:, 0]) % 36000 < 1000])
    actual = np.concatenate([frame.xyz for frame in recording])
    assert match_points_within_20_m(actual, decode_with_oracle(path, model)[::7])[1].max() < 0.005


@pytest.mark.parametrize(
    ("name", "calibration"), [("vlp16_veloview", "VLP-16.xml"), ("hdl64e_s1", "db.xml")]
)
def test_points_match_veloview_exports(tmp_path, public, name, calibration):
    directory = public(f"captures/{name}")
    ZipFile(directory / "veloview_frame1.zip").extractall(tmp_path)
    right, forward, up = read_all_points(tmp_path).T
    with warnings.catch_warnings(action="ignore"):
        frame = list(
            open_recording(directory / "capture.pcap", calibration=directory / calibration)
        )[1]
    distance, _ = KDTree(frame.xyz).query(np.stack([forward, -right, up], axis=1))
    assert np.median(distance) < 0.002
    assert len(frame.xyz) == pytest.approx(len(up), rel=0.01)


@pytest.mark.parametrize(("dual", "delay_us"), [(False, 6 * 7 + 3.66), (True, 7.2 * 7 + 3.7)])
@pytest.mark.parametrize("series", ["S2", "S3"])
def test_hdl64e_firing_times_follow_the_return_mode(tmp_path, series, dual, delay_us):
    write_calibration(get_sensor("HDL-64E").beams, tmp_path / "beams.yaml")
    packets = build_packets("HDL-64E S3" if dual else "HDL-64E S2", 0.2, 20, dual, start_deg=0)
    packets["blocks"]["returns"]["range"] = 0
    packets["blocks"]["returns"]["range"][0, 0, 31] = 20_000
    options = {"sensor": f"HDL-64E {series}", "calibration": tmp_path / "beams.yaml"}
    ((x, y, _),) = read_all_points(save_file(tmp_path, packets), **options)
    assert np.degrees(np.arctan2(-y, x)) == pytest.approx(20 * 360e-6 * delay_us, abs=0.005)


def test_axes_are_forward_left_and_up(tmp_path):
    packets = build_packets(
        revolutions=0.1, start_deg=90
    )  # A quarter turn clockwise is to the right.
    packets["blocks"]["returns"]["range"] = 0
    packets["blocks"]["returns"]["range"][0, 0, 0] = 5000
    (frame,) = open_recording(save_file(tmp_path, packets))
    elevation_rad = np.radians(15)
    expected = [
        0,
        -10 * np.cos(elevation_rad),
        -10 * np.sin(elevation_rad) + 0.04191 * np.tan(elevation_rad),
    ]
    np.testing.assert_allclose(frame.xyz, [expected], atol=1e-4)
    assert frame.ring.tolist() == [0]


@pytest.mark.parametrize(
    ("model", "dual"), [("VLP-16", True), ("VLP-32C", False), ("HDL-64E S2", True)]
)
def test_polar_gives_each_points_direction_and_range(tmp_path, hdl64e_calibration, model, dual):
    packets = build_packets(model, 1.2, dual=dual, start_deg=340)
    packets["blocks"]["returns"]["range"] *= 16  # Far away, where a beam's offset is a small angle.
    packets["blocks"]["returns"]["range"][packets["blocks"]["returns"]["range"] < 32000] = 0
    path = save_file(tmp_path, packets)
    frame = list(open_recording(path, calibration=hdl64e_calibration if "64" in model else None))[1]
    cells, ranges = frame.polar()
    return_indices = np.flatnonzero(ranges)
    np.testing.assert_array_equal(frame.points(return_indices[::5]), frame.xyz[::5])
    np.testing.assert_array_equal(frame.get_intensity(return_indices[::5]), frame.intensity[::5])
    np.testing.assert_allclose(ranges[return_indices], np.linalg.norm(frame.xyz, axis=1), atol=0.1)
    (row, column), (true_row, true_column) = (
        divmod(c, COLUMN_COUNT) for c in (cells[return_indices], compute_cell_index(frame.xyz))
    )
    assert np.abs(row - true_row).max() <= 1
    assert np.abs((column - true_column + 1) % COLUMN_COUNT - 1).max() <= 1
    assert np.mean(column == true_column) > 0.9
    with pytest.raises(IndexError):
        frame.points(np.array([len(ranges)]))
