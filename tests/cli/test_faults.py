"""What goes wrong around a command: the disk, a signal, a path."""

import resource
import signal
import subprocess
import sys
import time

import pytest

import lgei

LGEI = [sys.executable, "-m", "lgei"]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    directory = tmp_path_factory.mktemp("walk")
    lgei.simulate_recording(directory, seconds=20)
    return directory / "capture.pcap"


@pytest.mark.parametrize("format", ["laz", "las", "pcd"])
def test_a_full_disk_is_reported_and_nothing_is_left(capture, tmp_path, format):
    lgei.info(capture)  # The kernels are cached while there is space.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(lgei.LgeiError, match="frames: cannot be written: File too large"):
            lgei.convert(capture, tmp_path / "frames", format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_command_ends_quietly_and_leaves_nothing(capture, tmp_path, signal_number):
    with subprocess.Popen(
        [*LGEI, "convert", capture, "-o", tmp_path / "frames"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs, as this test may be, with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(tmp_path.glob("frames/*/*.laz")):
            time.sleep(0.01)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + signal_number
    assert not list(tmp_path.iterdir())


def test_a_wrong_path_is_an_expected_failure_in_python_too(capture, tmp_path):
    with pytest.raises(lgei.LgeiError, match=r"people\.csv: No such file"):
        lgei.enroll(tmp_path / "team", table=tmp_path / "people.csv")
    with pytest.raises(lgei.LgeiError, match=r"tracks\.laz: No such file"):
        lgei.read_tracks(tmp_path / "tracks.laz")
    with pytest.raises(lgei.LgeiError, match="frames: cannot be written: Not a directory"):
        lgei.convert(capture, capture / "frames")
