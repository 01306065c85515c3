"""Select one of the sensors, topics or file sequences in a recording."""

from pathlib import Path

from lgei.core.errors import FileError


def matches_source(label: str, source: str | None) -> bool:
    """Return whether `source` is None, equals `label`, or equals either side of its colon."""
    names = (name.strip("/") for name in (label.lower(), *label.lower().split(":")))
    return source is None or source.lower().strip("/:") in names


def select_source(path: Path, labels: list[str], source: str | None, description: str) -> str:
    """Return the only label that matches `source`.

    Parameters
    ----------
    path : Path
        The recording, for the error message.
    labels : list of str
        The sources in the recording.
    source : str or None
        The value of `--source`.
    description : str
        What the labels denote, in the plural.

    Raises
    ------
    FileError
        If no label or several labels match. The message lists the labels.
    """
    if source in labels:
        return source
    matches = [label for label in labels if matches_source(label, source)]
    if len(matches) == 1:
        return matches[0]
    problem = f"holds several {description}" if matches else f"has no source {source!r}"
    raise FileError(path, f"{problem}; choose with --source from {', '.join(sorted(labels))}")
