"""The report of `lgei evaluate`: metrics, CMC and DET curves, and the worst confusions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import norm

from lgei.evaluation.datasets.dataset import Dataset
from lgei.evaluation.identification_metrics import (
    METRICS,
    OVERALL,
    TARGET_FPIR,
    ScoreMatrix,
    compute_cmc,
    compute_det,
)
from lgei.visualization.plots import encode_figure_uri
from lgei.visualization.reports.html import write_page
from lgei.visualization.style import GREY, PALETTE

MAX_RANK = 20
MAX_CONFUSION_COUNT = 15
DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
DET_LIMITS = (0.0005, 0.98)


def tabulate_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return a row per method and condition of `metrics`, with cells like "42.0 (33.0-52.0)"."""
    cells = [
        ("n/a" if np.isnan(value) else f"{100 * value:.1f}")
        + ("" if np.isnan(value + low) else f" ({100 * low:.1f}-{100 * high:.1f})")
        for value, low, high in metrics[["value", "low", "high"]].to_numpy()
    ]
    table = metrics.assign(cell=cells).pivot_table(
        "cell", ["method", "condition"], "metric", "first", sort=False
    )
    return table[list(METRICS)].reset_index().rename_axis(columns=None)


def plot_error_curves(matrices: Mapping[str, ScoreMatrix]) -> Figure:
    """Plot each method's CMC curve, and its DET curve on normal deviate axes."""
    figure = Figure((10, 4), layout="constrained")
    cmc_ax, det_ax = figure.subplots(1, 2)
    for index, (name, matrix) in enumerate(matrices.items()):
        colour = GREY if name == "height" else PALETTE[index % len(PALETTE)]
        cmc = compute_cmc(matrix, min(MAX_RANK, matrix.searches["gallery_count"].max()))
        cmc_ax.plot(np.arange(len(cmc)) + 1, cmc, "o-", ms=4, color=colour, label=name)
        rates = np.clip(compute_det(matrix), *DET_LIMITS)  # A rate of 0 is drawn on the axis.
        det_ax.plot(*norm.ppf(rates), color=colour, linewidth=2, clip_on=False)
    cmc_ax.set(title="CMC", xlabel="rank", ylabel="identification rate", ylim=(0, 1.03))
    cmc_ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 5, 10]))
    cmc_ax.yaxis.set_major_formatter(PercentFormatter(1))
    cmc_ax.legend(frameon=False)
    limits = norm.ppf(DET_LIMITS)
    det_ax.plot(limits, limits, ":", color="black", linewidth=0.8)
    det_ax.set(title="DET", xlabel="false match rate", ylabel="false non-match rate")
    det_ax.set(xlim=limits, ylim=limits)
    for axis in (det_ax.xaxis, det_ax.yaxis):
        axis.set_ticks(norm.ppf(DET_TICKS), [f"{100 * tick:g}%" for tick in DET_TICKS])
    for ax in (cmc_ax, det_ax):
        ax.grid(color="0.9")
    return figure


def list_worst_confusions(dataset: Dataset, matrix: ScoreMatrix) -> pd.DataFrame:
    """List the mated probes whose best impostor outscores their own subject by the most.

    Returns
    -------
    DataFrame
        Up to `MAX_CONFUSION_COUNT` rows of `ScoreMatrix.searches`, one per probe, with the
        `LabelledSequence` objects `probe_sequence` and `match_sequence`, and `match_score`.
    """
    gallery, probes = dataset.select_sequences("gallery"), dataset.select_sequences("probe")
    errors = matrix.searches.query("is_mated and rank > 1")
    errors = errors.assign(match_score=matrix.scores[errors["probe"], errors["impostor"]])
    errors = errors[np.isfinite(errors["match_score"])]
    margins = errors["match_score"] - errors["genuine_score"]
    worst = errors.loc[margins.sort_values(ascending=False, kind="stable").index]
    worst = worst.drop_duplicates("probe").head(MAX_CONFUSION_COUNT)
    return worst.assign(
        probe_sequence=[probes[index] for index in worst["probe"]],
        match_sequence=[gallery[index] for index in worst["impostor"]],
    )


def write_evaluation_report(
    dataset: Dataset,
    matrices: Mapping[str, ScoreMatrix],
    metrics: pd.DataFrame,
    notes: Sequence[str],
    path: Path,
) -> None:
    """Write the HTML report.

    Parameters
    ----------
    dataset : Dataset
        The data set that was scored.
    matrices : mapping of str to ScoreMatrix
        The scores of each method; the first is the subject of the report.
    metrics : DataFrame
        As metrics.csv.
    notes : sequence of str
        Warnings to show above the metrics.
    path : Path
        The output file.
    """
    method, matrix = next(iter(matrices.items()))
    table, searches = tabulate_metrics(metrics), matrix.searches
    is_overall = table["condition"] == OVERALL
    unknown_searches = searches[~searches["is_mated"]]
    impostor_count = len(unknown_searches) or len(searches)
    write_page(
        "evaluation.html",
        path,
        dataset=dataset,
        dataset_name=dataset.path.resolve().name,
        method=method,
        notes=notes,
        overall=table[is_overall].drop(columns="condition"),
        by_condition=table[~is_overall],
        curves=encode_figure_uri(plot_error_curves(matrices)),
        confusions=list_worst_confusions(dataset, matrix).to_dict("records"),
        unscored_count=int(np.isneginf(matrix.scores).all(axis=1).sum()),
        has_unknown_probes=len(unknown_searches) > 0,
        impostor_count=impostor_count,
        has_few_impostors=impostor_count * TARGET_FPIR < 1,
    )
