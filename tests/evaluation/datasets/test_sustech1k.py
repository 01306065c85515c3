"""These tests use a mock of the layout. The reader has not been run on the real data set."""

from lgei.evaluation.datasets.sustech1k import open_sustech1k
from tests.evaluation.datasets.mocks import write_sustech1k


def test_roles_and_conditions_follow_opengait(tmp_path):
    (write_sustech1k(tmp_path) / "SUSTech1K.json").write_text('{"TRAIN_SET": ["0001"]}')
    dataset = open_sustech1k(tmp_path)
    assert dataset.is_cross_view
    assert {sequence.subject for sequence in dataset.select_sequences("train")} == {"0001"}
    labels = {s.name: (s.role, s.conditions) for s in dataset.sequences if s.view == "000"}
    assert labels["0002/00-nm/000"] == ("gallery", ())
    assert labels["0002/01-nm/000"] == ("probe", ("normal",))
    assert labels["0002/01-bg-nt/000"] == ("probe", ("bag", "night"))
