"""A labelled gait data set, independent of its layout on disk."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from pathlib import Path
from typing import Literal, Protocol

from lgei.core.errors import FileError, LgeiError, LgeiWarning
from lgei.core.jobs import run_all
from lgei.core.track import Track
from lgei.io.csv_tables import Row

type Role = Literal["train", "gallery", "probe"]

CLIPS_PER_JOB = 500  # Reading this many segmented clips takes about as long as starting a worker.
MAX_LISTED_TRACK_COUNT = 20


class TrackSource(Hashable, Protocol):
    """A recording with its reader options. Equal sources are read once."""

    def read_tracks(self) -> list[Track]:
        """Return every track of the recording."""


@dataclass(frozen=True, eq=False)
class LabelledSequence:
    """One walk of one subject, not yet read."""

    name: str
    """Unique within the data set."""
    subject: str
    role: Role
    source: TrackSource
    track_id: int | None = None
    """Which track of `source`; None if it has only one."""
    conditions: tuple[str, ...] = ()
    """The covariates under which a probe is reported, such as "bag"."""
    view: str = ""
    """The sensor or viewpoint. Sequences of one subject and one view may share frames."""
    row: Row | None = None
    """The CSV line that lists the sequence, if any."""


@dataclass(frozen=True)
class Dataset:
    """The sequences of a data set, with its evaluation protocol."""

    path: Path
    layout: str
    """One of "LReID", "SUSTech1K" or "CSV"."""
    sequences: tuple[LabelledSequence, ...]
    is_cross_view: bool = False
    """Whether each probe is searched in each other view's gallery, instead of the whole gallery."""
    sources_per_job: int = CLIPS_PER_JOB

    def select_sequences(self, role: Role) -> list[LabelledSequence]:
        """Return the sequences of `role`, in the data set's order."""
        return [sequence for sequence in self.sequences if sequence.role == role]

    def describe_test_split(self) -> str:
        """Return a sentence with the numbers of probes, gallery sequences and subjects."""
        gallery, probes = self.select_sequences("gallery"), self.select_sequences("probe")
        enrolled = {sequence.subject for sequence in gallery}
        unknown_count = sum(probe.subject not in enrolled for probe in probes)
        unknown = f" ({unknown_count:,} of subjects who are not enrolled)" if unknown_count else ""
        return (
            f"{self.layout} data set: {len(probes):,} probes{unknown} against "
            f"{len(gallery):,} gallery sequences of {len(enrolled):,} subjects."
        )

    def load_tracks(self, sequences: Sequence[LabelledSequence]) -> list[Track | None]:
        """Read `sequences` from disk.

        Parameters
        ----------
        sequences : sequence of LabelledSequence
            N sequences of this data set.

        Returns
        -------
        list of Track or None, of length N
            None, with one warning for all, where a sequence of a public layout is unusable.

        Raises
        ------
        FileError
            If a sequence that a CSV file lists is unusable. The message names its line.
        """
        by_source: dict[TrackSource, list[LabelledSequence]] = {}
        for sequence in sequences:
            by_source.setdefault(sequence.source, []).append(sequence)
        jobs = list(batched(by_source.values(), self.sources_per_job, strict=False))
        results = chain.from_iterable(run_all(_read_sources, jobs, description="Reading"))
        loaded = dict(zip(chain.from_iterable(by_source.values()), results, strict=True))
        if failures := [result for result in loaded.values() if isinstance(result, str)]:
            message = f"{len(failures)} of {len(loaded)} sequences are unusable, such as "
            if len(failures) == len(loaded):
                raise FileError(self.path, message + failures[0])
            warnings.warn(f"{self.path}: {message}{failures[0]}", LgeiWarning, stacklevel=2)
        tracks = (loaded[sequence] for sequence in sequences)
        return [track if isinstance(track, Track) else None for track in tracks]


def _read_sources(groups: Sequence[list[LabelledSequence]]) -> list[Track | str]:
    """Return a track or an error message for each sequence. Each group shares one source."""
    results: list[Track | str] = []
    for group in groups:
        tracks = None
        for sequence in group:
            try:
                tracks = tracks or sequence.source.read_tracks()
                results.append(_select_track(tracks, sequence))
            except LgeiError as error:
                if sequence.row is not None:
                    raise sequence.row.make_error(str(error)) from error
                results.append(str(error))
    return results


def _select_track(tracks: list[Track], sequence: LabelledSequence) -> Track:
    matches = [track for track in tracks if sequence.track_id in (None, track.id)]
    if len(matches) != 1:
        track_ids = ", ".join(str(track.id) for track in tracks[:MAX_LISTED_TRACK_COUNT]) or "none"
        raise LgeiError(
            f"{sequence.name} does not select one track (the recording's tracks are: {track_ids}); "
            "set the column `track` to the number that `lgei track` reports"
        )
    return matches[0]
