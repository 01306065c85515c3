"""Find the UDP datagrams in a buffer of pcap, pcapng or bare payloads.

The layouts are those of the IETF drafts on pcap and pcapng, and of tcpdump's list of link types.
After corruption or a seek, the parser resynchronizes by advancing one byte at a time to the next
valid record. Every read is preceded by a bounds check.
"""

import numpy as np
from numpy.typing import NDArray

from lgei.core.jit import kernel

PCAP, PCAPNG, BARE = range(3)
PAYLOAD_SIZE = 1206
MAX_RECORD_SIZE = 2**18 + 1024  # tcpdump's largest snapshot, plus a block's options.
MAX_INTERFACE_COUNT = 256
NOT_UDP, TRUNCATED, UNKNOWN_LINK = -1, -2, -3  # Sentinel values of a datagram's size.

PARSER_STATE_DTYPE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "container",
            "big_endian",
            "is_resynchronizing",
            "skipped_size",
            "interface_count",
        )
    ]
    + [("link_type", np.int64, MAX_INTERFACE_COUNT), ("tick_s", np.float64, MAX_INTERFACE_COUNT)]
)
"""Parser state between buffers. `link_type` and `tick_s` have one entry per interface."""

DATAGRAM_DTYPE = np.dtype(
    [("offset", np.int64), ("size", np.int64), ("sender", np.int64), ("capture_time_s", "f8")]
)
"""`sender` is the source IPv4 address, followed by the 16 bits of the destination port."""

_SECTION, _INTERFACE, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 3, 6
_VLAN_ETHER_TYPES = (0x8100, 0x88A8, 0x9100)
_MIN_RECORD_SIZE = 16
_INCOMPLETE = -1  # Sentinel record length: the buffer ends inside the record.

type ByteArray = NDArray[np.uint8]


