import pytest

import lgei
from lgei.workflows.datasets import open_dataset
from tests.evaluation.datasets.mocks import write_csv_dataset, write_lreid


@pytest.mark.parametrize("argument", ["", "ReID3D/database/LReID/bbox_test"])
def test_lreid_is_found_from_a_parent_or_a_split(tmp_path, argument):
    root = write_lreid(tmp_path / "ReID3D/database/LReID", ["0001"])
    assert open_dataset(tmp_path / argument).path == root


@pytest.mark.parametrize("argument", ["", "0000/00-nm/000/00-000-LiDAR-PCDs.pkl"])
def test_pickled_dataset_is_refused_with_the_raw_layout(tmp_path, argument):
    (tmp_path / "0000/00-nm/000").mkdir(parents=True)
    (tmp_path / "0000/00-nm/000/00-000-LiDAR-PCDs.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(lgei.LgeiError, match=r"pickle.*subject/variation/view/PCDs"):
        open_dataset(tmp_path / argument)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0001,missing,probe,", "recording .*missing does not exist"),
        ("0001,unused,train,", "subject 0001 is in both training and test .see line 2"),
        ("0001,./gallery0001/,probe,", "already listed on line 2"),
        ("0001,unused,validation,", "role is 'validation'"),
        (",unused,probe,", "subject is empty"),
    ],
)
def test_invalid_line_is_refused_by_number(tmp_path, line, message):
    path = write_csv_dataset(tmp_path)
    (tmp_path / "unused").mkdir()
    path.write_text(path.read_text() + line)
    with pytest.raises(lgei.LgeiError, match=f"line 8: .*{message}"):
        open_dataset(path)


def test_letter_case_does_not_split_a_subject_or_a_condition(tmp_path):
    path = write_csv_dataset(tmp_path)
    path.write_text(
        "Role;Subject;Recording;Condition\nGallery;Ann;gallery0001;Coat\nPROBE;ann;probe0001;coat"
    )
    labels = [(s.role, s.subject, s.conditions) for s in open_dataset(path).sequences]
    assert labels == [("gallery", "Ann", ("Coat",)), ("probe", "Ann", ("Coat",))]


def test_track_column_selects_from_a_full_scene(tmp_path):
    lgei.simulate_recording(tmp_path, seconds=5)
    path = tmp_path / "dataset.csv"
    path.write_text(
        "subject,recording,role,track\na,capture.pcap,gallery,2\nb,capture.pcap,probe,1\n"
    )
    dataset = open_dataset(path)
    assert [track.id for track in dataset.load_tracks(dataset.sequences)] == [2, 1]
    path.write_text("subject,recording,role,track\na,capture.pcap,gallery,99\n")
    dataset = open_dataset(path)
    with pytest.raises(lgei.LgeiError, match=r"line 2: .*tracks are: 1, 2"):
        dataset.load_tracks(dataset.sequences)
    path.write_text("subject,recording,role\na,capture.pcap,gallery\n")
    dataset = open_dataset(path)
    with pytest.raises(lgei.LgeiError, match=r"line 2: .*in the column `track`"):
        dataset.load_tracks(dataset.sequences)
