"""Parameters, results directories, verdicts and the generated summary."""

import re

import nbformat
import pandas as pd
import pytest

from lgei.core.errors import LgeiError
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.claims import Claim, read_claims, read_paper_figures
from lgei.study.results_report import write_summary
from lgei.study.run import RESULTS_DIRECTORY, Run
from lgei.study.run_notebooks import NOTEBOOK_DIRECTORY, parse_assignments, run_notebooks

NAN = float("nan")


def test_settings_apply_and_change_the_results_directory():
    run = Run("full", settings={"window_s": 4, "kernel_height": 7})
    assert (run.protocol.window_s, run.silhouette_config.kernel_height) == (4, 7)
    assert run.results == PROJECT_DIRECTORY / "results-kernel_height=7-window_s=4"
    assert Run("full").results == RESULTS_DIRECTORY
    assert Run("full", motion="somewhere").results == RESULTS_DIRECTORY / "recorded"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"cast": 2}, "no parameter 'cast'"),
        ({"casts": 0}, "casts=0"),
        ({"seed": "x"}, "seed='x'"),
        ({"profile": "ful"}, "profile='ful'"),
        ({"settings": {"window": 4}}, "no setting 'window'"),
        ({"settings": {"window_s": "4s"}}, "window_s='4s'"),
        ({"settings": {"window_s": -1}}, "window_s=-1"),
        ({"settings": {"reading": "stack"}}, "reading='stack'"),
        ({"settings": {"cycles": -1}}, "cycles=-1"),
        ({"settings": {"kernel_width": 2.5}}, "kernel_width=2.5"),
    ],
)
def test_a_bad_parameter_is_refused_before_any_notebook_runs(tmp_path, parameters, message):
    with pytest.raises(LgeiError, match=message):
        run_notebooks(
            [NOTEBOOK_DIRECTORY / "03_lgei.ipynb"], {"results": str(tmp_path), **parameters}
        )
    assert not any(tmp_path.iterdir())


def test_numbers_are_decimal_and_paths_stay_text():
    texts = ["seed=010", "cell_m=1e-1", "stretch=True", "reading=stacked", "results=010"]
    assert list(parse_assignments(texts).values()) == [10, 0.1, True, "stacked", "010"]


def test_results_path_may_contain_braces(tmp_path):
    notebook = nbformat.v4.new_notebook()
    notebook.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": ""}
    cell = nbformat.v4.new_code_cell("profile = 0\nresults = 0", metadata={"tags": ["parameters"]})
    notebook.cells = [cell]
    nbformat.write(notebook, path := tmp_path / "{a}.ipynb")
    run_notebooks([path], {"profile": "quick", "results": str(tmp_path / "{b} {")})
    assert (tmp_path / "{b} {/notebooks/{a}.ipynb").exists()


def test_invalid_claim_is_refused_with_its_file_and_key(tmp_path):
    (tmp_path / "own.toml").write_text('[[claim]]\nsection = "4"\ntext = ""\nabov = 0.5')
    with pytest.raises(LgeiError, match=r"own\.toml.*'abov'; did you mean above"):
        read_claims(tmp_path)


def test_a_quick_run_writes_nothing(tmp_path):
    run = Run(results=tmp_path)
    run.report_measures("gait", {"near, VLP-16": [0.9]})
    assert run.get_figure_path("table1") is None
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("test", "estimate", "verdict"),
    [
        ({"about": 0.8}, (0.89, 0.88, 0.9), "reproduced"),
        ({"about": 0.8}, (0.65, 0.3, 1.0), "not reproduced"),
        ({"above": 0.8}, (0.9, 0.81, 0.99), "reproduced"),
        ({"above": 0.8}, (0.9, 0.79, 1.0), "not reproduced"),
        ({"below": 0.1}, (0.05, -0.01, 0.11), "not reproduced"),
        ({"above": 0.8}, (0.9, NAN, NAN), "cannot be tested here"),
    ],
)
def test_verdict_rule(test, estimate, verdict):
    assert Claim("4", "", **test).compute_verdict(*estimate) == verdict


def test_every_claim_has_a_test_or_a_reason():
    assert all(claim.untestable or (claim.measure and claim.criterion) for claim in read_claims())
    assert read_paper_figures()["F5, VLP-16"] == 0.54


