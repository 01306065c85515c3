"""A report's content: visits, which are tracks, and the people that they are grouped by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from lgei.visualization.reports.track_pictures import TrackPictures
from lgei.visualization.reports.track_summary import TrackSummary, average_gait_measurements


@dataclass(frozen=True)
class Event:
    """A gesture. Times are seconds from the recording's start."""

    activity: str
    start_s: float
    end_s: float
    score: float


@dataclass(frozen=True)
class Visit:
    """One track, with the results of the command that wrote the report.

    Attributes
    ----------
    summary : TrackSummary
    start_time : float or None
        The Unix time of the recording's start.
    person : str
        The enrolled name, "Subject N", or "" if the track is not assigned to anyone.
    score : float or None
        The score of `reidentify`.
    matches : sequence of (str, float)
        The best enrolled names, with their scores.
    notes : sequence of str
        Sentences to show before those of `summary`.
    events : sequence of Event
    pictures : TrackPictures or None
    recording, link : str
        In a report on several recordings: this one's name, and the URL of its own report.
    """

    summary: TrackSummary
    start_time: float | None = None
    person: str = ""
    score: float | None = None
    matches: Sequence[tuple[str, float]] = ()
    notes: Sequence[str] = ()
    events: Sequence[Event] = ()
    pictures: TrackPictures | None = None
    recording: str = ""
    link: str = ""

    def format_time(self, time_s: float) -> str:
        """Format `time_s`, in seconds from the recording's start; see `format_time`."""
        return format_time(time_s, self.start_time)


@dataclass
class Person:
    """The visits of one person. `number` counts people from 1, in order of appearance."""

    label: str
    number: int
    visits: list[Visit] = field(default_factory=list)

    @property
    def gait(self) -> dict[str, float]:
        """The result of `average_gait_measurements`."""
        return average_gait_measurements([visit.summary for visit in self.visits])

    @property
    def duration_s(self) -> float:
        """The total time in view."""
        return sum(visit.summary.end_s - visit.summary.start_s for visit in self.visits)


def group_visits(visits: Iterable[Visit]) -> list[Person]:
    """Group the visits that have a person."""
    people: dict[str, Person] = {}
    for visit in visits:
        if visit.person:
            person = people.setdefault(visit.person, Person(visit.person, len(people) + 1))
            person.visits.append(visit)
    return list(people.values())


def format_time(time_s: float, start_time: float | None = None) -> str:
    """Format `time_s` as local clock time if `start_time` (Unix) is known, else as min:s."""
    if start_time is None:
        return "{}:{:02}".format(*divmod(round(time_s), 60))
    return f"{datetime.fromtimestamp(round(start_time + time_s)):%H:%M:%S}"


def format_date(start_time: float) -> str:
    """Format the Unix time `start_time` as a local date and time, with the zone."""
    return f"{datetime.fromtimestamp(round(start_time)).astimezone():%Y-%m-%d %H:%M:%S %Z}"
