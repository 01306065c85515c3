import numpy as np
import pytest

from lgei import LgeiError, LgeiWarning
from lgei.evaluation.datasets.lreid import open_lreid
from tests.evaluation.datasets.mocks import write_lreid


def list_names(dataset, role):
    return [sequence.name for sequence in dataset.select_sequences(role)]


def test_clip_has_distinct_points_and_the_origin_of_its_lidar(tmp_path):
    dataset = open_lreid(write_lreid(tmp_path, ["0002"]))
    assert list_names(dataset, "gallery") == ["0002C1T0000", "0002C2T0000"]
    (track,) = dataset.load_tracks(dataset.select_sequences("probe"))
    assert list(track.counts) == [200] * 12
    assert track.origin == pytest.approx([0.3, 10.5, 0])
    assert track.heights == pytest.approx(1.7, abs=0.06)
    assert np.median(track.speed) == pytest.approx(1.2, abs=0.15)


def test_missing_file_is_an_empty_frame(tmp_path):
    (write_lreid(tmp_path, ["0001"]) / "bbox_test/0001/0001C4T0000F005.bin").unlink()
    dataset = open_lreid(tmp_path)
    (track,) = dataset.load_tracks(dataset.select_sequences("probe"))
    assert list(np.flatnonzero(track.counts == 0)) == [5]
    assert track.times[-1] == pytest.approx(1.1)


def test_truncated_file_loses_only_its_clip(tmp_path):
    (write_lreid(tmp_path, ["0001"]) / "bbox_test/0001/0001C2T0000F003.bin").write_bytes(b"123")
    dataset = open_lreid(tmp_path)
    with pytest.warns(LgeiWarning, match="1 of 3 sequences.*0001C2T0000F003.bin"):
        tracks = dataset.load_tracks(dataset.sequences)
    assert [track is None for track in tracks] == [False, True, False]


def test_index_files_select_the_probes_and_their_lidar_leaves_the_gallery(tmp_path):
    for clip in (0, 1):
        write_lreid(tmp_path, ["0001"], lidars=(1, 4), clip=clip)
    (info := tmp_path / "info").mkdir()
    (info / "test_name.txt").write_text("0000C1T0000F000.bin\n0001C1T0001F000.bin\n")
    (info / "tracks_test_info.txt").write_text("0 0 0 1\n1 1 1 1\n")
    (info / "query_IDX.txt").write_text("0\n1\n")
    dataset = open_lreid(tmp_path)
    assert list_names(dataset, "probe") == ["0001C1T0001"]
    assert list_names(dataset, "gallery") == ["0001C4T0000", "0001C4T0001"]


def test_subject_in_both_splits_is_refused(tmp_path):
    write_lreid(write_lreid(tmp_path, ["0001"]), ["0001"], "bbox_train")
    with pytest.raises(LgeiError, match="subject 0001 is in both"):
        open_lreid(tmp_path)
