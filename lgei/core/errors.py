"""Exceptions and warnings that a user can act on."""

from os import PathLike


class LgeiError(Exception):
    """Base class of every expected failure. Commands print it without a traceback."""


class FileError(LgeiError):
    """A file cannot be used.

    Parameters
    ----------
    path : path
        The file or directory.
    reason : str
        The cause and, if there is one, the remedy.
    """

    def __init__(self, path: str | PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class LgeiWarning(UserWarning):
    """Part of the input was unusable, and the rest was read."""
