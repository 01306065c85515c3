"""Mutual exclusion between commands that write to one directory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from lgei.core.errors import FileError
from lgei.io.atomic_write import PRIVATE_FILE_MODE


@contextmanager
def hold_lock(path: Path, timeout_s: float) -> Iterator[None]:
    """Hold an exclusive lock, which the operating system releases if the process is killed.

    Parameters
    ----------
    path : Path
        The lock file, in the directory that it protects.
    timeout_s : float
        How long to wait for another holder. A wait is logged.

    Raises
    ------
    FileError
        If the lock is still held after `timeout_s`, or its file cannot be created.
    """
    lock = FileLock(path, mode=PRIVATE_FILE_MODE)
    try:
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if timeout_s:
                message = f"{path.parent} is locked by another command; waiting up to {timeout_s} s"
                logging.getLogger("lgei").warning(message)
            lock.acquire(timeout=timeout_s)
    except Timeout:
        reason = f"is locked by another lgei command ({path.name}); retry when that has ended"
        raise FileError(path.parent, reason) from None
    except OSError as error:
        raise FileError(path.parent, f"cannot be written: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
