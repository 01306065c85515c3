import pytest

from lgei.evaluation.reidentification_metrics import compute_pairwise_scores, match_passes
from lgei.simulate import Passes, View, draw_people, simulate_passes
from lgei.visualization.reports.track_summary import build_track_summary


def test_pairwise_scores_count_pairs():
    assert compute_pairwise_scores(list("aaabb"), [1, 1, 2, 2, 2]) == (2 / 4, 2 / 4)
    assert compute_pairwise_scores(list("aab"), [1, 2, 3]) == (1, 0)


def test_passes_get_their_tracks_and_the_report_measures_their_gait():
    view = View(simulate_passes(draw_people(2, 0), 0, Passes(count=2)))
    *tracks, _ = view.perfect_tracks()
    passes = match_passes(view.scene, view.truth(), tracks)
    assert passes.track.fillna(0).tolist() == [1, 2, 3, 0]
    for track, expected in zip(tracks, passes.itertuples(), strict=False):
        summary = build_track_summary(track)
        for name in ("speed_m_s", "steps_per_min", "stride_m"):
            assert getattr(summary, name) == pytest.approx(getattr(expected, name), rel=0.07)
