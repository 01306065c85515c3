"""Joint positions of a subject at any time.

The gait's angles give an unconstrained foot position. Its value at mid-stance is the footprint, on
which the foot stays from heel strike to toe-off; the knee follows by inverse kinematics. Horizontal
points and directions are complex numbers, and per-side arrays have shape (2, T).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lgei.core.arrays import BoolArray, ComplexArray, FloatArray
from lgei.simulate.bodies import Build, Person
from lgei.simulate.gaits import STRIDE_SAMPLE_COUNT, Strides
from lgei.simulate.gesture_schedule import BLEND_DURATION_S, SEGMENTS, GestureSchedule
from lgei.simulate.trajectories import PlannedTrajectory

SIDES = np.array([[1.0], [-1.0]])  # left, right
SIDE_PHASE_LAG = np.array([[0.0], [0.5]])  # of each side, in strides
MID_STANCE, TOE_OFF = 0.25, 0.62  # in strides from heel strike
# The sole's angle to the ground through a stride, toes up positive.
FOOT_PITCH = (
    (0, 0.08, 0.33, 0.5, TOE_OFF, 0.7, 0.87, 1),
    np.radians((15, 0, 0, -18, -52, -55, -3, 15)),
)
HEEL, TOE = -0.033, 0.088  # ahead of the ankle, in statures; the foot rolls over them


def compute_stride_lengths(build: Build, strides: Strides) -> FloatArray:
    """Compute stride lengths as twice the ankle's forward excursion relative to the hip.

    Parameters
    ----------
    build : Build
    strides : Strides

    Returns
    -------
    ndarray of shape (K,)
        Metres.
    """
    forward_offset = build.thigh * np.sin(strides.angles[:, 0]) + build.shank * np.sin(
        strides.angles[:, 1]
    )
    return np.asarray(2 * np.ptp(forward_offset, axis=1))


@dataclass(frozen=True, eq=False)
class SimulatedActor:
    """One visit of a subject to a scene: strides, trajectory, gestures, entry and exit."""

    person: Person
    strides: Strides
    trajectory: PlannedTrajectory
    schedule: GestureSchedule
    entry_s: float = -np.inf
    exit_s: float = np.inf

    def is_present(self, times: FloatArray) -> BoolArray:
        """Return whether each of `times` is between the actor's entry and exit."""
        return (times >= self.entry_s) & (times < self.exit_s)

    def compute_joints(self, times: FloatArray) -> FloatArray:
        """Compute the positions of `body_geometry.JOINTS`.

        Parameters
        ----------
        times : ndarray of shape (T,)
            Seconds from the start of the scene.

        Returns
        -------
        ndarray of shape (T, J, 3)
            Metres, in scene coordinates.
        """
        build, trajectory = self.person.build, self.trajectory
        centre, facing, step_scale = self._interpolate_state(times)
        phase = np.interp(times, trajectory.times, trajectory.phase) + SIDE_PHASE_LAG
        thigh, shank, upper_arm, forearm, lean = self._interpolate_angles(phase, step_scale)
        twist = np.exp(-0.25j * (thigh[0] - thigh[1]) / 2)  # The hips turn with the legs.

        splay = SIDES * (0.11 * build.girth**2 + 2 * self.person.outfit.top)
        arms = [
            _stack_xyz(np.sin(angle) + 1j * splay * fraction, -np.cos(angle))
            for angle, fraction in ((upper_arm, 1), (forearm, 0.4))
        ]
        trunk, head = (_stack_xyz(np.sin(a) + 0j, np.cos(a)) for a in (lean[0], lean[0] / 2))
        pose = np.stack([trunk, head, arms[0][0], arms[1][0], arms[0][1], arms[1][1]])
        crouch = self._apply_gestures(times, pose)

        leg = build.thigh + build.shank
        # The hips move back in a bend, and sway over the supporting foot or at rest.
        back = 0.3 * build.trunk * (pose[0, :, 0] - trunk[:, 0]) + 0.3 * leg * crouch
        sway = 0.02 * step_scale * np.sin(2 * np.pi * phase[0]) + 0.006 * np.sin(1.3 * phase[0])
        pelvis = centre + facing * (1j * sway - back)
        hips = pelvis + 0.05j * build.stature * build.hips * SIDES * facing * twist
        ankle, sole, pitch, lift = self._compute_feet(phase, step_scale)

        drop = build.thigh * np.cos(thigh) + build.shank * np.cos(shank)
        support = np.interp(phase % 1, (0, TOE_OFF - 0.5, 0.5, TOE_OFF), (0, 1, 1, 0))
        floor = self._compute_ankle_offset(pitch).imag
        height = (support * (drop + floor)).sum(axis=0)
        ankle_z = floor + lift * np.maximum(height - drop - floor, 0.012)
        max_leg_drop = np.sqrt(np.maximum((0.999 * leg) ** 2 - abs(ankle - hips) ** 2, 0.1))
        height = np.minimum(height - crouch * leg, (ankle_z + max_leg_drop).min(axis=0))

        pose = _stack_xyz((pose[..., 0] + 1j * pose[..., 1]) * facing, pose[..., 2])
        upper = _compute_upper_body(
            build, _stack_xyz(pelvis, height), _normalize(pose), facing, twist
        )
        legs = self._compute_legs(
            _stack_xyz(hips, height), _stack_xyz(ankle, ankle_z), sole, pitch, facing
        )
        return np.stack(upper + legs, axis=1)

    def _interpolate_state(
        self, times: FloatArray
    ) -> tuple[ComplexArray, ComplexArray, FloatArray]:
        trajectory = self.trajectory
        facing = np.exp(1j * np.interp(times, trajectory.times, trajectory.heading))
        position = np.interp(times, trajectory.times, trajectory.position)
        return position, facing, np.interp(times, trajectory.times, trajectory.step_scale)

    @cached_property
    def _angle_signal(self) -> FloatArray:
        """The concatenated strides (channels, samples), smoothed across stride boundaries."""
        signal = np.concatenate(self.strides.angles, axis=1)
        return np.asarray((np.roll(signal, 1, 1) + 4 * signal + np.roll(signal, -1, 1)) / 6)

    def _interpolate_angles(
        self, phase: FloatArray, step_scale: FloatArray, channel_count: int = 5
    ) -> FloatArray:
        """Interpolate the gait's channels, scaled towards the standing pose for short steps."""
        signal = self._angle_signal[:channel_count]
        fraction, sample_index = np.modf(phase * STRIDE_SAMPLE_COUNT)
        before, after = (signal.take(sample_index.astype(int) + n, 1, mode="wrap") for n in (0, 1))
        standing = self._angle_signal.mean(axis=1) * (0, 0, 0.6, 0.7, 1) + (0.03, -0.05, 0, 0, 0)
        standing = standing[:channel_count].reshape(-1, *[1] * phase.ndim)
        return np.asarray(standing + step_scale * (before + fraction * (after - before) - standing))

    def _compute_feet(
        self, phase: FloatArray, step_scale: FloatArray
    ) -> tuple[ComplexArray, ComplexArray, FloatArray, FloatArray]:
        """Return each foot's ankle xy, direction, pitch in radians and lift from 0 to 1."""
        build, trajectory = self.person.build, self.trajectory
        stride_phase, stride = np.modf(phase)
        key_phases = np.stack(
            [phase, *(stride + n for n in (MID_STANCE, TOE_OFF, 1, 1 + MID_STANCE))]
        )
        centre, facing, step_scales = self._interpolate_state(
            np.interp(key_phases - SIDE_PHASE_LAG, trajectory.phase, trajectory.times)
        )
        thigh, shank = self._interpolate_angles(key_phases, step_scales, channel_count=2)
        forward_offset = build.thigh * np.sin(thigh) + build.shank * np.sin(shank)
        lateral_offset = build.stature * build.hips * (0.06 - 0.02 * step_scales)
        unconstrained, footprint, at_toe_off, at_strike, next_footprint = centre + facing * (
            forward_offset + 1j * SIDES * lateral_offset
        )
        sole, next_sole = facing[[1, 4]] * np.exp(0.12j * SIDES)  # Toes point a little outwards.

        pitch = np.interp(stride_phase, *FOOT_PITCH) * step_scale
        planted = footprint + sole * self._compute_ankle_offset(pitch).real
        leaving = (
            footprint
            + sole
            * self._compute_ankle_offset(np.interp(TOE_OFF, *FOOT_PITCH) * step_scales[2]).real
        )
        landing = (
            next_footprint
            + next_sole * self._compute_ankle_offset(FOOT_PITCH[1][0] * step_scales[3]).real
        )
        swing_progress = np.clip((stride_phase - TOE_OFF) / (1 - TOE_OFF), 0, 1)
        eased = _smoothstep(swing_progress)
        swing_position = (
            unconstrained + (1 - eased) * (leaving - at_toe_off) + eased * (landing - at_strike)
        )
        lift = np.minimum(2 * np.sin(np.pi * swing_progress), 1)
        lift *= np.minimum(abs(next_footprint - footprint) / 0.1, 1)
        ankle = np.where(stride_phase < TOE_OFF, planted, swing_position)
        return ankle, sole * (next_sole / sole) ** eased, pitch, lift

    @property
    def _ankle_m(self) -> float:
        return self.person.build.ankle + self.person.outfit.sole

    def _compute_ankle_offset(self, pitch: FloatArray) -> ComplexArray:
        """Return the ankle's offset from the footprint (forward + i up) at a foot `pitch`."""
        pivot = np.where(pitch > 0, HEEL, TOE) * self.person.stature
        return np.asarray(pivot + (1j * self._ankle_m - pivot) * np.exp(1j * pitch))

    def _compute_legs(
        self,
        hip: FloatArray,
        ankle: FloatArray,
        sole: ComplexArray,
        pitch: FloatArray,
        facing: ComplexArray,
    ) -> list[FloatArray]:
        build = self.person.build
        span = np.linalg.norm(ankle - hip, axis=-1, keepdims=True)
        down = (ankle - hip) / span
        along = (span**2 + build.thigh**2 - build.shank**2) / (2 * span)
        out = np.sqrt(np.maximum(build.thigh**2 - along**2, 0))
        knee = (
            hip + along * down + out * _orthonormalize(down, _stack_xyz(facing + 0.3 * sole, 0.0))
        )
        ends = (
            (end * build.stature - 1j * self._ankle_m) * np.exp(1j * pitch) for end in (HEEL, TOE)
        )
        heel, toe = (ankle + _stack_xyz(sole * end.real, end.imag) for end in ends)
        return [*hip, *knee, *ankle, *heel, *toe]

    def _apply_gestures(self, times: FloatArray, pose: FloatArray) -> FloatArray:
        """Blend gestures into `pose` (segments, T, 3) in place, and return the crouch (T,)."""
        crouch = np.zeros(len(times))
        first, last = times.min(), times.max()
        for start, gesture in self.schedule.gestures:
            if start > last or start + gesture.duration_s < first:
                continue
            indices = np.flatnonzero((times >= start) & (times <= start + gesture.duration_s))
            elapsed = times[indices] - start
            weight = _smoothstep(
                np.minimum(np.minimum(elapsed, gesture.duration_s - elapsed) / BLEND_DURATION_S, 1)
            )
            sample_times = np.linspace(0, gesture.duration_s, len(gesture.directions))
            columns = gesture.directions.reshape(len(sample_times), -1).T
            target = np.array([np.interp(elapsed, sample_times, column) for column in columns])
            target = target.reshape(len(SEGMENTS), 3, -1).swapaxes(1, 2)
            length = np.linalg.norm(target, axis=-1, keepdims=True)
            pose[:, indices] += (
                weight[:, None] * (target - length * pose[:, indices]) / length.clip(1)
            )
            if gesture.crouch is not None:
                crouch[indices] = weight * np.interp(elapsed, sample_times, gesture.crouch)
        return crouch


