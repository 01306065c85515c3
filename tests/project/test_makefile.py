"""The Makefile, with a stub interpreter that prints its arguments."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_make(project_directory, environment_directory, *arguments, **variables):
    project_directory.mkdir(exist_ok=True)
    for name in "Makefile", "pyproject.toml", "constraints.txt", ".python-version":
        shutil.copy(ROOT / name, project_directory)
    interpreter = environment_directory / "bin/python"
    interpreter.parent.mkdir(parents=True)
    interpreter.write_text('#!/bin/sh\nprintf "<%s>" "$@"\n')
    interpreter.chmod(0o700)
    return subprocess.run(
        ["make", *arguments],
        cwd=project_directory,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("uses_conda", [False, True])
def test_paths_may_contain_spaces(tmp_path, uses_conda):
    project = tmp_path / "my study"
    environment = tmp_path / "my envs/lgei" if uses_conda else project / ".venv"
    variables = {"CONDA_PREFIX": str(environment)} if uses_conda else {}
    process = run_make(project, environment, "table1", "RESULTS=my results", **variables)
    assert (process.returncode, process.stderr) == (0, "")
    assert "<pip><install>" in process.stdout
    assert "<-p><results=my results>" in process.stdout
    assert (environment / ".lgei-study").exists()


def test_a_misspelt_variable_is_an_error(tmp_path):
    process = run_make(tmp_path, tmp_path / ".venv", "table1", "CAST=2")
    assert process.returncode
    assert "CAST is unknown" in process.stderr


def test_git_ignores_the_outputs_of_the_quick_start():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    directories = re.findall(r"^lgei (?:.* -o|enroll) (\w+)", readme, re.MULTILINE)
    assert directories
    patterns = (ROOT / ".gitignore").read_text().splitlines()
    assert [name for name in directories if f"/{name}/" not in patterns] == []
