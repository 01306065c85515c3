import os
import pty
import signal
import socket
import subprocess
import sys
import time

import joblib
import pytest

from lgei.core import cluster_pool
from lgei.core.errors import FileError, LgeiError
from lgei.core.jobs import run_all
from testing.commands import wait_until


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "2")
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


def test_results_come_in_order_from_other_processes(two_workers):
    results = run_all(lambda n: (n * n, os.getpid()), range(9), description="squares")
    squares, workers = zip(*results, strict=True)
    assert squares == (0, 1, 4, 9, 16, 25, 36, 49, 64)
    assert os.getpid() not in workers


def test_a_jobs_error_reaches_the_caller(two_workers):
    def raise_error(name):
        raise FileError(name, "is empty")

    with pytest.raises(FileError, match=r"pcap: is empty"):
        run_all(raise_error, ["a.pcap", "b.pcap"], description="reading")


def test_a_worker_that_grows_is_replaced_without_a_warning(two_workers, recwarn):
    def allocate_memory(_):
        """As when TensorFlow is imported after a worker's first job."""
        vars(os).setdefault("buffers", []).append(b"x" * 400_000_000)
        time.sleep(1.1)
        return os.getpid()

    assert len(set(run_all(allocate_memory, range(6), description="growing"))) > 2
    assert not recwarn


def test_a_killed_workers_job_is_retried(two_workers, tmp_path):
    def crash_once(n):
        if n == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return -n

    assert run_all(crash_once, range(5), description="signs") == [0, -1, -2, -3, -4]
    assert (tmp_path / "died").exists()


def test_a_job_that_always_kills_its_worker_fails_alone(two_workers):
    def crash_on_one(n):
        return os.kill(os.getpid(), signal.SIGKILL) if n == 1 else n

    assert run_all(crash_on_one, range(3), description="jobs", on_crash=lambda n: None) == [
        0,
        None,
        2,
    ]
    with pytest.raises(LgeiError, match="job 1 killed its worker"):
        run_all(crash_on_one, [1, 2], description="jobs")


def test_a_pipe_gets_no_progress(capfd, monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "1")
    monkeypatch.delenv("LGEI_PROGRESS", raising=False)
    assert run_all(abs, [-1, 2], description="sizes") == [1, 2]
    assert capfd.readouterr() == ("", "")


def test_the_terminal_that_make_names_gets_progress(monkeypatch):
    controller, terminal = pty.openpty()
    monkeypatch.setenv("LGEI_JOBS", "1")
    monkeypatch.setenv("LGEI_PROGRESS", os.ttyname(terminal))
    run_all(abs, [-1, 2], description="[b]sizes")
    os.write(terminal, b"end")
    output = b""
    while not output.endswith(b"end"):
        output += os.read(controller, 4096)
    os.close(controller)
    os.close(terminal)
    assert b"[b]sizes" in output
    assert b"2/2" in output


def test_an_invalid_process_limit_is_reported(monkeypatch):
    monkeypatch.setenv("LGEI_JOBS", "many")
    with pytest.raises(LgeiError, match="LGEI_JOBS is 'many'"):
        run_all(abs, [1], description="sizes")


@pytest.mark.parametrize(
    "address_format", ["tcp://127.0.0.1:{}", "http://127.0.0.1:{}", "127.0.0.1"]
)
def test_a_wrong_scheduler_address_is_a_clear_error(address_format, monkeypatch):
    monkeypatch.setattr(cluster_pool, "CLUSTER_TIMEOUT_S", 0.3)
    with (
        socket.socket() as unused_socket,
        pytest.raises(LgeiError, match="no Dask scheduler answers"),
    ):
        unused_socket.bind(("127.0.0.1", 0))
        run_all(
            abs,
            [1],
            description="sizes",
            scheduler=address_format.format(unused_socket.getsockname()[1]),
        )


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_parent_leaves_no_worker_and_no_temporary_file(tmp_path, signal_number):
    code = """if True:
        import os, signal, tempfile, time, joblib
        from lgei.core.jobs import run_all
        def unpack(_):
            with tempfile.TemporaryDirectory(prefix="bag-"):
                os.write(1, b"%d\\n" % os.getpid())
                time.sleep(600)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        joblib.cpu_count = lambda: 2
        run_all(unpack, range(2), description="bags")
    """
    environment = os.environ | {"LGEI_JOBS": "2", "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as parent:
        worker_pids = [parent.stdout.readline().strip() for _ in range(2)]
        assert len(list(tmp_path.rglob("bag-*"))) == 2
        parent.send_signal(signal_number)
    wait_until(lambda: not any(map(is_running, worker_pids)), timeout_s=30)
    assert not list(tmp_path.glob("*"))