def test_summary_gives_a_verdict_for_each_reported_measure(tmp_path):
    run = Run("full", results=tmp_path)
    run.report_measures("gait", {"F5, VLP-16": [0.5, 0.6], "F4, VLP-16": [0.9, 0.9]})
    run.report_measures("ablations", {"gain from the partial-frame filter": [0.02, 0.02]})
    write_summary(run)
    lines = (tmp_path / "README.md").read_text().splitlines()
    rows = {cells[1]: cells for line in lines if len(cells := line[2:-2].split(" | ")) == 6}
    assert rows["Table 1: F5 on the VLP-16"][5] == "reproduced"
    assert rows["Table 1: F4 on the VLP-16"][2:4] == ["68%", "90% (90 to 90)"]
    assert rows["Table 1: F4 on the VLP-16"][5] == "not reproduced"
    assert rows["Table 1: F4 on the HDL-64E"][5] == "not run"
    assert rows["Excluding partial silhouettes raises accuracy"][3:5] == [
        "2 points (2 to 2)",
        "above 0 points",
    ]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project in place of this one."""
    for module in "run", "results_report":
        monkeypatch.setattr(f"lgei.study.{module}.PROJECT_DIRECTORY", tmp_path)
        monkeypatch.setattr(f"lgei.study.{module}.RESULTS_DIRECTORY", tmp_path / "results")
    (tmp_path / "README.md").write_text("Before\n<!-- table1 -->old<!-- /table1 -->\nAfter")
    return tmp_path


def write_results(run, accuracy):
    estimate = {"sensor": ["VLP-16", "HDL-64E"], "accuracy": accuracy, "low": 0.4, "high": 0.9}
    controls = {"paper": 0.54, "height_alone": 0.3, "chance": 0.2, "source": run.source}
    table1 = pd.DataFrame({"sequence": "F5", **estimate, **controls})
    run.save_table("table1", table1)
    run.save_table("table1_casts", table1[["sequence", "sensor", "accuracy"]])
    run.save_table("activities", pd.DataFrame({"activity": "mean", **estimate}))
    write_summary(run)
    return (run.results / "README.md").read_text()


def test_article_discusses_only_the_claims_that_are_not_reproduced(project):
    run = Run("full")
    measures = {"F5, VLP-16": [0.75, 0.75], "partial frames": [0.11, 0.11], "near, VLP-16": [0, 0]}
    run.report_measures("gait", measures)
    article = write_results(run, 0.75)
    assert "75% on the VLP-16 (paper: 54%)" in article
    assert re.findall("(?m)^### (.*)", article.partition("## Disagreements")[2]) == [
        "The accuracies of Table 1",
        "Other claims",
    ]
    assert "- Table 1: F5 on the VLP-16\n" in article
    assert "exceeds the paper's in 2 of 2 cells" in article


def test_only_the_default_run_updates_the_readme(project):
    for other in {"casts": 2}, {"seed": 1}, {"settings": {"cycles": 1}}, {"motion": "directory"}:
        write_results(Run("full", **other), 0.5)
        assert "-->old<!--" in (project / "README.md").read_text()
    write_results(Run("full"), 0.75)
    before, block, after = re.split("<!-- /?table1 -->", (project / "README.md").read_text())
    assert (before, after) == ("Before\n", "\nAfter")
    assert "Simulated" in block
    assert "| F5 | 75% (40 to 90) | 54% | 30% | 75% (40 to 90) | 54% | 30% | 20% |" in block


def test_recorded_motion_is_compared_with_modelled(project):
    write_results(Run("full"), 0.75)
    page = write_results(Run("full", motion="directory"), 0.5)
    for row in "F5", "mean":
        assert f"| {row} | VLP-16 | 75% (40 to 90) | 50% (40 to 90) | -25 |" in page


@pytest.mark.parametrize(
    "path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_stores_a_whole_quick_run(path):
    """nbval passes a notebook that has no outputs to compare."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    printed = "".join(output.get("text", "") for cell in cells for output in cell.outputs)
    assert "Profile quick" in printed
    streams = {output.get("name") for cell in cells for output in cell.outputs}
    assert "stderr" not in streams, "a stored warning holds the paths of whoever ran it"
