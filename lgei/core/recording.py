"""A sequence of frames, independent of the file format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from lgei.core.frame import ZERO_VECTOR, Frame, Vector3

_MIN_UNIX_TIME_S = 1e9  # The year 2001. A smaller value counts from a boot or a simulation's start.


class Recording(ABC):
    """Frames in time order. It can be iterated repeatedly, and buffers only a few frames.

    Attributes
    ----------
    name : str
        Identifies the recording in messages.
    sensor : str
        The sensor model, or "" if it is unknown.
    rate_hz : float
        Frames per second.
    rate_is_assumed : bool
        True if neither the file nor the user gave the time, so that `rate_hz` and every
        `Frame.time` rest on the default of 10 Hz.
    start_time : float or None
        Unix time of the first frame in seconds, if the file has a calendar clock.
    origin : tuple of 3 floats
        The sensor's position in the coordinates of `Frame.xyz`, in metres.
    up : tuple of 3 floats, or None
        The vertical as a unit vector in those coordinates, or None if it is to be inferred.
    """

    name: str
    sensor: str
    rate_hz: float
    rate_is_assumed = False
    start_time: float | None = None
    origin: Vector3 = ZERO_VECTOR
    up: Vector3 | None = None

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def sample(self, count: int) -> list[Frame]:
        """Return evenly spaced frames. A subclass that can seek overrides this full pass.

        Parameters
        ----------
        count : int
            The minimum number of frames, if the recording has that many.

        Returns
        -------
        list of Frame
            At most `2 * count` frames.
        """
        return sample_evenly(self, count)


def validate_unix_time(time_s: float) -> float | None:
    """Return `time_s` if it is a plausible Unix time, and otherwise None."""
    return float(time_s) if _MIN_UNIX_TIME_S <= time_s < 2**32 else None


def sample_evenly[Item](items: Iterable[Item], count: int) -> list[Item]:
    """Return `count` to `2 * count` evenly spaced `items`, or all of them, in one pass."""
    selected: list[Item] = []
    stride = 1
    for index, item in enumerate(items):
        if index % stride == 0:
            if len(selected) == 2 * count:
                selected, stride = selected[::2], 2 * stride
            selected.append(item)
    return selected
