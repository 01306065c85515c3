"""The layout of the report's timeline."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from lgei.visualization.reports.visits import Event, Visit

_TICK_INTERVALS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 86400)
_MAX_TICK_COUNT = 5
_MAX_DEDICATED_LANE_COUNT, _MIN_SHARED_LANE_COUNT = 20, 8
_MAX_LABEL_ROW_COUNT = 4
_CHARACTER_WIDTH = 0.022  # As a fraction of the timeline's width on a phone.


@dataclass(frozen=True)
class EventLabel:
    """An event's text, in `row` under its lane. Near the right edge it ends at the event's end."""

    event: Event
    row: int
    is_right_aligned: bool


@dataclass
class Lane:
    """A row of the timeline, whose visits do not overlap. `label` is "" if people share it."""

    label: str = ""
    visits: list[Visit] = field(default_factory=list)
    event_labels: list[EventLabel] = field(default_factory=list)


def compute_ticks(duration_s: float) -> range:
    """Return the seconds at which the time axis is labelled."""
    intervals = (step for step in _TICK_INTERVALS_S if duration_s <= _MAX_TICK_COUNT * step)
    return range(0, int(0.85 * duration_s) + 1, next(intervals, int(duration_s)))


def build_lanes(visits: Sequence[Visit], duration_s: float) -> list[Lane]:
    """Give each person, and each unassigned track, a lane. If there are many, they share lanes."""
    dedicated: dict[str | int, Lane] = {}
    for visit in visits:
        lane = dedicated.setdefault(visit.person or visit.summary.id, Lane(visit.person))
        lane.visits.append(visit)
    is_crowded = len(dedicated) > _MAX_DEDICATED_LANE_COUNT
    lanes = _pack_visits(visits) if is_crowded else list(dedicated.values())
    for lane in lanes:
        events = [event for visit in lane.visits for event in visit.events]
        lane.event_labels = _place_event_labels(events, duration_s)
    return lanes


def _pack_visits(visits: Sequence[Visit]) -> list[Lane]:
    lanes: list[Lane] = []
    ends: list[tuple[float, int]] = []
    for visit in sorted(visits, key=lambda visit: visit.summary.start_s):
        if len(lanes) >= _MIN_SHARED_LANE_COUNT and ends[0][0] <= visit.summary.start_s:
            index = heapq.heappop(ends)[1]
        else:
            index = len(lanes)
            lanes.append(Lane())
        lanes[index].visits.append(visit)
        heapq.heappush(ends, (visit.summary.end_s, index))
    return lanes


def _place_event_labels(events: list[Event], duration_s: float) -> list[EventLabel]:
    """Put each label in the first row with space. One that has none appears only on its card."""
    labels, row_ends = [], [-1.0] * _MAX_LABEL_ROW_COUNT
    for event in sorted(events, key=lambda event: event.start_s):
        left, width = event.start_s / duration_s, _CHARACTER_WIDTH * (len(event.activity) + 1)
        if is_right_aligned := left + width > 1:
            left = event.end_s / duration_s - width
        row = next((row for row, end in enumerate(row_ends) if end <= left), None)
        if row is not None:
            row_ends[row] = left + width
            labels.append(EventLabel(event, row, is_right_aligned))
    return labels
