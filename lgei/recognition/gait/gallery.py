"""The enrolled people. A gallery stores tracks, so it is independent of the model's weights."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from lgei.core.errors import FileError, LgeiWarning
from lgei.core.track import Track
from lgei.io.atomic_write import atomic_file
from lgei.recognition.gait.embedding import Embeddings, load_identity_model
from lgei.recognition.gait.features import compute_walking_duration
from lgei.recognition.gait.gallery_store import Enrolment, GalleryStore, normalize_name
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier


@dataclass
class _EmbeddingCache:
    """The content of descriptors.npz, with the embeddings by track key."""

    weights_hash: str = ""
    embeddings: dict[str, Embeddings] = field(default_factory=dict)


class Gallery:
    """The people enrolled in a directory. Only `add` and `forget` write to it.

    Parameters
    ----------
    path : path
        The gallery's directory.
    weights : path, optional
        The identity model, as `lgei train` writes it. The default is the shipped one.
    """

    def __init__(
        self, path: str | PathLike[str], weights: str | PathLike[str] | None = None
    ) -> None:
        self.path, self.weights = Path(path), weights
        self._store = GalleryStore(self.path)

    def read_enrolments(self, *, missing_ok: bool = False) -> list[Enrolment]:
        """List the enrolled tracks. With `missing_ok`, a gallery that does not exist has none."""
        return self._store.read_index(missing_ok=missing_ok)

    def table(self) -> pd.DataFrame:
        """List the enrolled people, with a warning for each unreadable or unlisted track file.

        Returns
        -------
        DataFrame
            One row per person: name, tracks, walking_s and sensors.
        """
        enrolments, cache = self.read_enrolments(), self._read_cache()
        for enrolment in enrolments:
            try:
                if enrolment.key not in cache.embeddings:
                    self._store.read_track(enrolment)
            except FileError as error:
                warnings.warn(str(error), LgeiWarning, stacklevel=2)
        if paths := self._store.find_unlisted_tracks(enrolments):
            message = (
                f"{self._store.index_path} does not list {', '.join(map(str, paths))}; restore a "
                "newer gallery.json to use those tracks, or delete them"
            )
            warnings.warn(message, LgeiWarning, stacklevel=2)
        return summarize_enrolments(enrolments)

    def tracks(self) -> Iterator[tuple[str, Track]]:
        """Yield (name, track) for each enrolled track."""
        return ((entry.name, self._store.read_track(entry)) for entry in self.read_enrolments())

    def load_embeddings(self) -> tuple[list[Embeddings], list[str]]:
        """Load the embeddings from the cache, or compute them from the tracks.

        Returns
        -------
        embeddings : list of Embeddings
            For each enrolled track, those of its windows.
        names : list of str
            Each track's person.
        """
        enrolments, cached = self.read_enrolments(), self._read_current_embeddings()
        embeddings = [
            cached.get(enrolment.key) or self._embed_windows(self._store.read_track(enrolment))
            for enrolment in enrolments
        ]
        return embeddings, [enrolment.name for enrolment in enrolments]

    def fit_classifier(self) -> OpenSetClassifier:
        """Return the open-set classifier of the enrolled people."""
        embeddings, names = self.load_embeddings()
        return OpenSetClassifier(weights=self.weights).fit_embeddings(embeddings, names)

    def add(self, people: Sequence[tuple[str, Track]]) -> list[Enrolment]:
        """Enrol all of `people` or, on failure, none. The gallery is created if it is missing.

        Parameters
        ----------
        people : sequence of (str, Track)
            Names that differ only in case are one person.

        Returns
        -------
        list of Enrolment
            One for each distinct track.
        """
        additions = [(normalize_name(name), _compute_key(track), track) for name, track in people]
        embeddings = {key: self._embed_windows(track) for _, key, track in additions}
        with self._store.open_transaction(create=True) as previous:
            enrolments = {enrolment.key: enrolment for enrolment in previous}
            spellings = {enrolment.name.casefold(): enrolment.name for enrolment in previous}
            for given_name, key, track in additions:
                name = spellings.setdefault(given_name.casefold(), given_name)
                walking_s = round(compute_walking_duration(track), 1)
                enrolments.setdefault(key, Enrolment(name, key, track.sensor, walking_s))
                if enrolments[key].name != name:
                    reason = f"one track cannot be both {enrolments[key].name} and {name}"
                    raise FileError(self.path, reason)
                self._store.write_track(key, track)
            self._store.write_index(list(enrolments.values()))
            cached = self._read_current_embeddings() | embeddings
            for key in enrolments.keys() - cached.keys():
                with suppress(FileError):  # The commands that need the track report it.
                    cached[key] = self._embed_windows(self._store.read_track(enrolments[key]))
            self._write_cache(
                load_identity_model(self.weights).weights_hash, cached, list(enrolments.values())
            )
        return [enrolments[key] for key in embeddings]

    def forget(self, name: str) -> None:
        """Delete the name, tracks and embeddings of the person `name`. It needs no free space."""
        folded_name = normalize_name(name).casefold()
        with self._store.open_transaction() as enrolments:
            deleted = [entry for entry in enrolments if entry.name.casefold() == folded_name]
            remaining = [entry for entry in enrolments if entry.name.casefold() != folded_name]
            if not deleted:
                raise FileError(self.path, f"nobody is enrolled as {name}; see `lgei gallery list`")
            cache = self._read_cache()
            self._store.delete_entries(deleted, remaining)
            self._write_cache(cache.weights_hash, cache.embeddings, remaining)

    def _embed_windows(self, track: Track) -> Embeddings:
        return load_identity_model(self.weights).embed_windows(track)

    def _read_current_embeddings(self) -> dict[str, Embeddings]:
        cache = self._read_cache()
        return (
            cache.embeddings
            if cache.weights_hash == load_identity_model(self.weights).weights_hash
            else {}
        )

    def _read_cache(self) -> _EmbeddingCache:
        """Read the cache, without the tracks whose file size has changed since it was written."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
            self._store.cache_path.open("rb") as stream,
            np.load(stream, allow_pickle=False) as arrays,
        ):
            ends = arrays["window_counts"].cumsum()
            parts = (np.split(arrays[name], ends)[:-1] for name in Embeddings._fields)
            rows = zip(arrays["keys"].tolist(), arrays["file_sizes"], *parts, strict=True)
            embeddings = {
                key: Embeddings(*values)
                for key, file_size, *values in rows
                if file_size == self._get_file_size(key)
            }
            return _EmbeddingCache(str(arrays["weights_hash"]), embeddings)
        return _EmbeddingCache()

    def _write_cache(
        self, weights_hash: str, embeddings: dict[str, Embeddings], enrolments: list[Enrolment]
    ) -> None:
        keys = [enrolment.key for enrolment in enrolments if enrolment.key in embeddings]
        if not keys:
            return
        parts = map(np.concatenate, zip(*(embeddings[key] for key in keys), strict=True))
        arrays = dict(zip(Embeddings._fields, parts, strict=True))
        with (
            suppress(FileError),  # The cache is optional, so a full disk is no failure.
            atomic_file(self._store.cache_path, private=True) as staged_path,
            staged_path.open("wb") as stream,
        ):
            np.savez(
                stream,
                allow_pickle=False,
                weights_hash=weights_hash,
                keys=keys,
                file_sizes=[self._get_file_size(key) for key in keys],
                window_counts=[len(embeddings[key].mean) for key in keys],
                **arrays,
            )

    def _get_file_size(self, key: str) -> int:
        path = self._store.get_track_path(key)
        return path.stat().st_size if path.exists() else -1


def summarize_enrolments(enrolments: Sequence[Enrolment]) -> pd.DataFrame:
    """Return one row per person: name, tracks, walking_s and sensors."""
    table = pd.DataFrame(enrolments, columns=["name", "key", "sensor", "walking_s"])
    return table.groupby("name", as_index=False).agg(
        tracks=("key", "size"),
        walking_s=("walking_s", "sum"),
        sensors=("sensor", lambda sensors: ", ".join(sorted(set(sensors) - {""}))),
    )


def _compute_key(track: Track) -> str:
    # Whole millimetres, so that a track has the same key after a round trip through tracks.laz.
    millimetres = np.rint(1000 * track.points.astype(np.float64)).astype("<i8")
    return hashlib.sha256(millimetres.tobytes()).hexdigest()[:32]
