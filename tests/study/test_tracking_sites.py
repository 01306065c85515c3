import pandas as pd

from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.tracking_sites import SITES, format_site_table


def test_the_table_pools_tracks_and_averages_idf1_over_scenes():
    scores = pd.DataFrame(
        {"site": "Hall", "visits": 2, "tracks": [1, 3], "pure_tracks": [1, 2], "idf1": [0.5, 1]}
    )
    assert format_site_table(scores).endswith("| Hall | 2 | 0.750 | 0.500 | 4 | 4 | 75.0% |")


def test_the_committed_scores_cover_every_site():
    scores = pd.read_csv(PROJECT_DIRECTORY / "results/tracking_sites.csv")
    assert scores.groupby("site").size().to_dict() == {name: n for name, (_, n) in SITES.items()}
