"""A body made of spheres, scanned by a ray caster that shares no code with the simulator."""

import numpy as np

from lgei.people.trajectory import build_track

SENSOR_HEIGHT_M = 1.2
FIRST_FRAME = 100
RESTING_ARM = (0, 0.05, -0.3), (0.06, 0.02, -0.4)  # Shoulder to elbow, and elbow to fingers.


def get_arm_segments(activity, time_s):
    swing_m = 0.25 * np.sin(7 * time_s)
    return {
        "watch": ((0.26, 0.1, -0.1), (0.08, -0.38, 0.1)),
        "phone": ((0.15, 0.16, -0.2), (-0.1, -0.22, 0.34)),
        "wave": ((0.03, 0.25, 0.15), (0.05, swing_m, np.sqrt(0.16 - swing_m**2))),
    }.get(activity.removesuffix("2"), RESTING_ARM)


def generate_bones(activity, progress, time_s):
    """Yield the start, end and radius of each bone, at `progress` from rest (0) to the pose (1)."""
    lean = 1.3 * progress * (activity == "bend")
    spine = np.array([np.sin(lean), 0, np.cos(lean)])
    hips = np.array([-0.1 * lean, 0, 0.95])
    yield hips + 0.65 * spine, hips + 0.7 * spine, 0.1
    for side in (1, -1):
        mirror, lateral = np.array([1, side, 1]), np.array([0, side, 0])
        yield hips + 0.06 * lateral, hips + 0.42 * spine + 0.06 * lateral, 0.11
        yield hips + 0.09 * lateral, 0.11 * lateral + (0, 0, 0.06), 0.07
        weight = progress * (side == 1 or activity == "wave2")
        arm = np.array(RESTING_ARM) * (1 - weight)
        upper_arm, forearm = (arm + weight * np.array(get_arm_segments(activity, time_s))) * mirror
        shoulder = hips + 0.48 * spine + 0.19 * lateral
        yield shoulder, shoulder + upper_arm, 0.048
        yield shoulder + upper_arm, shoulder + upper_arm + forearm, 0.038


def scan_figures(figures, rate_hz, distance_m=5.0, heading_deg=180.0):
    """Return the track of one figure per frame, on the x axis before 16 beams 2 degrees apart."""
    elevation, azimuth = np.radians(
        np.meshgrid(np.arange(-15, 15.1, 2), np.arange(-12, 12, rate_hz / 50))
    ).reshape(2, -1)
    horizontal = np.cos(elevation) * np.exp(1j * azimuth)
    rays = np.column_stack([horizontal.real, horizontal.imag, np.sin(elevation)])
    cos, sin = np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg))
    clouds = []
    for figure in figures:
        spheres = np.vstack([np.linspace((*a, r), (*b, r), 10) for a, b, r in figure])
        centres = spheres[:, :3] @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
        centres += (distance_m, 0, -SENSOR_HEIGHT_M)
        projections = rays @ centres.T
        discriminants = spheres[:, 3] ** 2 - (centres**2).sum(axis=1) + projections**2
        ranges = np.where(discriminants > 0, projections - np.sqrt(abs(discriminants)), np.inf)
        ranges = ranges.min(axis=1)
        clouds.append(rays[ranges < np.inf] * ranges[ranges < np.inf, None])
    frames, offsets = FIRST_FRAME + np.arange(len(clouds)), np.cumsum([0, *map(len, clouds)])
    points = np.concatenate(clouds).astype(np.float32)
    times = frames / rate_hz
    return build_track(7, frames, times, points, offsets, -SENSOR_HEIGHT_M, rate_hz=rate_hz)


def simulate_gesture(
    activity, start_s=2.0, end_s=6.0, duration_s=8.0, rate_hz=10, ramp_s=0.7, **pose
):
    times_s = np.arange(0, duration_s, 1 / rate_hz)
    progress = np.clip(np.minimum(times_s - start_s, end_s - times_s) / ramp_s, 0, 1)
    figures = [generate_bones(activity, *state) for state in zip(progress, times_s, strict=True)]
    return scan_figures(figures, rate_hz, **pose)
