"""`lgei gallery list` and `lgei gallery forget`."""

from os import PathLike

from lgei.recognition.gait.gallery import Gallery


def describe_gallery(path: str | PathLike[str]) -> str:
    """Return the enrolled people as a table for the terminal."""
    table = Gallery(path).table()
    return table.to_string(index=False) if len(table) else "Nobody is enrolled."


def forget_person(path: str | PathLike[str], name: str) -> None:
    """Delete everything that the gallery at `path` holds about `name`."""
    Gallery(path).forget(name)
