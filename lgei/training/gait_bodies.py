"""Randomised bodies and outfits for the identity model's training set.

The population is wider than a real one on purpose. The trunk has a free width, depth and offset
at each level, and random ellipsoids stand for whatever the named garments do not cover, so the
network must keep differences of shape that nobody listed.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lgei.core.arrays import BoolArray, FloatArray
from lgei.training.gait_motion import ANCHORS, ARM_POSES, Skeleton

type Part = tuple[FloatArray, FloatArray, FloatArray, tuple[float, ...]]
"""Blends for the start, the end and the width direction, and a row of `Body.sizes`."""

# Levels of the trunk, from the crotch to the neck, for a stature of 1.7 m: the fraction of the
# way from hip joints to neck, and the half width, half depth and forward offset in metres.
TRUNK = np.array(
    [
        (-0.16, 0.150, 0.085, -0.005),
        (0.03, 0.172, 0.115, -0.012),
        (0.22, 0.152, 0.102, 0.004),
        (0.42, 0.138, 0.098, 0.014),
        (0.64, 0.152, 0.112, 0.012),
        (0.84, 0.158, 0.095, -0.002),
        (0.95, 0.125, 0.068, -0.008),
        (1.03, 0.052, 0.052, -0.004),
    ]
)
LIMB_RADII_M = np.array(
    [(0.046, 0.046, 0.037), (0.039, 0.037, 0.026), (0.086, 0.076, 0.053), (0.052, 0.054, 0.034)]
)
BODY_LATENT_COUNT = 22 + 3 * len(TRUNK) + LIMB_RADII_M.size
ITEMS = ("layers", "hair", "coat", "backpack", "hood", "bag", "lump", "lump_2", "lump_3", "arms")
OUTFIT_SHAPE = (len(ITEMS), 8)
"""Uniform latents. An item is worn if its first latent is below its prevalence."""
PREVALENCE = np.array([1, 0.9, 0.55, 0.35, 0.3, 0.3, 0.6, 0.4, 0.3, 0.5])
ELLIPSOID = (0.0, 1.0, 0.0)
_AT = dict(zip(ANCHORS, np.eye(len(ANCHORS)), strict=True))
_FORWARD, _LEFT, _UP = _AT["chest_forward"], _AT["chest_left"], _AT["chest_up"]


class Body(NamedTuple):
    """A dressed subject as P parts, in the form of `simulate.body_geometry`."""

    skeleton: Skeleton
    blends: FloatArray
    """3P x len(ANCHORS)."""
    sizes: FloatArray
    """P x 5: half width and half depth in metres, and their scale at start, middle and end."""
    arm_poses: FloatArray


def select_worn_items(outfit: FloatArray, bulkiness: float) -> BoolArray:
    """Return which of `ITEMS` are worn. Everybody has layers, and most have hair."""
    return np.asarray(outfit[:, 0] < PREVALENCE * np.where(PREVALENCE < 0.9, bulkiness, 1))


def build_body(latents: FloatArray, outfit: FloatArray, bulkiness: float) -> Body:
    """Build a dressed body.

    Parameters
    ----------
    latents : ndarray of shape (BODY_LATENT_COUNT,)
        Standard normal. The first is stature.
    outfit : ndarray of shape OUTFIT_SHAPE
        Uniform from 0 to 1.
    bulkiness : float
        From 0 for light clothes to 1 for winter clothes and luggage.

    Returns
    -------
    Body
    """
    stature, girth, sex, legs, shank, arms, shoulders, slope, hunch, hips, neck = latents[:11]
    stature = 1.72 + 0.095 * stature
    scale = stature / 1.7
    bulk = np.exp(0.1 * girth) * np.sqrt(scale)
    is_worn = select_worn_items(outfit, bulkiness)
    items = {name: row[1:] for name, row, worn in zip(ITEMS, outfit, is_worn, strict=True) if worn}
    top, trousers, sole, sleeve = items["layers"][:4]
    top, trousers = top * (0.022 + 0.055 * bulkiness), trousers * (0.02 + 0.015 * bulkiness)
    head_m = 0.165 * 1.7 * scale**0.6 * (1 + 0.05 * neck)
    leg_m = 0.485 * stature * (1 + 0.03 * legs)
    skeleton = Skeleton(
        ankle=0.04 * stature + 0.045 * sole,
        shank=leg_m * (0.5 + 0.012 * shank),
        thigh=leg_m * (0.5 - 0.012 * shank),
        trunk=0.96 * stature - leg_m - head_m,
        upper_arm=0.172 * stature * (1 + 0.035 * arms),
        forearm=0.148 * stature * (1 + 0.035 * arms),
        hip_half_width=0.088 * bulk * (1 + 0.06 * hips - 0.03 * sex),
        shoulder_half_width=0.172 * scale**0.5 * bulk**0.5 * (1 + 0.045 * shoulders + 0.04 * sex),
        shoulder_drop=0.058 * scale + 0.012 * slope,
        shoulder_forward=0.015 * hunch,
        arm_clearance=0.03 * girth + 1.5 * top,
    )
    levels = _build_trunk_levels(latents[22 : 22 + 3 * len(TRUNK)], bulk, girth, sex)
    levels[:, 1:3] += np.where(
        TRUNK[:, :1] < 0.1, trousers, top * (0.6 + 0.4 * (TRUNK[:, :1] < 0.9))
    )
    if "coat" in items:  # A coat hangs from the chest and hides the waist.
        levels[:4, 1:3] = np.maximum(
            levels[:4, 1:3], levels[4, 1:3] * (0.9 + 0.2 * items["coat"][0])
        )
    radii = LIMB_RADII_M * bulk * np.exp(0.07 * latents[-LIMB_RADII_M.size :].reshape(4, 3))
    radii[:2] += top * (0.3 + 0.6 * sleeve)
    radii[2:] += trousers * np.array([(0.6, 0.8, 1), (1, 1, 2 * items["layers"][4])])
    parts = [
        *_build_head(latents[11:17], head_m, bulk, bulkiness, items),
        *_build_trunk(latents[17:22], levels, sex),
        *_build_limbs("left", radii, scale),
        *_build_limbs("right", radii, scale),
        *_build_accessories(levels, items),
    ]
    blends = np.array([blend for part in parts for blend in part[:3]])
    return Body(skeleton, blends, np.array([part[3] for part in parts]), _select_arm_poses(items))


def _build_trunk_levels(latents: FloatArray, bulk: float, girth: float, sex: float) -> FloatArray:
    index = np.arange(len(TRUNK))
    smoothing = np.exp(-0.5 * (index[:, None] - index) ** 2)
    width, depth, offset = latents.reshape(3, -1) @ smoothing / 1.33
    belly = 0.035 * girth * smoothing[3]
    levels = TRUNK.copy()
    levels[:, 1] *= bulk * np.exp(0.05 * width + belly + 0.04 * sex * np.tanh(index - 2.5))
    levels[:, 2] *= bulk * np.exp(0.07 * depth + 2 * belly)
    levels[:, 3] += 0.011 * offset + 0.2 * belly
    return levels


def _locate_on_spine(fraction: float, forward_m: float = 0.0) -> FloatArray:
    return (1 - fraction) * _AT["pelvis"] + fraction * _AT["neck"] + forward_m * _FORWARD


def _build_ellipsoid(
    centre: FloatArray,
    half_width: float,
    half_depth: float,
    half_height: float,
    up: FloatArray = _UP,
) -> Part:
    return (
        centre - half_height * up,
        centre + half_height * up,
        _LEFT,
        (half_width, half_depth, *ELLIPSOID),
    )


def _build_head(
    latents: FloatArray, head_m: float, bulk: float, bulkiness: float, items: dict[str, FloatArray]
) -> list[Part]:
    width, depth, height, throat, jaw = np.exp(0.055 * latents[:5]) * (
        0.076,
        0.095,
        0.098,
        0.054,
        1,
    )
    forward, left, up = _AT["head_forward"], _AT["head_left"], _AT["head_up"]
    centre = _AT["neck"] + (head_m - height) * up + (0.03 + 0.016 * latents[5]) * _FORWARD
    chin = centre - 0.135 * jaw * up + 0.06 * forward
    parts: list[Part] = [
        (_locate_on_spine(0.97), centre, left, (throat * bulk, throat * bulk, 1, 1, 1)),
        (chin, centre + 0.07 * up + 0.015 * forward, left, (0.9 * width, 0.8 * depth, 0.2, 1, 0)),
        (centre - height * up, centre + height * up, left, (width, depth, *ELLIPSOID)),
    ]
    if "hair" in items:
        thickness, crown, length, volume = items["hair"][:4] ** 2 * (0.55 + 0.5 * bulkiness)
        rear = centre - 0.015 * forward
        size = (width + 0.04 * thickness, depth + 0.035 * thickness, *ELLIPSOID)
        parts.append((rear - 0.08 * up, rear + (height + 0.035 * crown) * up, left, size))
        if length > 0.45:
            end = _AT["neck"] - 0.09 * _FORWARD + (0.25 - 0.45 * length) * _UP
            parts.append(
                (centre - 0.05 * forward, end, left, (0.04 + 0.07 * volume, 0.06, 0.9, 1, 0.4))
            )
    if "hood" in items:
        raised, size_m, lift = items["hood"][:3]
        if raised < 0.25:
            parts.append(
                _build_ellipsoid(
                    centre - 0.025 * (forward + up), 0.1 + 0.03 * size_m, 0.125, 0.15, up
                )
            )
        else:  # A lowered hood, a collar or a scarf.
            collar = _locate_on_spine(0.97 + 0.1 * lift, -0.12 * (raised - 0.25))
            parts.append(_build_ellipsoid(collar, 0.09 + 0.06 * size_m, 0.08 + 0.04 * size_m, 0.08))
    return parts


def _build_trunk(latents: FloatArray, levels: FloatArray, sex: float) -> list[Part]:
    parts: list[Part] = []
    for lower, upper in pairwise(levels):
        _, width, depth, _ = (lower + upper) / 2
        taper = (lower[1] + lower[2]) / (width + depth)
        ends = _locate_on_spine(lower[0] - 0.01, lower[3]), _locate_on_spine(upper[0], upper[3])
        left = _AT["pelvis_left"] if lower[0] < 0.2 else _LEFT
        parts.append((*ends, left, (width, depth, taper, 1, 2 - taper)))
    # Bust, shoulder blades and buttocks make the sections other than elliptical.
    bulges = (
        (4, 1, 0.018 * (latents[0] - sex) - 0.005, 0.62 + 0.04 * latents[3]),
        (5, -1, 0.009 * latents[1] - 0.003, 0.76),
        (1, -1, 0.013 * latents[2] - 0.003, -0.01 + 0.03 * latents[4]),
    )
    for level, sign, protrusion_m, fraction in bulges:
        _, width, depth, offset = levels[level]
        centre = _locate_on_spine(fraction, offset + sign * (depth + protrusion_m - 0.07))
        parts += [
            _build_ellipsoid(centre + y * width * _LEFT, 0.075, 0.07, 0.09) for y in (-0.42, 0.42)
        ]
    return parts


def _build_limbs(side: str, radii: FloatArray, scale: float) -> list[Part]:
    shoulder, elbow, wrist, hip, knee, ankle, foot = (
        _AT[f"{side}_{name}"]
        for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle", "foot_forward")
    )
    parts: list[Part] = []
    segments = (shoulder, elbow), (elbow, wrist), (hip, knee), (knee, ankle)
    for (start, end), (near, middle, far) in zip(segments, radii, strict=True):
        overlap = 0.05 * (end - start)  # Closes a bent joint.
        parts.append(
            (
                start - overlap,
                end + overlap,
                _LEFT,
                (middle, middle, near / middle, 1, far / middle),
            )
        )
    sole = ankle - 0.04 * _AT["up"]
    outside = shoulder + (radii[0, 0] + 0.01) * (_LEFT if side == "left" else -_LEFT)
    return [
        *parts,
        (
            _locate_on_spine(0.93),
            outside,
            _FORWARD,
            (radii[0, 0] + 0.02, radii[0, 0] + 0.01, 0.8, 1, 0.4),
        ),
        (wrist, wrist + 0.62 * (wrist - elbow), _LEFT, (0.024, 0.044, 0.6, 1, 0)),
        (sole - 0.07 * foot, sole + 0.2 * scale * foot, _LEFT, (0.05, 0.045, 0.75, 1, 0.3)),
    ]


def _build_accessories(levels: FloatArray, items: dict[str, FloatArray]) -> list[Part]:
    parts: list[Part] = []
    if "coat" in items:  # Or a skirt.
        _, length, flare, slack = items["coat"][:4]
        knees = (_AT["left_knee"] + _AT["right_knee"]) / 2
        hem = _AT["pelvis"] + (0.15 + 1.2 * length**2) * (
            0.5 * (knees - _AT["pelvis"]) - 0.21 * _AT["up"]
        )
        width, depth = levels[1, 1:3] + 0.005 + 0.03 * slack
        size = (width, depth + 0.03 * length, 0.88, 1, 0.92 + 0.35 * flare * length)
        parts.append((_locate_on_spine(0.35), hem, _AT["pelvis_left"], size))
    if "backpack" in items:
        depth, width, bottom, top, taper, sag = items["backpack"][:6]
        depth = 0.05 + 0.07 * depth
        back = levels[4, 3] - levels[4, 2] - 0.7 * depth
        ends = (
            _locate_on_spine(0.45 * bottom - 0.1, back - 0.04 * sag),
            _locate_on_spine(0.7 + 0.3 * top, back + 0.02),
        )
        parts.append((*ends, _LEFT, (0.12 + 0.06 * width, depth, 0.4 + 0.5 * taper, 1, 0.35)))
    if "bag" in items:
        side, carriage, width, depth, height, forward = items["bag"][:6]
        radii = np.array([0.04 + 0.05 * width, 0.09 + 0.12 * depth, 0.1 + 0.12 * height])
        if carriage < 0.5:
            centre = (
                _AT["left_wrist" if side < 0.5 else "right_wrist"] - (0.1 + radii[2]) * _AT["up"]
            )
        else:
            lateral_m = np.copysign(levels[2, 1] + radii[0], 0.5 - side)
            centre = _locate_on_spine(carriage - 0.55, 0.25 * forward - 0.15) + lateral_m * _LEFT
        parts.append(_build_ellipsoid(centre, *radii))
    for name in ("lump", "lump_2", "lump_3"):
        if name in items:
            level, angle, protrusion = items[name][:3]
            fraction = 1.15 * level - 0.15
            width, depth, offset = (np.interp(fraction, levels[:, 0], row) for row in levels.T[1:])
            radii = 0.05 + 0.09 * items[name][3:6]
            reach_m = 0.05 * protrusion
            forward_m = offset + np.cos(2 * np.pi * angle) * (depth + reach_m - radii[1])
            lateral_m = np.sin(2 * np.pi * angle) * (width + reach_m - radii[0])
            parts.append(
                _build_ellipsoid(_locate_on_spine(fraction, forward_m) + lateral_m * _LEFT, *radii)
            )
    return parts


def _select_arm_poses(items: dict[str, FloatArray]) -> FloatArray:
    poses = np.full((2, ARM_POSES.shape[1]), np.nan)
    if "arms" in items:
        sides, kind = items["arms"][:2]
        pose = ARM_POSES[np.searchsorted([0.35, 0.43, 0.8, 0.9], kind)]
        poses[[sides < 0.7, sides > 0.3]] = pose + (items["arms"][2:] - 0.5) * (20, 35, 10, 25, 16)
    if "bag" in items and items["bag"][1] < 0.5:
        poses[int(items["bag"][0] >= 0.5)] = ARM_POSES[3]
    return poses
