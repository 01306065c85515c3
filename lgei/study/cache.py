"""A disk cache for slow functions, invalidated when their arguments or their code change."""

import ast
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from importlib.metadata import version
from pathlib import Path

import joblib
from filelock import FileLock

from lgei.io.atomic_write import atomic_file

PROJECT_DIRECTORY = Path(__file__).parents[2]
NUMERICAL_LIBRARIES = ("numpy", "numba", "scipy", "pandas")


def cached[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Cache a module-level `function` under LGEI_CACHE, or else the project's .cache.

    There is one file per set of arguments, readable only by its owner. It starts with the digest
    of the code that wrote it, so new code overwrites old results and edits do not grow the cache.
    """
    package = sys.modules[function.__module__.partition(".")[0]]
    # Computed at import, because a later edit on disk is not the code that this process runs.
    code_digest = compute_code_digest(function.__module__, Path(package.__path__[0]).parent)

    @wraps(function)
    def load_or_compute(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        directory = _create_directory(f"{function.__module__}.{function.__name__}")
        path = directory / str(joblib.hash(_to_plain_data((args, kwargs))))
        with FileLock(path.with_suffix(".lock"), mode=0o600):
            if path.exists():
                with path.open("rb") as file:
                    if file.read(len(code_digest)) == code_digest:
                        return pickle.load(file)
            result = function(*args, **kwargs)
            with atomic_file(path, private=True) as staged, staged.open("wb") as file:
                file.write(code_digest)
                pickle.dump(result, file, protocol=5)
        return result

    return load_or_compute


def _create_directory(name: str) -> Path:
    """Create the cache directory `name`. It and its parent are accessible only to their owner."""
    root = Path(os.environ.get("LGEI_CACHE") or PROJECT_DIRECTORY / ".cache") / "study"
    root.mkdir(0o700, parents=True, exist_ok=True)
    root.chmod(0o700)  # `mkdir` leaves the mode of an existing directory unchanged.
    (root / name).mkdir(0o700, exist_ok=True)
    return root / name


def _to_plain_data(value: object) -> object:
    """Replace dataclasses by their arguments. A pickle would also hold their cached properties."""
    if is_dataclass(value):
        arguments = (getattr(value, field.name) for field in fields(value) if field.init)
        value = type(value).__name__, *arguments
    elif isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return [*map(_to_plain_data, value)]
    # A hash of each array or object, since a joint pickle would depend on which ones are shared.
    return repr(value) if isinstance(value, int | float | str | None) else joblib.hash(value)


def compute_code_digest(module: str, root: Path) -> bytes:
    """Hash `module`, all that it imports from its package under `root`, and adjacent data files.

    Comments, docstrings and formatting do not affect the digest.
    """
    code_by_source: dict[Path, str] = {}
    pending = [module]
    while pending:
        stem = root.joinpath(*pending.pop().split("."))
        for source in {stem.with_suffix(".py"), stem / "__init__.py"} - code_by_source.keys():
            if source.is_file():
                code_by_source[source], imports = _parse_source(source.read_bytes())
                pending += [name for name in imports if name.split(".")[0] == module.split(".")[0]]
    # A module's data are the files beside it, and in each adjacent directory that its code names.
    data_files = {
        file
        for source, code in code_by_source.items()
        for file in [*source.parent.glob("*"), *source.parent.glob("[!_]*/*")]
        if file.is_file() and file.suffix != ".py" and not file.name.startswith(".")
        if file.parent == source.parent or re.search(f"['/]{file.parent.name}['/]", code)
    }
    code = [code_by_source[source] for source in sorted(code_by_source)]
    digest = hashlib.sha256(repr([sys.version, *map(version, NUMERICAL_LIBRARIES), *code]).encode())
    for file in sorted(data_files):
        digest.update(file.read_bytes())
    return digest.digest()


@cache
def _parse_source(source: bytes) -> tuple[str, list[str]]:
    """Return the syntax tree of `source` without docstrings, and the names that it imports."""
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                statement
                for statement in node.body
                if not (
                    isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                )
            ]
    return ast.dump(tree), imports
