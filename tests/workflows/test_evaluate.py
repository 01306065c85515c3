import shutil
import stat

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lgei
from lgei.cli.app import app
from tests.evaluation.datasets.mocks import write_csv_dataset, write_lreid, write_sustech1k


class MaxHeightClassifier:
    """A user's method. It records the subjects of each fit."""

    def __init__(self):
        self.fitted_subjects = []

    def fit(self, tracks, subjects):
        self.fitted_subjects.append(sorted(subjects))
        self.classes_ = subjects[::-1]
        self.heights_m = [track.heights.max() for track in tracks[::-1]]

    def decision_function(self, tracks):
        return -abs(np.subtract.outer([track.heights.max() for track in tracks], self.heights_m))


def get_value(result, metric, condition="overall"):
    values = result.metrics.set_index(["method", "condition", "metric"])["value"]
    return values[result.method, condition, metric]


def test_command_writes_private_files_with_the_documented_columns(tmp_path):
    root, output = write_lreid(tmp_path / "lreid"), tmp_path / "out"
    assert CliRunner().invoke(app, ["evaluate", str(root), "-o", str(output)]).exit_code == 0
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in output.iterdir()}
    assert modes == dict.fromkeys(["scores.csv", "metrics.csv", "report.html"], 0o600)
    scores, metrics = (pd.read_csv(output / f"{name}.csv") for name in ("scores", "metrics"))
    assert list(scores) == ["probe", "probe_subject", "gallery", "gallery_subject", "score"]
    assert list(metrics) == ["method", "condition", "metric", "value", "low", "high"]
    assert len(scores.drop_duplicates(["probe", "gallery"])) == 3 * 6
    best = scores.loc[scores.groupby("probe")["score"].idxmax()]
    rank1 = dict(metrics.query("metric == 'rank-1'")[["method", "value"]].to_numpy())
    expected = (best["probe_subject"] == best["gallery_subject"]).mean()
    assert rank1 == pytest.approx({"ours": expected, "height": 1, "chance": 1 / 3}, abs=1e-6)


@pytest.mark.parametrize("method", ["committee", "lgei", "height"])
def test_baseline_identifies_from_one_sequence_of_one_second(tmp_path, method):
    assert get_value(lgei.evaluate(write_csv_dataset(tmp_path), method=method), "rank-1") == 1


def test_user_method_is_refitted_without_each_impostor(tmp_path):
    method = MaxHeightClassifier()
    result = lgei.evaluate(write_csv_dataset(tmp_path), tmp_path / "out", method=method)
    assert get_value(result, "rank-1") == get_value(result, "DIR@1%FPIR", "coat") == 1
    assert [len(subjects) for subjects in method.fitted_subjects] == [2, 2, 2, 3]
    written = pd.read_csv(tmp_path / "out/scores.csv", dtype=str).astype({"score": float})
    pd.testing.assert_frame_equal(written, result.scores, check_exact=True)


def test_mock_sustech1k_is_scored_across_views_by_condition(tmp_path):
    result = lgei.evaluate(write_sustech1k(tmp_path), method="height")
    assert set(result.metrics["condition"]) == {"overall", "normal", "bag", "night"}
    assert get_value(result, "rank-1", "bag") == 1
    assert set(result.matrices["height"].searches["view_pair"]) == {"000/090-near", "090-near/000"}


def test_names_stay_text_in_the_scores_and_the_report(tmp_path):
    path = write_csv_dataset(tmp_path)
    text = path.read_text().replace("0001,gallery0001", "=1+1,gallery0001")
    path.write_text(
        text.replace("0002,probe0002", "=1+1,probe0002").replace("0002,gallery0", "<b>,gallery0")
    )
    lgei.evaluate(path, tmp_path / "out", method="height")
    assert ",'=1+1," in (tmp_path / "out/scores.csv").read_text()
    assert "<td>&lt;b&gt;</td>" in (tmp_path / "out/report.html").read_text()


def test_probe_copied_from_the_gallery_is_reported(tmp_path):
    path = write_csv_dataset(tmp_path)
    shutil.copytree(tmp_path / "gallery0002", tmp_path / "probe0002", dirs_exist_ok=True)
    with pytest.warns(lgei.LgeiWarning, match="1 of 3 probes, such as probe0002, share frames"):
        lgei.evaluate(path, method="height")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "gei"}, "method is 'gei'"),
        ({"method": object()}, "needs fit"),
        ({"method": "height", "weights": "weights.npz"}, "weights apply only"),
        ({}, "1 gallery subjects and 1 probes"),
    ],
)
def test_invalid_request_writes_nothing(tmp_path, arguments, message):
    with pytest.raises(lgei.LgeiError, match=message):
        lgei.evaluate(write_lreid(tmp_path, ["0001"]), tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()
