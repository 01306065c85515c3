"""Velodyne packets and capture files, built from the manuals' figures and not the decoder's."""

import struct

import numpy as np

from lgei import open_recording
from lgei.io.velodyne.packet_format import PACKET_DTYPE

# Microseconds from one block's firing to the next, blocks in a column, and the product byte.
MODELS = {
    "VLP-16": (110.592, 1, 0x22),
    "Puck Hi-Res": (110.592, 1, 0x24),
    "HDL-32E": (46.08, 1, 0x21),
    "VLP-32C": (55.296, 1, 0x28),
    "HDL-64E S2": (48.0, 2, 0),
    "HDL-64E S3": (57.6, 2, 0),  # The timing of dual returns. With single returns it is an S2.
}


def build_packets(
    model="VLP-16", revolutions=2.5, rate_hz=10, dual=False, start_deg=100, start_us=0, sector=None
):
    """Build packets with ranges of 1 to 8 m (16 on a VLP-32C). Half of the dual returns repeat."""
    block_us, bank_count, product = MODELS[model]
    blocks_per_firing = bank_count * (1 + dual)
    times = np.arange(int(revolutions / rate_hz * 1e6 / block_us)) * block_us
    degrees = start_deg + times * rate_hz * 360e-6
    if sector:
        inside = (degrees - sector[0]) % 360 < (sector[1] - sector[0]) % 360
        times, degrees = times[inside], degrees[inside]
    packet_count = len(times) * blocks_per_firing // 12
    times, degrees = (
        np.repeat(x, blocks_per_firing)[: 12 * packet_count].reshape(-1, 12)
        for x in (times, degrees)
    )
    packets = np.zeros(packet_count, PACKET_DTYPE)
    blocks, rng = packets["blocks"], np.random.default_rng(0)
    blocks["flag"] = np.where(np.arange(12) % bank_count, 0xDDFF, 0xEEFF)
    blocks["azimuth"] = np.rint(degrees * 100) % 36000
    ranges = rng.integers(
        500, 4000, (packet_count * 12 // blocks_per_firing, 1 + dual, bank_count, 32)
    )
    if dual:
        ranges[:, 1] = ranges[:, 0] - 100 * (np.arange(32) % 2)
    blocks["returns"]["range"] = ranges.reshape(packet_count, 12, 32)
    blocks["returns"]["intensity"] = rng.integers(0, 256, (packet_count, 12, 32))
    if dual:
        repeats = blocks["returns"]["intensity"].reshape(ranges.shape)[:, :1].repeat(2, axis=1)
        blocks["returns"]["intensity"] = repeats.reshape(packet_count, 12, 32)
    packets["timestamp_us"] = np.rint(times[:, 0] + start_us) % 3_600_000_000
    packets["mode"], packets["product"] = (0x39 if dual else 0x37) * bool(product), product
    return packets


def build_datagram(payload, host=201, port=2368):
    payload = bytes(payload)
    ip = struct.pack(">BBHIBBH", 0x45, 0, len(payload) + 28, 0, 64, 17, 0)
    udp = struct.pack(">4H", port, port, len(payload) + 8, 0)
    return ip + bytes([192, 168, 1, host, 255, 255, 255, 255]) + udp + payload


MAC_ADDRESSES = bytes(12)
LINK_HEADERS = {
    "ethernet": (1, MAC_ADDRESSES + b"\x08\x00"),
    "vlan": (1, MAC_ADDRESSES + b"\x81\x00\x00\x05\x08\x00"),
    "two vlans": (1, MAC_ADDRESSES + b"\x88\xa8\x00\x05\x81\x00\x00\x06\x08\x00"),
    "cooked": (113, bytes(14) + b"\x08\x00"),
    "cooked v2": (276, b"\x08\x00" + bytes(18)),
    "raw": (101, b""),
    "ipv4": (228, b""),
    "loopback": (0, b"\x02\x00\x00\x00"),
    "openbsd loopback": (108, b"\x00\x00\x00\x02"),
}


def build_datagrams(packets, **address):
    return [build_datagram(packet.tobytes(), **address) for packet in packets]


def build_pcap(datagrams, link="ethernet", byte_order="<", magic=0xA1B2C3D4):
    link_type, prefix = LINK_HEADERS[link]
    records = (
        struct.pack(byte_order + "4I", 1, i, *[len(prefix + ip)] * 2) + prefix + ip
        for i, ip in enumerate(datagrams)
    )
    return struct.pack(byte_order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link_type) + b"".join(
        records
    )


def build_pcapng(datagrams, byte_order="<", simple=False):
    """Packets alternate between an Ethernet and a raw interface, unless they are `simple`."""

    def build_block(block_type, body):
        body += bytes(-len(body) % 4)
        length = struct.pack(byte_order + "I", len(body) + 12)
        return struct.pack(byte_order + "I", block_type) + length + body + length

    blocks = [build_block(0x0A0D0D0A, struct.pack(byte_order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [build_block(1, struct.pack(byte_order + "HHI", link, 0, 0)) for link in (1, 101)]
    for i, ip in enumerate(datagrams):
        frame = ip if i % 2 and not simple else LINK_HEADERS["ethernet"][1] + ip
        fields = [len(frame)] if simple else [i % 2, 0, i, len(frame), len(frame)]
        blocks.append(
            build_block(
                3 if simple else 6, struct.pack(f"{byte_order}{len(fields)}I", *fields) + frame
            )
        )
    return b"".join(blocks) + build_block(5, bytes(12))


def save_file(directory, content, name="capture.pcap"):
    """Write `content`, which is bytes, or packets to wrap in a pcap file."""
    path = directory / name
    path.write_bytes(
        content if isinstance(content, bytes) else build_pcap(build_datagrams(content))
    )
    return path


def read_all_points(path, **options):
    return np.concatenate([frame.xyz for frame in open_recording(path, **options)])
