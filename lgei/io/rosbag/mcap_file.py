"""MCAP files with ROS 1 or ROS 2 messages, with or without chunks and indexes."""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, StreamReader, get_chunk_data_stream
from rosbags.typesys.msg import normalize_msgtype

from lgei.io.rosbag.storage import (
    CORRUPT_CHUNKS,
    LIDAR_MESSAGE_TYPES,
    MAX_CHUNK_SIZE,
    RawMessage,
    RecordFile,
)

_RECORD_PREFIX = struct.Struct("<BQ")  # The opcode, and the size of the rest.
_INDEX_ENTRY_SIZE = 16  # A message index record has 15 bytes, and then one entry per message.


class McapFile(RecordFile):
    """An MCAP file, which need not have been closed. See `RecordFile`."""

    def __init__(self, file: BinaryIO) -> None:
        self._schema_names: dict[int, str] = {}
        super().__init__(file, MAGIC_SIZE)

    def _read_index(self) -> None:
        self._file.seek(0)
        summary = SeekingReader(self._file, record_size_limit=self._size).get_summary()
        if not (summary and summary.schemas and summary.channels and summary.chunk_indexes):
            raise ValueError("the file has no chunk index")
        for definition in (*summary.schemas.values(), *summary.channels.values()):
            self._add_definition(definition)
        for chunk in summary.chunk_indexes:
            offset, index_offsets = chunk.chunk_start_offset, chunk.message_index_offsets
            if not index_offsets and not self._scan_block(offset):
                self.error_counts[CORRUPT_CHUNKS] += 1
            # The message indexes follow the chunk back to back, so their sizes give the counts.
            starts = sorted((start, channel_id) for channel_id, start in index_offsets.items())
            index_end = offset + chunk.chunk_length + chunk.message_index_length
            for (start, channel_id), (end, _) in pairwise([*starts, (index_end, 0)]):
                if not offset < start < end <= self._size:
                    raise ValueError("the chunk index is corrupt")
                self._add_to_index(channel_id, offset, (end - start) // _INDEX_ENTRY_SIZE)

    def _measure_record(self, stream: BinaryIO) -> tuple[int, bool]:
        opcode, content_size = _RECORD_PREFIX.unpack(stream.read(_RECORD_PREFIX.size))
        if not opcode:
            raise ValueError("opcode 0, as in a zero-filled tail")
        return _RECORD_PREFIX.size + content_size, opcode in (Opcode.DATA_END, Opcode.FOOTER)

    def _unpack_chunk(self, record: bytes) -> tuple[bytes, bool] | None:
        if record[0] != Opcode.CHUNK:
            return None
        chunk = Chunk.read(ReadDataStream(BytesIO(record[_RECORD_PREFIX.size :])))
        if not chunk.compression:  # Corruption is local here, so the other messages are kept.
            checksum = chunk.uncompressed_crc
            return chunk.data, not checksum or checksum == zlib.crc32(chunk.data)
        if chunk.uncompressed_size > MAX_CHUNK_SIZE:
            raise ValueError(f"the chunk declares {chunk.uncompressed_size:,} bytes")
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        return stream.read(size), True

    def _parse_record(self, record: bytes) -> Iterator[RawMessage]:
        if record[0] in (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL):
            parsed = next(StreamReader(BytesIO(record), skip_magic=True).records)
            if isinstance(parsed, Message):
                yield RawMessage(parsed.channel_id, parsed.log_time, parsed.data)
            else:
                self._add_definition(parsed)

    def _add_definition(self, record: object) -> None:
        if isinstance(record, Schema):
            self._schema_names.setdefault(record.id, record.name)
        elif isinstance(record, Channel) and record.id not in self.channels:
            message_type = self._schema_names.get(record.schema_id, "")
            if record.message_encoding in ("ros1", "cdr"):
                message_type = normalize_msgtype(message_type)
            else:
                message_type += f" as {record.message_encoding}"
            if message_type in LIDAR_MESSAGE_TYPES:
                self.is_ros1 = record.message_encoding == "ros1"
            self.channels[record.id] = record.topic, message_type
