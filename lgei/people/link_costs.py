"""Negative log likelihood ratios of "one tracklet continues another" against "it is new"."""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray, IntArray
from lgei.core.jit import kernel
from lgei.people.config import AssociationConfig
from lgei.people.detection_table import DetectionIndices, Detections


@dataclass(frozen=True)
class Links:
    """L candidate links.

    Attributes
    ----------
    earlier, later : ndarray of shape (L,)
        Indices of tracklets.
    costs : ndarray of shape (L,)
        Negative, since only links that are likelier than a new track are candidates.
    tail_xy, head_xy : ndarray of shape (N, 2)
        Where each of the N tracklets ends and starts, in leveled metres.
    """

    earlier: IntArray
    later: IntArray
    costs: FloatArray
    tail_xy: FloatArray
    head_xy: FloatArray


def find_candidate_links(
    tracklets: list[DetectionIndices], detections: Detections, config: AssociationConfig
) -> Links:
    """Score every pair of `tracklets`, which are in order of start, by motion, stature and gap."""
    frame_times = detections.frame_times
    heads = np.array([fit_endpoint(indices, detections, config) for indices in tracklets])
    tails = np.array([fit_endpoint(indices[::-1], detections, config) for indices in tracklets])
    first, last = (detections.frames[[indices[end] for indices in tracklets]] for end in (0, -1))

    starts = np.searchsorted(first, last, side="right")
    stops = np.searchsorted(frame_times[first], frame_times[last] + config.max_gap_s)
    earlier = np.repeat(np.arange(len(tracklets)), (stops - starts).clip(0))
    later = np.concatenate([np.arange(*run) for run in zip(starts, stops, strict=True)])
    gap_s = frame_times[first[later]] - frame_times[last[earlier]]
    costs = _compute_motion_cost(tails[earlier], heads[later], gap_s, config)
    costs += config.gap_cost_per_s * gap_s - config.new_track_cost
    prism_fractions = np.array(
        [detections.is_prism[indices].sum() / (len(indices) + 5) for indices in tracklets]
    )
    costs += config.shape_cost * np.abs(prism_fractions[earlier] - prism_fractions[later])
    keep = costs < 0
    earlier, later, costs, gap_s = earlier[keep], later[keep], costs[keep], gap_s[keep]

    is_tracked = np.zeros(len(detections.clusters), bool)
    is_tracked[np.concatenate(tracklets)] = True
    unexplained_s = _measure_unexplained_time(
        last[earlier], first[later], tails[earlier], heads[later],
        detections.xy, detections.offsets, frame_times, detections.is_incomplete,
        is_tracked, config.occluder_radius_m, config.max_merged_s, config.max_hidden_s,
    )  # fmt: skip
    # Someone whom no other person occludes has gone behind the background or out of view. The
    # next to appear is the same person only if they continue as that person would have.
    is_exit = unexplained_s > config.min_exit_s
    stature_costs = _compute_stature_cost(tracklets, earlier, later, detections, config)
    costs += np.where(is_exit, stature_costs, np.minimum(stature_costs, config.max_stature_cost))
    costs += config.hidden_cost_per_s * unexplained_s + config.exit_cost * is_exit
    turn_m_s = np.hypot(*(heads[later, 1] - tails[earlier, 1]).T)
    turn_m_s -= 2 * np.sqrt(heads[later, 2, 1] + tails[earlier, 2, 1])  # The fits' error.
    # Without another person nearby, a tracklet does not break exactly where its person reverses.
    ends_alone, starts_alone = (
        _find_unaccompanied(
            np.array([indices[end] for indices in tracklets]),
            detections.frames,
            detections.offsets,
            detections.xy,
            detections.is_plausible,
            2 * config.occluder_radius_m,
        )
        for end in (-1, 0)
    )
    before, after = tails[earlier, 1] @ (1, 1j), heads[later, 1] @ (1, 1j)
    is_reversal = np.abs(np.angle(after * before.conj(), deg=True)) > config.min_reversal_deg
    may_turn = ~is_exit & ~(is_reversal & ends_alone[earlier] & starts_alone[later])
    turn_s = gap_s + config.turn_margin_s * ~is_reversal
    max_turn_m_s = config.max_turn_m_s + config.max_acceleration_m_s2 * turn_s * may_turn
    keep = (costs < 0) & (unexplained_s <= config.max_hidden_s) & (turn_m_s < max_turn_m_s)
    earlier, later, costs = earlier[keep], later[keep], costs[keep]

    # A link that is far worse than the best ones at both of its ends cannot affect the result.
    best_costs = np.zeros((2, len(tracklets)))
    np.minimum.at(best_costs[0], earlier, costs)
    np.minimum.at(best_costs[1], later, costs)
    keep = costs < np.maximum(best_costs[0, earlier], best_costs[1, later]) + config.max_excess_cost
    return Links(earlier[keep], later[keep], costs[keep], tails[:, 0], heads[:, 0])


