"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

import lgei
from tests.project.test_environment import read_requirements

PACKAGE = Path(lgei.__file__).parent
ALLOWED_IMPORTS = {
    "core": "",
    "io": "core",
    "people": "core",
    "images": "core",
    "recognition": "core io images",
    "simulate": "core io people recognition",
    "evaluation": "core io people images recognition simulate",
    "training": "core io people images recognition simulate evaluation",
    "visualization": "core io people images recognition simulate evaluation",
    "workflows": "core io people images recognition simulate evaluation training visualization",
    "cli": "core workflows",
    "study": "core io people images recognition simulate evaluation visualization workflows",
}


def list_imports(source):
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{source}: a relative import hides its layer"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_layer_imports_only_from_those_above_it():
    violations = []
    for source in PACKAGE.glob("*/**/*.py"):
        layer = source.relative_to(PACKAGE).parts[0]
        allowed = {layer, *ALLOWED_IMPORTS[layer].split()}
        internal = [name for name in list_imports(source) if name.startswith("lgei.")]
        violations += [(source, name) for name in internal if name.split(".")[1] not in allowed]
    assert not violations


@pytest.mark.parametrize(
    ("importer", "imported"), [("tests", "benchmarks"), ("benchmarks", "tests")]
)
def test_tests_and_benchmarks_are_independent(importer, imported):
    sources = (PACKAGE.parent / importer).rglob("*.py")
    assert imported not in {name.partition(".")[0] for s in sources for name in list_imports(s)}


def test_a_plain_install_has_what_is_imported_outside_the_study():
    sources = set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("study/*.py"))
    imported = {name.partition(".")[0] for source in sources for name in list_imports(source)}
    declared = {canonicalize_name(requirement.name) for requirement in read_requirements()}
    provided = {
        module
        for module, libraries in packages_distributions().items()
        if declared & set(map(canonicalize_name, libraries))
    }
    # Dask is imported only when a scheduler is named, and Jupyter's libraries only in a notebook.
    optional = {"distributed", "IPython", "ipywidgets"}
    assert imported - provided - sys.stdlib_module_names == {"lgei", *optional}


def list_loaded_packages(*arguments):
    """The packages that a command has imported when it ends."""
    code = """if True:
        import atexit, sys
        from lgei.cli.app import main
        atexit.register(lambda: print(*sys.modules))
        main()
    """
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return {name.partition(".")[0] for name in process.stdout.splitlines()[-1].split()}


def test_help_imports_no_large_library():
    assert list_loaded_packages("--help") & {"typer", "numpy", "pandas", "numba"} == {"typer"}


def test_tracking_imports_no_learning_or_plotting_library(tmp_path):
    lgei.simulate_recording(tmp_path, seconds=4)
    loaded = list_loaded_packages("track", tmp_path / "capture.pcap", "-o", tmp_path / "out")
    assert loaded & {"numba", "tensorflow", "keras", "sklearn", "matplotlib"} == {"numba"}


@pytest.mark.parametrize("name", lgei.__all__)
def test_an_exported_name_resolves_and_is_documented(name):
    assert getattr(lgei, name).__name__ == name
    assert f"lgei.{name}" in (PACKAGE.parent / "docs/commands.md").read_text(encoding="utf-8")
