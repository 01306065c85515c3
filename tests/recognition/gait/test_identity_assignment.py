from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei.recognition.gait.identity_assignment import find_identity_conflicts, split_windows
from lgei.simulate import Mount, View, draw_people, perform


@pytest.mark.parametrize("rate", [5, 10, 20])
@pytest.mark.parametrize(
    ("seconds", "expected"), [(1.8, []), (2, [2]), (5.8, [5.8]), (11.8, [6]), (12, [6, 6])]
)
def test_windows_are_six_seconds_or_a_whole_short_track(rate, seconds, expected):
    (track,) = View(perform(draw_people(1, 0), seconds, 0), Mount(rate=rate)).tracks()
    windows = split_windows(track)
    assert [window.seconds for window in windows] == pytest.approx(expected)
    assert [window.frames[0] for window in windows] == [0, 6 * rate][: len(expected)]


MATCH = st.tuples(st.integers(0, 20), st.integers(1, 9), st.sampled_from("ab"), st.floats(0, 9))


@given(st.lists(MATCH, max_size=8))
def test_concurrent_tracks_do_not_share_a_name_and_the_higher_score_keeps_it(matches):
    tracks = [SimpleNamespace(frames=start + np.arange(length)) for start, length, *_ in matches]
    names, scores = [match[2] for match in matches], [match[3] for match in matches]
    conflicts = find_identity_conflicts(tracks, names, scores)
    accepted = [index for index in range(len(matches)) if index not in conflicts]

    def is_conflict(i, j):
        return names[i] == names[j] and set(tracks[i].frames) & set(tracks[j].frames)

    assert not any(is_conflict(i, j) for i, j in combinations(accepted, 2))
    for loser, winner in conflicts.items():
        assert winner in accepted and is_conflict(loser, winner) and scores[winner] >= scores[loser]
