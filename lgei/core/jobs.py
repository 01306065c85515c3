"""Run independent jobs on this machine's cores or on a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from lgei.core.cluster_pool import open_cluster_pool
from lgei.core.errors import LgeiError
from lgei.core.local_pool import open_local_pool


def run_all[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    description: str,
    scheduler: str | None = None,
    on_crash: Callable[[Item], Result] | None = None,
) -> list[Result]:
    """Apply `function` to each item in parallel. The jobs of a killed worker are retried.

    Parameters
    ----------
    function : callable
        Takes one item. It must be serialisable by cloudpickle.
    items : iterable
        One for each job.
    description : str
        The label of the progress bar.
    scheduler : str, optional
        The address of a Dask scheduler. The default is the local cores, at most ``LGEI_JOBS``.
    on_crash : callable, optional
        Gives the result of an item that kills its worker even when it runs alone. By default such
        an item raises `LgeiError`.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    pending = dict(enumerate(items))
    if not pending:
        return []
    results: dict[int, Result] = {}
    with (
        open_cluster_pool(function, scheduler)
        if scheduler
        else open_local_pool(function, len(pending)) as run_jobs,
        show_progress(description, len(pending)) as advance_progress,
    ):

        def store_result(index: int, result: Result) -> None:
            results[index] = result
            del pending[index]
            advance_progress()

        def try_jobs(indices: list[int]) -> bool:
            try:
                with closing(run_jobs({index: pending[index] for index in indices})) as completed:
                    for index, result in completed:
                        store_result(index, result)
            except BrokenExecutor:
                return False
            return True

        while not try_jobs(list(pending)) and pending:
            index = min(pending)
            if not try_jobs([index]):
                if on_crash is None:
                    raise LgeiError(
                        f"{description}: job {index + 1} killed its worker; "
                        "it may have run out of memory"
                    )
                store_result(index, on_crash(pending[index]))
    return [results[index] for index in sorted(results)]


@contextmanager
def show_progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Draw a bar on standard error if that is a terminal, and yield the function to advance it.

    A notebook's kernel has no terminal, so `make` names its own in LGEI_PROGRESS.
    """
    with ExitStack() as stack:
        terminal = os.environ.get("LGEI_PROGRESS")
        stream = stack.enter_context(Path(terminal).open("a")) if terminal else sys.stderr
        if not stream.isatty():
            yield lambda: None
            return
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(file=stream, force_jupyter=False),
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        yield partial(stack.enter_context(bar).advance, bar.add_task(description, total=total))
