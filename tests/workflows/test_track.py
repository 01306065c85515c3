import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lgei
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import Mount, View, draw_people, perform


def run_process(*arguments):
    program = [sys.executable, "-c", "from lgei.cli.app import main; main()"]
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True)


def write_capture(path, sensor, seconds):
    write_pcap(View(perform(draw_people(2, 3), seconds, 3), Mount(sensor)).packets(), path)
    return path


def test_the_command_writes_tables_that_agree_with_the_points(tmp_path):
    output = tmp_path / "new" / "out"
    assert (
        run_process(
            "track", write_capture(tmp_path / "a.pcap", "VLP-16", 6), "-o", output
        ).returncode
        == 0
    )
    tracks, detections = (pd.read_csv(output / name) for name in ("tracks.csv", "detections.csv"))
    assert " ".join(tracks) == "frame time track x y height heading speed points partial"
    assert " ".join(detections) == "frame x y height points"
    assert (output / "report.html").exists()
    stored = lgei.read_tracks(output / "tracks.laz")
    assert [track.id for track in stored] == [1, 2]
    for track in stored:
        rows = tracks[tracks.track == track.id]
        assert rows.points.tolist() == track.counts.tolist()
        assert rows[["x", "y"]].to_numpy() == pytest.approx(track.position, abs=1e-3)
        assert np.nanmedian(rows.height) == pytest.approx(1.7, abs=0.3)


@pytest.mark.parametrize("fault", ["missing", "empty", "foreign", "uncalibrated"])
def test_a_bad_recording_is_reported_and_leaves_nothing(tmp_path, fault):
    path = tmp_path / "bad.pcap"
    if fault == "uncalibrated":
        write_capture(path, "HDL-64E", 0.3)
    elif fault != "missing":
        path.write_text("" if fault == "empty" else "<html>Not found</html>")
    result = run_process("track", path, "-o", tmp_path / "out")
    assert result.returncode == 1
    assert "bad.pcap" in result.stderr and len(result.stderr.splitlines()) <= 2
    assert {file.name for file in tmp_path.iterdir()} <= {"bad.pcap"}
