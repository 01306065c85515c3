"""Chain clusters from frame to frame for as long as the match is unambiguous."""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.cluster_shape import Clusters
from lgei.people.config import TrackletConfig

_STATE_DTYPE = np.dtype(
    [("id", "i8"), ("age", "i8"), *((name, "f8") for name in ("time", "x", "y", "vx", "vy"))]
)


class TrackletChainer:
    """Assigns tracklet ids to the clusters of successive frames.

    A cluster continues a tracklet if each is the other's best match by a margin. Any other case
    ends the tracklet and is left to `associate_tracklets`, which also uses later frames. Only a
    tracklet that is missing from an incomplete frame stays active without a cluster.
    """

    def __init__(self, config: TrackletConfig) -> None:
        self._config = config
        self._states = np.zeros(0, _STATE_DTYPE)
        self._next_id = 0

    def update(self, clusters: Clusters, time_s: float, is_incomplete: bool) -> IntArray:
        """Return the tracklet ids of the next frame's C `clusters`, of shape (C,)."""
        config = self._config
        self._states, ids, self._next_id = _update_states(
            self._states,
            clusters,
            float(time_s),
            self._next_id,
            config.position_jitter_m,
            config.max_speed_m_s,
            config.max_velocity_error_m_s,
            config.association_margin_m,
            config.velocity_time_constant_s,
            config.missing_distance_m,
            config.max_missing_s if is_incomplete else -np.inf,
        )
        return ids


@kernel
def _update_states(
    states: NDArray[np.void],
    clusters: Clusters,
    time_s: float,
    next_id: int,
    jitter_m: float,
    max_speed_m_s: float,
    max_velocity_error_m_s: float,
    margin_m: float,
    time_constant_s: float,
    missing_distance_m: float,
    max_missing_s: float,
) -> tuple[NDArray[np.void], IntArray, int]:
    """Return the states of the active tracklets, the clusters' ids and the next unused id."""
    distances = np.empty((len(states), len(clusters)))
    for row, state in enumerate(states):
        step_s = max(time_s - state["time"], 1e-3)
        for column, cluster in enumerate(clusters):
            dx = cluster["x"] - state["x"] - state["vx"] * step_s
            dy = cluster["y"] - state["y"] - state["vy"] * step_s
            distances[row, column] = np.sqrt(dx * dx + dy * dy)

    updated = np.zeros(len(clusters) + len(states), _STATE_DTYPE)
    ids = np.empty(len(clusters), np.int64)
    for column, cluster in enumerate(clusters):
        new = updated[column]
        new["id"], new["time"], new["x"], new["y"] = next_id, time_s, cluster["x"], cluster["y"]
        row = _find_unambiguous_match(distances, column, margin_m)
        if row >= 0:
            old = states[row]
            step_s = max(time_s - old["time"], 1e-3)
            error_m_s = max_velocity_error_m_s if old["age"] else max_speed_m_s
            if distances[row, column] < jitter_m + error_m_s * min(step_s, time_constant_s):
                new["id"], new["age"] = old["id"], old["age"] + 1
                gain = max(1 / new["age"], step_s / (step_s + time_constant_s))
                new["vx"] = (1 - gain) * old["vx"] + gain * ((new["x"] - old["x"]) / step_s)
                new["vy"] = (1 - gain) * old["vy"] + gain * ((new["y"] - old["y"]) / step_s)
        ids[column] = new["id"]
        next_id += new["id"] == next_id

    count = len(clusters)
    for row, state in enumerate(states):
        is_missing = time_s - state["time"] < max_missing_s
        for column in range(len(clusters)):
            is_missing &= distances[row, column] > missing_distance_m and ids[column] != state["id"]
        updated[count] = state
        count += is_missing
    return updated[:count], ids, next_id


@kernel
def _find_unambiguous_match(distances: FloatArray, column: int, margin_m: float) -> int:
    """Return the row whose distance is least in its row and in `column` by `margin_m`, or -1."""
    best = -1
    for row in range(len(distances)):
        if best < 0 or distances[row, column] < distances[best, column]:
            best = row
    if best >= 0:
        threshold, candidate_count = distances[best, column] + margin_m, 0
        for row in range(len(distances)):
            candidate_count += distances[row, column] < threshold
        for other in range(distances.shape[1]):
            candidate_count += distances[best, other] < threshold
        if candidate_count > 2:  # The match itself is counted twice.
            return -1
    return best
