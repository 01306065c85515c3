"""Bodies, gait and trajectories, against anatomy and the measured gait statistics."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lgei.core.errors import LgeiError
from lgei.simulate import UNLIKE, WIDE, change_clothes, draw_people, perform
from lgei.simulate.body_geometry import JOINTS
from lgei.simulate.gesture_schedule import Gesture

TIMES = np.arange(0, 20, 0.02)
seeds = st.integers(0, 999)


def compute_named_joints(scene, person=0, times=TIMES):
    return dict(zip(JOINTS, scene.compute_joints(person, times).swapaxes(0, 1), strict=True))


@given(seeds)
def test_a_grounded_foot_neither_slides_nor_penetrates_the_ground(seed):
    joints = compute_named_joints(perform(draw_people(4, seed, WIDE), 20, seed, standing=0.2))
    for name in ("left heel", "left toe", "right heel", "right toe"):
        height, displacement = joints[name][:, 2], np.hypot(*np.diff(joints[name][:, :2], axis=0).T)
        is_grounded = (height[1:] < 1e-4) & (height[:-1] < 1e-4)
        assert height.min() > -1e-9
        assert is_grounded.mean() > 0.25
        assert displacement[is_grounded].max() < 0.002


@given(seeds)
def test_bone_lengths_are_constant_and_motion_is_continuous(seed):
    scene = perform(draw_people(4, seed, WIDE), 20, seed)
    joints, build = compute_named_joints(scene), scene.people[0].build
    for upper, lower, length in (("hip", "knee", build.thigh), ("knee", "ankle", build.shank)):
        bone = np.linalg.norm(joints[f"left {upper}"] - joints[f"left {lower}"], axis=1)
        assert bone == pytest.approx(length, abs=0.002)
    limbs = np.array([joints[name] for name in JOINTS if name.startswith(("left", "right"))])
    assert np.linalg.norm(np.diff(limbs, axis=1), axis=2).max() / 0.02 < 9  # m/s


def test_standing_height_is_stature_plus_sole():
    scene = perform(draw_people(5, 1), 20, 1, standing=1)
    for index, person in enumerate(scene.people):
        crown = compute_named_joints(scene, index)["crown"]
        assert crown[:, 2] == pytest.approx(person.stature + person.outfit.sole, abs=0.01)
        assert np.ptp(crown[:, :2], axis=0).max() < 0.02


def test_posed_legs_differ_between_people_and_between_walks_as_measured():
    """Stride time, and the thigh's and shank's mean and amplitude, taken from the joints."""

    def measure_gait(person, seed):
        times = np.arange(2, 8, 0.04)
        scene = perform([person], 8, seed, across=80, standing=0)
        trajectory, joints = scene.actors[0].trajectory, compute_named_joints(scene, times=times)
        phase, heading = (
            np.interp(times, trajectory.times, x) for x in (trajectory.phase, trajectory.heading)
        )
        wave = np.column_stack([phase**0, np.cos(2 * np.pi * phase), np.sin(2 * np.pi * phase)])
        values = [np.ptp(times) / np.ptp(phase)]
        for upper, lower in (("left hip", "left knee"), ("left knee", "left ankle")):
            x, y, z = (joints[lower] - joints[upper]).T
            angle = np.degrees(np.arctan2(x * np.cos(heading) + y * np.sin(heading), -z))
            mean, cos, sin = np.linalg.lstsq(wave, angle)[0]
            values += [mean, np.hypot(cos, sin)]
        return values

    measurements = np.array(
        [
            [measure_gait(p, (i, sequence)) for sequence in range(3)]
            for i, p in enumerate(draw_people(80, 2))
        ]
    )
    assert measurements.mean(axis=(0, 1))[0] == pytest.approx(1.17, abs=0.03)
    assert measurements.mean(axis=(0, 1))[1:] == pytest.approx([4.2, 15.8, -13.7, 24.9], abs=2.5)
    assert measurements.mean(axis=1).std(axis=0) == pytest.approx(
        [0.075, 2.4, 2.9, 1.7, 2.0], rel=0.35
    )
    within = np.sqrt(measurements.var(axis=1, ddof=1).mean(axis=0))
    assert within == pytest.approx([0.028, 1.4, 1.3, 1.5, 2.1], rel=0.35)


@settings(max_examples=20)
@given(seeds, st.sampled_from([5, 20]))
def test_subjects_keep_moving_at_the_minimum_separation(seed, count):
    trajectories = [
        sequence.trajectory for sequence in perform(draw_people(count, seed), 60, seed).actors
    ]
    position = np.array([trajectory.position for trajectory in trajectories])
    gaps = abs(position[:, None] - position)[np.triu_indices(count, 1)]
    assert 0.5 <= gaps.min() < 0.6
    assert np.mean([trajectory.speed for trajectory in trajectories]) > 0.6
    assert np.percentile(abs(position), 95) < 3.3


def test_position_is_independent_of_identity():
    people = draw_people(2, 3)
    centres = np.array(
        [
            [w.trajectory.position.mean() for w in perform(people, 20, seed).actors]
            for seed in range(100)
        ]
    )
    assert abs(centres.mean(axis=0)).max() < 0.2


def test_a_seed_fixes_the_people_however_many_are_drawn():
    assert draw_people(5, 7)[:2] == draw_people(2, 7)
    assert draw_people(1, 7) != draw_people(1, (7, 0))


def test_a_change_of_clothes_changes_nothing_else():
    (person,) = draw_people(1, 0)
    changed = change_clothes(person, 1, UNLIKE)
    assert changed.outfit != person.outfit
    assert replace(changed, outfit=person.outfit) == person


class BowSampler:
    interval_s = 4.0

    def draw(self, rng, habit_seed):
        directions = np.zeros((2, 6, 3))
        directions[:, :2] = (1, 0, 0)
        return Gesture("bend", 3.0, directions, crouch=np.array([0.1, 0.1]))


def test_subjects_stand_during_a_gesture_which_may_start_or_end_a_scene():
    starts, ends = [], []
    for seed in range(12):
        scene = perform(draw_people(3, seed), 20, seed, gestures=BowSampler())
        starts.extend(scene.events["start"])
        ends.extend(scene.events["end"])
        for name, _, start, end in scene.events.itertuples(index=False):
            joints = compute_named_joints(
                scene, int(name[1:]) - 1, np.linspace(start + 0.5, end - 0.5, 9)
            )
            assert joints["crown"][:, 2] == pytest.approx(joints["pelvis"][:, 2])
            assert np.ptp(joints["left ankle"], axis=0).max() < 0.03
    assert (min(starts), max(ends)) == (0, 20)


@pytest.mark.parametrize(("count", "seconds"), [(30, 10), (5, 1e6), (1, float("nan"))])
def test_a_scene_too_crowded_or_too_long_is_refused(count, seconds):
    with pytest.raises(LgeiError):
        perform(draw_people(count, 0), seconds, 0)
