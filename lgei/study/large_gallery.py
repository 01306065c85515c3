"""Many simulated subjects, each enrolled alone and then probed in a group, through the tracker."""

from dataclasses import dataclass
from pathlib import Path

from lgei.core.track import Track
from lgei.evaluation.ground_truth_association import GroundTruthTrack, drop_lost_windows
from lgei.simulate import UNLIKE, Mount, Person, View, change_clothes, draw_people, perform
from lgei.simulate.kinect import read_recorded_subjects, replay
from lgei.study.cached_observation import load_observation

PROBE_GROUP_SIZE = 4
ENROLMENT_S = 45.0
_GALLERY_PART, _PROBE_PART = 0, 1


@dataclass(frozen=True)
class LargeGallery:
    """One cast of `subject_count` subjects.

    Attributes
    ----------
    seed : int
        Determines the subjects and their trajectories.
    subject_count : int
    probe_s : float
        The duration of each probe walk.
    motion_directory : Path, optional
        Recorded strides to replay, on bodies of the UNLIKE population.
    """

    seed: int
    subject_count: int = 40
    probe_s: float = 60.0
    motion_directory: Path | None = None

    def load_gallery(self, mount: Mount) -> tuple[list[Track], list[str]]:
        """Return the track of each subject walking alone, and its label."""
        groups = [[person] for person in self._draw_people(_GALLERY_PART)]
        subjects = self._observe_groups(groups, ENROLMENT_S, _GALLERY_PART, mount)
        return drop_lost_windows([s.main_track for s in subjects], [s.subject for s in subjects])

    def load_probes(self, mount: Mount, other_clothes: bool = False) -> list[GroundTruthTrack]:
        """Return a second walk of each subject, in groups with crossing trajectories."""
        people = self._draw_people(_PROBE_PART)
        if other_clothes:
            people = [change_clothes(person, self.seed) for person in people]
        groups = [people[i : i + PROBE_GROUP_SIZE] for i in range(0, len(people), PROBE_GROUP_SIZE)]
        return self._observe_groups(groups, self.probe_s, _PROBE_PART, mount)

    def _draw_people(self, part: int) -> list[Person]:
        if self.motion_directory is None:
            return draw_people(self.subject_count, self.seed)
        # Every second subject: the embedding and its threshold were validated on the others.
        recorded = read_recorded_subjects(self.motion_directory)[::2]
        return replay(recorded, self.subject_count, self.seed, part, population=UNLIKE)

    def _observe_groups(
        self, groups: list[list[Person]], duration_s: float, part: int, mount: Mount
    ) -> list[GroundTruthTrack]:
        scenes = (perform(each, duration_s, (self.seed, part, i)) for i, each in enumerate(groups))
        return [each for scene in scenes for each in load_observation(View(scene, mount)).subjects]
