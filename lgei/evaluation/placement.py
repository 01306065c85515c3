"""Identification accuracy against a sensor's distance, height and tilt, in simulation.

At each placement a group of subjects walks twice, and each walk is the gallery for the other. A
window that the tracker loses or the classifier rejects counts as an error.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from lgei.core.errors import LgeiError
from lgei.core.track import Track
from lgei.core.validation import validated
from lgei.evaluation.confidence_intervals import compute_confidence_interval
from lgei.evaluation.ground_truth_association import GroundTruthTrack, split_labelled_windows
from lgei.evaluation.observation import Observation, observe_view
from lgei.simulate import Mount, View, draw_people, perform

NEAR_DISTANCES_M = (4.0, 6.0, 9.0, 12.0, 16.0)
FAR_DISTANCES_M = (22.0, 30.0, 40.0, 55.0, 75.0)
FAILURE_ACCURACY = 0.5  # A sweep through FAR_DISTANCES_M stops below this accuracy.
MAX_SIMULTANEOUS_SUBJECTS = 5  # A larger group walks in subgroups of this size.
AREA_DIAMETER_M = 6.0
MOUNTING_COLUMNS = ["mount_height", "tilt"]

type LabelledWindows = tuple[list[Track], list[str]]


class Method(NamedTuple):
    """An untrained `classifier`, and the step between its gallery windows per window length.

    The classifier has scikit-learn's interface, and accepts its top match if the score is above 0.
    """

    classifier: Any
    gallery_step: float = 1.0


@validated
class PlacementProtocol:
    """The number of subjects, and the durations in seconds of a walk and of a window."""

    people: Annotated[int, Field(ge=2, le=100)] = 5
    walk_s: Annotated[float, Field(gt=0)] = 30.0
    window_s: Annotated[float, Field(ge=1)] = 6.0

    def __post_init__(self) -> None:
        if self.window_s > self.walk_s:
            raise LgeiError(f"window_s={self.window_s:g} exceeds walk_s={self.walk_s:g}")


def evaluate_placement(
    mount: Mount,
    seed: int,
    methods: Mapping[str, Method],
    protocol: PlacementProtocol,
    observe: Callable[[View], Observation] = observe_view,
) -> pd.DataFrame:
    """Score one subject group at one placement.

    Parameters
    ----------
    mount : Mount
    seed : int
        Determines the subjects and their walks, which are the same at every placement.
    methods : mapping of str to Method
    protocol : PlacementProtocol
    observe : callable
        Turns a simulated view into tracks.

    Returns
    -------
    DataFrame
        One row per method: the placement, `cast` (the seed), `points` per subject and frame, and
        the fractions of windows that are `correct` (DIR), `closest` (rank-1) and `lost`.
    """
    people = draw_people(protocol.people, seed)
    group_count = -(-protocol.people // MAX_SIMULTANEOUS_SUBJECTS)
    walks: list[list[GroundTruthTrack]] = [[], []]
    point_counts = []
    for walk, group in np.ndindex(2, group_count):
        subgroup = people[group::group_count]
        scene = perform(subgroup, protocol.walk_s, (seed, walk, group), AREA_DIAMETER_M)
        observation = observe(View(scene, mount))
        walks[walk] += observation.subjects
        point_counts += [observation.mean_point_count] * len(subgroup)

    probes = [_select_windows(walk, protocol.window_s) for walk in reversed(walks)]
    probe_count = sum(len(each.compute_slices(protocol.window_s)) for each in walks[0] + walks[1])
    counts = np.zeros((len(methods), 2))
    for index, (classifier, step) in enumerate(methods.values()):
        for walk, other_walk in zip(walks, probes, strict=True):
            gallery = _select_windows(walk, protocol.window_s, step)
            counts[index] += _count_correct(deepcopy(classifier), gallery, other_walk)
    return pd.DataFrame(counts / probe_count, columns=["correct", "closest"]).assign(
        method=list(methods),
        sensor=mount.sensor,
        distance=mount.distance,
        mount_height=mount.height,
        tilt=mount.tilt,
        cast=seed,
        lost=1 - sum(len(labels) for _, labels in probes) / probe_count,
        points=np.mean(point_counts),
    )


def summarise_placements(results: pd.DataFrame) -> pd.DataFrame:
    """Average rows of `evaluate_placement` over seeds, with a 95% interval on the accuracy."""
    keys, averaged = ["sensor", "distance", *MOUNTING_COLUMNS], ["closest", "lost", "points"]
    rows = [
        (
            *placement,
            *np.clip(compute_confidence_interval(group["correct"]), 0, 1),
            *group[averaged].mean(),
            method,
            len(group),
        )
        for (method, *placement), group in results.groupby(["method", *keys], sort=False)
    ]
    columns = [*keys, "accuracy", "low", "high", *averaged, "method", "casts"]
    table = pd.DataFrame(rows, columns=columns)
    return table.sort_values(["method", *MOUNTING_COLUMNS, "distance"], ignore_index=True)


def _select_windows(
    subjects: list[GroundTruthTrack], window_s: float, step: float = 1.0
) -> LabelledWindows:
    """Return the windows that are tracked and hold points, and their labels."""
    pairs = zip(*split_labelled_windows(subjects, window_s, step * window_s), strict=True)
    usable = [(window, label) for window, label in pairs if window and len(window.points)]
    return [window for window, _ in usable], [label for _, label in usable]


def _count_correct(
    classifier: Any, gallery: LabelledWindows, probes: LabelledWindows
) -> tuple[int, int]:
    """Count the probes that are correctly accepted, and those that are correct at rank 1."""
    windows, labels = probes
    if not (windows and gallery[0]):
        return 0, 0
    try:
        classifier.fit(*gallery)
    except LgeiError:  # The gallery has too few usable windows.
        return 0, 0
    scores = classifier.decision_function(windows)
    is_rank1 = classifier.classes_[scores.argmax(axis=1)] == labels
    return np.sum(is_rank1 & (scores.max(axis=1) > 0)), np.sum(is_rank1)


@dataclass(frozen=True)
class Recommendation:
    """A recommended placement (metres and degrees) and its accuracy.

    `usable` holds the ends of the longest run of consecutive distances that reach the target at
    this height and tilt, or None if no distance does.
    """

    distance: float
    mount_height: float
    tilt: float
    accuracy: float
    usable: tuple[float, float] | None


def recommend_placement(table: pd.DataFrame, target: float) -> Recommendation:
    """Select the mounting with the longest run of distances whose accuracy reaches `target`.

    `table` is `summarise_placements` for one sensor and method. The sum of the accuracies at all
    distances breaks ties. If no placement reaches `target`, the most accurate one is selected.
    """

    def rank_mounting(rows: pd.DataFrame) -> tuple[tuple[float, ...], Recommendation]:
        rows = rows.sort_values("distance")
        is_usable = rows["accuracy"] >= target
        runs = [run for _, run in rows[is_usable].groupby((~is_usable).cumsum()[is_usable])]
        run = max(runs, key=len, default=rows)
        best = run[run["accuracy"] == run["accuracy"].max()]
        row = best.iloc[(len(best) - 1) // 2][["distance", *MOUNTING_COLUMNS, "accuracy"]]
        usable = (float(run["distance"].min()), float(run["distance"].max())) if runs else None
        distance, height, tilt, accuracy = map(float, row)
        rank = (len(run), rows["accuracy"].sum()) if runs else (0, accuracy)
        return rank, Recommendation(distance, height, tilt, accuracy, usable)

    candidates = (rank_mounting(rows) for _, rows in table.groupby(MOUNTING_COLUMNS))
    return max(candidates, key=lambda candidate: candidate[0])[1]
