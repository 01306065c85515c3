from dataclasses import fields, replace

import numpy as np
import pytest

from lgei import LgeiError, open_recording
from lgei.core.sensors import Calibration, get_sensor
from lgei.io.velodyne.calibration import read_calibration, write_calibration
from testing.captures import build_packets, save_file


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("ros_VLP16db.yaml", "VLP-16"),
        ("veloview_Puck_Hi-Res.xml", "Puck Hi-Res"),
        ("veloview_HDL-32.xml", "HDL-32E"),
        ("veloview_VLP-32c.xml", "VLP-32C"),
    ],
)
def test_built_in_beams_match_the_published_calibrations(public, name, model):
    expected, actual = read_calibration(public(f"calibration/{name}")), get_sensor(model).beams
    np.testing.assert_allclose(actual.elevation_rad, expected.elevation_rad, atol=2e-5)
    np.testing.assert_allclose(actual.rotation_rad, expected.rotation_rad, atol=2e-5)
    assert actual.range_unit_m == pytest.approx(expected.range_unit_m)


def test_both_formats_of_one_sensor_agree(public):
    xml, yaml = (
        read_calibration(public(f"calibration/ros_64e_s2.1-sztaki.{suffix}"))
        for suffix in ("xml", "yaml")
    )
    for field in fields(Calibration):
        np.testing.assert_allclose(getattr(xml, field.name), getattr(yaml, field.name), atol=1e-6)


@pytest.mark.parametrize("name", ["ros_test_db_without_intensities.xml", "veloview_HDL-64.xml"])
def test_hdl64e_has_64_lasers_when_optional_tags_are_absent(public, name):
    beams = read_calibration(public(f"calibration/{name}"), get_sensor("HDL-64E"))
    assert (len(beams), beams.range_unit_m) == (64, pytest.approx(0.002))


def test_model_supplies_values_that_db_xml_omits(tmp_path):
    lasers = "".join(
        f"<item><px><vertCorrection_>{index}</vertCorrection_></px></item>" for index in range(64)
    )
    path = save_file(tmp_path, f"<DB><points_>{lasers}</points_></DB>".encode(), "db.xml")
    beams = read_calibration(path, get_sensor("VLP-32C"))
    np.testing.assert_allclose(np.degrees(beams.elevation_rad), np.arange(32))
    assert beams.range_unit_m == 0.004


def test_laser_count_must_match_the_sensor(hdl64e_calibration):
    with pytest.raises(LgeiError, match="64 lasers, but the VLP-16 has 16"):
        read_calibration(hdl64e_calibration, get_sensor("VLP-16"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "lacks 'lasers'"),
        ("lasers: [{laser_id: 0}]", "lacks 'vert_correction'"),
        ("lasers: [{vert_correction: -15}]", "radians"),
        ("lasers: [{vert_correction: nan}]", "out of range"),
        ("lasers: [{vert_correction: 0, laser_id: 3}]", "numbered"),
        ("lasers: [{vert_correction: 0}]\ndistance_resolution: 2", "range unit"),
        ("lasers: " + "[" * 900_000, "not a ROS YAML"),
        ("- " * 400_000, "nested too deeply"),
        ("<html><body>", "not a ROS YAML or db.xml"),
        ('<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>', "entities"),
        (" " * 1_000_001, "too large"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_calibration_is_refused(tmp_path, text, reason):
    with pytest.raises(LgeiError, match=f"beams: .*{reason}"):
        read_calibration(save_file(tmp_path, text.encode(), "beams"))


def open_with_beams(directory, packets, beams, **options):
    write_calibration(beams, directory / "beams.yaml")
    path = save_file(directory, packets)
    return open_recording(path, calibration=directory / "beams.yaml", **options)


@pytest.mark.parametrize("models", [("VLP-16", "Puck Hi-Res"), ("HDL-32E", "VLP-32C")])
@pytest.mark.parametrize("order", [1, -1])
def test_another_models_calibration_is_refused(tmp_path, models, order):
    model, other_model = models[::order]
    packets = build_packets(model, 0.3)
    assert open_with_beams(tmp_path, packets, get_sensor(model).beams).sensor == model
    with pytest.raises(LgeiError, match=rf"beams\.yaml: .*of a {other_model}, .* is a {model}"):
        open_with_beams(tmp_path, packets, get_sensor(other_model).beams)


def test_hi_res_calibration_is_accepted_if_named_or_not_contradicted(tmp_path):
    packets, beams = build_packets(), get_sensor("Puck Hi-Res").beams
    assert open_with_beams(tmp_path, packets, beams, sensor="Puck Hi-Res").sensor == "Puck Hi-Res"
    packets["mode"] = packets["product"] = 0  # Old firmware.
    assert open_with_beams(tmp_path, packets, beams).sensor == "Puck Hi-Res"


def test_custom_beams_are_accepted_only_with_the_models_range_unit(tmp_path):
    packets, angles = build_packets("VLP-32C", 0.3), np.radians(np.linspace(-16, 15, 32))
    beams = Calibration.from_angles(angles, range_unit_m=0.004)
    assert open_with_beams(tmp_path, packets, beams).sensor == "VLP-32C"
    with pytest.raises(LgeiError, match=r"range unit is 0\.002 m"):
        open_with_beams(tmp_path, packets, replace(beams, range_unit_m=0.002))


def test_published_calibration_of_another_model_is_refused(public):
    calibration = public("calibration/veloview_HDL-32.xml")
    with pytest.raises(LgeiError, match="calibration of a HDL-32E"):
        open_recording(public("captures/vlp32c_ros2"), calibration=calibration)
