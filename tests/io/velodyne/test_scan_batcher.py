"""Scan boundaries, frame times and sensor detection."""

import numpy as np
import pytest

from lgei import LgeiError, LgeiWarning, open_recording
from lgei.core.sensors import get_sensor
from lgei.io.pcap.writer import write_pcap
from lgei.io.velodyne.recording import StreamRecording
from testing.captures import build_datagrams, build_packets, build_pcap, read_all_points, save_file

pytestmark = pytest.mark.filterwarnings("error::lgei.core.errors.LgeiWarning")


def compute_azimuth_deg(frame):
    return np.degrees(np.arctan2(-frame.xyz[:, 1], frame.xyz[:, 0])) % 360


def read_frame_times(path):
    return [frame.time for frame in open_recording(path)]


@pytest.mark.parametrize("dual", [False, True])
@pytest.mark.parametrize("rate_hz", [5, 10, 20])
def test_frames_end_at_the_column_where_the_azimuth_wraps(tmp_path, rate_hz, dual):
    packets = build_packets(revolutions=12.5, rate_hz=rate_hz, dual=dual, start_deg=90)
    frames = list(open_recording(save_file(tmp_path, packets)))
    assert [frame.index for frame in frames] == list(range(13))
    np.testing.assert_allclose(
        [f.time for f in frames[1:]], (np.arange(12) + 0.75) / rate_hz, atol=6e-5
    )
    per_column = 24 if dual else 16
    assert sum(len(frame.xyz) for frame in frames) == len(packets) * 384 * (0.75 if dual else 1)
    for frame in frames[1:-1]:
        assert len(frame.xyz) / per_column == pytest.approx(1e6 / rate_hz / 55.296, abs=1.1)
        assert (compute_azimuth_deg(frame)[0] + 0.02) % 360 < rate_hz * 0.02 + 0.04


def test_less_than_a_turn_and_a_single_packet_are_frames(tmp_path):
    for count in (20, 1):
        (frame,) = open_recording(save_file(tmp_path, build_packets()[:count]))
        assert len(frame.xyz) == 384 * count


def test_an_azimuth_of_36000_is_zero(tmp_path):
    packets = build_packets(revolutions=0.2, start_deg=0)
    expected = read_all_points(save_file(tmp_path, packets))
    packets["blocks"]["azimuth"][0, 0] = 36000
    np.testing.assert_allclose(read_all_points(save_file(tmp_path, packets)), expected, atol=1e-5)


@pytest.mark.parametrize("sector", [(30, 90), (330, 30), (175, 185), (20, 10), (0, 180)])
@pytest.mark.parametrize("dual", [False, True])
def test_each_sweep_of_a_sector_is_one_frame(tmp_path, sector, dual):
    packets = build_packets(revolutions=8, dual=dual, start_deg=sector[0] - 1, sector=sector)
    recording = open_recording(save_file(tmp_path, packets))
    frames = list(recording)
    assert recording.rate_hz == pytest.approx(10, rel=0.01)
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(8) / 10, atol=1e-3)
    width = (sector[1] - sector[0]) % 360
    for frame in frames[:-1]:  # The packet with the sector jump must decode correctly.
        offset_deg = (compute_azimuth_deg(frame) - sector[0] + 0.1) % 360
        assert offset_deg.min() < 0.6 and abs(offset_deg.max() - width) < 0.6


def test_time_is_continuous_when_timestamps_wrap(tmp_path):
    path = save_file(tmp_path, build_packets(revolutions=4, start_deg=0, start_us=3_599_850_000))
    np.testing.assert_allclose(read_frame_times(path), [0, 0.1, 0.2, 0.3], atol=1e-4)


@pytest.mark.parametrize("step_us", [1_000_000_000, -5_000_000, 450_000, -20_000, 100_000, 600_000])
@pytest.mark.parametrize("affected", [slice(100, None), slice(100, 101)])
def test_clock_step_or_corrupt_timestamp_does_not_change_frame_times(tmp_path, step_us, affected):
    packets = build_packets(revolutions=4, start_deg=0, start_us=10_000_000)
    packets["timestamp_us"][affected] = packets["timestamp_us"][affected].astype(int) + step_us
    np.testing.assert_allclose(
        read_frame_times(save_file(tmp_path, packets)), [0, 0.1, 0.2, 0.3], atol=1e-4
    )


def test_lost_packets_give_one_warning_over_repeated_passes(tmp_path):
    packets = np.delete(build_packets(revolutions=6, start_deg=0), [10, 11, 75, *range(200, 300)])
    recording = open_recording(save_file(tmp_path, packets))
    with pytest.warns(LgeiWarning, match="lost packets: 103") as caught:
        recording.sample(3)
        frames = list(recording)
        list(recording)
    assert len(caught) == 1
    # The long gap covers most of a revolution; later packets must start a new frame.
    assert [int(frame.time * 10 + 0.01) for frame in frames] == [0, 1, 2, 3, 4, 5]
    assert sum(len(frame.xyz) for frame in frames) == 384 * len(packets)


@pytest.mark.parametrize("container", ["pcap", "bare"])
def test_loss_of_almost_whole_revolutions_is_not_taken_for_a_clock_step(tmp_path, container):
    packets = np.delete(build_packets(revolutions=20, start_deg=0), range(100, 552))  # 5.9985.
    write_pcap([packets], path := tmp_path / "capture.pcap")
    if container == "bare":
        path.write_bytes(packets.tobytes())
    with pytest.warns(LgeiWarning, match="lost packets: 452"):
        assert read_frame_times(path)[-1] == pytest.approx(1.9, abs=1e-3)


