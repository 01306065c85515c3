import pandas as pd
import pytest
from typer.testing import CliRunner

from lgei.cli.app import app
from lgei.core.errors import LgeiError
from lgei.core.sensors import get_sensor
from lgei.evaluation.placement import PlacementProtocol, evaluate_placement
from lgei.io.velodyne.calibration import write_calibration
from lgei.simulate import Mount
from lgei.workflows.plan import plan, sweep_placements


def test_custom_calibration_gives_a_table_and_a_report(tmp_path):
    beams, out = tmp_path / "<b>own.yaml", tmp_path / "out"
    write_calibration(get_sensor("Puck Hi-Res").beams, beams)
    sweep = "--distance 6 --height 1.1 --height 6 --tilt 0 --people 2 --casts 2 --target 0.5"
    arguments = ["plan", "-o", str(out), "--calibration", str(beams), *sweep.split()]
    assert "1.1 m high" in CliRunner().invoke(app, arguments, catch_exceptions=False).output

    table = pd.read_csv(out / "plan.csv").set_index("mount_height")
    assert {"sensor", "distance", "tilt", "accuracy", "low", "high"} <= set(table)
    assert table.loc[1.1, "low"] <= table.loc[1.1, "accuracy"] <= table.loc[1.1, "high"]
    assert table["tracked"].notna().tolist() == [True, False]
    assert table.loc[6, "accuracy"] == 0  # Its lowest beam is still 4 m up at the far rim.
    page = (out / "report.html").read_text()
    assert "simulated" in page
    assert "&lt;b&gt;own" in page
    assert "<b>own" not in page


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"sensor": None}, "give --sensor"),
        ({"sensor": "OS1"}, "not supported"),
        ({"target": 90}, "target=90"),
        ({"people": 1}, "people=1"),
        ({"heights": [180]}, "height"),
        ({"distances": [2, 6]}, "inside"),
    ],
)
def test_invalid_argument_is_refused_and_writes_nothing(tmp_path, arguments, reason):
    with pytest.raises(LgeiError, match=reason):
        plan(**{"sensor": "VLP-16", "output": tmp_path / "out", **arguments})
    assert not list(tmp_path.iterdir())


def test_mounting_is_scored_on_groups_that_did_not_select_it(monkeypatch):
    seeds = {True: set(), False: set()}

    def record_seed(mount, seed, methods, protocol, observe):
        seeds[observe.keywords["perfect_tracking"]].add(seed)
        return evaluate_placement(mount, seed, methods, PlacementProtocol(2, 6), observe)

    monkeypatch.setenv("LGEI_JOBS", "1")
    monkeypatch.setattr("lgei.workflows.plan.evaluate_placement", record_seed)
    plan("VLP-16", distances=[6], heights=[1.1], tilts=[0], casts=2, seed=3)
    assert seeds == {True: {3, 4}, False: {5, 6}}


def test_sweep_continues_until_identification_fails():
    protocol = PlacementProtocol(people=3, walk_s=12)
    table = sweep_placements(Mount(), [(1.1, 0)], (), [0], protocol=protocol, perfect_tracking=True)
    assert len(table) >= 5
    assert table["closest"].iloc[1] > 0.7
    assert table["accuracy"].iloc[-1] < 0.5
    points = table.set_index("distance")["points"]
    assert points[6] / points[12] == pytest.approx(4, rel=0.25)
