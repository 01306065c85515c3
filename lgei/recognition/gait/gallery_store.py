"""The files of a gallery, and the order of writes that keeps them consistent.

Replacing gallery.json is the only step that changes a gallery. Before a command adds or removes a
track, it creates the marker ``tracks/KEY.pending``. Cleanup deletes a track only if it is marked
and gallery.json does not list it. So a killed command leaves the old gallery or the new one, and
restoring an older gallery.json deletes nothing.
"""

import json
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from lgei.core.errors import FileError, LgeiError
from lgei.core.track import Track
from lgei.io.atomic_write import (
    PRIVATE_DIRECTORY_MODE,
    STAGING_PREFIX,
    atomic_file,
    create_private_directory,
)
from lgei.io.file_lock import hold_lock
from lgei.io.tracks import read_tracks, write_tracks

FORMAT_VERSION = 1
LOCK_TIMEOUT_S = 30
_INDEX_FILE, _CACHE_FILE, _LOCK_FILE = "gallery.json", "descriptors.npz", "gallery.lock"
_IGNORED_FILES = ".DS_Store", "desktop.ini", "Thumbs.db"  # Created by file managers.
_KEY_PATTERN = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Enrolment:
    """An entry of gallery.json: one track of one person.

    It is validated without pydantic, whose import would add 0.1 s to every `identify`.

    Attributes
    ----------
    name : str
    key : str
        A digest of the track's points, and the stem of its file name.
    sensor : str
    walking_s : float
        Seconds of unoccluded walking.
    """

    name: str
    key: str
    sensor: str
    walking_s: float

    def __post_init__(self) -> None:
        has_valid_types = isinstance(self.sensor, str) and isinstance(self.walking_s, int | float)
        is_normalized = self.name == normalize_name(self.name)
        if not (has_valid_types and is_normalized and _KEY_PATTERN.fullmatch(self.key)):
            raise ValueError(f"invalid entry for name={self.name!r}")


def normalize_name(name: str) -> str:
    """Return `name` as it is stored: in Unicode NFC, with single spaces."""
    normalized = " ".join(unicodedata.normalize("NFC", name).split())
    if not normalized or any(unicodedata.category(char) in ("Cc", "Cs") for char in normalized):
        raise LgeiError(f"{name!r} cannot be a name: it is empty or holds a control character")
    return normalized


class GalleryStore:
    """The directory of a gallery.

    Parameters
    ----------
    directory : Path
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.index_path, self.cache_path = directory / _INDEX_FILE, directory / _CACHE_FILE

    def get_track_path(self, key: str) -> Path:
        """Return the path of the track file with `key`."""
        return self.directory / "tracks" / f"{key}.laz"

    def read_index(self, *, missing_ok: bool = False) -> list[Enrolment]:
        """Read gallery.json. With `missing_ok`, a missing or empty directory has no entries."""
        if self._is_empty():
            if missing_ok:
                return []
            raise FileError(self.directory, "there is no gallery here; `lgei enroll` creates one")
        if not self.index_path.is_file():
            reason = f"is not a gallery (it has no {_INDEX_FILE}), nor an empty directory"
            raise FileError(self.directory, reason)
        try:
            index = json.loads(self.index_path.read_bytes())
            if index["format"] <= FORMAT_VERSION:
                return [Enrolment(**entry) for entry in index["enrolments"]]
        except (ValueError, KeyError, TypeError, LgeiError) as error:
            reason = f"is damaged ({error}); restore it from a copy"
            raise FileError(self.index_path, reason) from error
        reason = f"has format {index['format']}, and this lgei reads {FORMAT_VERSION}; upgrade lgei"
        raise FileError(self.directory, reason)

    def read_track(self, enrolment: Enrolment) -> Track:
        """Read an enrolled track. An error names its person."""
        path = self.get_track_path(enrolment.key)
        try:
            return read_tracks(path)[0]
        except FileError as error:
            raise FileError(
                path,
                f"this track of {enrolment.name} cannot be read ({error.reason}); restore it from "
                f"a copy, or `lgei gallery forget` {enrolment.name} and enrol them again",
            ) from error

    def find_unlisted_tracks(self, enrolments: Sequence[Enrolment]) -> list[Path]:
        """List the track files that belong to none of `enrolments`."""
        keys = {enrolment.key for enrolment in enrolments}
        paths = sorted(self.directory.glob("tracks/*.laz"))
        return [path for path in paths if path.stem not in keys]

    @contextmanager
    def open_transaction(self, *, create: bool = False) -> Iterator[list[Enrolment]]:
        """Hold the lock and yield the entries. On exit, clean up after this and killed commands."""
        self.read_index(missing_ok=create)  # Write nothing into a directory that is no gallery.
        if create:
            create_private_directory(self.directory)
            with suppress(PermissionError):  # The file system has no modes.
                self.directory.chmod(PRIVATE_DIRECTORY_MODE)
        with hold_lock(self.directory / _LOCK_FILE, LOCK_TIMEOUT_S):
            if not self.index_path.exists():
                self.write_index([])
            try:
                yield self.read_index()
            finally:
                self._delete_pending_files()

    def write_index(self, enrolments: Sequence[Enrolment]) -> None:
        """Replace gallery.json atomically."""
        with atomic_file(self.index_path, private=True) as staged_path:
            staged_path.write_bytes(_serialize_index(enrolments))

    def write_track(self, key: str, track: Track) -> None:
        """Write a track file. A new one is deleted again unless `write_index` then lists it."""
        path = self.get_track_path(key)
        with atomic_file(path, private=True) as staged_path:
            write_tracks([track], staged_path)
            if not path.exists():
                path.with_suffix(".pending").touch()

    def delete_entries(self, deleted: Sequence[Enrolment], remaining: Sequence[Enrolment]) -> None:
        """Delete the cache and the tracks of `deleted`, and list only `remaining`."""
        paths = [self.get_track_path(enrolment.key) for enrolment in deleted]
        self.cache_path.unlink(missing_ok=True)
        try:
            for path in filter(Path.exists, paths):
                path.with_suffix(".pending").touch()
            self.write_index(remaining)
        except OSError, FileError:
            # The disk is full. The new index is shorter, so overwriting needs no free block, and
            # the padding keeps the file valid until it is truncated.
            for path in paths:
                path.unlink(missing_ok=True)
            content = _serialize_index(remaining)
            with self.index_path.open("r+b") as stream:
                stream.write(content.ljust(self.index_path.stat().st_size))
                stream.truncate(len(content))

    def _delete_pending_files(self) -> None:
        keys = {enrolment.key for enrolment in self.read_index()}
        for pattern in (f"{STAGING_PREFIX}*", f"tracks/{STAGING_PREFIX}*"):
            for staging_directory in self.directory.glob(pattern):
                shutil.rmtree(staging_directory)
        for marker in self.directory.glob("tracks/*.pending"):
            if marker.stem not in keys:
                self.get_track_path(marker.stem).unlink(missing_ok=True)
            marker.unlink()

    def _is_empty(self) -> bool:
        """Whether there is nothing, or only what a first enrolment writes before the index."""
        if not self.directory.is_dir():
            return not self.directory.exists()
        return all(
            path.name in (_LOCK_FILE, *_IGNORED_FILES) or path.name.startswith(STAGING_PREFIX)
            for path in self.directory.iterdir()
        )


def _serialize_index(enrolments: Sequence[Enrolment]) -> bytes:
    index = {"format": FORMAT_VERSION, "enrolments": list(map(asdict, enrolments))}
    return json.dumps(index, indent=1, ensure_ascii=False).encode()
