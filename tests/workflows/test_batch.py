import ntpath
import os
import warnings
from pathlib import Path

import pandas as pd
import pytest

from lgei.core.errors import FileError, LgeiWarning
from lgei.workflows.batch import run_batch


def convert_to_upper_case(recording, output, suffix=".txt", gallery=None):
    text = recording.read_text()
    (output / f"upper{suffix}").write_text(text.upper())
    if text == "bad":
        raise FileError(recording, "is not a capture")
    if text == "warn":
        warnings.warn("3 packets were lost", LgeiWarning, stacklevel=1)
    return 12 // len(text)


pytestmark = pytest.mark.usefixtures("temporary_working_directory")


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    return list(files)


def run_test_batch(recordings, output="out", **options):
    return run_batch(
        convert_to_upper_case,
        recordings,
        output,
        options=options,
        summarise=lambda n: {"quotient": n},
    )


def test_bad_recordings_do_not_stop_the_others():
    run_test_batch(write_files({"a.pcap": "bad", "b.pcap": "ok", "c.pcap": "", "d.pcap": "warn"}))
    summary = pd.read_csv("out/summary.csv", dtype=str, keep_default_na=False)
    assert list(summary) == ["recording", "folder", "status", "quotient", "message"]
    assert list(summary["status"]) == ["failed", "done", "failed", "done"]
    assert list(summary["quotient"]) == ["", "6", "", "3"]
    assert summary["message"][0].endswith("a.pcap: is not a capture")
    assert "c.pcap: ZeroDivisionError" in summary["message"][2]
    assert summary["message"][3] == "3 packets were lost"
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["b", "d", "summary.csv"]


def test_colliding_names_get_a_directory_each():
    files = {"mon/x.pcap": "a", "tue/x.pcap": "b", "tue/X.pcap.gz": "c", "summary.csv.pcap": "d"}
    summary = run_test_batch([*write_files(files), "tue/../mon/x.pcap"])
    assert list(summary["folder"]) == ["mon-x", "tue-x", "tue-X-2", "summary.csv-2"]
    assert [Path("out", name, "upper.txt").read_text() for name in summary["folder"]] == [*"ABCD"]


def test_a_later_batch_takes_no_directory_of_an_earlier_one_or_of_the_user():
    write_files({"mon/x.pcap": "a", "tue/x.pcap": "b", "y.pcap": "c", "y/upper.txt": "mine"})
    assert list(run_test_batch(["mon/x.pcap", "y.pcap"], ".")["folder"]) == ["x", "y-2"]
    later = run_test_batch(["tue/x.pcap", "mon/x.pcap"], ".")
    assert list(later["folder"]) == ["tue-x", "x"]
    assert list(later["status"]) == ["done", "unchanged"]
    assert Path("y/upper.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "change",
    [
        lambda: Path("b.pcap").write_text("longer"),
        lambda: os.utime("b.pcap", (0, 0)),
        lambda: Path("out/b/upper.txt").unlink(),
        lambda: Path("out/b/upper.txt").write_text(""),
        lambda: Path("out/b/.receipt.json").write_text("{"),
    ],
)
def test_a_rerun_does_only_what_changed(change):
    recordings = write_files({"a.pcap": "warn", "b.pcap": "ok"})
    first = run_test_batch(recordings)
    change()
    second = run_test_batch(recordings)
    assert list(second["status"]) == ["unchanged", "done"]
    assert second.drop(columns="status").loc[0].equals(first.drop(columns="status").loc[0])


def test_a_changed_gallery_or_option_redoes_the_work():
    recordings, gallery = write_files({"a.pcap": "ok"}), Path("gallery")
    write_files({"gallery/ann": "."})
    run_test_batch(recordings, gallery=gallery)
    assert list(run_test_batch(recordings, gallery=gallery)["status"]) == ["unchanged"]
    write_files({"gallery/bo": ".", "out/a/notes.md": "mine"})
    assert list(run_test_batch(recordings, gallery=gallery)["status"]) == ["done"]
    assert list(run_test_batch(recordings, gallery=gallery, suffix=".csv")["status"]) == ["done"]
    assert Path("out/a/notes.md").read_text() == "mine"


def test_a_link_names_its_directory():
    Path("monday.pcap").symlink_to(*write_files({"3fa9c1.pcap": "ok"}))
    assert list(run_test_batch(["monday.pcap"])["folder"]) == ["monday"]


def test_a_users_own_summary_is_kept():
    recording, summary = write_files({"a.pcap": "ok", "out/summary.csv": "mine"})
    with pytest.raises(FileError, match="not a batch's summary"):
        run_test_batch([recording])
    assert Path(summary).read_text() == "mine"


def test_a_second_batch_on_one_directory_is_refused_and_changes_nothing():
    def start_second_batch(recording, output):
        (output / "result.txt").touch()
        with pytest.raises(FileError, match="out: is locked by another"):
            run_test_batch([recording])
        return 1

    recordings = write_files({"a.pcap": "ok"})
    summary = run_batch(start_second_batch, recordings, "out", options={}, summarise=lambda _: {})
    assert list(summary["status"]) == ["done"] and Path("out/a/result.txt").exists()


def test_recordings_may_be_on_another_windows_drive(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/a.pcap", "C:/out"))
    recordings = write_files({"a.pcap": "ok"})
    assert [run_test_batch(recordings)["status"][0] for _ in range(2)] == ["done", "unchanged"]
