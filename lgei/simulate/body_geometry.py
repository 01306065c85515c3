"""The solid parts attached to a skeleton.

A part is a quadric of elliptical cross-section around the segment from its start to its end. Its
scale is given at the start, the middle and the end, which covers cylinders, cones and ellipsoids.
Each end is a fixed linear combination of joints, so posing a body is one matrix product.
"""

from dataclasses import dataclass

import numpy as np

from lgei.core.arrays import FloatArray
from lgei.simulate.bodies import Person

# "front" is 1 m in front of the neck as the chest faces, and "gaze" likewise for the head.
AXIAL_JOINTS = ("pelvis", "neck", "crown", "front", "gaze")
PAIRED_JOINTS = ("shoulder", "elbow", "wrist", "fingers", "hip", "knee", "ankle", "heel", "toe")
JOINTS = (
    *AXIAL_JOINTS,
    *(f"{side} {joint}" for joint in PAIRED_JOINTS for side in ("left", "right")),
)
ELLIPSOID = (0.0, 1.0, 0.0)
TUBE = (1.0, 1.0, 1.0)

type JointWeights = FloatArray
type Part = tuple[
    JointWeights, JointWeights, JointWeights, float, float, tuple[float, float, float]
]
"""Start, end, the direction of the width, half the width, half the depth, and the profile."""


@dataclass(frozen=True, eq=False)
class BodyGeometry:
    """The P parts of one body, relative to its J `JOINTS`.

    Attributes
    ----------
    joint_weights : ndarray of shape (3 * P, J)
        Start, end and width direction of each part.
    sizes : ndarray of shape (P, 5)
        Half width and half depth in metres, and their scale at start, middle and end.
    """

    joint_weights: FloatArray
    sizes: FloatArray

    @classmethod
    def from_parts(cls, parts: list[Part]) -> BodyGeometry:
        """Stack `parts` into arrays."""
        return cls(
            np.array([weights for part in parts for weights in part[:3]]),
            np.array([(width, depth, *profile) for *_, width, depth, profile in parts]),
        )

    def compute_part_poses(self, joints: FloatArray) -> FloatArray:
        """Pose the parts.

        Parameters
        ----------
        joints : ndarray of shape (T, J, 3)
            Joint positions in metres.

        Returns
        -------
        ndarray of shape (T, P, 3, 3)
            Start, end and width direction of each part.
        """
        return (self.joint_weights @ joints).reshape(len(joints), -1, 3, 3)


_JOINT_WEIGHTS = dict(zip(JOINTS, np.eye(len(JOINTS)), strict=True))
_FORWARD = _JOINT_WEIGHTS["front"] - _JOINT_WEIGHTS["neck"]
_SHOULDERS = _JOINT_WEIGHTS["left shoulder"] - _JOINT_WEIGHTS["right shoulder"]
_HIPS = _JOINT_WEIGHTS["left hip"] - _JOINT_WEIGHTS["right hip"]


def build_body_geometry(person: Person) -> BodyGeometry:
    """Scale the parts of a mean adult of 1.75 m to a subject, and add the clothing.

    Parameters
    ----------
    person : Person

    Returns
    -------
    BodyGeometry
    """
    trunk = _build_blocky_trunk(person) if person.build.blocky else _build_trunk(person)
    limbs = _build_limbs(person, "left") + _build_limbs(person, "right")
    return BodyGeometry.from_parts(_build_head(person) + trunk + limbs + _build_accessories(person))


def _interpolate(start: JointWeights, end: JointWeights, fraction: float) -> JointWeights:
    return start + fraction * (end - start)


def _locate_on_spine(fraction: float, forward_m: float = 0.0) -> JointWeights:
    return (
        _interpolate(_JOINT_WEIGHTS["pelvis"], _JOINT_WEIGHTS["neck"], fraction)
        + forward_m * _FORWARD
    )


def _compute_girth_scale(person: Person) -> float:
    """Return the scale of cross-sections: at constant BMI, area is proportional to stature."""
    return float(person.build.girth * np.sqrt(person.stature / 1.75))


def _build_head(person: Person) -> list[Part]:
    build, hair = person.build, person.outfit.hair
    neck, crown, gaze = (
        _JOINT_WEIGHTS["neck"],
        _JOINT_WEIGHTS["crown"],
        _JOINT_WEIGHTS["gaze"] - _JOINT_WEIGHTS["neck"],
    )
    size = build.head * np.sqrt(build.stature / 1.75)
    depth, width, neck_radius_m = 0.098 * size, 0.077 * size, 0.056 * _compute_girth_scale(person)
    chin, nape = _interpolate(neck, crown, 0.2), _interpolate(neck, crown, 0.38)
    top = _interpolate(neck, crown, 1 + hair / build.skull)
    collar = (
        _locate_on_spine(0.95),
        _interpolate(neck, crown, 0.5),
        gaze,
        neck_radius_m,
        neck_radius_m,
        TUBE,
    )
    if build.blocky:
        return [collar, (chin, top, gaze, 0.09 * size + hair, 0.09 * size + hair, (0.4, 1, 0))]
    return [
        collar,
        (chin + 0.045 * gaze, crown + 0.01 * gaze, gaze, 0.92 * depth, 0.95 * width, ELLIPSOID),
        (nape, top + 0.005 * gaze, gaze, 0.92 * depth + hair, width + hair, ELLIPSOID),
    ]


