"""Render the replication article from the tables of a results directory."""

import re
from pathlib import Path

import jinja2
import pandas as pd

from lgei.study.claims import VERDICT_RULE, read_claims
from lgei.study.markdown import (
    compute_verdicts,
    format_estimates,
    format_markdown_table,
    format_measure_sources,
    format_percent,
    format_verdict_counts,
    pivot_estimates,
    read_result,
)


def render_article(directory: Path, **sections: str) -> str:
    """Fill templates/article.md with the tables of `directory`.

    A passage whose table is missing is omitted, and so is the discussion of a topic whose claims
    are all reproduced.

    Parameters
    ----------
    directory : Path
        Holds at least table1.csv and table1_casts.csv.
    **sections : str
        Markdown for the template's variables `table1` and `real_section`.

    Returns
    -------
    str
    """
    claims = read_claims()
    verdicts = compute_verdicts(claims, directory)
    disagreements: dict[str, list[str]] = {}
    for claim, verdict in zip(claims, verdicts["Verdict"], strict=True):
        if verdict == "not reproduced":
            disagreements.setdefault(claim.topic, []).append(claim.text)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lgei.study"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "percent": format_percent,
        "estimate": _format_selected_estimate,
        "grid": _format_grid,
        "markdown": format_markdown_table,
    }
    text = environment.get_template("article.md").render(
        tables={path.stem: read_result(path) for path in directory.glob("*.csv")},
        figures={path.stem: path.name for path in sorted(directory.glob("figures/*"))},
        sources=format_measure_sources(claims, directory),
        verdicts=verdicts,
        verdict_counts=format_verdict_counts(verdicts),
        verdict_rule=VERDICT_RULE,
        disagreements=disagreements,
        **sections,
    )
    return re.sub(r"\n{3,}", "\n\n", text)


def _format_selected_estimate(table: pd.DataFrame, **values: object) -> str:
    """Format the estimate of the one row of `table` whose columns have `values`."""
    is_selected = (table[list(values)] == pd.Series(values)).all(axis="columns")
    (text,) = format_estimates(table[is_selected])
    return str(text)


def _format_grid(
    table: pd.DataFrame, rows: str, columns: str = "sensor", value: str = "accuracy"
) -> str:
    """Format the estimates in the column `value` as a Markdown table of `rows` by `columns`."""
    grid = pivot_estimates(table.rename(columns={value: "accuracy"}), rows, columns)
    return format_markdown_table(grid.reset_index())
