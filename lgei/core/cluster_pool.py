"""The back end of `run_all` for a Dask cluster.

joblib's Dask back end is not used: it scatters arguments, which are then lost with their worker.
"""

import hashlib
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, Queue
from typing import Any

from lgei.core.errors import LgeiError
from lgei.core.local_pool import Pool

CLUSTER_TIMEOUT_S = 30
_PACKAGE_SUFFIXES = (".py", ".npz", ".html", ".toml")
_JOB_LOCK = threading.Lock()


@cache
def compute_package_hash() -> str:
    """Return a digest of lgei's code, weights and templates, as first seen by this process."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*")):
        if name.endswith(_PACKAGE_SUFFIXES) and "/." not in f"/{name}":
            digest.update(name.encode() + (root / name).read_bytes())
    return digest.hexdigest()


@contextmanager
def open_cluster_pool(function: Callable[[Any], Any], address: str) -> Iterator[Pool]:
    """Connect to a Dask cluster whose workers apply `function`.

    Parameters
    ----------
    function : callable
        Takes one item.
    address : str
        The scheduler's address.

    Yields
    ------
    Pool
    """
    try:
        import distributed
    except ImportError:
        raise LgeiError("a scheduler needs Dask: pip install 'lgei[cluster]'") from None
    try:
        distributed.comm.get_address_host_port(address)  # Client hangs on a malformed address.
        client = distributed.Client(address, timeout=CLUSTER_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LgeiError(f"no Dask scheduler answers at {address}: {error}") from None

    def wait_for_worker() -> None:
        try:
            client.wait_for_workers(1, timeout=CLUSTER_TIMEOUT_S)
        except TimeoutError:
            raise LgeiError(f"{address} has no workers; start `dask worker {address}`") from None

    def run_jobs(items: dict[int, Any]) -> Generator[tuple[int, Any]]:
        # Arguments go inside the partial, where Dask does not rebuild lists and dataclasses.
        futures = [
            client.submit(partial(_run_job, function, *job, compute_package_hash()), pure=False)
            for job in items.items()
        ]
        completed: Queue[Any] = Queue()
        for future in futures:
            future.add_done_callback(completed.put)

        def wait_for_future() -> Any:
            while True:  # Dask itself would wait indefinitely for a new worker.
                with suppress(Empty):
                    return completed.get(timeout=CLUSTER_TIMEOUT_S)
                wait_for_worker()

        try:
            for _ in futures:
                yield wait_for_future().result()
        except distributed.KilledWorker as error:
            raise BrokenExecutor from error
        except distributed.client.FutureCancelledError:
            raise LgeiError(f"the Dask scheduler at {address} cancelled the jobs") from None
        finally:
            for future in futures:
                future.release()

    with client:
        wait_for_worker()
        # A worker that cannot unpickle a job shuts down without telling the client, so the first
        # call sends a function of the standard library.
        responses = client.run(resolve_name, f"{__name__}:CLUSTER_TIMEOUT_S", on_error="return")
        for worker, response in responses.items():
            if isinstance(response, Exception):
                raise LgeiError(
                    f"the Dask worker {worker} cannot import lgei, or has another version; "
                    "install this version there"
                )
        for worker, worker_hash in client.run(compute_package_hash).items():
            _check_package_hash(worker_hash, compute_package_hash(), f"the Dask worker {worker}")
        yield run_jobs


def _check_package_hash(worker_hash: str, client_hash: str, worker: str) -> None:
    if worker_hash != client_hash:
        raise LgeiError(
            f"{worker} has different lgei code (hash {worker_hash[:8]}, expected "
            f"{client_hash[:8]}); install the same version there, and restart the worker"
        )


def _run_job(
    function: Callable[[Any], Any], index: int, item: Any, client_hash: str
) -> tuple[int, Any]:
    # Checked for each job, because a worker can join at any time.
    _check_package_hash(compute_package_hash(), client_hash, "a Dask worker")
    with _JOB_LOCK:  # A worker has threads by default, and warning filters are process-wide.
        return index, function(item)