def _compute_upper_body(
    build: Build, pelvis: FloatArray, pose: FloatArray, facing: ComplexArray, twist: ComplexArray
) -> list[FloatArray]:
    """Compute the joints from pelvis to fingers. The shoulders counter-rotate to the hips."""
    trunk, head, upper_arm, forearm = pose[0], pose[1], pose[2::2], pose[3::2]
    left = _orthonormalize(trunk, _stack_xyz(1j * facing / twist, 0.0))
    neck = pelvis + build.trunk * trunk
    front, gaze = neck + np.cross(left, trunk), neck + np.cross(_stack_xyz(1j * facing, 0.0), head)
    half_span = 0.103 * np.sqrt(1.75 * build.stature) * build.shoulders * build.girth**0.4
    shrug = 0.03 * np.maximum(upper_arm[..., 2:], 0)  # A raised arm lifts its shoulder.
    shoulder = neck + SIDES[..., None] * half_span * left + (shrug - 0.034) * build.stature * trunk
    arm = build.stature * build.arms
    elbow = shoulder + 0.172 * arm * upper_arm
    wrist, fingers = elbow + 0.15 * arm * forearm, elbow + 0.25 * arm * forearm
    for joint, min_height_m in ((elbow, 0.1), (wrist, 0.06), (fingers, 0.02)):
        joint[..., 2] = joint[..., 2].clip(
            min_height_m
        )  # In a deep bend, hands stop at the ground.
    crown = neck + build.skull * head
    return [pelvis, neck, crown, front, gaze, *shoulder, *elbow, *wrist, *fingers]


def _stack_xyz(xy: ComplexArray, z: FloatArray | float) -> FloatArray:
    vectors = np.empty((*xy.shape, 3))
    vectors[..., 0], vectors[..., 1], vectors[..., 2] = xy.real, xy.imag, z
    return vectors


def _normalize(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None])


def _orthonormalize(axis: FloatArray, vectors: FloatArray) -> FloatArray:
    """Return the unit vectors nearest to `vectors` that are orthogonal to the unit `axis`."""
    return _normalize(vectors - np.einsum("...i,...i", vectors, axis)[..., None] * axis)


def _smoothstep(fraction: FloatArray) -> FloatArray:
    return fraction * fraction * (3 - 2 * fraction)
