"""Track the subjects of a simulated scene, and match the tracks to the ground truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lgei.core.track import Track
from lgei.evaluation.ground_truth_association import GroundTruthTrack, match_tracks_to_ground_truth
from lgei.people.finding import find_people
from lgei.simulate import View


@dataclass(frozen=True, eq=False)
class Observation:
    """What one sensor records of one scene.

    Attributes
    ----------
    tracks : list of Track
    subjects : list of GroundTruthTrack
        Each subject's matches among `tracks`.
    truth : DataFrame
        As `View.truth`. It is empty with perfect tracking.
    mean_point_count : float
        The true number of returns per subject and frame.
    """

    tracks: list[Track]
    subjects: list[GroundTruthTrack]
    truth: pd.DataFrame
    mean_point_count: float


def observe_view(view: View, perfect_tracking: bool = False) -> Observation:
    """Run the packets of `view` through the decoder and the tracker.

    Parameters
    ----------
    view : View
    perfect_tracking : bool
        Skip the packets and the tracker, and assign each point to its true subject.

    Returns
    -------
    Observation
    """
    if perfect_tracking:
        tracks = view.perfect_tracks()
        pairs = zip(view.scene.people, tracks, strict=True)
        subjects = [GroundTruthTrack.from_track(person.name, track) for person, track in pairs]
        point_count = np.mean([track.counts.mean() for track in tracks])
        return Observation(tracks, subjects, pd.DataFrame(), float(point_count))
    tracks, truth = find_people(view.recording()).tracks, view.truth()
    subjects = match_tracks_to_ground_truth(tracks, truth)
    return Observation(tracks, subjects, truth, float(truth["points"].mean()))
