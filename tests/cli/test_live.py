"""`lgei live` and `lgei replay` as real processes, on 127.0.0.1."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import lgei
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import View, draw_people, perform

LGEI = sys.executable, "-m", "lgei"
HOST = "127.0.0.1"
FIELDS = ["event", "time", "track", "x", "y", "subject", "name", "score", "activity"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A capture of two subjects, and a gallery with the first."""
    directory, subjects = tmp_path_factory.mktemp("live"), draw_people(2, 4)
    write_pcap(View(perform(subjects, 8, 0, standing=0)).packets(), directory / "walk.pcap")
    (track,) = View(perform(subjects[:1], 30, 1)).perfect_tracks()
    lgei.Gallery(directory / "gallery").add([("Zoë", track)])
    return directory


@contextmanager
def start_live(*arguments):
    command = [*LGEI, "live", "--host", HOST, "--port", "0", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            line = next(line for line in child.stderr if line.startswith("listening"))
            yield child, line.strip().split(":")[-1]
        finally:
            child.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_replay_gives_events_and_a_signal_closes_the_tracks(directory, tmp_path, signal_number):
    record_path, has_gallery = tmp_path / "seen.pcap", signal_number == signal.SIGINT
    gallery_arguments = ["--gallery", directory / "gallery"] if has_gallery else []
    with start_live("--record", record_path, *gallery_arguments) as (child, port):
        arguments = directory / "walk.pcap", "--host", HOST, "--port", port, "--speed", "4"
        subprocess.run([*LGEI, "replay", *arguments], check=True)
        lines = [child.stdout.readline()]  # It is flushed while the process runs.
        child.send_signal(signal_number)
        lines += child.stdout.readlines()
        assert child.wait() == 0
        assert "Traceback" not in child.stderr.read()
    events = [json.loads(line) for line in lines]
    assert all(list(event) == FIELDS for event in events)
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    for track in (1, 2):
        types = [event["event"] for event in events if event["track"] == track]
        assert (types[0], types[1], types[-1]) == ("enter", "identity", "exit")
    exits = [event for event in events if event["event"] == "exit"]
    assert sorted(event["subject"] for event in exits) == [1, 2]
    assert {event["name"] for event in exits} == ({"Zoë", None} if has_gallery else {None})
    assert record_path.stat().st_mode & 0o077 == 0
    assert len(lgei.track(record_path).tracks) == 2


def test_replay_sends_the_captures_payloads_no_faster_than_recorded(tmp_path):
    packets = np.concatenate(list(View(perform(draw_people(1, 0), 0.1, 0)).packets()))[:40]
    write_pcap([packets], tmp_path / "short.pcap")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind((HOST, 0))
        listener.settimeout(5)
        start_s = time.monotonic()
        assert lgei.replay(tmp_path / "short.pcap", *listener.getsockname(), speed=0.1) == 40
        assert time.monotonic() - start_s > 10 * packets["timestamp_us"][-1] / 1e6 - 0.01
        assert b"".join(listener.recv(2000) for _ in packets) == packets.tobytes()


def test_the_iterator_ends_on_stop_and_releases_its_port(directory, tmp_path):
    with lgei.live(HOST, 0, record=tmp_path / "nothing.pcap") as session:
        with pytest.raises(lgei.LgeiError, match="cannot listen"):
            lgei.live(*session.address)
        session.stop()
        assert list(session) == []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(session.address)
    assert not list(tmp_path.iterdir())


def test_invalid_arguments_are_refused_and_no_file_is_replaced(directory):
    size = (directory / "walk.pcap").stat().st_size
    for arguments, message in [
        ({"record": directory / "walk.pcap"}, "exists already"),
        ({"gallery": directory / "missing"}, "missing"),
        ({"retention": -1}, "retention=-1"),
        ({"sensor": "OS1"}, "OS1"),
    ]:
        with pytest.raises(lgei.LgeiError, match=message):
            lgei.live(HOST, 0, **arguments)
    assert (directory / "walk.pcap").stat().st_size == size
    with pytest.raises(lgei.LgeiError, match="only a packet capture"):
        lgei.replay(directory, HOST, 0)
