"""ROS 1 bag files, as specified in the ROS wiki's "Bags/Format/2.0"."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, RecordType, decompressors, normalize, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from lgei.io.rosbag.storage import RawMessage, RecordFile

_SIGNATURE = b"#ROSBAG V2.0\n"
_MAX_RECORD_HEADER_SIZE = 2**16


class Ros1File(RecordFile):
    """A ROS 1 bag, which need not have been closed. See `RecordFile`."""

    is_ros1 = True

    def __init__(self, file: BinaryIO) -> None:
        if file.read(len(_SIGNATURE)) != _SIGNATURE:
            raise ValueError("its format version is not 2.0; upgrade it with `rosbag fix`")
        super().__init__(file, len(_SIGNATURE))

    def _read_index(self) -> None:
        record, _ = self._read_record(self._file, len(_SIGNATURE), self._size)
        bag_header, _ = _split_record(record)
        offset = bag_header.get_uint64("index_pos")
        if not offset:
            raise ValueError("the bag was not closed")
        for _ in range(bag_header.get_uint32("conn_count") + bag_header.get_uint32("chunk_count")):
            record, is_complete = self._read_record(self._file, offset, self._size)
            header, data = _split_record(record)
            if is_complete and header.get_uint8("op") == RecordType.CONNECTION:
                self._add_channel(header, data)
            elif is_complete and header.get_uint8("op") == RecordType.CHUNK_INFO:
                for channel_id, message_count in struct.iter_unpack("<II", data):
                    self._add_to_index(channel_id, header.get_uint64("chunk_pos"), message_count)
            else:
                raise ValueError("the index is corrupt")
            offset += len(record)

    def _measure_record(self, stream: BinaryIO) -> tuple[int, bool]:
        header_size = read_uint32(stream)
        if not 0 < header_size <= _MAX_RECORD_HEADER_SIZE:
            raise ValueError(f"invalid record header size {header_size}")
        stream.read(header_size)
        return 8 + header_size + read_uint32(stream), False

    def _unpack_chunk(self, record: bytes) -> tuple[bytes, bool] | None:
        # A chunk that was never closed has size 0, so its records are read as top-level ones.
        header, data = _split_record(record)
        if header.get_uint8("op") != RecordType.CHUNK:
            return None
        return decompressors[header.get_string("compression")](data), True

    def _parse_record(self, record: bytes) -> Iterator[RawMessage]:
        header, data = _split_record(record)
        if header.get_uint8("op") == RecordType.MSGDATA:
            yield RawMessage(header.get_uint32("conn"), header.get_time("time"), data)
        elif header.get_uint8("op") == RecordType.CONNECTION:
            self._add_channel(header, data)

    def _add_channel(self, header: Header, data: bytes) -> None:
        details = Header.read(BytesIO(struct.pack("<I", len(data)) + data))
        channel = (
            normalize(header.get_string("topic")),
            normalize_msgtype(details.get_string("type")),
        )
        self.channels.setdefault(header.get_uint32("conn"), channel)


def _split_record(record: bytes) -> tuple[Header, bytes]:
    stream = BytesIO(record)
    return Header.read(stream), record[stream.tell() + 4 :]
