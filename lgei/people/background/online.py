"""A background that is estimated from a live stream, and follows changes of the scene."""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from lgei.core.errors import LgeiError
from lgei.core.frame import Frame
from lgei.core.recording import Recording
from lgei.people.background.estimation import estimate_backgrounds
from lgei.people.background.model import Background
from lgei.people.config import TrackerConfig
from lgei.people.tracker import Tracker

INITIAL_DURATION_S = 3.0  # A walker clears a ray within a second.
HISTORY_S, HISTORY_FRAME_COUNT = 90.0, 60  # An object that stays this long becomes background.
MIN_REFRESH_INTERVAL_S, MAX_REFRESH_INTERVAL_S = 5.0, 15.0
ADOPTION_DELAY_S = 1.5  # A fixed delay makes the result independent of the thread's timing.

_logger = logging.getLogger("lgei")


class BufferedRecording(Recording):
    """`frames` in memory, with the name, sensor, rate and vertical of `template`."""

    def __init__(self, template: Recording, frames: list[Frame]) -> None:
        self.name, self.sensor, self.rate_hz = template.name, template.sensor, template.rate_hz
        self.origin, self.up, self._frames = template.origin, template.up, frames

    def __iter__(self) -> Iterator[Frame]:
        return iter(self._frames)


class OnlineBackground:
    """Estimates the background from the first seconds, and then periodically on a thread.

    Parameters
    ----------
    recording : Recording
        Describes the sensor. Its frames are not read.
    config : TrackerConfig

    Attributes
    ----------
    background : Background or None
        None until `INITIAL_DURATION_S` of frames from a fixed sensor have arrived.
    """

    def __init__(self, recording: Recording, config: TrackerConfig) -> None:
        self.background: Background | None = None
        self._recording, self._config = recording, config
        self._history: deque[Frame] = deque()
        self._spacing_s = self._start_s = self._refresh_at_s = 0.0
        self._refresh: tuple[float, Future[Background]] | None = None
        self._failure_reason = ""

    def update(self, frame: Frame, allows_refresh: bool = True) -> list[Frame]:
        """Add the next frame.

        Parameters
        ----------
        frame : Frame
        allows_refresh : bool
            If false, a refresh that is due is postponed.

        Returns
        -------
        list of Frame
            The frames from which `background` can now be subtracted: none at first, then all
            those from which it was estimated, and afterwards `frame`.
        """
        if self.background is None:
            return self._initialize(frame)
        self._extend_history(frame)
        if self._refresh and frame.time >= self._refresh[0]:
            future, self._refresh = self._refresh[1], None
            # A sensor that is being moved keeps its last background.
            if not isinstance(future.exception(), LgeiError):
                self.background = future.result()
        elif not self._refresh and allows_refresh and frame.time >= self._refresh_at_s:
            executor = ThreadPoolExecutor(1)
            future = executor.submit(self._estimate_background, list(self._history))
            executor.shutdown(wait=False)
            self._refresh = frame.time + ADOPTION_DELAY_S, future
            self._refresh_at_s = frame.time + min(
                frame.time - self._start_s, MAX_REFRESH_INTERVAL_S
            )
        return [frame]

    def _initialize(self, frame: Frame) -> list[Frame]:
        self._history.append(frame)
        self._start_s = self._history[0].time
        if len(self._history) < INITIAL_DURATION_S * self._recording.rate_hz:
            return []
        frames = list(self._history)
        try:
            self.background = self._estimate_background(frames)
        except LgeiError as error:
            if str(error) != self._failure_reason:
                _logger.warning("warning: %s; retrying", error)
            self._failure_reason, self._history = str(error), deque(frames[len(frames) // 2 :])
            return []
        self._spacing_s = 1 / self._recording.rate_hz
        self._refresh_at_s = self._start_s + MIN_REFRESH_INTERVAL_S
        return frames

    def _extend_history(self, frame: Frame) -> None:
        """Keep evenly spaced frames, doubling the spacing until they span `HISTORY_S`."""
        if frame.time - self._history[-1].time < self._spacing_s - 0.5 / self._recording.rate_hz:
            return
        self._history.append(frame)
        max_spacing_s = HISTORY_S / HISTORY_FRAME_COUNT
        if len(self._history) > HISTORY_FRAME_COUNT:
            if self._spacing_s < max_spacing_s:
                self._history = deque(list(self._history)[::2])
                self._spacing_s = min(2 * self._spacing_s, max_spacing_s)
            else:
                self._history.popleft()

    def _estimate_background(self, frames: list[Frame]) -> Background:
        """Return the background of the sensor's pose in the last of `frames`."""
        backgrounds = estimate_backgrounds(BufferedRecording(self._recording, frames), self._config)
        pose_index = Tracker(backgrounds, self._config).update(frames[-1]).pose_index
        return backgrounds[max(pose_index, 0)]
