"""Recordings of Velodyne packets, independent of their container."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.core.frame import Frame
from lgei.core.recording import Recording, validate_unix_time
from lgei.core.sensors import Calibration, Sensor
from lgei.io.read_errors import ReadErrorCounts, ReadErrorReport
from lgei.io.velodyne.calibration import match_calibration_model, read_calibration
from lgei.io.velodyne.decoder import DecoderLookupTables, PacketFrame
from lgei.io.velodyne.packet_format import (
    CENTIDEGREES_PER_REVOLUTION,
    HOUR_US,
    PACKET_DTYPE,
    PacketBatch,
    PacketSource,
)
from lgei.io.velodyne.scan_batcher import Scan, split_scans
from lgei.io.velodyne.sensor_detection import detect_sensor_config

HEAD_PACKET_COUNT = 3000  # Two revolutions at the highest packet rate and lowest spin rate.


class PacketRecording(Recording):
    """Frames that are decoded lazily from a packet source.

    Parameters
    ----------
    source : PacketSource
        The packets.
    sensor : str, optional
        The model, if the packets do not identify it.
    calibration : Calibration or str, optional
        Beam geometry, or the path of a calibration file. Required for an HDL-64E.
    rate : float, optional
        Spin rate in Hz, for packets without timestamps.
    head_packet_count : int
        The number of packets from which the sensor's settings are detected.
    """

    def __init__(
        self,
        source: PacketSource,
        sensor: str | None = None,
        calibration: Calibration | str | None = None,
        rate: float | None = None,
        head_packet_count: int = HEAD_PACKET_COUNT,
    ) -> None:
        self.name, self._source = source.name, source
        head = _read_head(source, head_packet_count)
        self.config = detect_sensor_config(self.name, head, sensor, rate)
        model = self.config.sensor
        if isinstance(calibration, str):
            path, calibration = calibration, read_calibration(calibration, model)
            model = match_calibration_model(path, calibration, model, self.config.is_model_certain)
            self.config = replace(self.config, sensor=model)
        elif calibration is None and model.laser_count == 64:
            raise FileError(
                self.name,
                "every HDL-64E has its own calibration, without which points are wrong by metres; "
                "give its db.xml or ROS YAML file with --calibration",
            )
        self.sensor, self.rate_hz = model.family, self.config.rate_hz
        self._tables = DecoderLookupTables(self.config, calibration or model.beams)
        self._start_us = self._get_first_time_us(head)
        self.start_time = validate_unix_time(head.capture_time_s[0])
        self.error_report = ReadErrorReport(self.name)

    def __iter__(self) -> Iterator[Frame]:
        error_counts, index = ReadErrorCounts(), -1
        for index, scan in enumerate(
            split_scans(self._source.read(error_counts), self.config, error_counts)
        ):
            yield self.decode_scan(index, scan)
        if index < 0:
            raise FileError(self.name, "holds no valid Velodyne data packet")
        self.error_report.finish_pass(error_counts)

    def decode_scan(self, index: int, scan: Scan) -> Frame:
        """Return `scan`, which is from this recording's sensor, as the frame at `index`."""
        return PacketFrame(index, scan, self._tables)

    def sample(self, count: int) -> list[Frame]:
        """Seek to `count` complete scans. Their `index` is estimated from their time."""
        packets_per_scan = self.config.packets_per_scan
        if self._source.packet_count < 3 * count * packets_per_scan:
            return super().sample(count)
        frames: list[Frame] = []
        time, last_us, index = 0.0, self._start_us, -1
        for sample_index in range(count):
            batches = self._source.read(
                ReadErrorCounts(), sample_index / count, int(2.1 * packets_per_scan) + 4
            )
            first = next((batch for batch in batches if len(batch.payloads)), None)
            if first is None or (scan := self._read_complete_scan(first, batches)) is None:
                continue
            current_us = self._get_first_time_us(first)
            time, last_us = time + (current_us - last_us) % HOUR_US * 1e-6, current_us
            scan = scan._replace(time=time + scan.time)
            index = max(index + 1, int(np.ceil(scan.time * self.rate_hz - 0.02)))
            frames.append(self.decode_scan(index, scan))
        has_times = self.config.has_timestamps or self._start_us > 0
        return frames if len(frames) == count and has_times else super().sample(count)

    def _get_first_time_us(self, batch: PacketBatch) -> float:
        return float(
            batch.packets["timestamp_us"][0]
            if self.config.has_timestamps
            else batch.capture_time_s[0] * 1e6
        )

    def _read_complete_scan(
        self, first: PacketBatch, remaining: Iterator[PacketBatch]
    ) -> Scan | None:
        config = self.config
        column_cdeg = config.spin_cdeg_s * config.sensor.column_us * 1e-6
        starts_late = (
            int(first.packets["blocks"]["azimuth"][0, 0]) - config.cut_azimuth_cdeg
        ) % CENTIDEGREES_PER_REVOLUTION >= column_cdeg
        return next(
            islice(
                split_scans(chain([first], remaining), config, ReadErrorCounts()), starts_late, None
            ),
            None,
        )


def _read_head(source: PacketSource, count: int) -> PacketBatch:
    batches, buffered_count = [PacketBatch.from_packets(np.empty(0, PACKET_DTYPE))], 0
    for batch in source.read(ReadErrorCounts(), max_count=count):
        batches.append(batch)
        if (buffered_count := buffered_count + len(batch.payloads)) >= count:
            break
    return PacketBatch(*(np.concatenate(field)[:count] for field in zip(*batches, strict=True)))


type PacketStream = Callable[[float, float], Iterable[NDArray[np.void]]]


class StreamRecording(PacketRecording):
    """A recording of packets that are generated on demand.

    Parameters
    ----------
    name : str
        Identifies the recording in messages.
    packets : callable
        `packets(start_s, stop_s)` yields arrays of `PACKET_DTYPE` that cover at least that span.
    duration_s : float
        Length of the recording.
    sensor : Sensor
        The model.
    calibration : Calibration, optional
        Beam geometry. The default is the model's nominal one.
    """

    def __init__(
        self,
        name: str,
        packets: PacketStream,
        duration_s: float,
        sensor: Sensor,
        calibration: Calibration | None = None,
    ) -> None:
        source = _StreamSource(name, packets, duration_s, sensor.packet_us * 1e-6)
        head_packet_count = int(0.3 / source.packet_period_s)
        super().__init__(source, sensor.name, calibration or sensor.beams, None, head_packet_count)
        source.packet_period_s = self.config.packet_period_s
        source.packet_count = int(duration_s * self.rate_hz * self.config.packets_per_scan)


class _StreamSource(PacketSource):
    def __init__(
        self, name: str, stream: PacketStream, duration_s: float, packet_period_s: float
    ) -> None:
        self.name, self.stream, self.duration_s, self.packet_period_s = (
            name,
            stream,
            duration_s,
            packet_period_s,
        )

    def read(
        self, error_counts: ReadErrorCounts, start_fraction: float = 0.0, max_count: int = 0
    ) -> Iterator[PacketBatch]:
        start_s = start_fraction * self.duration_s
        packet_period_s = (
            self.duration_s / self.packet_count if self.packet_count else self.packet_period_s
        )
        stop_s = (
            min(start_s + max_count * packet_period_s, self.duration_s)
            if max_count
            else self.duration_s
        )
        return map(PacketBatch.from_packets, self.stream(start_s, stop_s))
