"""Write Velodyne packets as a pcap file."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.io.atomic_write import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE, atomic_file
from lgei.io.pcap.parser import PAYLOAD_SIZE
from lgei.io.velodyne.packet_format import HOUR_US, PacketBatch

_FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
_RECORD_DTYPE = np.dtype(
    [("time", "<u4", 2), ("sizes", "<u4", 2), ("headers", "V42"), ("payload", "u1", PAYLOAD_SIZE)]
)


def write_pcap(batches: Iterable[NDArray[np.void]], path: str | PathLike[str]) -> None:
    """Write packets as a sensor with factory settings broadcasts them.

    Parameters
    ----------
    batches : iterable of ndarray of `PACKET_DTYPE`
        Consecutive packets. Their timestamps, unwrapped, become the capture times.
    path : path
        The output file, which is replaced atomically.
    """
    with atomic_file(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(_FILE_HEADER)
        last_time_us = 0
        for packets in filter(len, batches):
            steps_us = np.diff(packets["timestamp_us"].astype(np.int64), prepend=last_time_us)
            times_us = last_time_us + np.cumsum(np.mod(steps_us, HOUR_US))
            last_time_us = int(times_us[-1])
            file.write(_encode_records(PacketBatch.from_packets(packets).payloads, times_us).data)


class PcapRecorder:
    """A context manager that appends live packets to a new, owner-only pcap file at `path`.

    The file is valid after each batch. It is removed on exit if it received no packet.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = Path(path)
        try:
            self._path.parent.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
            self._path.touch(PRIVATE_FILE_MODE, exist_ok=False)
        except FileExistsError as error:
            raise FileError(error.filename, "exists already; record to a new file") from error
        except OSError as error:
            raise FileError(path, f"cannot be written: {error.strerror}") from error
        self._has_packets = False

    def __enter__(self) -> Self:
        self._file = self._path.open("wb")
        self._file.write(_FILE_HEADER)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # Only what `write_packets` has already reported is unwritten.
            self._file.close()
        if not self._has_packets:
            self._path.unlink(missing_ok=True)

    def write_packets(self, batch: PacketBatch) -> None:
        """Append `batch`, whose capture times are Unix times."""
        times_us = np.rint(batch.capture_time_s * 1e6).astype(np.int64)
        try:
            self._file.write(_encode_records(batch.payloads, times_us).data)
            self._file.flush()
        except OSError as error:
            raise FileError(self._path, f"cannot be written: {error.strerror}") from error
        self._has_packets = True


def _encode_records(payloads: NDArray[np.uint8], times_us: NDArray[np.int64]) -> NDArray[np.void]:
    headers = _build_network_headers()
    records = np.empty(len(payloads), _RECORD_DTYPE)
    records["time"] = np.stack(np.divmod(times_us, 1_000_000), axis=1)
    records["sizes"], records["headers"] = len(headers) + PAYLOAD_SIZE, headers
    records["payload"] = payloads
    return records


@cache
def _build_network_headers() -> bytes:
    """Return the Ethernet, IPv4 and UDP headers of a broadcast from 192.168.1.201:2368."""
    addresses = IPv4Address("192.168.1.201").packed + b"\xff" * 4
    ip = struct.pack(">BBHHHBBH", 0x45, 0, PAYLOAD_SIZE + 28, 0, 0x4000, 255, 17, 0) + addresses
    checksum = -sum(struct.unpack(">10H", ip)) % 0xFFFF
    return (
        bytes.fromhex("ffffffffffff 607688000000 0800")
        + ip[:10] + checksum.to_bytes(2, "big") + ip[12:]
        + struct.pack(">4H", 2368, 2368, PAYLOAD_SIZE + 8, 0)
    )  # fmt: skip
