"""Show the committed full results in a notebook, whichever profile it runs."""

from IPython.display import Markdown

from lgei.study.claims import read_claims
from lgei.study.markdown import (
    compute_verdicts,
    format_markdown_table,
    format_verdict_counts,
    pivot_estimates,
    read_result,
)
from lgei.study.run import RESULTS_DIRECTORY

_NOT_RUN = "There is no committed full run yet."


def show_committed_estimates(
    name: str, rows: str, columns: str = "sensor", value: str = "accuracy"
) -> Markdown:
    """Show the column `value` of results/`name`.csv with its intervals, by `rows` and `columns`."""
    if not (path := RESULTS_DIRECTORY / f"{name}.csv").exists():
        return Markdown(_NOT_RUN)
    table = pivot_estimates(read_result(path).rename(columns={value: "accuracy"}), rows, columns)
    caption = f"From `results/{name}.csv`: simulated, with 95% intervals over casts."
    return Markdown(f"{format_markdown_table(table.reset_index())}\n\n{caption}")


def show_committed_verdicts(*topics: str) -> Markdown:
    """Show the verdict on each claim whose measure is in results/measures/`topic`.csv."""
    paths = [RESULTS_DIRECTORY / "measures" / f"{topic}.csv" for topic in topics]
    names = {name for path in paths if path.exists() for name in read_result(path)["measure"]}
    if not names:
        return Markdown(_NOT_RUN)
    verdicts = compute_verdicts([c for c in read_claims() if c.measure in names], RESULTS_DIRECTORY)
    caption = f"Claims in the committed full run, simulated: {format_verdict_counts(verdicts)}."
    return Markdown(f"{caption}\n\n{format_markdown_table(verdicts)}")
