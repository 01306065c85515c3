import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import lgei
from lgei.images.lgei import compute_lgei
from lgei.images.silhouettes import SilhouetteConfig


@pytest.fixture(scope="module")
def walkers(public):
    return lgei.track(public("people/xt32_two_walkers")).tracks


def test_two_walkers_are_two_complete_tracks(walkers):
    assert [len(track) >= 180 for track in walkers] == [True, True]
    for track in walkers:
        assert track.feet[:, 2] == pytest.approx(-3.1, abs=0.05)


def test_a_real_walkers_lgei_has_a_head_a_steady_trunk_and_swinging_legs(walkers):
    walker = max(walkers, key=lambda track: track.speed.sum())
    image = compute_lgei(walker[65:125])
    left, right, _, top = SilhouetteConfig().extent
    heights = np.linspace(top, 0, len(image))

    def measure_width(low, high, threshold):
        rows = image[(heights > low) & (heights < high)]
        return (rows > threshold).mean() * (right - left)

    assert measure_width(2.0, 2.2, 0.05) == 0
    assert 0.1 < measure_width(1.6, 1.75, 0.5) < measure_width(0.8, 1.4, 0.5) < 0.55
    assert (
        measure_width(0.1, 0.3, 0.1)
        > 1.3 * measure_width(1.1, 1.4, 0.1)
        > measure_width(0.1, 0.3, 0.8)
    )


def test_jumping_jacks_are_one_person(public):
    (track,) = lgei.track(public("people/vlp16_jumping_jacks.pcap")).tracks
    assert len(track) >= 30


@pytest.mark.parametrize("name", ["xt32_two_walkers", "vlp16_labelled/frames"])
def test_no_frame_of_a_real_person_includes_the_background_above_them(public, name):
    assert lgei.track(public(f"people/{name}")).table()["height"].max() < 2


def test_a_sensor_on_a_vehicle_is_refused(public, tmp_path):
    with pytest.raises(lgei.LgeiError, match="sensor is moving"):
        lgei.track(public("captures/hdl32e_moving.pcap"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("ignore::lgei.LgeiWarning")
@pytest.mark.parametrize("name", ["vlp16_says_hdl32.pcap", "vlp16_dual_lossy.payloads"])
def test_partial_scans_and_lost_packets_give_no_false_track(public, name):
    assert lgei.track(public(f"captures/{name}")).tracks == []


def test_detections_match_the_publishers_boxes_within_8_m(public):
    directory = public("people/vlp16_labelled")
    detections = lgei.track(directory / "frames").detections
    detections = detections[np.hypot(detections.x, detections.y) < 8]
    matched = labelled = 0
    for frame, path in enumerate(sorted((directory / "labels").iterdir())):
        boxes = json.loads(path.read_text())["bounding boxes"]
        centres = [box["center"] for box in boxes if box["object_id"] == "pedestrian"]
        expected = np.array([complex(c["x"], c["y"]) for c in centres])
        expected = expected[np.abs(expected) < 8]
        detected = detections[detections.frame == frame]
        near = np.abs(expected[:, None] - (detected.x + 1j * detected.y).to_numpy()) <= 0.5
        matched += near[linear_sum_assignment(near, maximize=True)].sum()
        labelled += len(expected)
    assert matched / labelled >= 0.97
    assert 2 * matched / (labelled + len(detections)) >= 0.90
