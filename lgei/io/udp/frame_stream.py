"""Decode a live stream of datagrams into frames on one continuous clock."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.io.read_errors import ReadErrorCounts
from lgei.io.udp.receiver import Datagram, DatagramBatch
from lgei.io.udp.reorder_buffer import ReorderBuffer
from lgei.io.udp.sender_filter import SenderFilter
from lgei.io.velodyne.packet_format import PACKET_DTYPE, PacketBatch, PacketSource
from lgei.io.velodyne.recording import HEAD_PACKET_COUNT, PacketRecording
from lgei.io.velodyne.scan_batcher import split_scans

HEAD_DURATION_S = 0.5  # Over two revolutions at 5 Hz, from which the settings are detected.
MIN_HEAD_PACKET_COUNT = 40
SILENCE_TIMEOUT_S = 1.0
MAX_DETECTION_ATTEMPTS = 3
RATE_CHECK_FRAME_COUNT, RATE_TOLERANCE = 31, 0.1
REPORT_INTERVAL_S, FIRST_REPORT_S = 60.0, 5.0

_logger = logging.getLogger("lgei")


class Silence(NamedTuple):
    """The sensor has sent nothing up to `time`, on the clock of the frames."""

    time: float


class _HeadSource(PacketSource):
    def __init__(self, name: str, head: PacketBatch) -> None:
        self.name, self._head = name, head

    def read(
        self, error_counts: ReadErrorCounts, start_fraction: float = 0.0, max_count: int = 0
    ) -> Iterator[PacketBatch]:
        yield self._head


class FrameStream:
    """One sensor's frames, timed in seconds from its first packet.

    The stream consists of segments, each ended by silence, a jump of the sensor's clock or a change
    of its spin rate. A segment follows the sensor's clock, and its settings are detected anew. The
    gap between segments is measured by the packets' arrival.

    Parameters
    ----------
    batches : iterable of DatagramBatch
    sensor, calibration, source : str, optional
        As for `open_recording`.
    record_packets : callable, optional
        Called with the packets that are decoded, in order.
    log_level : int
        Of the message that names the detected sensor.

    Attributes
    ----------
    head_recording : PacketRecording or None
        The start of the current segment, which describes the sensor.
    error_counts : Counter
        Lost, corrupt and rejected packets so far.
    """

    def __init__(
        self,
        batches: Iterable[DatagramBatch],
        sensor: str | None = None,
        calibration: str | None = None,
        source: str | None = None,
        record_packets: Callable[[PacketBatch], None] | None = None,
        log_level: int = logging.INFO,
    ) -> None:
        self._log_level = log_level
        self.head_recording: PacketRecording | None = None
        self.error_counts = ReadErrorCounts()
        self._sensor, self._calibration, self._record_packets = sensor, calibration, record_packets
        self._filter = SenderFilter(source, self.error_counts)
        self._batches = self._select_batches(batches)
        self._pending: list[Datagram] = []
        self._last_arrival_s = np.inf
        self._frame_count = self._failure_count = 0
        self._end_time_s = self._end_arrival_s = 0.0  # One instant, on both clocks.
        self._reported_counts = ReadErrorCounts()

    def __iter__(self) -> Iterator[Frame | Silence]:
        for time_s, packets in self._batches:
            self._pending += packets
            is_silent = time_s - self._last_arrival_s > SILENCE_TIMEOUT_S
            if len(self._pending) >= MIN_HEAD_PACKET_COUNT and (
                is_silent
                or time_s - self._pending[0][2] > HEAD_DURATION_S
                or len(self._pending) >= HEAD_PACKET_COUNT
            ):
                yield from self._read_segment()
            elif is_silent:
                self._pending.clear()
                if self._frame_count:
                    # Later packets may exist already, held back by the sender filter.
                    silent_s = time_s - SILENCE_TIMEOUT_S - self._end_arrival_s
                    yield Silence(self._end_time_s + max(silent_s, 0))
        while len(self._pending) >= MIN_HEAD_PACKET_COUNT:
            yield from self._read_segment()
        self._report_errors()

    def _select_batches(self, batches: Iterable[DatagramBatch]) -> Iterator[DatagramBatch]:
        report_at_s = None
        for time_s, datagrams in batches:
            if packets := self._filter.select_packets(datagrams):
                self._last_arrival_s = packets[-1][2]
            report_at_s = report_at_s or time_s + FIRST_REPORT_S
            if time_s > report_at_s:
                report_at_s = time_s + (REPORT_INTERVAL_S if self._report_errors() else 1)
            yield DatagramBatch(time_s, packets)

    def _report_errors(self) -> bool:
        """Log the errors since the last report, and return whether there were any."""
        if counts := self.error_counts - self._reported_counts:
            summary = ", ".join(f"{label}: {count:,}" for label, count in counts.items())
            _logger.warning("warning: %s", summary)
            self._reported_counts = self.error_counts.copy()
        return bool(counts)

    def _read_segment(self) -> Iterator[Frame]:
        head, self._pending = self._pending, []
        buffer = ReorderBuffer(head, self.error_counts)
        ordered = buffer.add_packets(head)
        if buffer.remainder:  # The clock jumped within the head.
            is_progress = len(buffer.remainder) < len(head)
            self._pending = buffer.remainder if is_progress else []
            return
        head_batch = self._build_batch(ordered or buffer.flush_packets())
        if (recording := self._detect_sensor(head_batch)) is None:
            return
        config = recording.config
        start_s = self._end_time_s + max(head[0][2] - self._end_arrival_s, 0)
        start_s = start_s if self._frame_count else 0.0
        scan_times: deque[float] = deque(maxlen=RATE_CHECK_FRAME_COUNT)
        batches = chain([head_batch], self._read_packets(buffer))
        for scan_index, scan in enumerate(split_scans(batches, config, self.error_counts)):
            scan_times.append(time_s := start_s + scan.time)
            self._end_time_s, self._end_arrival_s = (
                time_s + 1 / config.rate_hz,
                self._last_arrival_s,
            )
            self._frame_count += 1
            yield recording.decode_scan(self._frame_count - 1, scan._replace(time=time_s))
            if (scan_index + 1) % RATE_CHECK_FRAME_COUNT == 0:
                period_s = np.median(np.diff(scan_times))
                if abs(period_s * config.rate_hz - 1) > RATE_TOLERANCE:
                    return

    def _read_packets(self, buffer: ReorderBuffer) -> Iterator[PacketBatch]:
        """Yield the rest of the segment."""
        for time_s, packets in self._batches:
            if ordered := buffer.add_packets(packets):
                yield self._build_batch(ordered)
            if buffer.remainder:
                self._pending = buffer.remainder
                break
            if time_s - self._last_arrival_s > SILENCE_TIMEOUT_S:
                _logger.warning("warning: the sensor has stopped sending; waiting for it")
                break
        if ordered := buffer.flush_packets():
            yield self._build_batch(ordered)

    def _build_batch(self, packets: list[Datagram]) -> PacketBatch:
        payloads, _, arrivals_s = zip(*packets, strict=True)
        array = np.frombuffer(bytearray().join(payloads), np.uint8)
        batch = PacketBatch(array.reshape(-1, PACKET_DTYPE.itemsize), np.array(arrivals_s))
        if self._record_packets:
            self._record_packets(batch)
        return batch

    def _detect_sensor(self, head: PacketBatch) -> PacketRecording | None:
        """Detect the settings. Repeated failure is an error only before the first success."""
        assert self._filter.sender is not None
        source = _HeadSource("the sensor at {}:{}".format(*self._filter.sender), head)
        try:
            recording = PacketRecording(source, self._sensor, self._calibration)
        except FileError as error:
            self._failure_count += 1
            if self._failure_count == MAX_DETECTION_ATTEMPTS:
                if self.head_recording is None:
                    raise
                _logger.warning("warning: %s", error)
            return None
        self._failure_count, self.head_recording = 0, recording
        _logger.log(
            self._log_level, "%s: %s at %.1f Hz", source.name, recording.sensor, recording.rate_hz
        )
        return recording
