"""One scan of the sensor."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.core.spherical_grid import compute_cell_index

type Vector3 = tuple[float, float, float]
ZERO_VECTOR: Vector3 = (0.0, 0.0, 0.0)


class Frame(ABC):
    """One scan: a revolution of a spinning sensor. It stays valid after the next is read.

    Attributes
    ----------
    index : int
        Position in the recording, from 0.
    time : float
        Start of the scan, in seconds from the start of the recording.
    incomplete : bool
        Whether part of the scan is known to be missing, as after packet loss.
    """

    index: int
    time: float
    incomplete = False

    @property
    @abstractmethod
    def xyz(self) -> Float32Array:
        """Points of shape (N, 3), in metres, in the file's coordinates."""

    @property
    @abstractmethod
    def intensity(self) -> NDArray[np.number]:
        """Intensities of shape (N,), or zeros if the file has none."""

    @property
    @abstractmethod
    def ring(self) -> NDArray[np.integer]:
        """Beam indices of shape (N,), from the lowest beam, or -1 if the file has none."""

    @abstractmethod
    def polar(self) -> tuple[NDArray[np.int32], Float32Array]:
        """Return the direction and range of each firing, measured from the sensor.

        For packets this is much cheaper than `xyz`, so background subtraction uses it.

        Returns
        -------
        cells : ndarray of shape (F,)
            Cell indices on the grid of `lgei.core.spherical_grid`.
        ranges : ndarray of shape (F,)
            Metres, or 0 for a firing with no return.
        """

    @abstractmethod
    def points(self, firings: NDArray[np.integer]) -> Float32Array:
        """Return the points of selected firings.

        Parameters
        ----------
        firings : ndarray of shape (K,)
            Ascending indices into `polar()`, each with a return.

        Returns
        -------
        ndarray of shape (K, 3)
            Metres, in the file's coordinates.
        """

    def get_intensity(self, firings: NDArray[np.integer]) -> Float32Array | None:
        """Return the intensities of selected firings, without decoding the others.

        Parameters
        ----------
        firings : ndarray of shape (K,)
            Indices into `polar()`.

        Returns
        -------
        ndarray of shape (K,), or None
            On the recording's own scale. None if the frame has no intensity field.
        """
        return None


class PointFrame(Frame):
    """A frame that is given as points. Firing i is point i.

    Parameters
    ----------
    index : int
        Position in the recording.
    time : float
        Seconds from the start of the recording.
    xyz : ndarray of shape (N, 3)
        Finite coordinates in metres.
    intensity, ring : ndarray of shape (N,), optional
        See `Frame`.
    origin : tuple of 3 floats
        The sensor's position in the coordinates of `xyz`.
    """

    def __init__(
        self,
        index: int,
        time: float,
        xyz: NDArray[np.floating],
        intensity: NDArray[np.number] | None = None,
        ring: NDArray[np.integer] | None = None,
        origin: Vector3 = ZERO_VECTOR,
    ) -> None:
        self.index, self.time = index, time
        self._xyz = np.ascontiguousarray(xyz, np.float32)
        self._intensity, self._ring, self._origin = intensity, ring, origin

    @property
    def xyz(self) -> Float32Array:
        """See `Frame.xyz`."""
        return self._xyz

    @property
    def intensity(self) -> NDArray[np.number]:
        """See `Frame.intensity`."""
        return np.zeros(len(self._xyz), np.uint8) if self._intensity is None else self._intensity

    @property
    def ring(self) -> NDArray[np.integer]:
        """See `Frame.ring`."""
        return np.full(len(self._xyz), -1, np.int16) if self._ring is None else self._ring

    def polar(self) -> tuple[NDArray[np.int32], Float32Array]:
        """See `Frame.polar`."""
        rays = self._xyz - np.array(self._origin, np.float32) if any(self._origin) else self._xyz
        return compute_cell_index(rays), np.sqrt(np.einsum("ij,ij->i", rays, rays))

    def points(self, firings: NDArray[np.integer]) -> Float32Array:
        """See `Frame.points`."""
        return self._xyz[firings]

    def get_intensity(self, firings: NDArray[np.integer]) -> Float32Array | None:
        """See `Frame.get_intensity`."""
        if self._intensity is None:
            return None
        return np.nan_to_num(self._intensity[firings].astype(np.float32))
