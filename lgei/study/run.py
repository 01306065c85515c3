"""A notebook's parameters: its input, its settings, and the directory of its results."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt, PositiveInt

from lgei.core.errors import LgeiError
from lgei.core.validation import validated
from lgei.evaluation.confidence_intervals import compute_confidence_interval
from lgei.images.silhouettes import SilhouetteConfig
from lgei.io.csv_tables import write_table
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.manifest import read_manifest_trials
from lgei.study.protocol import Protocol, Trial
from lgei.study.simulated_sequences import build_simulated_trials

RESULTS_DIRECTORY = PROJECT_DIRECTORY / "results"
QUICK_SEQUENCES, QUICK_SEGMENT_S = ("N3/1", "F5"), 30.0


@validated
class Settings(Protocol, SilhouetteConfig):
    """Every setting of the paper's method (docs/method.md)."""

    def extract[Config](self, config_type: type[Config]) -> Config:
        """Return the settings that belong to `config_type`, which is one of the base classes."""
        names = [field.name for field in fields(config_type)]  # type: ignore[arg-type]
        return config_type(**{name: getattr(self, name) for name in names})


@validated
class Parameters:
    """The arguments of `Run` that are not paths."""

    profile: Literal["quick", "full"]
    casts: PositiveInt | None
    seed: NonNegativeInt


class Run:
    """The parameters that all notebooks share. Relative paths start at the project's directory.

    Parameters
    ----------
    profile : {"quick", "full"}
        Only a full run writes results.
    casts : int, optional
        The number of subject groups. The default is 1 when quick and `full_casts` when full.
    seed : int
        The seed of the first cast. The others follow consecutively.
    settings : mapping, optional
        Changes to the method, by the names of `Settings`.
    data : path, optional
        A manifest of recordings, in place of the simulator.
    motion : path, optional
        A directory of recorded motion for the simulator to replay.
    results : path, optional
        The output directory.
    scheduler : str, optional
        The address of a Dask scheduler.
    full_casts : int
        See `casts`.
    """

    def __init__(
        self,
        profile: Literal["quick", "full"] = "quick",
        casts: int | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        data: str | Path | None = None,
        motion: str | Path | None = None,
        results: str | Path | None = None,
        scheduler: str | None = None,
        *,
        full_casts: int = 5,
    ) -> None:
        parameters = Parameters(profile, casts, seed)
        if data and motion:
            raise LgeiError("motion is replayed in simulation, so it cannot be combined with data")
        self.full = profile == "full"
        self.has_default_seeds = casts is None and parameters.seed == 0
        cast_count = parameters.casts or (full_casts if self.full else 1)
        self.seeds = range(parameters.seed, parameters.seed + cast_count)
        self.settings = dict(settings or {})
        method = Settings(**self.settings)
        self.silhouette_config = method.extract(SilhouetteConfig)
        self.protocol = method.extract(Protocol)
        self.data = PROJECT_DIRECTORY / data if data else None
        self.motion = PROJECT_DIRECTORY / motion if motion else None
        self.simulated = self.data is None
        self._manifest_trials = read_manifest_trials(self.data, self.seeds) if self.data else []
        self.scheduler = scheduler
        self.results = PROJECT_DIRECTORY / results if results else self._get_default_directory()

    def __str__(self) -> str:
        return f"Profile {'full' if self.full else 'quick'}. {self.source}"

    @property
    def is_reference_run(self) -> bool:
        """Whether this is the quick run whose outputs a notebook stores and asserts on."""
        return self.has_default_seeds and not any(
            (self.full, self.settings, self.data, self.motion)
        )

    @property
    def source(self) -> str:
        """A sentence that states the input, the seeds and the changed settings."""
        count, first, last = len(self.seeds), self.seeds[0], self.seeds[-1]
        unit = "cast" if self.simulated else "repeat"
        seeds = f"{count} {unit}s (seeds {first} to {last})"
        origin = "Simulated, with recorded motion" if self.motion else "Simulated"
        origin = f"The recordings of {self.data.name}" if self.data else origin
        changes = "".join(f", {name}={value}" for name, value in self.settings.items())
        return f"{origin}: {seeds if count > 1 else f'1 {unit} (seed {first})'}{changes}."

    def trials(self, perfect_tracking: bool = False) -> list[Trial]:
        """Return Table 1's cells for each cast. A manifest has none with `perfect_tracking`."""
        if self.data:
            return [] if perfect_tracking else self._manifest_trials
        trials = build_simulated_trials(
            self.seeds,
            duration_s=None if self.full else QUICK_SEGMENT_S,
            motion_directory=self.motion,
            perfect_tracking=perfect_tracking,
        )
        return [trial for trial in trials if self.full or trial.sequence in QUICK_SEQUENCES]

    def get_trial(self, sequence: str, sensor: str) -> Trial:
        """Return the first cast's trial of a cell, or the most similar one of a manifest."""
        return max(self.trials(), key=lambda t: (t.sensor == sensor, t.sequence == sequence))

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        """Write `table` to `name`.csv in the results directory, in a full run only."""
        if self.full:
            write_table(table, self.results / f"{name}.csv", decimals=4)

    def get_figure_path(self, name: str) -> Path | None:
        """Return the path at which to save the raster figure `name`, or None in a quick run."""
        return self.results / "figures" / f"{name}.png" if self.full else None

    def get_chart_path(self, name: str) -> Path | None:
        """Return the path at which to save the vector figure `name`, or None in a quick run."""
        return self.results / "figures" / f"{name}.svg" if self.full else None

    def report_measures(
        self, topic: str, measures: Mapping[str, ArrayLike], source: str | None = None
    ) -> None:
        """Save the measures that data/claims refers to. Each holds one value per cast."""
        rows = [
            (name, *np.clip(compute_confidence_interval(values), -1, 1), source or self.source)
            for name, values in measures.items()
        ]
        columns = ["measure", "mean", "low", "high", "source"]
        self.save_table(f"measures/{topic}", pd.DataFrame(rows, columns=columns))

    def read_committed(self, name: str) -> pd.DataFrame:
        """Read the table `name` of the last full run in results/. It is empty if it is missing."""
        path = RESULTS_DIRECTORY / f"{name}.csv"
        return pd.read_csv(path) if path.exists() else pd.DataFrame()

    def _get_default_directory(self) -> Path:
        """Only the paper's method in simulation writes to the committed results."""
        if self.data or self.settings:
            source = [self.data.stem] if self.data else ["recorded"] if self.motion else []
            changes = (f"{name}={value}" for name, value in sorted(self.settings.items()))
            return PROJECT_DIRECTORY / "-".join(["results", *source, *changes])
        return RESULTS_DIRECTORY / "recorded" if self.motion else RESULTS_DIRECTORY
