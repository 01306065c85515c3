"""Run the study's notebooks with papermill: `python -m lgei.study.run_notebooks --help`."""

import logging
import signal
import sys
import time
from contextlib import suppress
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import nbformat
import papermill
import typer
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from lgei.core.errors import FileError, LgeiError
from lgei.io.atomic_write import atomic_file
from lgei.study.cache import PROJECT_DIRECTORY
from lgei.study.results_report import format_table1, write_summary
from lgei.study.run import Run

NOTEBOOK_DIRECTORY = PROJECT_DIRECTORY / "notebooks"
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
QUIET_KERNEL_ARGUMENTS = [  # Without these the kernel logs its own shutdown.
    "--IPKernelApp.log_level=CRITICAL",
    "--IPKernelApp.exec_lines=__import__('logging').getLogger('asyncio').setLevel('CRITICAL')",
]
TEXT_PARAMETERS = ("data", "motion", "results", "scheduler")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def run_notebooks(notebooks: list[Path], parameters: dict[str, Any]) -> Run:
    """Validate `parameters`, execute `notebooks` into the results directory, and summarise it."""
    parameters = {"profile": "full"} | parameters
    for notebook in notebooks:
        # papermill only warns, and would run with the default in place of a misspelt name.
        declared = papermill.inspect_notebook(_escape_path(notebook))
        for name in parameters.keys() - declared:
            raise FileError(notebook, f"has no parameter {name!r}; it has {', '.join(declared)}")
    run = Run(**{name: parameters[name] for name in parameters.keys() & signature(Run).parameters})
    run.trials()  # Fails on an invalid scenario or motion directory.
    for notebook in notebooks:
        _execute_notebook(notebook, run.results / "notebooks" / notebook.name, parameters)
    if run.full:
        write_summary(run)
    return run


def refresh_outputs(notebook: Path) -> None:
    """Replace the stored outputs of `notebook` by a quick run's, without volatile metadata."""
    executed = PROJECT_DIRECTORY / ".cache" / notebook.name
    _execute_notebook(notebook, executed, {})
    document = nbformat.read(executed, 4)
    document.metadata = {"kernelspec": document.metadata.kernelspec}
    document.metadata["language_info"] = {"name": "python"}
    for cell in document.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    remove_widget_views(document)
    with atomic_file(notebook) as staged:
        nbformat.write(nbformat.from_dict(document), staged)


def remove_widget_views(document: dict[str, Any]) -> None:
    """Keep only the static outputs of widgets. Without its kernel, a view hides them."""
    for cell in document["cells"]:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_MIME_TYPE, None)


def parse_assignments(texts: list[str]) -> dict[str, Any]:
    """Parse NAME=VALUE `texts`. A value is a boolean, a decimal number, or otherwise text."""
    values = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not value:
            raise LgeiError(f"{text!r} is not of the form name=value")
        values[name] = value if name in TEXT_PARAMETERS else _parse_value(value)
    return values


def _parse_value(text: str) -> object:
    for number_type in int, float:
        with suppress(ValueError):
            return number_type(text)
    return BOOLEANS.get(text.lower(), text)


def _escape_path(path: Path) -> str:
    """Escape the braces of `path`, which papermill treats as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _execute_notebook(notebook: Path, output: Path, parameters: dict[str, Any]) -> None:
    print(f"{notebook.name} ...", flush=True)
    start = time.monotonic()
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        papermill.execute_notebook(
            _escape_path(notebook),
            _escape_path(output),
            parameters,
            kernel_name="python3",
            cwd=notebook.parent,
            config=Config({"KernelManager": {"transport_encryption": "auto"}}),
            extra_arguments=QUIET_KERNEL_ARGUMENTS,
            progress_bar=False,
            request_save_on_cell_execute=False,
        )
    except papermill.PapermillExecutionError as error:
        reason = f"cell {error.exec_count} failed: {error.ename}: {error.evalue}"
        raise FileError(output, reason) from error
    except DeadKernelError as error:
        reason = "its kernel was killed; if memory ran out, run it again with LGEI_JOBS=1"
        raise FileError(notebook, reason) from error
    print(f"{notebook.name} took {time.monotonic() - start:.0f} s", flush=True)


def main(
    numbers: Annotated[list[str], typer.Argument(help="Which notebooks, such as 03 04.")],
    parameter: Annotated[list[str] | None, typer.Option("-p", help="A parameter: casts=2.")] = None,
    settings: Annotated[str, typer.Option("--set", help="'window_s=4 kernel_height=7'")] = "",
    in_place: Annotated[bool, typer.Option("--refresh", help="Update stored outputs.")] = False,
) -> None:
    """Run notebooks with the full profile, and print Table 1 if notebook 04 is among them."""
    available = {path.name.partition("_")[0]: path for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")}
    for number in set(numbers) - available.keys():
        raise LgeiError(f"there is no notebook {number}; there are {', '.join(sorted(available))}")
    notebooks = [available[number] for number in numbers]
    if in_place:
        for notebook in notebooks:
            refresh_outputs(notebook)
        return
    parameters = parse_assignments(parameter or [])
    parameters["settings"] = parse_assignments(settings.replace(",", " ").split())
    run = run_notebooks(notebooks, parameters)
    if run.full and "04" in numbers:
        print(f"\n{format_table1(run.results)}")
    print(f"\nResults are in {run.results}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the kernel is stopped too.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # It prints an interrupted cell.
    try:
        typer.run(main)
    except (LgeiError, OSError) as error:
        sys.exit(f"error: {error}")