def test_clock_step_of_whole_revolutions_needs_no_capture_times(tmp_path):
    packets = build_packets(revolutions=4, start_deg=0)
    packets["timestamp_us"][100:] += 600_000
    times = read_frame_times(save_file(tmp_path, packets.tobytes()))
    np.testing.assert_allclose(times, [0, 0.1, 0.2, 0.3], atol=1e-4)


def test_duplicate_packets_are_dropped(tmp_path):
    packets = build_packets()
    expected = read_all_points(save_file(tmp_path, packets))
    np.testing.assert_array_equal(
        read_all_points(save_file(tmp_path, np.repeat(packets, 2))), expected
    )


def test_reordered_packet_at_the_cut_azimuth_starts_no_frame(tmp_path):
    packets = build_packets(revolutions=3, start_deg=0)
    packets[[74, 75, 76]] = packets[[76, 75, 74]]
    with pytest.warns(LgeiWarning):
        assert len(read_frame_times(save_file(tmp_path, packets))) == 3


def test_scan_size_is_bounded_when_rotation_stalls(tmp_path):
    packets = build_packets(revolutions=170)
    packets["blocks"]["azimuth"][3100:] = packets["blocks"]["azimuth"][3099, -1]
    assert max(frame.packet_count for frame in open_recording(save_file(tmp_path, packets))) <= 8192


@pytest.mark.parametrize("trailer", [(0x37, 0x21), (0, 0)])
def test_packet_period_takes_precedence_over_the_product_byte(tmp_path, trailer):
    packets = build_packets()
    packets["mode"], packets["product"] = trailer
    assert open_recording(save_file(tmp_path, packets)).sensor == "VLP-16"


@pytest.mark.parametrize(
    ("field", "value", "expected_name"),
    [("product", 0xA1, "VLS-128"), ("product", 0x23, "VLP-32A"), ("product", 0x10, "0x10")],
)
def test_an_unsupported_sensor_is_named(tmp_path, field, value, expected_name):
    packets = build_packets("VLP-32C", 0.5)
    packets[field] = value
    with pytest.raises(LgeiError, match=f"{expected_name}.* not supported"):
        open_recording(save_file(tmp_path, packets))


def test_an_unknown_timing_is_refused_until_the_user_names_the_sensor(tmp_path):
    packets = build_packets()
    packets["timestamp_us"] = np.arange(len(packets)) * 1200
    with pytest.raises(LgeiError, match="1200 microseconds"):
        open_recording(path := save_file(tmp_path, packets))
    assert open_recording(path, sensor="vlp16").sensor == "VLP-16"


def test_named_sensor_is_used_unless_the_packets_contradict_it(tmp_path):
    path = save_file(tmp_path, build_packets())
    assert open_recording(path, sensor="puck hi-res").sensor == "Puck Hi-Res"
    for other_model in ("HDL-32E", "HDL-64E", "OS1-64"):
        with pytest.raises(LgeiError, match=other_model):
            open_recording(path, sensor=other_model)


def test_an_hdl64e_needs_its_calibration(tmp_path):
    with pytest.raises(LgeiError, match=r"capture\.pcap.*--calibration"):
        open_recording(save_file(tmp_path, build_packets("HDL-64E S2", 0.2)))


@pytest.mark.parametrize("sector", [None, (330, 30)])
@pytest.mark.parametrize("source", ["file", "stream"])
def test_sample_returns_complete_evenly_spaced_frames(tmp_path, source, sector):
    packets = build_packets(revolutions=40, start_us=3_598_000_000, sector=sector)
    seconds = (packets["timestamp_us"].astype(int) - 3_598_000_000) % 3_600_000_000 * 1e-6
    requested = []

    def generate_packets(start, stop):
        requested.append(packets[(seconds >= start) & (seconds <= stop)])
        yield requested[-1]

    if source == "file":
        recording = open_recording(save_file(tmp_path, packets))
    else:
        recording = StreamRecording("stream", generate_packets, 4.0, get_sensor("VLP-16"))
    sample = recording.sample(5)
    assert sum(map(len, requested)) < 0.4 * len(packets)
    frames = list(recording)
    assert np.allclose(np.diff([frame.time for frame in sample]), 0.8, atol=0.11)
    assert len(sample) == 5
    for frame in sample:
        nearest_frame = min(frames, key=lambda other: abs(other.time - frame.time))
        assert frame.time == pytest.approx(nearest_frame.time, abs=1e-3)
        assert abs(frame.index - nearest_frame.index) <= 1
        np.testing.assert_array_equal(frame.xyz, nearest_frame.xyz)


@pytest.mark.parametrize("minutes", [10, 40, 61, 200])
def test_a_long_pause_is_timed_by_the_recorders_clock(tmp_path, minutes):
    before, after = (
        build_packets(revolutions=2),
        build_packets(revolutions=2, start_us=60_000_000 * minutes),
    )
    start, tail = (
        build_pcap(build_datagrams(before)),
        bytearray(build_pcap(build_datagrams(after))[24:]),
    )
    seconds = np.frombuffer(tail, "<u4").reshape(len(after), -1)[:, 0]
    seconds += 60 * minutes
    with pytest.warns(LgeiWarning, match="lost packets"):
        last = read_frame_times(save_file(tmp_path, start + bytes(tail)))[-1]
    assert last == pytest.approx(60 * minutes + 0.17, abs=0.01)