def find_datagrams(
    buffer: ByteArray, state: NDArray[np.void], is_last: bool
) -> tuple[NDArray[np.void], int]:
    """Parse the complete records at the start of `buffer`.

    Parameters
    ----------
    buffer : ndarray of uint8
        Consecutive bytes of the capture.
    state : ndarray of shape (1,) and `PARSER_STATE_DTYPE`
        Updated in place.
    is_last : bool
        Whether `buffer` reaches the end of the file.

    Returns
    -------
    datagrams : ndarray of `DATAGRAM_DTYPE`
        One entry per captured packet.
    consumed_size : int
        The number of bytes that were parsed.
    """
    datagrams = np.empty(len(buffer) // _MIN_RECORD_SIZE + 1, DATAGRAM_DTYPE)
    count, consumed_size = _parse_records(buffer, state, is_last, datagrams)
    return datagrams[:count], consumed_size


@kernel
def gather_payloads(buffer: ByteArray, offsets: NDArray[np.int64]) -> ByteArray:
    """Copy the payloads at `offsets` (N,) into an array of shape (N, 1206)."""
    payloads = np.empty((len(offsets), PAYLOAD_SIZE), np.uint8)
    for row in range(len(offsets)):
        source = buffer[offsets[row] : offsets[row] + PAYLOAD_SIZE]
        for i in range(len(source)):
            payloads[row, i] = source[i]
    return payloads


@kernel
def _read_uint16(data: ByteArray, offset: int, big_endian: int) -> int:
    return int(np.int64(data[offset + 1 - big_endian]) << 8 | np.int64(data[offset + big_endian]))


@kernel
def _read_uint32(data: ByteArray, offset: int, big_endian: int) -> int:
    return _read_uint16(data, offset + 2 - 2 * big_endian, big_endian) << 16 | _read_uint16(
        data, offset + 2 * big_endian, big_endian
    )


@kernel
def _parse_link_frame(
    data: ByteArray, offset: int, end: int, link_type: int, datagram: np.void
) -> None:
    """Fill in `datagram` from the link-layer frame `data[offset:end]`."""
    datagram["size"], datagram["sender"], datagram["offset"] = NOT_UDP, 0, offset
    if link_type in (1, 113, 276):  # Ethernet, and Linux cooked v1 and v2.
        ether_type_offset = offset + (12 if link_type == 1 else 14 if link_type == 113 else 0)
        offset += 14 if link_type == 1 else 16 if link_type == 113 else 20
        while offset + 4 <= end and _read_uint16(data, ether_type_offset, 1) in _VLAN_ETHER_TYPES:
            ether_type_offset, offset = offset + 2, offset + 4
        if offset > end or _read_uint16(data, ether_type_offset, 1) != 0x0800:
            return
    elif link_type in (0, 108):  # BSD loopback.
        offset += 4
    elif link_type not in (12, 14, 101, 228):  # Raw IP has had several numbers.
        datagram["size"], datagram["sender"] = UNKNOWN_LINK, link_type
        return
    if offset + 20 > end or data[offset] >> 4 != 4 or data[offset + 9] != 17:
        return
    udp_offset = offset + 4 * int(np.int64(data[offset]) & 15)
    # A later fragment has no UDP header.
    if udp_offset + 8 > end or _read_uint16(data, offset + 6, 1) & 0x1FFF:
        return
    # Some sensors and recorders write a wrong length in the IP header, so UDP's is used.
    size = _read_uint16(data, udp_offset + 4, 1) - 8
    datagram["size"] = (
        TRUNCATED if size == PAYLOAD_SIZE and udp_offset + 8 + size > end else max(size, 0)
    )
    datagram["sender"] = _read_uint32(data, offset + 12, 1) << 16 | _read_uint16(
        data, udp_offset + 2, 1
    )
    datagram["offset"] = udp_offset + 8


@kernel
def _parse_pcap_record(data: ByteArray, offset: int, state: np.void, datagram: np.void) -> int:
    """Return the length of the record at `offset`, or 0 if it is invalid."""
    big_endian = state["big_endian"]
    captured_size, original_size = (
        _read_uint32(data, offset + 8, big_endian),
        _read_uint32(data, offset + 12, big_endian),
    )
    if captured_size == 0 or max(captured_size, original_size) > MAX_RECORD_SIZE - 16:
        return 0
    # The draft allows original_size < captured_size, but it is rare.
    is_suspect = state["is_resynchronizing"] != 0 or original_size < captured_size
    if is_suspect and not (
        PAYLOAD_SIZE + 28 <= captured_size <= PAYLOAD_SIZE + 128
        and original_size - captured_size <= 4
    ):
        return 0
    if offset + 16 + captured_size > len(data):
        return _INCOMPLETE
    _parse_link_frame(
        data, offset + 16, offset + 16 + captured_size, state["link_type"][0], datagram
    )
    if original_size < captured_size and datagram["size"] != PAYLOAD_SIZE:
        datagram["offset"] = -1
        return 0
    datagram["capture_time_s"] = (
        _read_uint32(data, offset, big_endian)
        + _read_uint32(data, offset + 4, big_endian) * state["tick_s"][0]
    )
    return 16 + captured_size


@kernel
def _add_interface(data: ByteArray, offset: int, end: int, state: np.void) -> None:
    big_endian, interface = state["big_endian"], state["interface_count"]
    state["interface_count"] += 1
    state["link_type"][interface], state["tick_s"][interface] = (
        _read_uint16(data, offset + 8, big_endian),
        1e-6,
    )
    offset += 16
    while offset + 8 <= end:
        # if_tsresol: a negative power of ten, or of two.
        if _read_uint16(data, offset, big_endian) == 9:
            base = 2.0 if data[offset + 4] & 128 else 10.0
            state["tick_s"][interface] = base ** -float(data[offset + 4] & 127)
        offset += 4 + (_read_uint16(data, offset + 2, big_endian) + 3) // 4 * 4


@kernel
def _parse_pcapng_block(data: ByteArray, offset: int, state: np.void, datagram: np.void) -> int:
    """Return the length of the block at `offset`, or 0 if it is invalid."""
    big_endian = state["big_endian"]
    record_type = _read_uint32(data, offset, big_endian)
    if record_type == _SECTION:
        big_endian = int(data[offset + 8] == 0x1A)
    elif state["is_resynchronizing"] and record_type not in (
        _INTERFACE,
        _SIMPLE_PACKET,
        _ENHANCED_PACKET,
    ):
        return 0
    length = _read_uint32(data, offset + 4, big_endian)
    if length % 4 or not 12 <= length <= MAX_RECORD_SIZE:
        return 0
    if offset + length > len(data):
        return _INCOMPLETE
    end = offset + length - 4
    if _read_uint32(data, end, big_endian) != length:
        return 0
    if record_type == _SECTION:
        state["big_endian"], state["interface_count"] = big_endian, 0
    elif (
        record_type == _INTERFACE
        and length >= 20
        and state["interface_count"] < MAX_INTERFACE_COUNT
    ):
        _add_interface(data, offset, end, state)
    elif record_type == _SIMPLE_PACKET and length >= 16:
        _parse_link_frame(data, offset + 12, end, state["link_type"][0], datagram)
    elif record_type == _ENHANCED_PACKET and length >= 32:
        interface = _read_uint32(data, offset + 8, big_endian)
        if interface >= state["interface_count"]:
            return 0
        end = min(end, offset + 28 + _read_uint32(data, offset + 20, big_endian))
        _parse_link_frame(data, offset + 28, end, state["link_type"][interface], datagram)
        ticks = _read_uint32(data, offset + 12, big_endian) * 2.0**32 + _read_uint32(
            data, offset + 16, big_endian
        )
        datagram["capture_time_s"] = ticks * state["tick_s"][interface]
    return length


@kernel
def _parse_bare_payload(data: ByteArray, offset: int, datagram: np.void) -> int:
    """Return the payload's length, or 0 if twelve blocks do not start at `offset`."""
    for block in range(offset, offset + 1200, 100):
        if block + 2 > len(data):
            return _INCOMPLETE
        if data[block] != 0xFF or data[block + 1] not in (0xEE, 0xDD, 0xCC, 0xBB):
            return 0
    if offset + PAYLOAD_SIZE > len(data):
        return _INCOMPLETE
    datagram["offset"], datagram["size"], datagram["sender"] = offset, PAYLOAD_SIZE, 0
    return PAYLOAD_SIZE


@kernel
def _parse_records(
    data: ByteArray, states: NDArray[np.void], is_last: bool, datagrams: NDArray[np.void]
) -> tuple[int, int]:
    state = states[0]
    offset = count = int(np.int64(0))  # A literal would have every callee compiled twice.
    while offset + _MIN_RECORD_SIZE <= len(data):
        datagram = datagrams[count]
        datagram["offset"], datagram["capture_time_s"] = -1, 0.0
        if state["container"] == PCAP:
            length = _parse_pcap_record(data, offset, state, datagram)
        elif state["container"] == PCAPNG:
            length = _parse_pcapng_block(data, offset, state, datagram)
        else:
            length = _parse_bare_payload(data, offset, datagram)
        if length == _INCOMPLETE and not is_last:
            break
        state["is_resynchronizing"] = length <= 0
        state["skipped_size"] += length <= 0
        count += datagram["offset"] >= 0
        offset += max(length, 1)
    if is_last:
        state["skipped_size"] += len(data) - offset
    return count, offset
