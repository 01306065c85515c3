"""The paper's sequences in simulation: packets, through the decoder and the tracker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from lgei.core.recording import Recording
from lgei.evaluation.ground_truth_association import GroundTruthTrack
from lgei.simulate import Mount, Person, Scenario, View, draw_people, perform, read_scenario
from lgei.simulate.gesture_schedule import GestureSampler
from lgei.simulate.gestures import ScriptedGestures
from lgei.simulate.kinect import read_recorded_subjects, replay
from lgei.simulate.recorded_gestures import read_recorded_gestures
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.cached_observation import load_observation
from lgei.study.protocol import Trial

SCENARIO_NAMES = ("N3", "F4", "F5")
ACTIVITY_SUBJECT_COUNT = 4
ACTIVITY_FOLD_COUNT = 5
ACTIVITY_WINDOW_S = 4.0  # Section 5: 40 frames at 10 Hz.
GESTURE_INTERVAL_S = 9


@dataclass(frozen=True)
class SimulatedSequence:
    """One segment of a scenario, as one sensor records it.

    Attributes
    ----------
    scenario : Scenario
    seed : int
        Determines the subjects and their trajectories.
    segment : int
    sensor : str
    people : tuple of Person
        Subjects to use in place of those that `seed` would draw.
    perfect_tracking : bool
        Skip the tracker, and assign each point to its true subject.
    """

    scenario: Scenario
    seed: int
    segment: int
    sensor: str
    people: tuple[Person, ...] = ()
    perfect_tracking: bool = False
    segmented = False

    def build_view(self) -> View:
        """Simulate the scene, and place the sensor."""
        scene = self.scenario.simulate_scene(self.seed, self.segment, self.people)
        return View(scene, self.scenario.get_mount(self.sensor))

    def open_recording(self) -> Recording:
        """Return the simulated frames."""
        return self.build_view().recording()

    def load_subjects(self) -> list[GroundTruthTrack]:
        """Return each subject's matches among the cached tracks."""
        return load_observation(self.build_view(), perfect_tracking=self.perfect_tracking).subjects


def build_simulated_trials(
    seeds: Sequence[int],
    *,
    duration_s: float | None = None,
    motion_directory: Path | None = None,
    perfect_tracking: bool = False,
) -> list[Trial]:
    """Build the cells of Table 1 for each of `seeds`.

    Parameters
    ----------
    seeds : sequence of int
    duration_s : float, optional
        The duration of a segment, in place of the scenario's.
    motion_directory : Path, optional
        Recorded strides to replay, in place of the gait model.
    perfect_tracking : bool
        See `SimulatedSequence`.

    Returns
    -------
    list of Trial
    """
    trials = []
    for name in SCENARIO_NAMES:
        scenario = _read_paper_scenario(name)
        scenario = replace(scenario, seconds=duration_s or scenario.seconds)
        count = scenario.segments
        # Two segments make one trial. With more, each is the gallery for the next, cyclically.
        for first, mount, seed in product(range(count if count > 2 else 1), scenario.mounts, seeds):
            train, test = (
                SimulatedSequence(scenario, seed, segment, mount.sensor, people, perfect_tracking)
                for segment in (first, (first + 1) % count)
                for people in [_draw_recorded_people(scenario, seed, segment, motion_directory)]
            )
            sequence = f"{name}/{first + 1}" if count > 2 else name
            trials.append(Trial(sequence, mount.sensor, seed, (train,), (test,)))
    return trials


def get_near_mounts() -> dict[str, Mount]:
    """Return the paper's near setting by sensor, with a Puck Hi-Res at the VLP-16's position."""
    scenario = _read_paper_scenario("N3")
    mounts = {sensor: scenario.get_mount(sensor) for sensor in ("HDL-64E", "VLP-16")}
    return mounts | {"Puck Hi-Res": replace(mounts["VLP-16"], sensor="Puck Hi-Res")}


def build_activity_view(
    seed: int, mount: Mount, duration_s: float, motion_directory: Path | None = None
) -> View:
    """Simulate the sequence of section 5: subjects who walk, and stop to make gestures.

    With a `motion_directory` the gestures are recorded ones, and seeds that differ modulo
    ACTIVITY_FOLD_COUNT share no actor.
    """
    gestures: GestureSampler = ScriptedGestures(interval_s=GESTURE_INTERVAL_S)
    if motion_directory:
        recorded = read_recorded_gestures(
            motion_directory, lambda actor: (actor - seed) % ACTIVITY_FOLD_COUNT == 0
        )
        gestures = replace(recorded, interval_s=GESTURE_INTERVAL_S)
    people = draw_people(ACTIVITY_SUBJECT_COUNT, seed)
    return View(perform(people, duration_s, seed, gestures=gestures), mount)


def _read_paper_scenario(name: str) -> Scenario:
    return read_scenario(PROJECT_DIRECTORY / "data" / "scenarios" / f"{name}.toml")


def _draw_recorded_people(
    scenario: Scenario, seed: int, segment: int, motion_directory: Path | None
) -> tuple[Person, ...]:
    """Draw the same recorded subjects for every segment, with different strides in each."""
    if motion_directory is None:
        return ()
    recorded = read_recorded_subjects(motion_directory)
    scenario_seed = seed, SCENARIO_NAMES.index(scenario.name)
    return tuple(replay(recorded, scenario.people, scenario_seed, segment, scenario.segments))
