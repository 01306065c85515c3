"""The interface of one bag file, and the logic that ROS 1 and MCAP files share.

Messages are read in file order, since the recorder's clock may step back. A file is divided into
blocks that are read independently, so corruption loses only the block that contains it.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from io import SEEK_END, BytesIO
from typing import BinaryIO, NamedTuple

from lgei.io.read_errors import ReadErrorCounts

SCAN_MESSAGE_TYPE = "velodyne_msgs/msg/VelodyneScan"
CLOUD_MESSAGE_TYPE = "sensor_msgs/msg/PointCloud2"
LIDAR_MESSAGE_TYPES = (SCAN_MESSAGE_TYPE, CLOUD_MESSAGE_TYPE)
BREAKS = "breaks in the bag, after which nothing could be read"
CORRUPT_CHUNKS = "corrupt chunks"
MAX_CHUNK_SIZE = 2**31  # Decompressed. Recorders write chunks of about 1 MB, or of one message.


class RawMessage(NamedTuple):
    """A serialized message, with its channel's id and the time at which it was recorded."""

    channel_id: int
    log_time_ns: int
    data: bytes


class BagFile(ABC):
    """One open file of a bag.

    Attributes
    ----------
    is_ros1 : bool
        Whether messages have the ROS 1 serialization, as opposed to CDR.
    channels : dict
        (topic, message type) by channel id.
    index : dict of Counter
        For each lidar topic, its number of messages in each block, by the block's offset.
    error_counts : Counter
        The errors that were found when the file was opened.
    """

    is_ros1 = False

    def __init__(self) -> None:
        self.channels: dict[int, tuple[str, str]] = {}
        self.index: dict[str, Counter[int]] = defaultdict(Counter)
        self.error_counts = ReadErrorCounts()

    @abstractmethod
    def read_block(self, offset: int) -> Iterator[RawMessage]:
        """Yield the messages of a block. If it is corrupt, raise an exception after them."""

    def _add_to_index(self, channel_id: int, offset: int, message_count: int = 1) -> None:
        topic, message_type = self.channels.get(channel_id, ("", ""))
        if message_type in LIDAR_MESSAGE_TYPES and message_count:
            self.index[topic][offset] += message_count


class RecordFile(BagFile):
    """A file of length-prefixed records, of which a chunk record contains further records.

    The index at the end of the file is used if it is intact. Otherwise the records are scanned
    from `data_offset`.
    """

    def __init__(self, file: BinaryIO, data_offset: int) -> None:
        super().__init__()
        self._file, self._size = file, file.seek(0, SEEK_END)
        try:
            self._read_index()
        except Exception:  # The libraries' parsers raise many types on corrupt input.
            self.index.clear()
            self._scan_records(data_offset)

    def read_block(self, offset: int) -> Iterator[RawMessage]:
        """See `BagFile.read_block`. A block is a top-level record."""
        record, is_complete = self._read_record(self._file, offset, self._size)
        chunk = self._unpack_chunk(record)
        if chunk is None:
            yield from self._parse_record(record) if is_complete else ()
            return
        content, is_checksum_valid = chunk
        stream, offset = BytesIO(content), 0
        while offset < len(content):
            record, is_complete = self._read_record(stream, offset, len(content))
            if not is_complete:
                raise EOFError
            yield from self._parse_record(record)
            offset += len(record)
        if not is_checksum_valid:
            raise ValueError("the chunk's checksum does not match")

    @abstractmethod
    def _read_index(self) -> None:
        """Fill `channels` and `index` from the file's own index, or raise an exception."""

    @abstractmethod
    def _measure_record(self, stream: BinaryIO) -> tuple[int, bool]:
        """Return the size of the record at the current position, and whether it ends the data."""

    @abstractmethod
    def _unpack_chunk(self, record: bytes) -> tuple[bytes, bool] | None:
        """Return a chunk's records and whether its checksum matches; None for another record."""

    @abstractmethod
    def _parse_record(self, record: bytes) -> Iterator[RawMessage]:
        """Yield the message in `record`, or register the channel that it defines."""

    def _read_record(self, stream: BinaryIO, offset: int, end: int) -> tuple[bytes, bool]:
        """Return the record at `offset`, and whether it is complete."""
        stream.seek(offset)
        record_size, _ = self._measure_record(stream)
        stream.seek(offset)
        return stream.read(min(record_size, end - offset)), record_size <= end - offset

    def _scan_records(self, offset: int) -> None:
        while offset < self._size:
            self._file.seek(offset)
            try:
                record_size, is_end = self._measure_record(self._file)
            except Exception:  # As in `__init__`.
                break
            if is_end:
                return
            if not self._scan_block(offset) and offset + record_size <= self._size:
                self.error_counts[CORRUPT_CHUNKS] += 1
            offset += record_size
        self.error_counts[BREAKS] += 1

    def _scan_block(self, offset: int) -> bool:
        """Index the readable messages of a block, and return whether it is intact."""
        try:
            for message in self.read_block(offset):
                self._add_to_index(message.channel_id, offset)
        except Exception:  # As in `__init__`; decompressors too.
            return False
        return True
