"""The tables of notebook 08, arranged for the notebook, results/README.md and the manual."""

from pathlib import Path

import pandas as pd

from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.claims import Claim, read_claims
from lgei.study.markdown import (
    compute_verdicts,
    format_markdown_table,
    format_percent,
    format_verdict_counts,
    pivot_estimates,
    read_result,
    replace_marked_blocks,
)
from lgei.study.run import RESULTS_DIRECTORY, Run

GROUPS_CAPTION = (
    "Real: LReID's test subjects, enrolled on three Livox lidars and probed for 3 s on a fourth, "
    "during the same walk. Rank-1 accuracy, with 95% intervals over subjects."
)
PROTOCOL_CAPTION = (
    "Real: LReID's published test protocol, with 100 probes and 294 gallery clips. Brackets hold "
    "95% bootstrap intervals over subjects."
)
ACTIVITIES_CAPTION = (
    "Real bodies, simulated beams: the recall of the paper's ADM and AXOR networks on UTD-MHAD, "
    "trained on the other subjects, in the paper's near setting."
)
EVENTS_CAPTION = (
    "Real bodies, simulated beams: the clips of UTD-MHAD in which `lgei activities` detects an "
    "event, on subjects not used to tune it. Near is 6 m (10 m for the HDL-64E); far is 10 m."
)


def read_real_claims() -> list[Claim]:
    """Read the claims that notebook 08 tests."""
    return read_claims(PROJECT_DIRECTORY / "data" / "claims" / "real")


def select_real_directory(run: Run, name: str) -> Path:
    """Return the results directory of `run` if it has the table `name`, or else results/."""
    return run.results if (run.results / f"{name}.csv").exists() else RESULTS_DIRECTORY


def read_real_table(run: Run, name: str) -> pd.DataFrame:
    """Read the table `name` that `run` saved, or else the committed one."""
    return read_result(select_real_directory(run, name) / f"{name}.csv")


def arrange_protocol_table(protocol: pd.DataFrame) -> pd.DataFrame:
    """Arrange real_protocol.csv with a row per method and a column per metric."""
    table = pivot_estimates(protocol.rename(columns={"value": "accuracy"}), "method", "metric")
    return table.rename_axis(columns=None)


def arrange_event_table(events: pd.DataFrame) -> pd.DataFrame:
    """Arrange real_events.csv with a row per action and a column per mount, as "9 of 12"."""
    events = events[(events["setting"] == "near") | (events["sensor"] != "HDL-64E")]
    cells = events.assign(
        mount=events["sensor"] + ", " + events["setting"],
        cell=events["count"].astype(str) + " of " + events["clips"].astype(str),
    )
    table = cells.pivot_table("cell", "outcome", "mount", "first", sort=False)
    return table.rename_axis(columns=None)


def format_real_blocks(directory: Path) -> dict[str, str]:
    """Format the tables of a results `directory` as Markdown, by the name of their page marker.

    Returns
    -------
    dict of str
        "real-groups" and "real-protocol" if LReID was scored; "real-activities" and "real-events"
        if UTD-MHAD was; and with either, "claim-counts".
    """
    tables = {}
    if (directory / "real_protocol.csv").exists():
        groups = read_result(directory / "real_groups.csv").query("size in (3, 4, 5, 20, 100)")
        table = pivot_estimates(groups, "size", "method")[["ours", "committee", "height alone"]]
        table["chance"] = [format_percent(1 / size) for size in table.index]
        tables["real-groups"] = GROUPS_CAPTION, table.rename_axis(index="people")
        protocol = arrange_protocol_table(read_result(directory / "real_protocol.csv"))
        tables["real-protocol"] = PROTOCOL_CAPTION, protocol
    if (directory / "real_events.csv").exists():
        activities = read_result(directory / "real_activities.csv").query("setting == 'near'")
        table = pivot_estimates(activities, "label").rename_axis(index="class")
        tables["real-activities"] = ACTIVITIES_CAPTION, table
        events = arrange_event_table(read_result(directory / "real_events.csv"))
        tables["real-events"] = EVENTS_CAPTION, events
    blocks = {
        name: f"{caption}\n\n{format_markdown_table(table.reset_index())}"
        for name, (caption, table) in tables.items()
    }
    if blocks:
        simulated, real = (
            format_verdict_counts(compute_verdicts(claims, directory))
            for claims in (read_claims(), read_real_claims())
        )
        blocks["claim-counts"] = (
            f"The paper's claims, in simulation: {simulated}. On real people: {real}."
        )
    return blocks


def format_real_section(directory: Path) -> list[str]:
    """Return the paragraphs of the section "Real people", or none if notebook 08 was not run."""
    blocks = format_real_blocks(directory)
    if not blocks:
        return []
    return [
        "## Real people",
        "Notebook 08 gives the methods, and says what these figures can and cannot show.",
        blocks.pop("claim-counts"),
        format_markdown_table(compute_verdicts(read_real_claims(), directory)),
        *blocks.values(),
    ]


def update_marked_pages(directory: Path, pages: list[Path]) -> None:
    """Replace the text between ``<!-- NAME -->`` and ``<!-- /NAME -->`` in each of `pages`.

    The names and the new text are those of `format_real_blocks` for the results `directory`.
    """
    replace_marked_blocks(format_real_blocks(directory), pages)
