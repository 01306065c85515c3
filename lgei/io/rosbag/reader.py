"""Convert a topic's VelodyneScan or PointCloud2 messages to packets or clouds."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lgei.core.errors import FileError
from lgei.core.recording import validate_unix_time
from lgei.core.sensors import DEFAULT_RATE_HZ
from lgei.io.pointcloud.point_cloud import EMPTY_CLOUD, PointCloud, check_point_count
from lgei.io.pointcloud.recording import CloudSource, TimedCloud
from lgei.io.read_errors import CORRUPT_MESSAGES, ReadErrorCounts, wrap_parse_errors
from lgei.io.rosbag.storage import SCAN_MESSAGE_TYPE
from lgei.io.rosbag.topic import Topic
from lgei.io.velodyne.packet_format import PACKET_DTYPE, PacketBatch, PacketSource

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8", "?"), 1))
_MAX_STAMP_GAIN_S = 1.0  # A header stamp that gains more on the log time is a clock step.
_HEAD_MESSAGE_COUNT = 11  # Enough for a median interval.


def open_bag(path: Path, rate: float | None, source: str | None) -> PacketSource | CloudSource:
    """Open the lidar topic of a bag. See `open_recording` for the parameters."""
    topic_name, _, frame_id = (source or "").partition(":")
    topic = Topic(path, topic_name or None)
    if topic.message_type == SCAN_MESSAGE_TYPE:
        return _ScanTopicSource(topic)
    return _CloudTopicSource(topic, rate, frame_id or None)


def _convert_stamp(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


class _ScanTopicSource(PacketSource):
    def __init__(self, topic: Topic) -> None:
        self.name, self._topic = str(topic.path), topic
        head = islice(topic.read_messages(ReadErrorCounts()), 3)
        packets_per_message = max((len(scan.packets) for _, scan in head), default=0)
        self.packet_count = topic.message_count * packets_per_message

    def read(
        self, error_counts: ReadErrorCounts, start_fraction: float = 0.0, max_count: int = 0
    ) -> Iterator[PacketBatch]:
        start_index = int(start_fraction * self._topic.message_count)
        for _, scan in self._topic.read_messages(error_counts, start_index):
            payloads = np.array([packet.data for packet in scan.packets], np.uint8)
            capture_time_s = np.array([_convert_stamp(packet.stamp) for packet in scan.packets])
            yield PacketBatch(payloads.reshape(-1, PACKET_DTYPE.itemsize), capture_time_s)


class _CloudTopicSource(CloudSource):
    """One cloud per message. If `frame_id` is given, messages in other frames are ignored."""

    def __init__(self, topic: Topic, rate: float | None, frame_id: str | None) -> None:
        self.name, self._topic, self._frame_id = str(topic.path), topic, frame_id
        head = list(islice(self._read_messages(ReadErrorCounts()), _HEAD_MESSAGE_COUNT))
        if not head:
            subject = topic.name + (f" with frame_id {frame_id!r}" if frame_id else "")
            raise FileError(topic.path, f"no message of {subject} can be read")
        # Raises the cause, such as missing fields, if the topic cannot be converted at all.
        self._convert_message(max((message for _, message in head), key=lambda m: len(m.data)))
        # Header stamps have less jitter than log times, if the driver has set them.
        stamps = np.array([_convert_stamp(message.header.stamp) for _, message in head])
        self._has_stamps = len(head) > 1 and 1e-4 < np.median(np.diff(stamps)) < 10
        times = stamps if self._has_stamps else np.array([time_ns for time_ns, _ in head]) * 1e-9
        interval_s = float(np.median(np.diff(times))) if len(head) > 1 else 0.0
        self._is_timed = not rate and interval_s > (0 if self._has_stamps else 1e-3)
        self.rate_hz = 1 / interval_s if self._is_timed else rate or DEFAULT_RATE_HZ
        self.rate_is_assumed = not self._is_timed and not rate
        self.start_time = validate_unix_time(head[0][0] * 1e-9)

    def read(self, error_counts: ReadErrorCounts) -> Iterator[TimedCloud]:
        time, previous = 0.0, None
        for index, (log_time_ns, stamp_s, cloud) in enumerate(self._read_clouds(error_counts)):
            if previous:
                log_step_s = (log_time_ns - previous[0]) * 1e-9
                time += self._compute_interval(log_step_s, stamp_s - previous[1])
            previous = log_time_ns, stamp_s
            yield TimedCloud(index, time if self._is_timed else index / self.rate_hz, cloud)

    def sample(self, count: int) -> list[TimedCloud]:
        """Seek to `count` messages. Their times are estimated from their indices."""
        if self._frame_id or self._topic.message_count < 3 * count:
            return super().sample(count)
        indices = (np.arange(count) * self._topic.message_count // count).tolist()
        return [
            TimedCloud(index, index / self.rate_hz, cloud)
            for index in indices
            for _, _, cloud in islice(self._read_clouds(ReadErrorCounts(), index), 1)
        ]

    def _read_messages(
        self, error_counts: ReadErrorCounts, start_index: int = 0
    ) -> Iterator[tuple[int, Any]]:
        """Yield the selected messages, and refuse a topic that alternates between frame ids."""
        run_counts, previous_id = Counter[str](), None
        for log_time_ns, message in self._topic.read_messages(error_counts, start_index):
            frame_id = message.header.frame_id
            if self._frame_id not in (None, frame_id):
                continue
            if len(message.data):
                run_counts[frame_id] += frame_id != previous_id
                previous_id = frame_id
            if len(repeated := sorted(name for name in run_counts if run_counts[name] > 2)) > 1:
                labels = ", ".join(f"{self._topic.name}:{name}" for name in repeated)
                reason = f"has several sensors on one topic; choose with --source from {labels}"
                raise FileError(self._topic.path, reason)
            yield log_time_ns, message

    def _read_clouds(
        self, error_counts: ReadErrorCounts, start_index: int = 0
    ) -> Iterator[tuple[int, float, PointCloud]]:
        """Yield (log time in nanoseconds, header stamp in seconds, cloud)."""
        for log_time_ns, message in self._read_messages(error_counts, start_index):
            try:
                cloud = self._convert_message(message)
            except FileError:
                error_counts[CORRUPT_MESSAGES] += 1
            else:
                yield log_time_ns, _convert_stamp(message.header.stamp), cloud

    def _compute_interval(self, log_step_s: float, stamp_step_s: float) -> float:
        """Return the time between two messages. Either clock may step, and a recorder may stall."""
        period_s = 1 / self.rate_hz
        if not self._has_stamps:
            return log_step_s if log_step_s >= 0 else period_s
        if 0 < stamp_step_s < max(log_step_s, 0) + period_s + _MAX_STAMP_GAIN_S:
            return stamp_step_s
        if -period_s / 2 < stamp_step_s <= 0 <= log_step_s < period_s / 2:  # Parts of one scan.
            return stamp_step_s
        return max(log_step_s, period_s)

    def _convert_message(self, message: Any) -> PointCloud:
        check_point_count(self._topic.path, message.height * message.width, len(message.data))
        if not message.height * message.width:
            return EMPTY_CLOUD
        byte_order = ">" if message.is_bigendian else "<"
        with wrap_parse_errors(self._topic.path, "PointCloud2"):
            fields = {field.name: field for field in message.fields}
            layout = {
                "names": list(fields),
                "formats": [byte_order + _FIELD_TYPES[field.datatype] for field in fields.values()],
                "offsets": [field.offset for field in fields.values()],
                "itemsize": message.point_step,
            }
            # Rows may be padded. Some drivers leave `row_step` at 0.
            row_step = max(message.row_step, message.width * message.point_step)
            shape, strides = (message.height, message.width), (row_step, message.point_step)
            rows: Any = np.ndarray(shape, np.dtype(layout), message.data, strides=strides)  # type: ignore[call-overload]
            return PointCloud.from_fields(rows.reshape(-1))
