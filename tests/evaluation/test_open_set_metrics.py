from numpy import nan
from numpy.testing import assert_array_equal

from lgei.evaluation.ground_truth_association import split_labelled_windows
from lgei.evaluation.open_set_metrics import score_as_impostors, score_probes
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.simulate import Mount
from lgei.study.large_gallery import LargeGallery


def test_lost_window_is_an_error_and_duplicate_template_is_a_false_positive(tmp_path, monkeypatch):
    monkeypatch.setenv("LGEI_CACHE", str(tmp_path))
    windows, subjects = split_labelled_windows(
        LargeGallery(0, subject_count=2, probe_s=13).load_probes(Mount()), 6
    )
    assert subjects == ["P1", "P1", "P2", "P2"]
    enrolled, labels = [windows[0], windows[2]], ["P1", "P2"]
    windows[1] = None
    table = score_probes(OpenSetClassifier().fit(enrolled, labels), windows, subjects)
    assert list(table.lost) == list(~table.rank1) == [False, True, False, False]
    with_duplicate = (
        [*map(load_identity_model().embed_windows, [*enrolled, windows[0]])],
        [*labels, "duplicate"],
    )
    assert_array_equal(score_as_impostors(*with_duplicate, windows, subjects), [1, nan, 0, 0])