@kernel
def _find_unaccompanied(
    indices: IntArray,
    frames: IntArray,
    offsets: IntArray,
    xy: FloatArray,
    is_plausible: BoolArray,
    radius_m: float,
) -> BoolArray:
    """Return which clusters have no plausible cluster within `radius_m` of their line of sight."""
    is_alone = np.ones(len(indices), np.bool_)
    for i, index in enumerate(indices):
        distance = np.hypot(xy[index, 0], xy[index, 1])
        x, y = xy[index, 0] / distance, xy[index, 1] / distance
        for other in range(offsets[frames[index]], offsets[frames[index] + 1]):
            radial = xy[other, 0] * x + xy[other, 1] * y
            lateral = xy[other, 0] * y - xy[other, 1] * x
            is_near = 0 < radial < distance + radius_m and abs(lateral) < radius_m
            is_alone[i] &= other == index or not (is_near and is_plausible[other])
    return is_alone


def fit_endpoint(
    indices: DetectionIndices, detections: Detections, config: AssociationConfig
) -> FloatArray:
    """Fit a line at `indices[0]`. The rows are position, velocity, and their two variances."""
    return _fit_line(
        np.ascontiguousarray(indices),
        detections.times,
        detections.xy,
        config.endpoint_fit_s,
        config.position_sd_m,
    )


@kernel
def _fit_line(
    indices: DetectionIndices, times: FloatArray, xy: FloatArray, duration_s: float, sd_m: float
) -> FloatArray:
    count = sum_t = sum_tt = 0.0
    state = np.zeros((3, 2))
    for index in indices:
        t = times[index] - times[indices[0]]
        if abs(t) > duration_s and count > 2:
            break
        count, sum_t, sum_tt = count + 1, sum_t + t, sum_tt + t * t
        for axis in range(2):
            state[0, axis] += xy[index, axis]
            state[1, axis] += t * xy[index, axis]
    determinant = count * sum_tt - sum_t * sum_t + 1e-9
    for axis in range(2):
        total, moment = state[0, axis], state[1, axis]
        state[0, axis] = (sum_tt * total - sum_t * moment) / determinant
        state[1, axis] = (count * moment - sum_t * total) / determinant
    state[2, 0] = sd_m**2 * (1 + sum_tt / determinant)
    state[2, 1] = sd_m**2 * count / determinant + 0.04
    return state


def _compute_motion_cost(
    tails: FloatArray, heads: FloatArray, gap_s: FloatArray, config: AssociationConfig
) -> FloatArray:
    """Return the negative log density of each head's position and velocity, given a tail's."""
    tau_s, variance = config.velocity_time_constant_s, config.velocity_sd_m_s**2
    decay = np.exp(-gap_s / tau_s)
    travel_s = tau_s * (1 - decay)
    position_error = heads[:, 0] - tails[:, 0] - travel_s[:, None] * tails[:, 1]
    velocity_error = heads[:, 1] - decay[:, None] * tails[:, 1]

    # The covariance of the position (p) and velocity (v) errors along one axis.
    diffusion = tau_s * (2 * gap_s - travel_s * (3 - decay))
    pp = variance * diffusion + tails[:, 2, 0] + heads[:, 2, 0] + travel_s**2 * tails[:, 2, 1]
    pv = variance * travel_s * (1 - decay) + travel_s * decay * tails[:, 2, 1]
    vv = variance * (1 - decay**2) + decay**2 * tails[:, 2, 1] + heads[:, 2, 1]
    determinant = pp * vv - pv**2
    mahalanobis = (
        vv * (position_error**2).sum(axis=1)
        - 2 * pv * (position_error * velocity_error).sum(axis=1)
        + pp * (velocity_error**2).sum(axis=1)
    ) / determinant
    # Student's t with 8 degrees of freedom allows for abrupt turns.
    walking_cost = 6 * np.log1p(mahalanobis / 8) + np.log(4 * np.pi**2 * determinant)

    position_sd, velocity_sd = config.standing_position_sd_m, config.standing_velocity_sd_m_s
    shift = ((heads[:, 0] - tails[:, 0]) ** 2).sum(axis=1) / position_sd**2
    speed = (heads[:, 1] ** 2 + tails[:, 1] ** 2).sum(axis=1) / velocity_sd**2
    standing_cost = (shift + speed) / 2 + 2 * np.log(2 * np.pi * position_sd * velocity_sd) + 1
    return np.asarray(np.minimum(walking_cost, standing_cost))


