"""A live stream gives the frames of the capture, whatever the network does to it."""

import socket
import time
from itertools import batched

import numpy as np
import pytest

from lgei.core.errors import FileError
from lgei.io.udp import receiver
from lgei.io.udp.frame_stream import FrameStream, Silence
from lgei.io.udp.offline_datagrams import convert_to_datagrams
from lgei.io.udp.receiver import DatagramBatch
from lgei.simulate import Mount, View, draw_people, perform
from testing.commands import wait_until


def simulate_datagrams(mount=None, seconds=1.5, start_s=0.0, port=2368, seed=0):
    view = View(perform(draw_people(1, seed), seconds, seed), mount or Mount())
    batches = convert_to_datagrams(view.packets(), start_s, port)
    return view, [datagram for batch in batches for datagram in batch.datagrams]


def build_batches(datagrams):
    return [
        DatagramBatch(batch[-1][2], list(batch)) for batch in batched(datagrams, 8, strict=False)
    ]


def assert_same_frames(frames, view):
    for frame, expected in zip(frames, view.recording(), strict=True):
        assert frame.time - frames[0].time == pytest.approx(expected.time, abs=1e-3)
        np.testing.assert_allclose(frame.xyz, expected.xyz, atol=1e-3)


@pytest.mark.parametrize("mount", [Mount(), Mount("VLP-32C", rate=20), Mount(rate=5)])
def test_frames_equal_those_of_the_recording(mount):
    view, datagrams = simulate_datagrams(mount)
    assert_same_frames(list(FrameStream(build_batches(datagrams))), view)


def test_reordering_duplicates_garbage_and_a_second_sensor_change_nothing():
    rng = np.random.default_rng(0)
    view, datagrams = simulate_datagrams()
    _, other_sensor = simulate_datagrams(start_s=0.1, port=2369, seed=1)
    datagrams += [datagrams[index] for index in rng.integers(len(datagrams), size=50)]
    for payload, sender, arrival_s in datagrams[::20]:
        wrong_timestamp = payload[:1200] + (10**9).to_bytes(4, "little") + payload[1204:]
        garbage = b"", rng.bytes(1206), payload[:700], wrong_timestamp
        datagrams += [(each, sender, arrival_s + 0.001) for each in garbage]
    delayed = [(*each[:2], each[2] + rng.uniform(0, 0.01)) for each in datagrams + other_sensor]
    stream = FrameStream(build_batches(sorted(delayed, key=lambda datagram: datagram[2])))
    assert_same_frames(list(stream), view)
    assert stream.error_counts["packets of other sensors"] == len(other_sensor)
    assert stream.error_counts["lost packets"] == 0


def test_source_selects_the_sensor():
    view, second = simulate_datagrams(start_s=0.1, port=2369, seed=1)
    datagrams = sorted(simulate_datagrams()[1] + second, key=lambda datagram: datagram[2])
    assert_same_frames(list(FrameStream(build_batches(datagrams), source="2369")), view)


def test_loss_is_counted_and_keeps_the_frame_times():
    _, datagrams = simulate_datagrams()
    is_lost = np.random.default_rng(0).random(len(datagrams)) < 0.2
    is_lost[[0, -1]] = False
    stream = FrameStream(
        build_batches([d for d, lost in zip(datagrams, is_lost, strict=True) if not lost])
    )
    assert [frame.time for frame in stream] == pytest.approx(np.arange(15) / 10, abs=0.006)
    assert stream.error_counts["lost packets"] == is_lost.sum()


@pytest.mark.parametrize(("pause_s", "port"), [(0.05, 2368), (0.05, 4000), (30, 2368), (30, 4000)])
def test_time_continues_over_a_restart_with_a_new_clock_rate_and_port(pause_s, port):
    view, restarted = simulate_datagrams(Mount(rate=20), start_s=1.5 + pause_s, port=port)
    silence = [DatagramBatch(time_s, []) for time_s in np.arange(1.5, 1.5 + pause_s, 0.2)]
    items = list(
        FrameStream(build_batches(simulate_datagrams()[1]) + silence + build_batches(restarted))
    )
    frames = [item for item in items if not isinstance(item, Silence)]
    assert (len(frames) < len(items)) == (pause_s > 1)
    assert (np.diff([item.time for item in items]) > 0).all()
    assert [frame.index for frame in frames] == list(range(45))
    assert frames[15].time == pytest.approx(1.5 + pause_s, abs=0.1)
    assert_same_frames(frames[15:], view)


def test_an_hdl64e_without_its_calibration_is_refused():
    _, datagrams = simulate_datagrams(Mount("HDL-64E"), seconds=2)
    with pytest.raises(FileError, match=r"127\.0\.0\.1:2368.*--calibration"):
        list(FrameStream(build_batches(datagrams)))


def test_a_slow_consumer_is_told_and_skips_ahead(monkeypatch):
    messages = []
    monkeypatch.setattr(receiver, "MAX_LAG_S", 0.2)
    monkeypatch.setattr(receiver._logger, "warning", lambda message, *_: messages.append(message))
    udp_receiver = receiver.UdpReceiver("127.0.0.1", 0)
    udp_receiver.start()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for count, payload in enumerate((b"stale", b"fresh"), 1):
            sender.sendto(payload, udp_receiver.address)
            wait_until(lambda count=count: udp_receiver._enqueued_count == count)
            time.sleep(0.25)
        udp_receiver.close()
    payloads = [payload for batch in udp_receiver.read_batches() for payload, *_ in batch.datagrams]
    assert payloads == [b"fresh"]
    assert "skipping ahead" in messages[0]
