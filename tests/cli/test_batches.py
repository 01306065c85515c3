"""`lgei track` on many recordings, locally and on real Dask processes on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import distributed
import pandas as pd
import pytest

from lgei.core import cluster_pool, jobs
from lgei.core.errors import LgeiError
from lgei.io.pcap.writer import write_pcap
from lgei.simulate import View, draw_people, perform
from testing.commands import read_directory, run_command, wait_until


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    """Captures of one, two and three people, and a web page."""
    directory = tmp_path_factory.mktemp("captures")
    for count in (1, 2, 3):
        view = View(perform(draw_people(count, count), 10, count))
        write_pcap(view.packets(), directory / f"{count}.pcap")
    (directory / "page.pcap").write_text("<html>Not found</html>")
    return sorted(directory.iterdir())


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "1")


@pytest.fixture
def start_dask(tmp_path):
    """Starts `dask scheduler` or `dask worker`, and ends them after the test."""
    with ExitStack() as stack:

        def start_process(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen([*command, "--scheduler-file", tmp_path / "scheduler.json"])
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start_process


def test_one_recording_is_written_straight_into_the_directory(captures, tmp_path):
    result = run_command("track", captures[1], "-o", tmp_path)
    assert result.stdout.startswith("2 tracks in 100 frames")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"tracks.csv", "detections.csv", "tracks.laz", "report.html"}


def test_a_directory_keeps_tables_about_its_tracks_until_the_tracks_change(captures, tmp_path):
    (tmp_path / "windows.csv").write_text("room,width\n")
    assert run_command("activities", captures[0], "-o", tmp_path).exit_code == 0
    run_command("track", captures[0], "-o", tmp_path)
    assert (tmp_path / "events.csv").exists()
    run_command("track", captures[1], "-o", tmp_path)
    assert not (tmp_path / "events.csv").exists()
    assert (tmp_path / "windows.csv").read_text() == "room,width\n"


def test_a_batch_reports_the_bad_file_and_a_rerun_skips_the_rest(captures, tmp_path):
    result = run_command("track", *captures, "-o", tmp_path)
    assert result.exit_code == 1
    assert result.stdout.startswith("3 done, 1 failed")
    assert result.stderr.startswith(f"error: {captures[3]}: ")
    assert result.stderr.count("\n") == 1
    assert list(pd.read_csv(tmp_path / "summary.csv")["tracks"][:3]) == [1, 2, 3]
    rerun = run_command("track", *captures[:3], "-o", tmp_path)
    assert (rerun.exit_code, rerun.stderr) == (0, "")
    assert rerun.stdout.startswith("3 unchanged")


def test_batches_of_two_commands_share_a_directory_until_its_tracks_change(captures, tmp_path):
    recordings = [shutil.copy(capture, tmp_path) for capture in captures[:2]]
    run_command("activities", *recordings, "-o", tmp_path)
    shutil.copy(captures[2], recordings[1])
    run_command("track", *recordings, "-o", tmp_path)
    assert [path.parent.name for path in tmp_path.glob("*/events.csv")] == ["1"]


def test_workers_with_no_lgei_or_other_code_or_none_left_are_reported(
    start_dask, tmp_path, monkeypatch
):
    scheduler_file = tmp_path / "scheduler.json"
    start_dask("scheduler", "--port", "0")
    address = json.loads(
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text())
    )["address"]
    worker = start_dask("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=180)
        client.run(exec, "import sys; sys.modules['lgei.core.cluster_pool'] = None")
        with pytest.raises(LgeiError, match="cannot import lgei"):
            jobs.run_all(abs, [1], description="sizes", scheduler=address)
        client.run(exec, "import sys; del sys.modules['lgei.core.cluster_pool']")
        with monkeypatch.context() as patch, pytest.raises(LgeiError, match="different lgei code"):
            patch.setattr(cluster_pool, "_PACKAGE_SUFFIXES", (".py",))
            cluster_pool.compute_package_hash.cache_clear()
            jobs.run_all(abs, [1], description="sizes", scheduler=address)
        cluster_pool.compute_package_hash.cache_clear()
    monkeypatch.setattr(cluster_pool, "CLUSTER_TIMEOUT_S", 3)
    kill = partial(os.kill, worker.pid)
    with pytest.raises(LgeiError, match="has no workers"):
        jobs.run_all(kill, [signal.SIGKILL], description="signals", scheduler=address)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(
    captures, start_dask, tmp_path, monkeypatch
):
    local, remote, scheduler_file = (
        tmp_path / "local",
        tmp_path / "remote",
        tmp_path / "scheduler.json",
    )
    run_command("track", *captures, "-o", local)
    start_dask("scheduler", "--port", "0")
    address = json.loads(
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text())
    )["address"]
    with monkeypatch.context() as patch, pytest.raises(LgeiError, match="has no workers"):
        patch.setattr(cluster_pool, "CLUSTER_TIMEOUT_S", 3)
        jobs.run_all(abs, [1], description="sizes", scheduler=address)

    monkeypatch.setattr(cluster_pool, "CLUSTER_TIMEOUT_S", 180)
    worker = ("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
    first_worker = start_dask(*worker)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            run_command, "track", *captures, "-o", remote, "--scheduler", address
        )
        wait_until(lambda: any(remote.glob("[123]/.partial-*")) or running.done())
        os.kill(first_worker.pid, signal.SIGKILL)
        start_dask(*worker)
        assert not (remote / "summary.csv").exists()
        assert running.result(timeout=300).stdout.startswith("3 done, 1 failed")

    assert read_directory(remote) == read_directory(local)
    assert Path("3/tracks.laz") in read_directory(remote)
