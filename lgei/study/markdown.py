"""Format tables, estimates and verdicts as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isnan
from pathlib import Path

import pandas as pd

from lgei.io.atomic_write import atomic_file
from lgei.study.claims import Claim


def read_result(path: Path) -> pd.DataFrame:
    """Read a table of a results directory. Only an empty cell is a missing value."""
    return pd.read_csv(path, dtype={"sequence": str}, keep_default_na=False, na_values=[""])


def format_percent(fraction: float, unit: str = "%") -> str:
    """Format `fraction` multiplied by 100, or return "" for NaN."""
    return "" if isnan(fraction) else f"{round(100 * fraction)}{unit}"


def format_estimate(mean: float, low: float, high: float, unit: str = "%") -> str:
    """Format fractions as "75% (70 to 80)", without the interval if `low` is NaN."""
    interval = "" if isnan(low) else f" ({round(100 * low)} to {round(100 * high)})"
    return format_percent(mean, unit) + interval


def format_estimates(table: pd.DataFrame) -> pd.Series:
    """Apply `format_estimate` to the columns accuracy, low and high of each row."""
    rows = table[["accuracy", "low", "high"]].to_numpy()
    return pd.Series([format_estimate(*row) for row in rows], table.index)


def pivot_estimates(table: pd.DataFrame, rows: str, columns: str = "sensor") -> pd.DataFrame:
    """Arrange the formatted estimates of `table` by `rows` and `columns`, in their first order."""
    cells = table.assign(cell=format_estimates(table))
    cells = cells.pivot(index=rows, columns=columns, values="cell")
    return cells.loc[table[rows].unique(), table[columns].unique()].fillna("")


def format_markdown_table(table: pd.DataFrame) -> str:
    """Format the columns of `table`, with Markdown's special characters escaped."""

    def format_row(cells: Iterable[object]) -> str:
        texts = (re.sub(r"([|<\[\\])", r"\\\1", str(cell)) for cell in cells)
        return f"| {' | '.join(texts)} |"

    rows: Sequence[Iterable[object]] = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(map(format_row, rows))


def compute_verdicts(claims: Sequence[Claim], directory: Path) -> pd.DataFrame:
    """Return a row of text per claim, from the measures of the results `directory`."""
    files = sorted(directory.glob("measures/*.csv"))
    measures = {row.measure: row for file in files for row in read_result(file).itertuples()}
    rows = []
    for claim in claims:
        ours, verdict = "", "not run"
        if claim.untestable:
            verdict = f"cannot be tested here: {claim.untestable}"
        elif measure := measures.get(claim.measure):
            estimate = measure.mean, measure.low, measure.high
            ours, verdict = format_estimate(*estimate, claim.unit), claim.compute_verdict(*estimate)
        rows.append((claim.section, claim.text, claim.paper, ours, claim.criterion, verdict))
    return pd.DataFrame(rows, columns=["Section", "Claim", "Paper", "Ours", "Test", "Verdict"])


def format_verdict_counts(verdicts: pd.DataFrame) -> str:
    """Count the rows of a `compute_verdicts` table, as in "14 reproduced; 2 not run"."""
    counts = Counter(verdict.partition(":")[0] for verdict in verdicts["Verdict"])
    return "; ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def format_measure_sources(claims: Sequence[Claim], directory: Path) -> str:
    """List the input and seeds of each measures file that `claims` refer to."""
    names = {claim.measure for claim in claims}
    tables = {path.stem: read_result(path) for path in sorted(directory.glob("measures/*.csv"))}
    lines = [
        f"- {topic}: {table['source'][0]}"
        for topic, table in tables.items()
        if names & set(table["measure"])
    ]
    return "\n".join(["Sources of the measures:", "", *lines])


def replace_marked_blocks(blocks: dict[str, str], pages: list[Path]) -> None:
    """Put each of `blocks` between ``<!-- NAME -->`` and ``<!-- /NAME -->`` in each of `pages`."""
    for page in pages:
        text = original = page.read_text("utf-8")
        for name, block in blocks.items():
            pattern = re.compile(f"(?<=<!-- {name} -->).*?(?=<!-- /{name} -->)", re.DOTALL)
            text = f"\n{block}\n".join(pattern.split(text))
        if text != original:
            with atomic_file(page) as staged:
                staged.write_text(text, "utf-8")
