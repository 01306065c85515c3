import tarfile

import pandas as pd

from lgei.study.real_data import unpack_lreid
from lgei.study.real_report import format_real_section, update_marked_pages
from lgei.study.run import Run
from tests.evaluation.datasets.mocks import write_lreid


def write_lreid_results(directory):
    run = Run("full", results=directory)
    groups = {
        "size": 5,
        "method": ["committee", "ours", "height alone"],
        "accuracy": [0.5, 0.9, 0.3],
    }
    run.save_table("real_groups", pd.DataFrame(groups | {"low": 0.2, "high": 1.0}))
    protocol = {"method": ["ours"], "metric": "rank-1", "value": 0.42, "low": 0.33, "high": 0.52}
    run.save_table("real_protocol", pd.DataFrame(protocol))
    measures = {"LReID, 5 subjects": [0.5, 0.5], "LReID, 4 subjects": [0.5, 0.5]}
    run.report_measures("real_gait", measures, "Real")


def test_section_has_the_tables_and_verdicts_of_the_data_that_was_scored(tmp_path):
    assert format_real_section(tmp_path) == []
    write_lreid_results(tmp_path)
    section = "\n".join(format_real_section(tmp_path))
    assert "| 5 | 90% (20 to 100) | 50% (20 to 100) | 30% (20 to 100) | 20% |" in section
    assert "On real people: 6 not run; 1 not reproduced; 1 reproduced." in section


def test_only_marked_blocks_with_results_are_replaced(tmp_path):
    write_lreid_results(tmp_path)
    unmeasured = "<!-- real-events -->old<!-- /real-events -->"
    page = tmp_path / "page.md"
    page.write_text(f"A <!-- real-protocol -->stale<!-- /real-protocol --> B {unmeasured}")
    update_marked_pages(tmp_path, [page])
    assert "stale" not in page.read_text()
    assert page.read_text().endswith(
        f"| ours | 42% (33 to 52) |\n<!-- /real-protocol --> B {unmeasured}"
    )


def test_archive_is_unpacked_in_part_and_removed(tmp_path):
    with tarfile.open(tmp_path / "lreid.tar", "w") as archive:
        archive.add(write_lreid(tmp_path / "lreid"), "lreid")
    with unpack_lreid(tmp_path / "lreid.tar", 2) as root:
        assert {path.parent.name for path in root.rglob("*.bin")} == {"0001", "0002"}
        assert len(list(root.rglob("*.bin"))) == 2 * 3 * 12
    assert not root.exists()
