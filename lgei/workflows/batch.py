"""Run one workflow on many recordings: a directory for each, and one summary table."""

import hashlib
import json
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from lgei.core.cluster_pool import compute_package_hash
from lgei.core.errors import FileError, LgeiError, LgeiWarning
from lgei.core.jobs import run_all
from lgei.io.atomic_write import STAGING_PREFIX, atomic_file, create_private_directory
from lgei.io.csv_tables import write_table
from lgei.io.file_lock import hold_lock
from lgei.workflows.outputs import MANIFEST_FILE, has_header, stage_outputs

type SummaryRow = dict[str, Any]

_DIRECTORY_INDEX_FILE = ".folders.json"
_LOCK_FILE = ".batch.lock"
_SUMMARY_FILE = "summary.csv"
_PATH_OPTIONS = ("gallery", "calibration", "weights")  # Callers may give them as strings.
_LEADING_COLUMNS = ["recording", "folder", "status"]


@dataclass(frozen=True)
class _Job:
    """One recording. Paths are absolute, because workers have other working directories."""

    recording: Path
    directory: Path
    fingerprint: str


@dataclass(frozen=True)
class _JobManifest:
    """The content of a job's directory. It is written last, and so marks the job as complete."""

    fingerprint: str
    file_sizes: dict[str, int]
    row: SummaryRow


