"""Atomic outputs: a file appears complete or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from lgei.core.errors import FileError

STAGING_PREFIX = ".partial-"
PRIVATE_FILE_MODE, PRIVATE_DIRECTORY_MODE = 0o600, 0o700


@contextmanager
def atomic_directory(directory: str | PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Stage files, and move them into `directory` if the block ends without an exception.

    Parameters
    ----------
    directory : path
        Created if it is missing, and then removed again on failure. Entries with the name of a
        staged entry are replaced, and all others are left alone.
    private : bool
        Restrict the staged entries, and `directory` if it is created, to their owner. Required
        for biometric data.

    Yields
    ------
    Path
        The staging directory.
    """
    directory = Path(directory)
    # A nested call leaves the move, and the error message, to the outer one.
    if directory.name.startswith(STAGING_PREFIX):
        yield directory
        if private:
            _restrict_to_owner(directory)
        return
    if directory.exists() and not directory.is_dir():
        raise FileError(directory, "is a file, but the output must be a directory")
    created = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        directory.mkdir(PRIVATE_DIRECTORY_MODE if private else 0o777, parents=True, exist_ok=True)
        # Inside the target, so that each move is a rename within one file system. Its mode is 0700.
        with TemporaryDirectory(prefix=STAGING_PREFIX, dir=directory) as staging_name:
            staging_directory = Path(staging_name)
            yield staging_directory
            if private:
                _restrict_to_owner(staging_directory)
            for source, target in list(_list_moves(staging_directory, directory)):
                source.replace(target)
    except BaseException as error:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError) and _is_output_error(error, created):
            reason = os.strerror(error.errno or 0)
            raise FileError(directory, f"cannot be written: {reason}") from error
        raise


@contextmanager
def atomic_file(path: str | PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Stage one file, which replaces `path` if the block ends without an exception.

    Parameters
    ----------
    path : path
        The destination.
    private : bool
        See `atomic_directory`.

    Yields
    ------
    Path
        The path to write to.
    """
    path = Path(path)
    with atomic_directory(path.parent, private=private) as staging_directory:
        yield staging_directory / path.name


def create_private_directory(directory: Path) -> None:
    """Create `directory` for its owner only, unless it exists. Raise `FileError` on failure."""
    try:
        directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(directory, f"cannot be written: {error.strerror}") from error


def _restrict_to_owner(directory: Path) -> None:
    for path in directory.rglob("*"):
        with suppress(PermissionError):  # FAT and some network file systems have no modes.
            path.chmod(PRIVATE_DIRECTORY_MODE if path.is_dir() else PRIVATE_FILE_MODE)


def _list_moves(staging_directory: Path, directory: Path) -> Iterator[tuple[Path, Path]]:
    for source in sorted(staging_directory.iterdir()):
        target = directory / source.name
        if source.is_dir() and target.is_dir():
            yield from _list_moves(source, target)
        elif target.exists() and (source.is_dir() or target.is_dir()):
            raise FileError(target, "conflicts with an output: only one of them is a directory")
        else:
            yield source, target


def _is_output_error(error: OSError, created: list[Path]) -> bool:
    is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    filename = str(error.filename)
    return is_disk_full or STAGING_PREFIX in filename or filename in map(str, created)
