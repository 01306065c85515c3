"""`lgei evaluate`: score a recognition method on a labelled gait data set."""

import warnings
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from lgei.core.errors import FileError, LgeiError, LgeiWarning
from lgei.evaluation.datasets.dataset import Dataset
from lgei.evaluation.identification_metrics import (
    OVERALL,
    ScoreMatrix,
    compute_chance_metrics,
    compute_metrics,
)
from lgei.evaluation.pair_scoring import (
    build_method,
    compute_impostor_scores,
    compute_pair_scores,
    find_leaked_probes,
)
from lgei.io.atomic_write import atomic_directory
from lgei.io.csv_tables import escape_text, write_table
from lgei.visualization.reports.evaluation_report import tabulate_metrics, write_evaluation_report
from lgei.workflows.datasets import open_dataset

MAX_PAIR_COUNT = 250_000_000  # SUSTech1K has at most 160 million, if all its subjects are scored.
SCORE_COLUMNS = ("probe", "probe_subject", "gallery", "gallery_subject", "score")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`."""

    dataset: Dataset
    method: str
    """The chosen method's name in `metrics`."""
    matrices: dict[str, ScoreMatrix]
    """The scores of the chosen method, and then of height alone."""
    metrics: pd.DataFrame
    """As metrics.csv."""
    notes: list[str]
    """Warnings about the data set, which the report repeats."""

    @property
    def scores(self) -> pd.DataFrame:
        """As scores.csv: one row for each pair of a probe and a gallery sequence."""
        probes, gallery = (
            pd.DataFrame(
                [
                    (sequence.name, sequence.subject)
                    for sequence in self.dataset.select_sequences(role)
                ],
                columns=[role, f"{role}_subject"],
            )
            for role in ("probe", "gallery")
        )
        return probes.merge(gallery, "cross").assign(
            score=self.matrices[self.method].scores.ravel()
        )

    def __str__(self) -> str:
        is_shown = (self.metrics["method"] == self.method) | (self.metrics["condition"] == OVERALL)
        table = tabulate_metrics(self.metrics[is_shown]).to_string(index=False)
        return f"{self.dataset.describe_test_split()} Percentages, with 95% intervals:\n{table}"


def evaluate(
    dataset: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    method: Any = "ours",
    weights: str | PathLike[str] | None = None,
    **reader_options: Any,
) -> Evaluation:
    """Enrol a data set's gallery, identify its probes, and measure the errors.

    Parameters
    ----------
    dataset : path-like
        A directory in LReID's or SUSTech1K's raw layout, or a CSV file of `subject`, `recording`
        and `role`. Its training sequences are not used.
    output : path-like, optional
        Receives scores.csv, metrics.csv and report.html, readable only by their owner.
    method : {"ours", "committee", "lgei", "height"} or object
        An object needs ``fit(tracks, subjects)``, and ``decision_function(tracks)`` with one column
        per subject or ``score_pairs(tracks)`` with one column per gallery track.
    weights : path-like, optional
        A file from `lgei train`, for the method "ours".
    **reader_options
        Arguments of `ReaderOptions`: the defaults for the lines of a CSV file.

    Returns
    -------
    Evaluation
    """
    name = method if isinstance(method, str) else type(method).__name__
    if weights is not None and method not in ("ours", "metric"):
        raise LgeiError(f"weights apply only to the method 'ours', not to {name!r}")
    if isinstance(method, str):
        method = build_method(method, weights)
    elif not hasattr(method, "fit") or not {"decision_function", "score_pairs"} & set(dir(method)):
        raise LgeiError(f"method {name} needs fit, and decision_function or score_pairs")
    methods = {name: method} | ({} if name == "height" else {"height": build_method("height")})
    opened = open_dataset(dataset, **reader_options)
    _validate_test_split(opened)
    if output is None:
        return _evaluate_methods(opened, methods)
    with atomic_directory(output, private=True) as directory:  # Fails before the slow part.
        result = _evaluate_methods(opened, methods)
        _write_scores(result, directory / "scores.csv")
        write_table(result.metrics, directory / "metrics.csv", decimals=6)
        report_path = directory / "report.html"
        write_evaluation_report(opened, result.matrices, result.metrics, result.notes, report_path)
    return result


def _validate_test_split(dataset: Dataset) -> None:
    gallery, probes = dataset.select_sequences("gallery"), dataset.select_sequences("probe")
    enrolled = {sequence.subject for sequence in gallery}
    if len(enrolled) < 2 or not enrolled & {probe.subject for probe in probes}:
        raise FileError(
            dataset.path,
            f"has {len(enrolled)} gallery subjects and {len(probes)} probes; expected at least "
            "2 gallery subjects, and a probe of one of them",
        )
    if (pair_count := len(gallery) * len(probes)) > MAX_PAIR_COUNT:
        reason = f"has {pair_count:,} probe-gallery pairs; the limit is {MAX_PAIR_COUNT:,}"
        raise FileError(dataset.path, reason)


def _evaluate_methods(dataset: Dataset, methods: dict[str, Any]) -> Evaluation:
    gallery, probes = dataset.select_sequences("gallery"), dataset.select_sequences("probe")
    tracks = dataset.load_tracks(gallery + probes)
    gallery_subjects, probe_subjects = ([s.subject for s in group] for group in (gallery, probes))
    inputs = tracks[: len(gallery)], gallery_subjects, tracks[len(gallery) :]
    notes = []
    if leaked := find_leaked_probes(inputs[0], inputs[2]):
        notes.append(
            f"{len(leaked)} of {len(probes)} probes, such as {probes[leaked[0]].name}, share "
            "frames with the gallery. They are scored, which raises the accuracy."
        )
        warnings.warn(f"{dataset.path}: {notes[0]}", LgeiWarning, stacklevel=3)
    matrices, tables = {}, {}
    for name, method in methods.items():
        # First, so that a caller's `method` is left fitted on the whole gallery.
        impostor_scores = compute_impostor_scores(method, *inputs, probe_subjects)
        scores = compute_pair_scores(method, *inputs)
        matrix = ScoreMatrix(
            scores, probe_subjects, gallery_subjects, impostor_scores=impostor_scores
        )
        if dataset.is_cross_view:
            probe_views, gallery_views = ([s.view for s in group] for group in (probes, gallery))
            matrix = replace(matrix, probe_views=probe_views, gallery_views=gallery_views)
        matrices[name] = matrix
        tables[name] = compute_metrics(matrix, [probe.conditions for probe in probes])
    tables["chance"] = compute_chance_metrics(matrix)
    metrics = pd.concat(tables, names=["method"]).reset_index("method").reset_index(drop=True)
    return Evaluation(dataset, next(iter(methods)), matrices, metrics, notes)


def _write_scores(result: Evaluation, path: Path) -> None:
    """Write one probe at a time, at full precision: `result.scores` may not fit in memory."""
    probes, gallery = (
        [
            f"{escape_text(s.name)},{escape_text(s.subject)}"
            for s in result.dataset.select_sequences(role)
        ]
        for role in ("probe", "gallery")
    )
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(",".join(SCORE_COLUMNS) + "\n")
        for probe, scores in zip(probes, result.matrices[result.method].scores, strict=True):
            pairs = zip(gallery, scores.tolist(), strict=True)
            file.writelines(f"{probe},{sequence},{score!r}\n" for sequence, score in pairs)