def _compute_stature_cost(
    tracklets: list[DetectionIndices],
    earlier: IntArray,
    later: IntArray,
    detections: Detections,
    config: AssociationConfig,
) -> FloatArray:
    """Compare stature intervals: from the highest beam that hits a person to the next beam."""
    lower, upper = np.empty((2, len(tracklets)))
    for i, indices in enumerate(tracklets):
        tops = detections.clusters["top"][indices]
        lower[i] = np.sort(tops)[len(indices) * 4 // 5]
        upper[i] = max(
            lower[i], np.sort(tops + detections.clusters["top_gap_m"][indices])[len(indices) // 4]
        )
    difference = np.maximum(lower[earlier] - upper[later], lower[later] - upper[earlier]).clip(0)
    return np.asarray(0.5 * (difference / config.stature_sd_m) ** 2)


@kernel
def _measure_unexplained_time(
    last_frames: IntArray,
    first_frames: IntArray,
    tails: FloatArray,
    heads: FloatArray,
    xy: FloatArray,
    offsets: IntArray,
    frame_times: FloatArray,
    is_incomplete: BoolArray,
    is_tracked: BoolArray,
    occluder_radius_m: float,
    max_merged_s: float,
    max_s: float,
) -> FloatArray:
    """Sum, to just over `max_s`, each gap's frames with no cluster on the line of sight."""
    unexplained_s = np.zeros(len(tails))
    for i in range(len(tails)):
        start_s = frame_times[last_frames[i]]
        gap_s = frame_times[first_frames[i]] - start_s
        stride = 1 + (first_frames[i] - last_frames[i]) // 12  # A long gap is sampled.
        for frame in range(last_frames[i] + stride, first_frames[i], stride):
            if unexplained_s[i] > max_s:
                break
            # In a long gap, the person may have waited at either end instead of walking evenly.
            fractions = (frame_times[frame] - start_s) / gap_s, 0.0, 1.0
            step_s = frame_times[frame] - frame_times[frame - stride]
            step_s *= 0.3 if is_incomplete[frame] else 1.0
            may_be_merged, is_occluded = gap_s <= max_merged_s, False
            for attempt in range(3 if gap_s > max_s else 1):
                x = tails[i, 0, 0] + fractions[attempt] * (heads[i, 0, 0] - tails[i, 0, 0])
                y = tails[i, 0, 1] + fractions[attempt] * (heads[i, 0, 1] - tails[i, 0, 1])
                distance = np.sqrt(x * x + y * y)
                x, y = x / distance, y / distance
                for other in range(offsets[frame], offsets[frame + 1]):
                    if is_occluded:
                        break
                    radial = xy[other, 0] * x + xy[other, 1] * y
                    lateral = xy[other, 0] * y - xy[other, 1] * x
                    # Another person at the same position explains only a short gap.
                    margin_m = occluder_radius_m if may_be_merged or not is_tracked[other] else -0.1
                    is_nearer = 0 < radial < distance + margin_m
                    is_occluded = is_nearer and abs(lateral) < occluder_radius_m
            unexplained_s[i] += step_s * (not is_occluded)
    return unexplained_s
