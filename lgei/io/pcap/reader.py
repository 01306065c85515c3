"""Read one sensor's packets from pcap, pcapng or bare payloads, optionally gzipped."""

import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import FileIO
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.io.pcap import parser
from lgei.io.pcap.gzip_stream import GzipStream
from lgei.io.pcap.parser import PAYLOAD_SIZE
from lgei.io.read_errors import (
    CORRUPT_PACKETS,
    STRAY_PACKETS,
    UNREADABLE_BYTES,
    ReadErrorCounts,
    format_conversion_advice,
)
from lgei.io.source_selection import matches_source, select_source
from lgei.io.velodyne.packet_format import PacketBatch, PacketSource

_BUFFER_SIZE = 2**20  # Large enough for few calls, and small enough for the CPU cache.
_DETECTION_SIZE = 2**23  # Bytes scanned for other sensors after the first data packet.
_MAX_STRAY_COUNT = 10  # A sender with no more packets than this is not a sensor.
_POSITION_PAYLOAD_SIZE = 512
_GZIP_MAGIC, _PCAPNG_MAGIC = b"\x1f\x8b", b"\x0a\x0d\x0d\x0a"
# Magic number: (is big-endian, timestamp resolution in seconds).
_PCAP_MAGICS = {
    b"\xd4\xc3\xb2\xa1": (False, 1e-6),
    b"\xa1\xb2\xc3\xd4": (True, 1e-6),
    b"\x4d\x3c\xb2\xa1": (False, 1e-9),
    b"\xa1\xb2\x3c\x4d": (True, 1e-9),
}
_VENDOR_BY_PAYLOAD_SIZE = {
    1248: "RoboSense",
    1212: "Leishen",
    **dict.fromkeys((568, 820, 861, 893, 1080, 1194, 1198, 1256, 1262, 1266), "Hesai"),
    **dict.fromkeys((3392, 4352, 6400, 6464, 8448, 12544, 12608, 24832, 24896), "Ouster"),
    1380: "Livox",
}


def is_capture(header: bytes) -> bool:
    """Return whether `header`, the first 512 bytes of a file, starts a supported capture."""
    if header.startswith(_GZIP_MAGIC):
        try:  # A file of raw floats can start with the two-byte gzip magic.
            zlib.decompressobj(wbits=31).decompress(header[:64])
        except zlib.error:
            return False
    flags = {header[offset : offset + 2] for offset in (0, 100, 200)}
    is_bare = b"\xff\xee" in flags and all(flag[:1] == b"\xff" for flag in flags)
    return is_bare or header.startswith((_GZIP_MAGIC, _PCAPNG_MAGIC, *_PCAP_MAGICS))


