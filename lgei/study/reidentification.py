"""`make reidentification`: measure `lgei reidentify`, and the report's gait measurements."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from lgei.core.jobs import run_all
from lgei.core.track import Track
from lgei.evaluation.confidence_intervals import compute_confidence_interval
from lgei.evaluation.reidentification_metrics import compute_pairwise_scores, match_passes
from lgei.io.csv_tables import write_table
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.gait.subject_clustering import assign_subjects, embed_recording
from lgei.simulate import Passes, View, draw_people, simulate_passes
from lgei.study.cached_observation import load_observation
from lgei.study.real_data import LREID_PATHS, find_public_data, unpack_lreid
from lgei.study.run import RESULTS_DIRECTORY
from lgei.visualization.reports.track_summary import build_track_summary
from lgei.workflows.datasets import open_dataset

# Test seeds by number of people. The thresholds were chosen on seeds from 900.
TEST_SEEDS = {12: range(5), 50: range(10, 13)}
PASSES = Passes(route=((0, -1.9), (0, 1.9)), count=4)  # 3.8 m: 3 to 4 s at most speeds.
MEASURES = ["height_m", "speed_m_s", "steps_per_min", "stride_m"]


def simulate_reidentification(subject_count: int, seed: int) -> pd.DataFrame:
    """Return `match_passes` for one scene, with each pass's subject and measured_* columns."""
    scene = simulate_passes(draw_people(subject_count, seed), seed, PASSES)
    observation = load_observation(View(scene))
    tracks = observation.tracks
    model = load_identity_model()
    subjects = assign_subjects({"": embed_recording(tracks, model)}, model)
    measured = pd.DataFrame([asdict(build_track_summary(track)) for track in tracks])
    results = subjects[["track", "subject"]].join(measured[MEASURES].add_prefix("measured_"))
    passes = match_passes(scene, observation.truth, tracks).merge(results, how="left")
    passes["subject"] = passes["subject"].fillna(-1 - passes.index.to_series())
    return passes.assign(people=subject_count, seed=seed)


def score_simulated_passes(passes: pd.DataFrame) -> list[dict[str, object]]:
    """Return pairwise precision and recall by number of people, with 95% intervals over seeds."""
    rows = []
    for subject_count, scenes in passes.groupby("people"):
        scores = [compute_pairwise_scores(s.person, s.subject) for _, s in scenes.groupby("seed")]
        data = f"Simulated: {subject_count} people, {PASSES.count} passes each, {len(scores)} seeds"
        for metric, values in zip(("precision", "recall"), np.transpose(scores), strict=True):
            value, low, high = np.clip(compute_confidence_interval(values), 0, 1)
            rows.append({"data": data, "metric": metric, "value": value, "low": low, "high": high})
    return rows


def score_clips(tracks: Sequence[Track], true_subjects: Sequence[str]) -> tuple[float, float]:
    """Return pairwise precision and recall, with each of `tracks` as a recording of its own."""
    model = load_identity_model()
    clips = {str(index): embed_recording([track], model) for index, track in enumerate(tracks)}
    return compute_pairwise_scores(true_subjects, assign_subjects(clips, model)["subject"])


def score_lreid(path: Path) -> list[dict[str, object]]:
    """Return pairwise precision and recall on all the clips of LReID's test split."""
    with unpack_lreid(path) as directory:
        dataset = open_dataset(directory)
        sequences = [*dataset.select_sequences("gallery"), *dataset.select_sequences("probe")]
        pairs = zip(dataset.load_tracks(sequences), sequences, strict=True)
    tracks, subjects = zip(*((track, each.subject) for track, each in pairs if track), strict=True)
    data = f"Real: LReID's test split, {len(set(subjects))} people, {len(tracks)} clips"
    scores = zip(("precision", "recall"), score_clips(tracks, subjects), strict=True)
    return [{"data": data, "metric": metric, "value": value} for metric, value in scores]


def summarize_measurement_errors(passes: pd.DataFrame) -> pd.DataFrame:
    """Return the bias and RMSE of each measure for one pass, and how often it could be taken."""
    errors = pd.DataFrame({name: passes[f"measured_{name}"] - passes[name] for name in MEASURES})
    columns = {
        "true_mean": passes[MEASURES].mean(),
        "bias": errors.mean(),
        "rmse": np.sqrt((errors**2).mean()),
        "measured_fraction": errors.notna().mean(),
    }
    table = pd.DataFrame(columns).reset_index(names="measure")
    return table.assign(data=f"Simulated: {len(passes)} passes")


def main() -> None:
    """Write reidentification.csv and gait_measurements.csv to the results directory."""
    jobs = [(subject_count, seed) for subject_count, seeds in TEST_SEEDS.items() for seed in seeds]
    scenes = run_all(lambda job: simulate_reidentification(*job), jobs, description="Scenes")
    passes = pd.concat(scenes, ignore_index=True)
    rows = score_simulated_passes(passes)
    if path := find_public_data(LREID_PATHS):
        rows += score_lreid(path)
    else:
        print("LReID is not under LGEI_DATA, so it is not scored; see docs/evaluation.md.")
    tables = {
        "reidentification": pd.DataFrame(rows),
        "gait_measurements": summarize_measurement_errors(passes),
    }
    for name, table in tables.items():
        write_table(table, RESULTS_DIRECTORY / f"{name}.csv")
        print(table.to_string(index=False, float_format="%.3f"), end="\n\n")


if __name__ == "__main__":
    main()