def run_batch(
    workflow: Callable[..., Any],
    recordings: Iterable[str | PathLike[str]],
    output: str | PathLike[str],
    *,
    options: Mapping[str, Any],
    summarise: Callable[[Any], SummaryRow],
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run `workflow` on each recording, and write summary.csv.

    A recording is skipped if its directory is complete, and neither the recording, the options,
    the files that they name, nor lgei has changed.

    Parameters
    ----------
    workflow : callable
        Called as ``workflow(recording=, output=, **options)``.
    recordings : iterable of path
        A failure in one does not stop the others.
    output : path
        Gets a subdirectory for each recording. Only one batch at a time may use it.
    options : mapping
        Keyword arguments of `workflow`.
    summarise : callable
        Maps the workflow's result to columns of the summary.
    scheduler : str, optional
        The address of a Dask scheduler.

    Returns
    -------
    DataFrame
        recording, folder, status (done, unchanged or failed), the columns from `summarise`, and
        message.
    """
    output = Path(output).resolve()
    summary_path = output / _SUMMARY_FILE
    if summary_path.exists() and not has_header(summary_path, ",".join(_LEADING_COLUMNS).encode()):
        raise FileError(summary_path, "is not a batch's summary; move it, or use another directory")
    given_paths = {Path(os.path.realpath(path)): os.fspath(path) for path in recordings}
    options = {
        name: Path(value).resolve()
        if isinstance(value, Path) or (value and name in _PATH_OPTIONS)
        else value
        for name, value in options.items()
    }
    option_files = _stat_files(value for value in options.values() if isinstance(value, Path))
    shared_inputs = workflow.__name__, sorted(options.items()), option_files, compute_package_hash()

    with lock_output_directory(output):
        jobs = [
            _Job(recording, directory, _compute_digest(shared_inputs, _stat_files([recording])))
            for recording, directory in assign_directories(given_paths, output).items()
        ]
        rows = {job: row for job in jobs if (row := _read_completed_row(job))}
        pending_jobs = [job for job in jobs if job not in rows]
        rows |= _run_jobs(partial(workflow, **options), summarise, pending_jobs, scheduler)
        summary = pd.DataFrame(
            [{"recording": given_paths[job.recording], **rows[job]} for job in jobs]
        )
        workflow_columns = summary.columns.difference([*_LEADING_COLUMNS, "message"], sort=False)
        summary = summary.reindex(columns=[*_LEADING_COLUMNS, *workflow_columns, "message"])
        summary = summary.convert_dtypes()
        with atomic_file(summary_path, private=True) as staged_path:
            write_table(summary, staged_path)
    return summary


@contextmanager
def lock_output_directory(output: Path) -> Iterator[None]:
    """Create `output`, and hold it for one batch. Raise `FileError` if another batch holds it."""
    create_private_directory(output)
    with hold_lock(output / _LOCK_FILE, timeout_s=0):
        yield


def assign_directories(given_paths: dict[Path, str], output: Path) -> dict[Path, Path]:
    """Give each recording a subdirectory that neither another recording nor the user has used.

    The assignment is stored, so a rerun finds the same directories in any order of recordings.

    Parameters
    ----------
    given_paths : dict
        Maps each recording's real path to the path as given, which names the directory.
    output : Path
        The batch's directory, resolved.

    Returns
    -------
    dict
        Maps each real path to its directory.
    """
    index_path = output / _DIRECTORY_INDEX_FILE
    try:
        index = dict(json.loads(index_path.read_bytes())) if index_path.exists() else {}
    except ValueError, TypeError:
        raise FileError(index_path, "is corrupt; delete it, or use another directory") from None
    existing_names = [entry.name for entry in output.glob("*")]
    used_names = {name.casefold() for name in (*index.values(), *existing_names, _SUMMARY_FILE)}
    absolute_paths = {
        recording: Path(os.path.normpath(Path(path).absolute()))
        for recording, path in given_paths.items()
    }
    stem_counts = Counter(_get_stem(path).casefold() for path in absolute_paths.values())
    directories = {}
    for recording, path in absolute_paths.items():
        try:
            key = os.path.relpath(recording, output)
        except ValueError:  # They are on different Windows drives.
            key = str(recording)
        if key not in index:
            stem = _get_stem(path)
            stem = stem if stem_counts[stem.casefold()] == 1 else f"{path.parent.name}-{stem}"
            candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
            index[key] = next(name for name in candidates if name.casefold() not in used_names)
            used_names.add(index[key].casefold())
        directories[recording] = output / index[key]
    with atomic_file(index_path, private=True) as staged_path:
        staged_path.write_text(json.dumps(index, indent=1))
    return directories


def _run_jobs(
    workflow: Callable[..., Any],
    summarise: Callable[[Any], SummaryRow],
    jobs: list[_Job],
    scheduler: str | None,
) -> dict[_Job, SummaryRow]:
    try:
        rows = run_all(
            partial(_run_job, workflow, summarise),
            jobs,
            description="Recordings",
            scheduler=scheduler,
            on_crash=partial(
                _build_failure_row,
                reason="its process was killed twice; it may have run out of memory",
            ),
        )
    finally:  # On Ctrl-C the workers are killed without cleanup.
        for job in jobs:
            _delete_staging_directories(job.directory)
    return {
        job: _build_failure_row(job, "the workers do not share this file system")
        if row["status"] == "done" and not _read_completed_row(job)
        else row
        for job, row in zip(jobs, rows, strict=True)
    }


def _run_job(
    workflow: Callable[..., Any], summarise: Callable[[Any], SummaryRow], job: _Job
) -> SummaryRow:
    try:
        _delete_staging_directories(job.directory)
        with (
            warnings.catch_warnings(record=True, action="always", category=LgeiWarning) as caught,
            stage_outputs(job.directory, job.recording) as staging_directory,
        ):
            row = summarise(workflow(recording=job.recording, output=staging_directory))
            file_sizes = _get_file_sizes(staging_directory or job.directory)
            if (job.directory / MANIFEST_FILE).exists():  # Invalid while the files are replaced.
                (job.directory / MANIFEST_FILE).write_bytes(b"")
        messages = [str(entry.message) for entry in caught or () if entry.category is LgeiWarning]
        message = "; ".join(filter(None, [*messages, row.get("message")]))
        row = {"folder": job.directory.name, "status": "done", **row, "message": message}
        manifest = _JobManifest(job.fingerprint, file_sizes, row)
        with atomic_file(job.directory / MANIFEST_FILE, private=True) as staged_path:
            staged_path.write_text(json.dumps(asdict(manifest)))
    except LgeiError as error:
        return {"folder": "", "status": "failed", "message": str(error)}
    except Exception as error:  # The other recordings must finish, whatever this one raises.
        return _build_failure_row(job, f"{type(error).__name__}: {error}")
    return row


def _read_completed_row(job: _Job) -> SummaryRow | None:
    try:
        manifest = _JobManifest(**json.loads((job.directory / MANIFEST_FILE).read_bytes()))
    except OSError, ValueError, TypeError:
        return None
    is_complete = manifest.file_sizes.items() <= _get_file_sizes(job.directory).items()
    is_current = manifest.fingerprint == job.fingerprint
    return manifest.row | {"status": "unchanged"} if is_current and is_complete else None


def _build_failure_row(job: _Job, reason: str) -> SummaryRow:
    return {"folder": "", "status": "failed", "message": f"{job.recording}: {reason}"}


def _get_stem(recording: Path) -> str:
    if recording.name == "tracks.laz":
        recording = recording.parent
    name = recording.name if recording.is_dir() else Path(recording.name.removesuffix(".gz")).stem
    return name.lstrip(".") or "recording"


def _stat_files(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """List the name, size and mtime of each file under `paths`. Captures are too large to hash."""
    entries = []
    for root in paths:
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            with suppress(OSError):  # The workflow reports an unreadable file.
                if path.is_file():
                    status = path.stat()
                    entries.append((path.name, status.st_size, status.st_mtime_ns))
    return entries


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _get_file_sizes(directory: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in directory.glob("[!.]*") if path.is_file()}


def _delete_staging_directories(directory: Path) -> None:
    for staging_directory in directory.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(staging_directory, ignore_errors=True)