class Capture(PacketSource):
    """The packets of one sensor in a capture file.

    Parameters
    ----------
    path : Path
        The capture.
    source : str, optional
        "address:port", or either half. Required if the capture has several sensors.
    """

    def __init__(self, path: Path, source: str | None = None) -> None:
        self.name, self._path, self._size = str(path), path, path.stat().st_size
        with path.open("rb") as file:
            self._is_gzipped = file.read(2) == _GZIP_MAGIC
        self._initial_state, self._data_offset = self._read_header()
        senders, scanned_size = self._find_senders(source)
        labels = {_format_sender(sender): sender for sender in senders}
        self._sender = labels[select_source(path, list(labels), source, "sensors")]
        self._other_senders = [sender for sender in senders if sender != self._sender]
        self._bytes_per_packet = scanned_size / senders[self._sender]
        self.packet_count = 0 if self._is_gzipped else int(self._size / self._bytes_per_packet)

    def read(
        self, error_counts: ReadErrorCounts, start_fraction: float = 0.0, max_count: int = 0
    ) -> Iterator[PacketBatch]:
        """See `PacketSource.read`."""
        batches = self._read_batches(error_counts, start_fraction, max_count)
        return _read_ahead(batches) if self._is_gzipped and not max_count else batches

    def _read_batches(
        self, error_counts: ReadErrorCounts, start_fraction: float, max_count: int
    ) -> Iterator[PacketBatch]:
        state = (self._seek_state if start_fraction else self._initial_state).copy()
        state["is_resynchronizing"], state["skipped_size"] = start_fraction > 0, 0
        offset = max(self._data_offset, int(start_fraction * self._size))
        read_size = (
            min(int(max_count * self._bytes_per_packet / 2) + 1, _BUFFER_SIZE)
            if max_count
            else _BUFFER_SIZE
        )
        for buffer, datagrams in self._read_datagrams(state, offset, read_size, error_counts):
            is_data = datagrams["size"] == PAYLOAD_SIZE
            is_selected = is_data & (datagrams["sender"] == self._sender)
            if not is_selected.all():
                self._count_strays(buffer, datagrams[~is_selected], error_counts)
            yield PacketBatch(
                parser.gather_payloads(buffer, datagrams["offset"][is_selected]),
                datagrams["capture_time_s"][is_selected],
            )
        error_counts[UNREADABLE_BYTES] += int(state["skipped_size"][0])

    def _count_strays(
        self, buffer: NDArray[np.uint8], datagrams: NDArray[np.void], error_counts: ReadErrorCounts
    ) -> None:
        datagrams = datagrams[datagrams["size"] != _POSITION_PAYLOAD_SIZE]
        for sender in self._other_senders:
            datagrams = datagrams[datagrams["sender"] != sender]
        unknown_senders = _count_packets_by_sender(buffer, datagrams)
        for sender, count in unknown_senders.items():
            # A corrupt address looks like a new sender, so only frequent ones are named.
            label = f"packets of another sensor, --source {_format_sender(sender)}"
            error_counts[label if count > _MAX_STRAY_COUNT else STRAY_PACKETS] += count
        truncated_count = int(np.sum(datagrams["size"] == parser.TRUNCATED))
        error_counts[CORRUPT_PACKETS] += truncated_count
        error_counts[STRAY_PACKETS] += len(datagrams) - truncated_count - unknown_senders.total()

    def _read_header(self) -> tuple[NDArray[np.void], int]:
        """Return the initial parser state and the offset of the first record."""
        with self._open_file() as file:
            header = file.read(512) or b""
        state = np.zeros(1, parser.PARSER_STATE_DTYPE)
        if header[:4] in _PCAP_MAGICS and len(header) >= 24:
            big_endian, state["tick_s"] = _PCAP_MAGICS[header[:4]]
            link_type = int.from_bytes(header[20:24], "big" if big_endian else "little")
            state["big_endian"] = big_endian
            state["link_type"] = link_type & 0xFFFF  # The upper bits describe the FCS.
            return state, 24
        if not is_capture(header) or header.startswith((_GZIP_MAGIC, *_PCAP_MAGICS)):
            reason = (
                "is gzipped, but holds no capture" if self._is_gzipped else "ends within its header"
            )
            raise FileError(self._path, reason)
        state["container"] = parser.PCAPNG if header.startswith(_PCAPNG_MAGIC) else parser.BARE
        return state, 0

    def _find_senders(self, source: str | None) -> tuple[Counter[int], int]:
        """Count packets per sender near the start of the file; also return the bytes scanned."""
        state = self._seek_state = self._initial_state.copy()
        senders, sizes, scanned_size = Counter[int](), Counter[int](), 0
        for buffer, datagrams in self._read_datagrams(
            state, self._data_offset, _BUFFER_SIZE, ReadErrorCounts()
        ):
            senders += _count_packets_by_sender(buffer, datagrams)
            if not senders:
                sizes.update(datagrams["size"].tolist())
                if state["skipped_size"][0] > _DETECTION_SIZE:
                    raise FileError(
                        self._path, "has a capture header, but no valid record in the next 8 MB"
                    )
                continue
            scanned_size += len(buffer)
            labels = (
                _format_sender(sender)
                for sender, count in senders.items()
                if count > _MAX_STRAY_COUNT
            )
            if scanned_size >= _DETECTION_SIZE and any(
                matches_source(label, source) for label in labels
            ):
                break
        if not senders:
            raise FileError(self._path, _explain_missing_data(sizes, int(state["link_type"][0, 0])))
        min_count = min(_MAX_STRAY_COUNT, max(senders.values()) / 4)
        return Counter(
            {sender: count for sender, count in senders.items() if count > min_count}
        ), scanned_size

    def _read_datagrams(
        self, state: NDArray[np.void], offset: int, read_size: int, error_counts: ReadErrorCounts
    ) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.void]]]:
        """Yield the parsed bytes and their datagrams. The next iteration overwrites the bytes."""
        buffer, size = np.empty(read_size + parser.MAX_RECORD_SIZE, np.uint8), 0
        with self._open_file() as file:
            if self._is_gzipped:
                file.read(offset)
            else:
                file.seek(offset)
            is_last = False
            while not is_last:
                read_count = file.readinto(buffer[size : size + read_size].data)
                size, is_last = size + read_count, not read_count
                datagrams, parsed_size = parser.find_datagrams(buffer[:size], state, is_last)
                yield buffer[:parsed_size], datagrams
                size -= parsed_size
                buffer[:size] = buffer[parsed_size : parsed_size + size]
            if isinstance(file, GzipStream) and file.is_broken:
                error_counts["breaks in the gzip stream"] += 1

    def _open_file(self) -> GzipStream | FileIO:
        return GzipStream(self._path) if self._is_gzipped else FileIO(self._path)


def _read_ahead(batches: Iterator[PacketBatch]) -> Iterator[PacketBatch]:
    """Yield `batches`, while a second thread decompresses and parses the next one."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = pool.submit(next, batches, None)
            yield batch


def _count_packets_by_sender(
    buffer: NDArray[np.uint8], datagrams: NDArray[np.void]
) -> Counter[int]:
    """Count the datagrams with Velodyne's payload size and block flags, per sender."""
    data = datagrams[datagrams["size"] == PAYLOAD_SIZE]
    has_block_flags = (buffer[data["offset"]] == 0xFF) & (buffer[data["offset"] + 100] == 0xFF)
    return Counter(data["sender"][has_block_flags].tolist())


def _format_sender(sender: int) -> str:
    return f"{IPv4Address(sender >> 16)}:{sender & 0xFFFF}"


def _explain_missing_data(sizes: Counter[int], link_type: int) -> str:
    if not sizes:
        return "holds no whole packet"
    size = sizes.most_common(1)[0][0]
    if parser.TRUNCATED in sizes:
        return "its packets were truncated by the snapshot length; record with `tcpdump -s 0`"
    if size == parser.UNKNOWN_LINK:
        return f"its link type, {link_type}, is not supported; record on the Ethernet interface"
    for common_size, _ in sizes.most_common(3):
        if common_size in _VENDOR_BY_PAYLOAD_SIZE:
            advice = format_conversion_advice(_VENDOR_BY_PAYLOAD_SIZE[common_size])
            return f"holds no Velodyne data; judging by the payload size, {advice}"
    if _POSITION_PAYLOAD_SIZE in sizes:
        return "holds position packets but no data packets; record the data port, 2368, as well"
    return f"holds no Velodyne data packets (UDP, {PAYLOAD_SIZE} bytes)"
