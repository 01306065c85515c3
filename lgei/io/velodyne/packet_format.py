"""The layout of a Velodyne data packet, and the interface of packet containers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import FloatArray
from lgei.io.read_errors import ReadErrorCounts

RETURN_DTYPE = np.dtype([("range", "<u2"), ("intensity", "u1")])
BLOCK_DTYPE = np.dtype([("flag", "<u2"), ("azimuth", "<u2"), ("returns", RETURN_DTYPE, 32)])
PACKET_DTYPE = np.dtype(
    [("blocks", BLOCK_DTYPE, 12), ("timestamp_us", "<u4"), ("mode", "u1"), ("product", "u1")]
)

UPPER_BLOCK_FLAG = 0xEEFF  # Lasers 0 to 31.
LOWER_BLOCK_FLAG = 0xDDFF  # The HDL-64E's lasers 32 to 63.
CENTIDEGREES_PER_REVOLUTION = 36_000  # Azimuths are in hundredths of a degree, clockwise.
HOUR_US = 3_600_000_000  # Timestamps are microseconds past the hour.
RETURN_MODES = {0x37: "strongest", 0x38: "last", 0x39: "dual"}


class PacketBatch(NamedTuple):
    """Consecutive packets of one sensor.

    Attributes
    ----------
    payloads : ndarray of shape (N, 1206)
        UDP payloads.
    capture_time_s : ndarray of shape (N,)
        Arrival times on the recorder's clock, or zeros if the container has none.
    """

    payloads: NDArray[np.uint8]
    capture_time_s: FloatArray

    @classmethod
    def from_packets(cls, packets: NDArray[np.void]) -> PacketBatch:
        """Wrap an array of `PACKET_DTYPE`, with no capture times."""
        payloads = np.ascontiguousarray(packets).view(np.uint8).reshape(-1, PACKET_DTYPE.itemsize)
        return cls(payloads, np.zeros(len(payloads)))

    @property
    def packets(self) -> NDArray[np.void]:
        """The payloads as an array of shape (N,) and `PACKET_DTYPE`."""
        return self.payloads.view(PACKET_DTYPE)[:, 0]


class PacketSource(ABC):
    """The packets of one sensor, which can be read repeatedly.

    Attributes
    ----------
    name : str
        Identifies the source in messages.
    packet_count : int
        An estimate, or 0 if the source cannot seek.
    """

    name: str
    packet_count: int = 0

    @abstractmethod
    def read(
        self, error_counts: ReadErrorCounts, start_fraction: float = 0.0, max_count: int = 0
    ) -> Iterator[PacketBatch]:
        """Yield batches of packets in order.

        Parameters
        ----------
        error_counts : Counter
            Incremented for everything that is skipped.
        start_fraction : float
            Where to start, as a fraction of the source's length.
        max_count : int
            If not 0, the caller needs only this many packets, and the source may stop there.
        """
