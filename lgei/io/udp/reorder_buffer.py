"""Restore the order of a sensor's packets, and detect discontinuities of its clock."""

import heapq
from itertools import pairwise
from statistics import median_high

from lgei.io.read_errors import CORRUPT_PACKETS, ReadErrorCounts
from lgei.io.udp.receiver import Datagram
from lgei.io.velodyne.packet_format import HOUR_US, PACKET_DTYPE

REORDER_WINDOW_US = 20_000  # A later packet counts as lost.
MAX_STEP_US = 500_000
MIN_DISCONTINUITY_COUNT = 8  # Fewer packets with a distant timestamp are corrupt.
MAX_BUFFERED_COUNT = 512  # Bounds memory if the clock stalls.
_TIMESTAMP_OFFSET = PACKET_DTYPE.itemsize - 6


class ReorderBuffer:
    """Sorts packets by timestamp within `REORDER_WINDOW_US`, until the clock jumps.

    Parameters
    ----------
    head : list of Datagram
        The first packets, which show whether the sensor has timestamps. They are not added.
    error_counts : Counter
        Receives the count of packets with an isolated wrong timestamp.

    Attributes
    ----------
    remainder : list of Datagram
        Empty until the clock jumps, and then the packets from the jump onwards.
    """

    def __init__(self, head: list[Datagram], error_counts: ReadErrorCounts) -> None:
        timestamps_us = [_read_timestamp(payload) for payload, _, _ in head]
        steps_us = [abs(second - first) for first, second in pairwise(timestamps_us)]
        self._has_clock = 0 < median_high(steps_us) < REORDER_WINDOW_US
        self._newest_us = median_high(timestamps_us[:MIN_DISCONTINUITY_COUNT])  # Unwrapped.
        self._error_counts = error_counts
        self._heap: list[tuple[int, Datagram]] = []
        self._outliers: list[Datagram] = []
        self.remainder: list[Datagram] = []

    def add_packets(self, packets: list[Datagram]) -> list[Datagram]:
        """Add packets in order of arrival, and return those whose order is now final."""
        if not self._has_clock:
            return packets
        heap, ordered = self._heap, []
        for index, packet in enumerate(packets):
            step_us = _wrap_step(_read_timestamp(packet[0]) - self._newest_us)
            if abs(step_us) > MAX_STEP_US:
                self._outliers.append(packet)
                if len(self._outliers) == MIN_DISCONTINUITY_COUNT:
                    self.remainder = self._outliers + packets[index + 1 :]
                    break
                continue
            if self._outliers:
                self._error_counts[CORRUPT_PACKETS] += len(self._outliers)
                self._outliers = []
            heapq.heappush(heap, (self._newest_us + step_us, packet))
            self._newest_us += max(step_us, 0)
            while (
                heap[0][0] < self._newest_us - REORDER_WINDOW_US or len(heap) > MAX_BUFFERED_COUNT
            ):
                ordered.append(heapq.heappop(heap)[1])
        return ordered

    def flush_packets(self) -> list[Datagram]:
        """Return the buffered packets in order, and empty the buffer."""
        return [heapq.heappop(self._heap)[1] for _ in range(len(self._heap))]


def _read_timestamp(payload: bytes) -> int:
    return int.from_bytes(payload[_TIMESTAMP_OFFSET : _TIMESTAMP_OFFSET + 4], "little")


def _wrap_step(step_us: int) -> int:
    return (step_us + HOUR_US // 2) % HOUR_US - HOUR_US // 2