def _build_trunk(person: Person) -> list[Part]:
    build, top, trousers = person.build, person.outfit.top, person.outfit.trousers
    girth_scale = _compute_girth_scale(person)
    chest = 0.16 * girth_scale * build.shoulders + top, 0.115 * girth_scale * build.chest + top
    belly = (
        0.15 * girth_scale * build.belly**0.5 + top,
        0.11 * girth_scale * build.girth * build.belly + top,
    )
    seat = 0.175 * girth_scale * build.hips + trousers, 0.12 * girth_scale * build.hips + trousers
    belly_offset_m = belly[1] - top - 0.1 * girth_scale
    left, right = _JOINT_WEIGHTS["left shoulder"], _JOINT_WEIGHTS["right shoulder"]
    yoke = _interpolate(left, right, -0.12), _interpolate(left, right, 1.12)
    return [
        (_locate_on_spine(0.4, 0.015), _locate_on_spine(1.02), _SHOULDERS, *chest, (0.88, 1, 0.35)),
        (
            _locate_on_spine(0.05, belly_offset_m),
            _locate_on_spine(0.55, belly_offset_m),
            _HIPS,
            *belly,
            (0.97, 1, 0.94),
        ),
        (
            _locate_on_spine(-0.25, -0.015),
            _locate_on_spine(0.35, -0.01),
            _HIPS,
            *seat,
            (0.3, 1, 0.6),
        ),
        (*yoke, _FORWARD, 0.07 * girth_scale + top, 0.058 * girth_scale + top, (0.5, 1, 0.5)),
    ]


def _build_blocky_trunk(person: Person) -> list[Part]:
    """Build two adjacent columns between a shoulder bar and a hip bar."""
    build, top, girth_scale = person.build, person.outfit.top, _compute_girth_scale(person)
    width, depth = (
        0.085 * girth_scale + top,
        0.105 * girth_scale * np.sqrt(build.chest * build.belly) + top,
    )
    seat = 0.1 * girth_scale * build.hips + person.outfit.trousers
    parts: list[Part] = [
        (
            _locate_on_spine(0.9) + 0.65 * _SHOULDERS,
            _locate_on_spine(0.9) - 0.65 * _SHOULDERS,
            _FORWARD,
            depth,
            0.07 + top,
            ELLIPSOID,
        ),
        (
            _locate_on_spine(0) + 0.95 * _HIPS,
            _locate_on_spine(0) - 0.95 * _HIPS,
            _FORWARD,
            seat,
            seat,
            (0.5, 1, 0.5),
        ),
    ]
    for side in (0.21 * _SHOULDERS, -0.21 * _SHOULDERS):
        parts.append(
            (
                _locate_on_spine(0) + side,
                _locate_on_spine(0.9) + side,
                _SHOULDERS,
                width,
                depth,
                TUBE,
            )
        )
    return parts


def _build_limbs(person: Person, side: str) -> list[Part]:
    shoulder, elbow, wrist, fingers, hip, knee, ankle, heel, toe = (
        _JOINT_WEIGHTS[f"{side} {joint}"] for joint in PAIRED_JOINTS
    )
    girth_scale, sleeve, trousers = (
        _compute_girth_scale(person),
        0.6 * person.outfit.top,
        person.outfit.trousers,
    )

    def build_limb(
        start: JointWeights, end: JointWeights, radii: tuple[float, float, float], clothing_m: float
    ) -> Part:
        proximal, middle, distal = girth_scale * np.array(radii) + clothing_m
        if person.build.blocky:
            proximal = middle = distal = (proximal + middle + distal) / 3
        ends = _interpolate(start, end, -0.07), _interpolate(start, end, 1.07)  # Overlap at joints.
        return (*ends, _HIPS, middle, middle, (proximal / middle, 1, distal / middle))

    instep = 0.4 * (ankle - _interpolate(heel, toe, 0.27))
    shoe = heel + instep, _interpolate(heel, toe, 1.2) + 0.7 * instep
    return [
        build_limb(shoulder, elbow, (0.036, 0.048, 0.037), sleeve),
        build_limb(elbow, wrist, (0.04, 0.039, 0.025), sleeve),
        (_interpolate(wrist, fingers, -0.1), fingers, _HIPS, 0.022, 0.044, (0.5, 1, 0)),
        build_limb(hip, knee, (0.088, 0.08, 0.054), trousers),
        build_limb(knee, ankle, (0.054, 0.055, 0.034), trousers),
        (*shoe, _HIPS, 0.05, 0.042, (0.75, 1, 0.3)),
    ]


def _build_accessories(person: Person) -> list[Part]:
    outfit, girth_scale = person.outfit, _compute_girth_scale(person)
    parts: list[Part] = []
    if outfit.coat:
        knees = _interpolate(_JOINT_WEIGHTS["left knee"], _JOINT_WEIGHTS["right knee"], 0.5)
        size = np.array([0.19, 0.14]) * girth_scale * person.build.hips + outfit.top
        hem, flare = (
            _interpolate(_JOINT_WEIGHTS["pelvis"], knees, outfit.coat),
            1 + 0.15 * outfit.coat,
        )
        parts.append((_locate_on_spine(0.35), hem, _HIPS, size[0], size[1], (0.85, 1, flare)))
    if outfit.backpack:
        back = -0.1 * girth_scale - outfit.top - outfit.backpack / 2
        ends = _locate_on_spine(0.15, back), _locate_on_spine(0.95, back + 0.02)
        parts.append((*ends, _SHOULDERS, 0.16, outfit.backpack / 2, (0.75, 1, 0.4)))
    if outfit.bag:
        side = 1.2 * np.sign(outfit.bag) * _HIPS
        ends = _locate_on_spine(-0.3, -0.06) + side, _locate_on_spine(0.25, -0.06) + side
        parts.append((*ends, _HIPS, 0.06, abs(outfit.bag) / 2, (0.9, 1, 0.7)))
    return parts
