"""The paper's gallery and probe protocol (section 4), for any classifier."""

import typing
import zlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from lgei.core.errors import LgeiError
from lgei.core.jobs import run_all
from lgei.core.recording import Recording
from lgei.core.track import Track
from lgei.core.validation import validated
from lgei.evaluation.ground_truth_association import GroundTruthTrack, drop_lost_windows

type Gallery = tuple[list[Track], list[str]]
type Probes = tuple[list[Track | None], list[str]]


class Classifier(typing.Protocol):
    """scikit-learn's interface, on lists of windows."""

    def fit(self, windows: list[Track], labels: list[str], /) -> object:
        """Train on gallery `windows` and their subject `labels`."""

    def predict(self, windows: list[Track], /) -> typing.Any:
        """Return the subject of each window, or "" to reject it."""


class SequenceSource(typing.Protocol):
    """One sensor's recording of one segment. It is cheap to hold and to send to a worker."""

    @property
    def segmented(self) -> bool:
        """Whether each frame holds only one segmented subject."""

    def open_recording(self) -> Recording:
        """Return the frames."""

    def load_subjects(self) -> list[GroundTruthTrack]:
        """Track the recording, or load its cached tracks, and label them."""


@dataclass(frozen=True)
class Trial:
    """One cell of Table 1 for one `seed`, which determines the subjects and the windows."""

    sequence: str
    sensor: str
    seed: int
    train: tuple[SequenceSource, ...]
    test: tuple[SequenceSource, ...]


@validated
class Protocol:
    """The duration of a window in seconds, and the number of windows drawn per subject."""

    window_s: PositiveFloat = 6.0
    gallery_windows: PositiveInt = 100
    probe_windows: PositiveInt = 200


PAPER_PROTOCOL = Protocol()


def score(
    trials: Sequence[Trial],
    recognisers: Mapping[str, Classifier],
    protocol: Protocol = PAPER_PROTOCOL,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Train and test every classifier on the same windows of each trial.

    Parameters
    ----------
    trials : sequence of Trial
    recognisers : mapping of str to Classifier
        Untrained classifiers, by method name.
    protocol : Protocol
    scheduler : str, optional
        The address of a Dask scheduler. By default the local cores are used.

    Returns
    -------
    DataFrame
        One row per probe and method: method, sequence, sensor, cast, person, prediction, lost and
        correct. A probe that tracking lost has an empty prediction and is incorrect.
    """
    job = partial(_score_trial, classifiers=recognisers, protocol=protocol)
    tables = run_all(job, trials, description="tracking and scoring", scheduler=scheduler)
    return pd.concat(tables, ignore_index=True)


def sample_gallery_and_probes(
    trial: Trial, protocol: Protocol = PAPER_PROTOCOL
) -> tuple[Gallery, Probes]:
    """Draw the labelled gallery and probe windows of `trial`, at the same times for each sensor."""
    rng = np.random.default_rng([trial.seed, zlib.crc32(trial.sequence.encode())])

    def draw_windows(sources: Sequence[SequenceSource], window_count: int) -> Probes:
        subjects = [subject for source in sources for subject in source.load_subjects()]
        return sample_windows(subjects, window_count, protocol.window_s, rng)

    gallery = drop_lost_windows(*draw_windows(trial.train, protocol.gallery_windows))
    return gallery, draw_windows(trial.test, protocol.probe_windows)


def sample_windows(
    subjects: Sequence[GroundTruthTrack],
    window_count: int,
    window_s: float,
    rng: np.random.Generator,
) -> Probes:
    """Draw `window_count` windows of `window_s` seconds per subject, with their labels.

    Start frames are drawn without replacement. A window is None where tracking lost the subject.
    """
    windows, labels = [], []
    for label in sorted({each.subject for each in subjects}):
        candidates = [
            (each, span)
            for each in subjects
            if each.subject == label
            for span in each.compute_slices(window_s, step_s=1 / each.rate_hz)
        ]
        if not candidates:
            raise LgeiError(f"no track of {label} lasts {window_s:g} s; set a shorter window_s")
        for index in np.resize(rng.permutation(len(candidates)), window_count):
            subject, span = candidates[index]
            windows.append(subject.get_window(span))
            labels.append(label)
    return windows, labels


def _score_trial(
    trial: Trial, classifiers: Mapping[str, Classifier], protocol: Protocol
) -> pd.DataFrame:
    gallery, (probes, labels) = sample_gallery_and_probes(trial, protocol)
    tracked_probes = [probe for probe in probes if probe is not None]
    is_lost = np.array([probe is None for probe in probes])
    cell = {"sequence": trial.sequence, "sensor": trial.sensor, "cast": trial.seed}
    tables = []
    for method, untrained in classifiers.items():
        predictions = np.full(len(probes), "", object)
        if tracked_probes and gallery[0]:
            classifier = deepcopy(untrained)
            classifier.fit(*gallery)
            predictions[~is_lost] = [str(label) for label in classifier.predict(tracked_probes)]
        columns = {"person": labels, "prediction": predictions, "lost": is_lost}
        is_correct = predictions == np.array(labels)
        tables.append(pd.DataFrame({"method": method, **cell, **columns, "correct": is_correct}))
    return pd.concat(tables)
