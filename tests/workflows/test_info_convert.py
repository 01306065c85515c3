"""`lgei info` and `lgei convert`."""

import json
import warnings

import numpy as np
import pytest
from typer.testing import CliRunner

import lgei
from lgei.cli.app import app
from testing.captures import build_packets, save_file


def test_info_as_json(tmp_path):
    packets = np.delete(build_packets(revolutions=4, rate_hz=20, dual=True), [30, 31])
    with pytest.warns(lgei.LgeiWarning):
        result = CliRunner().invoke(app, ["info", str(save_file(tmp_path, packets)), "--json"])
    assert json.loads(result.stdout) == {
        "sensor": "VLP-16",
        "model": "VLP-16",
        "return_mode": "dual",
        "frames": 5,
        "points": 288 * len(packets),
        "rate_hz": 20,
        "seconds": pytest.approx(0.2, abs=0.002),
        "lost_packets": 2,
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("captures/vlp16_veloview/capture.pcap", {"sensor": "VLP-16", "points": 87_529}),
        ("captures/hdl64e_s1/capture.pcap", {"model": "HDL-64E S1", "points": 104_661}),
        ("captures/vlp16_says_hdl32.pcap", {"sensor": "VLP-16", "points": 700_400}),
        ("captures/hdl32e_moving.pcap", {"sensor": "HDL-32E", "points": 872_800}),
        ("captures/vlp16_gps.pcap", {"points": 73_486, "lost_packets": 0}),
        ("captures/vlp16_dual_lossy.payloads", {"rate_hz": 5, "lost_packets": 455}),
        ("captures/vlp16_dual_ros2", {"sensor": "VLP-16", "return_mode": "dual"}),
        ("captures/vlp32c_ros2", {"sensor": "VLP-32C", "lost_packets": 0}),
        (
            "people/vlp16_jumping_jacks.pcap",
            {"frames": 40, "return_mode": "dual", "lost_packets": 0},
        ),
        ("people/vlp16_labelled", {"frames": 114}),
        ("people/xt32_two_walkers", {"frames": 200, "sensor": None}),
    ],
)
def test_info_on_real_recordings(public, name, expected):
    calibration = public("captures/hdl64e_s1/db.xml") if "hdl64e" in name else None
    with warnings.catch_warnings(action="ignore"):
        summary = lgei.info(public(name), calibration=calibration)
    assert {key: summary[key] for key in expected} == expected


def test_a_capture_of_positions_is_refused(public):
    with pytest.raises(lgei.LgeiError, match="position packets but no data"):
        lgei.info(public("captures/position_only.pcap"))


@pytest.mark.parametrize("format", ["laz", "las", "pcd"])
def test_converted_frames_read_back_with_their_times(tmp_path, format):
    packets = build_packets(revolutions=4, rate_hz=20, start_deg=0)
    packets["blocks"]["returns"]["range"][:40] = 0  # The first frame is empty.
    path, output = save_file(tmp_path, packets), tmp_path / "new" / "frames"
    result = CliRunner().invoke(app, ["convert", str(path), "-o", str(output), "--format", format])
    assert result.exit_code == 0
    assert [file.suffix for file in output.iterdir()] == [f".{format}"] * 4
    converted = lgei.open_recording(output)
    assert converted.rate_hz == pytest.approx(20, rel=0.01)
    with warnings.catch_warnings(action="error"):
        for converted_frame, frame in zip(converted, lgei.open_recording(path), strict=True):
            np.testing.assert_allclose(converted_frame.xyz, frame.xyz, atol=0.00051)
            np.testing.assert_array_equal(converted_frame.intensity, frame.intensity)
            np.testing.assert_array_equal(converted_frame.ring, frame.ring)


def test_convert_can_be_repeated_but_never_mixes_two_recordings(tmp_path):
    output = tmp_path / "frames"
    for _ in range(2):
        written = lgei.convert(save_file(tmp_path, build_packets()), output)
    before, same_times = [path.read_bytes() for path in written], build_packets()
    same_times["blocks"]["returns"]["range"] += 1
    for other in (build_packets(revolutions=1), same_times):
        with pytest.raises(lgei.LgeiError, match="other frames"):
            lgei.convert(save_file(tmp_path, other), output)
    assert [path.read_bytes() for path in sorted(output.iterdir())] == before
