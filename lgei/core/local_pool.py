"""The back end of `run_all` for this machine's cores."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any

from lgei.core.errors import LgeiError

type Pool = Callable[[dict[int, Any]], Generator[tuple[int, Any]]]
"""Runs items by index, and yields (index, result). Raises BrokenExecutor if a worker dies."""

_TEMPORARY_PREFIX = "lgei-jobs-"
_PARENT_POLL_INTERVAL_S = 0.2


@contextmanager
def open_local_pool(function: Callable[[Any], Any], job_count: int) -> Iterator[Pool]:
    """Open a pool of processes that apply `function`.

    Parameters
    ----------
    function : callable
        Takes one item.
    job_count : int
        With the core count and ``LGEI_JOBS``, bounds the process count. If that is 1, the jobs run
        in the calling process.

    Yields
    ------
    Pool
    """
    import joblib

    limit = os.environ.get("LGEI_JOBS") or str(job_count)
    if not limit.isdecimal() or int(limit) < 1:
        raise LgeiError(f"LGEI_JOBS is {limit!r}; it must be a number of processes, 1 or more")
    process_count = min(joblib.cpu_count(), int(limit), job_count)
    if process_count == 1:
        yield lambda items: ((index, function(item)) for index, item in items.items())
        return

    def run_jobs(items: dict[int, Any]) -> Generator[tuple[int, Any]]:
        parallel = joblib.Parallel(
            process_count,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,  # Memory-mapped arrays are read-only, so numba would recompile.
            initializer=_start_parent_monitor,
            initargs=(os.getpid(),),
        )
        run_job = joblib.delayed(_run_job)
        with _block_sigint():
            results = parallel(run_job(function, *job, directory) for job in items.items())
        yield from results

    with (
        # joblib ends workers with SIGKILL, so they cannot delete their own temporary files.
        tempfile.TemporaryDirectory(prefix=_TEMPORARY_PREFIX) as directory,
        warnings.catch_warnings(),
    ):
        # joblib replaces a worker that grows by 300 MB, as on importing TensorFlow. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        yield run_jobs


def _run_job(
    function: Callable[[Any], Any], index: int, item: Any, temporary_directory: str
) -> tuple[int, Any]:
    previous_directory, tempfile.tempdir = tempfile.tempdir, temporary_directory
    try:
        return index, function(item)
    finally:
        tempfile.tempdir = previous_directory


def _start_parent_monitor(parent_pid: int) -> None:
    """End this worker, and delete its job's temporary files, once its parent has been killed."""

    def monitor_parent() -> None:
        while os.getppid() == initial_parent_pid:
            time.sleep(_PARENT_POLL_INTERVAL_S)
        if tempfile.tempdir and _TEMPORARY_PREFIX in tempfile.tempdir:
            shutil.rmtree(tempfile.tempdir, ignore_errors=True)
        os._exit(1)

    # On Windows a virtual environment's launcher is the direct parent.
    initial_parent_pid = os.getppid() if sys.platform == "win32" else parent_pid
    threading.Thread(target=monitor_parent, daemon=True).start()


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT, so that workers started here print no traceback on Ctrl-C."""
    if sys.platform == "win32":
        yield
        return
    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    for tracker in (resource_tracker, loky_tracker):
        tracker.ensure_running()  # Starting one would unblock the signal.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
