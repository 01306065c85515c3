"""`lgei train`: adapt the identity model to a data set's training subjects."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lgei.core.errors import FileError
from lgei.core.jobs import show_progress
from lgei.core.track import Track
from lgei.evaluation.datasets.dataset import Dataset, LabelledSequence
from lgei.io.atomic_write import atomic_file
from lgei.recognition.gait.embedding import load_identity_model, split_track
from lgei.recognition.gait.features import compute_walking_duration
from lgei.recognition.gait.intensity import has_intensity
from lgei.recognition.numpy_inference import save_weights
from lgei.training.gait_adaptation import FOLD_COUNT, VARIANT_COUNT, LabelledWindows, adapt_model
from lgei.training.gait_validation import ValidationScores
from lgei.workflows.datasets import open_dataset

MIN_SUBJECT_COUNT = 3 * FOLD_COUNT  # A fold needs two subjects to enrol, and an impostor.
WINDOW_BUDGET = 6000  # It bounds the time. Each subject gets an equal part, but at least 4.


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The result of `train`."""

    weights: Path
    subject_count: int
    window_count: int
    before: ValidationScores
    """The shipped model's cross-validated scores, such as ``before.rank1``."""
    after: ValidationScores
    """The adapted model's, on the same probes."""
    is_improved: bool
    """If false, the file holds the shipped model with a recalibrated threshold."""
    threshold: float
    """The log10 of the odds that a name needs."""

    def __str__(self) -> str:
        scores = self.after if self.is_improved else self.before
        lines = [
            f"Trained on {self.window_count:,} windows of {self.subject_count:,} subjects.",
            f"Validation rank-1 on held-out subjects: {self.before.rank1:.1%} before, "
            f"{self.after.rank1:.1%} after ({len(scores.ranks):,} probes).",
            f"Threshold {self.threshold:.2f}: "
            f"DIR {np.mean(scores.genuine_scores > self.threshold):.1%}, "
            f"FPIR {np.mean(scores.impostor_scores > self.threshold):.1%} "
            f"({len(scores.impostor_scores):,} impostor probes).",
        ]
        if not self.is_improved:
            lines.append(
                "Training gained nothing, so only the threshold differs from the shipped model."
            )
        return "\n".join(lines)


def train(
    dataset: str | PathLike[str],
    output: str | PathLike[str],
    *,
    intensity: bool = False,
    **reader_options: Any,
) -> TrainingResult:
    """Adapt the shipped identity model to a data set's training subjects.

    Parameters
    ----------
    dataset : path-like
        As for `evaluate`. Its gallery and probe sequences are not read.
    output : path-like
        The .npz file to write, readable only by its owner.
    intensity : bool
        Also use reflectance. It follows clothing, so it is for use within one day.
    **reader_options
        Arguments of `ReaderOptions`: the defaults for the lines of a CSV file.

    Returns
    -------
    TrainingResult
    """
    output = Path(output)
    if output.suffix != ".npz" or output.is_dir():
        raise FileError(output, "is not the name of an .npz file, such as weights.npz")
    opened = open_dataset(dataset, **reader_options)
    with atomic_file(output, private=True) as staged:  # Fails before the slow part.
        data = _load_windows(opened)
        if intensity and (fraction := np.mean([*map(has_intensity, data.windows)])) < 0.9:
            reason = f"only {fraction:.0%} of its training windows have intensity; omit --intensity"
            raise FileError(opened.path, reason)
        with show_progress("Training", VARIANT_COUNT + FOLD_COUNT) as advance:
            weights, *validation = adapt_model(load_identity_model(), data, intensity, advance)
        save_weights(staged, weights)
    counts = int(data.subjects.max()) + 1, len(data.windows)
    return TrainingResult(output, *counts, *validation, float(weights["threshold"]))  # type: ignore[arg-type, call-arg]


def _load_windows(dataset: Dataset) -> LabelledWindows:
    """Read the training subjects who walk in at least two sessions."""
    by_subject: dict[str, list[LabelledSequence]] = {}
    for sequence in dataset.select_sequences("train"):
        by_subject.setdefault(sequence.subject, []).append(sequence)
    limit = max(WINDOW_BUDGET // max(len(by_subject), 1), 4)
    groups = [_select_evenly(by_subject[subject], limit) for subject in sorted(by_subject)]
    sequences = [sequence for group in groups for sequence in group]
    tracks = dict(zip(sequences, dataset.load_tracks(sequences) if sequences else [], strict=True))
    windows: list[Track] = []
    subjects: list[int] = []
    sessions: list[int] = []
    for group in groups:
        rows = [
            (window, sequence.view or sequence.name)
            for sequence in group
            if (track := tracks[sequence]) is not None
            for window in split_track(track)
            if compute_walking_duration(window) > 0
        ]
        rows = _select_evenly(rows, limit)
        if len(rows) < 2:
            continue
        indices = np.unique([key for _, key in rows], return_inverse=True)[1]
        if len(group) == 1:  # The halves of a subject's only walk stand in for sessions.
            indices = np.arange(len(rows)) * 2 // len(rows)
        if indices.any():
            windows += [window for window, _ in rows]
            subjects += [subjects[-1] + 1 if subjects else 0] * len(rows)
            sessions += indices.tolist()
    if (subject_count := len(set(subjects))) < MIN_SUBJECT_COUNT:
        raise FileError(
            dataset.path,
            f"has {subject_count} usable subjects with the role train, of {len(by_subject)}; "
            f"expected at least {MIN_SUBJECT_COUNT}, each with two separate walks or one of 12 s",
        )
    return LabelledWindows(windows, np.array(subjects), np.array(sessions))


def _select_evenly[Item](items: list[Item], limit: int) -> list[Item]:
    return [items[i * len(items) // min(len(items), limit)] for i in range(min(len(items), limit))]
