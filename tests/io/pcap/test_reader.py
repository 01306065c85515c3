"""Packet containers, valid and corrupt."""

import gzip
import os
import shutil
import subprocess
import sys
import tracemalloc
import warnings
from contextlib import suppress

import dpkt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei import LgeiError, LgeiWarning, open_recording
from lgei.io.pcap.writer import write_pcap
from testing.captures import (
    LINK_HEADERS,
    build_datagram,
    build_datagrams,
    build_packets,
    build_pcap,
    build_pcapng,
    read_all_points,
    save_file,
)

pytestmark = pytest.mark.filterwarnings("error::lgei.core.errors.LgeiWarning")

PACKETS = build_packets(revolutions=1.3)
DATAGRAMS = build_datagrams(PACKETS)
CONTAINERS = {
    **{link: build_pcap(DATAGRAMS, link) for link in LINK_HEADERS},
    "big-endian": build_pcap(DATAGRAMS, byte_order=">"),
    "nanoseconds": build_pcap(DATAGRAMS, magic=0xA1B23C4D),
    "big-endian nanoseconds": build_pcap(DATAGRAMS, byte_order=">", magic=0xA1B23C4D),
    "original length understated": build_pcap(DATAGRAMS).replace(
        b"\xe0\4\0\0" * 2, b"\xe0\4\0\0\xb6\4\0\0"
    ),
    "another port": build_pcap(build_datagrams(PACKETS, port=9000)),
    "with positions": build_pcap([build_datagram(bytes(512), port=8308), *DATAGRAMS]),
    "pcapng": build_pcapng(DATAGRAMS),
    "big-endian pcapng": build_pcapng(DATAGRAMS, ">"),
    "simple pcapng": build_pcapng(DATAGRAMS, simple=True),
    "two sections": build_pcapng(DATAGRAMS[:40]) + build_pcapng(DATAGRAMS[40:], ">"),
    "gzip": gzip.compress(build_pcap(DATAGRAMS), 1),
    "gzip members": gzip.compress(build_pcap(DATAGRAMS)[:99])
    + bytes(9)
    + gzip.compress(build_pcap(DATAGRAMS)[99:], 1)
    + bytes(9),
    "gzipped pcapng": gzip.compress(build_pcapng(DATAGRAMS), 1),
    "bare": PACKETS.tobytes(),
    "gzipped bare": gzip.compress(PACKETS.tobytes(), 1),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("captures")


@pytest.fixture(scope="module")
def reference_path(directory):
    write_pcap([PACKETS[:30], PACKETS[:0], PACKETS[30:]], directory / "plain.pcap")
    return directory / "plain.pcap"


@pytest.mark.parametrize("name", ["misnamed.pcd", "0.bin"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_identical_points(directory, reference_path, container, name):
    path = save_file(directory, CONTAINERS[container], name)
    np.testing.assert_array_equal(read_all_points(path), read_all_points(reference_path))


def test_captures_round_trip_through_dpkt(directory, reference_path):
    with reference_path.open("rb") as source, (directory / "dpkt.pcapng").open("wb") as target:
        writer = dpkt.pcapng.Writer(target)
        for (time, frame), packet in zip(dpkt.pcap.Reader(source), PACKETS, strict=True):
            assert dpkt.ethernet.Ethernet(frame).ip.udp.data == packet.tobytes()
            assert dpkt.in_cksum(frame[14:34]) == 0
            assert time == pytest.approx(packet["timestamp_us"] * 1e-6)
            writer.writepkt(frame, time)
    np.testing.assert_array_equal(
        read_all_points(directory / "dpkt.pcapng"), read_all_points(reference_path)
    )


def run_editcap(source, target, *options):
    if not shutil.which("editcap"):
        pytest.skip("needs Wireshark's editcap")
    subprocess.run(["editcap", *options, source, target], check=True, capture_output=True)
    return target


@pytest.mark.parametrize(
    "options",
    ["-F pcapng -a 3:note", "-F nsecpcap", "-F pcapng -C 14 -T rawip", "-F pcap -C 14 -T rawip4"],
)
def test_editcaps_files_give_identical_points(directory, reference_path, options):
    edited = run_editcap(reference_path, directory / "edited", *options.split())
    np.testing.assert_array_equal(read_all_points(edited), read_all_points(reference_path))


def test_an_s1_keeps_the_captures_clock_in_any_resolution(directory, public):
    source = public("captures/hdl64e_s1")
    content = (source / "capture.pcap").read_bytes()[:-1192]  # Its last record is truncated.
    micro = save_file(directory, content)
    nano = run_editcap(
        run_editcap(micro, directory / "nano", "-F", "nsecpcap"), directory / "ng", "-F", "pcapng"
    )
    rates = [open_recording(p, calibration=source / "db.xml").rate_hz for p in (micro, nano)]
    assert rates[0] == pytest.approx(rates[1], rel=1e-4) and rates[0] != 10


def test_short_snapshot_length_is_refused(directory, reference_path):
    with pytest.raises(LgeiError, match="truncated by the snapshot length"):
        open_recording(run_editcap(reference_path, directory / "short", "-s", "96"))


def test_several_sensors_are_listed_and_chosen_but_never_merged(directory, reference_path):
    other = build_datagrams(build_packets("HDL-32E", 0.6), host=202, port=2369)
    path = save_file(
        directory, build_pcap([ip for pair in zip(DATAGRAMS, other, strict=False) for ip in pair])
    )
    with pytest.raises(
        LgeiError, match=r"--source from 192\.168\.1\.201:2368, 192\.168\.1\.202:2369"
    ):
        open_recording(path)
    for source in ("192.168.1.201:2368", "192.168.1.201", "2368"):
        np.testing.assert_array_equal(
            read_all_points(path, source=source), read_all_points(reference_path)
        )
    assert open_recording(path, source="2369").sensor == "HDL-32E"
    with pytest.raises(LgeiError, match="no source '7'"):
        open_recording(path, source="7")


def test_sensor_that_starts_late_is_excluded_and_selectable(directory):
    first, late = build_packets(revolutions=110), build_packets("HDL-32E", 1)
    path = save_file(
        directory, build_pcap(build_datagrams(first) + build_datagrams(late, host=202))
    )
    with pytest.warns(LgeiWarning, match=r"--source 192\.168\.1\.202:2368"):
        assert len(read_all_points(path)) == 384 * len(first)
    assert len(read_all_points(path, source="192.168.1.202")) == 384 * len(late)


@pytest.mark.parametrize("apart_us", [7_000_000, 20_000, 300])
def test_two_sensors_under_one_address_are_refused(directory, apart_us):
    interleaved = np.stack(
        [PACKETS, build_packets(revolutions=1.3, start_deg=200, start_us=apart_us)], axis=1
    ).ravel()
    with pytest.raises(LgeiError, match="several sensors"):
        open_recording(save_file(directory, interleaved))


def test_stray_packets_and_a_truncated_tail_are_skipped(directory, reference_path):
    strays = [
        build_datagram(b"hello", port=53),
        build_datagram(bytes(1206)),
        build_datagram(PACKETS[0].tobytes(), host=9),
    ]
    content = build_pcap(strays[:1] + DATAGRAMS[:20] + strays[1:] + DATAGRAMS[20:] + DATAGRAMS[:1])[
        :-600
    ]
    with pytest.warns(LgeiWarning) as caught:
        np.testing.assert_array_equal(
            read_all_points(save_file(directory, content)), read_all_points(reference_path)
        )
    (warning,) = caught
    for count in ("stray packets: 2", "corrupt packets: 1", "unreadable bytes: 664"):
        assert count in str(warning.message)


@pytest.mark.parametrize("container", ["ethernet", "pcapng", "bare"])
@given(offset=st.integers(2000, 100_000), garbage=st.binary(min_size=1, max_size=200))
def test_corruption_in_the_middle_loses_only_the_affected_packets(
    directory, container, offset, garbage
):
    content = CONTAINERS[container]
    with warnings.catch_warnings(action="ignore"):
        points = read_all_points(
            save_file(directory, content[:offset] + garbage + content[offset + len(garbage) :])
        )
    assert len(points) >= 384 * (len(PACKETS) - 2)


def test_truncated_gzip_is_read_up_to_the_break(directory, reference_path):
    with pytest.warns(LgeiWarning, match="gzip"):
        points = read_all_points(save_file(directory, CONTAINERS["gzip"][:-3000]))
    assert len(points) >= 384 * (len(PACKETS) - 4)
    np.testing.assert_allclose(points, read_all_points(reference_path)[: len(points)], atol=1e-5)


edits = st.lists(
    st.tuples(
        st.integers(0, 150) | st.integers(0, 30_000), st.binary(max_size=8), st.integers(0, 8)
    ),
    max_size=20,
)


@pytest.mark.parametrize("container", ["ethernet", "cooked v2", "pcapng", "bare", "gzip"])
@given(edits=edits, length=st.integers(0, 30_000) | st.just(30_000))
def test_no_corruption_crashes_the_reader(directory, container, edits, length):
    content = bytearray(CONTAINERS[container][:length])
    for offset, inserted, removed in edits:
        content[offset : offset + removed] = inserted
    with suppress(LgeiError), warnings.catch_warnings(action="ignore"):
        for frame in open_recording(save_file(directory, bytes(content))):
            cells, ranges = frame.polar()
            assert cells.min() >= 0 and cells.max() < 361 * 720
            assert np.isfinite(frame.xyz).all() and np.isfinite(frame.time)
            assert len(frame.xyz) == len(frame.ring) == np.count_nonzero(ranges)


def test_no_corruption_reads_out_of_bounds(tmp_path):
    """Rerun the corruption tests with numba's bounds checks enabled."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-k", "crashes or in_the_middle"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout


def test_capture_whose_only_packet_is_corrupt_is_refused(directory):
    corrupt_packets = PACKETS[:1].copy()
    corrupt_packets["blocks"]["flag"][0, 5] = 0xDDFF
    with pytest.raises(LgeiError, match="no valid"):
        read_all_points(save_file(directory, corrupt_packets))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"PK\x03\x04", "unpack"),
        (b"\x80\x04\x95", "pickle"),
        (b"a letter", "not a capture"),
        (gzip.compress(b"a letter"), "gzipped"),
        (build_pcap([]), "no whole packet"),
        (build_pcap([])[:10], "header"),
        (build_pcap([build_datagram(bytes(512))]), "position packets"),
        (build_pcap([build_datagram(bytes(1248))]), "RoboSense"),
        (build_pcap([build_datagram(bytes(12608))[:1500]]), "Ouster.*ouster-cli source"),
        (build_pcap([build_datagram(bytes(1080))]), "Hesai.*PandarView"),
        (build_pcap([build_datagram(bytes(1380))]), "Livox.*livox_ros_driver2"),
        (build_pcap([build_datagram(bytes(99))]), "no Velodyne data"),
        (build_pcap([])[:20] + b"\x69\0\0\0" + build_pcap(DATAGRAMS)[24:], "link type, 105"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(directory, content, reason):
    with pytest.raises(LgeiError, match=rf"capture\.pcap: .*{reason}"):
        open_recording(save_file(directory, content))


def test_a_missing_file_is_named(directory):
    with pytest.raises(LgeiError, match=r"gone\.pcap: No such file"):
        open_recording(directory / "gone.pcap")


@pytest.mark.parametrize(
    "start", [build_pcap([]), build_pcap(DATAGRAMS)], ids=["at once", "after packets"]
)
def test_a_gzip_bomb_is_refused(directory, start):
    bomb = gzip.compress(start) + gzip.compress(bytes(2**22)) * 2500  # 10 GB.
    with pytest.raises(LgeiError, match=r"times its size|no valid record"):
        read_all_points(save_file(directory, bomb))


def test_memory_does_not_grow_with_the_recording(directory):
    peaks = []
    for revolutions in (100, 400):
        write_pcap([build_packets(revolutions=revolutions)], directory / "long.pcap")
        recording = open_recording(directory / "long.pcap")
        tracemalloc.start()
        sampled_frames = recording.sample(10)
        assert sum(len(frame.xyz) > 0 for frame in recording) >= revolutions > len(sampled_frames)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
