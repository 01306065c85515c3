"""`make tracking`: IDF1 and track purity by kind of simulated site, for docs/tracking.md."""

from dataclasses import dataclass, replace

import pandas as pd

from lgei.core.jobs import run_all
from lgei.evaluation.tracking_metrics import compute_idf1, compute_track_purity
from lgei.io.csv_tables import write_table
from lgei.people.finding import find_people
from lgei.simulate import Mount, Scenario, View, draw_people, perform, read_scenario
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.markdown import format_markdown_table, replace_marked_blocks

MIN_PURITY = 0.95
FIRST_SEED = 20  # Seeds below 20 and from 100 were used in tests and in tuning.


@dataclass(frozen=True)
class OpenArea:
    """Subjects who cross a circular area of the courtyard."""

    subject_count: int
    mount: Mount
    duration_s: float = 60
    diameter_m: float = 6


def _read_passes(name: str, **changes: object) -> Scenario:
    scenario = read_scenario(name)
    assert scenario.passes
    return replace(scenario, passes=replace(scenario.passes, **changes))  # type: ignore[arg-type]


# Each site and its number of scenes.
SITES: dict[str, tuple[OpenArea | Scenario, int]] = {
    "Courtyard, 3 people, VLP-16 at 6 m": (OpenArea(3, Mount("VLP-16", 6, 1.1)), 20),
    "Courtyard, 5 people, VLP-16 at 12 m": (OpenArea(5, Mount("VLP-16", 12, 1.1)), 20),
    "Courtyard, 5 people, HDL-64E at 12 m": (OpenArea(5, Mount("HDL-64E", 12, 1.8)), 20),
    "Crowd of 30 in an area 10 m across, VLP-16 at 8 m": (
        OpenArea(30, Mount(distance=8), 30, 10),
        5,
    ),
    "Doorways": (read_scenario("doorway"), 10),
    "Passes in the open, 0 to 1 s apart": (_read_passes("passes", count=1, gap=(0, 1)), 10),
    "Corridor, 0.6 m from a wall": (read_scenario("corridor"), 5),
    "Screen that occludes 1.5 m": (read_scenario("screen"), 5),
    "Sensor 0.5 m below the ceiling": (read_scenario("ceiling"), 5),
    "Inverted sensor": (read_scenario("inverted"), 5),
    "HDL-32E pitched by 35 degrees": (read_scenario("pitched"), 5),
    "Rain on 1% of the firings": (read_scenario("rain"), 5),
    "Half-reflecting wall": (read_scenario("glass"), 5),
    "Carts and roll cages": (read_scenario("carts"), 5),
    "A child and a seated person": (read_scenario("family"), 5),
    "Mid-360 in a room": (read_scenario("mid360"), 5),
    "Avia": (read_scenario("avia"), 5),
}


def score_scene(job: tuple[str, int]) -> dict[str, object]:
    """Track one scene, given as a key of `SITES` and a seed, and return its row of scores."""
    name, seed = job
    site, _ = SITES[name]
    if isinstance(site, OpenArea):
        subjects = draw_people(site.subject_count, seed)
        view = View(perform(subjects, site.duration_s, seed, site.diameter_m), site.mount)
    else:
        view = View(site.simulate_scene(seed), site.mounts[0])
    tracks, truth = find_people(view.recording()).tracks, view.truth()
    return {
        "site": name,
        "seed": seed,
        "visits": truth.groupby(["person", "visit"]).ngroups,
        "tracks": len(tracks),
        "pure_tracks": (compute_track_purity(tracks, truth) >= MIN_PURITY).sum(),
        "idf1": compute_idf1(tracks, truth),
    }


def format_site_table(scores: pd.DataFrame) -> str:
    """Summarise rows of `score_scene` as a Markdown table with one row per site."""
    sites = scores.groupby("site", sort=False)
    totals = sites[["visits", "tracks", "pure_tracks"]].sum()
    table = {
        "Scenes": sites.size(),
        "Mean IDF1": sites["idf1"].mean().map("{:.3f}".format),
        "Worst scene": sites["idf1"].min().map("{:.3f}".format),
        "Visits": totals["visits"],
        "Tracks": totals["tracks"],
        "Pure tracks": (totals["pure_tracks"] / totals["tracks"]).map("{:.1%}".format),
    }
    return format_markdown_table(pd.DataFrame(table).reset_index(names="Site"))


def main() -> None:
    """Score every site, and write results/tracking_sites.csv and the table of docs/tracking.md."""
    jobs = [(name, FIRST_SEED + i) for name, (_, count) in SITES.items() for i in range(count)]
    scores = pd.DataFrame(run_all(score_scene, jobs, description="Tracking"))
    write_table(scores, PROJECT_DIRECTORY / "results/tracking_sites.csv", decimals=4)
    table = format_site_table(scores)
    replace_marked_blocks({"tracking-sites": table}, [PROJECT_DIRECTORY / "docs/tracking.md"])
    print(table)


if __name__ == "__main__":
    main()
