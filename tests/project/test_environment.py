"""pyproject.toml names the libraries, and the other lists must agree with it."""

import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
CONDA_NAMES = {
    "laspy": ["laspy[lazrs]"],
    "matplotlib": ["matplotlib-base"],
    "opencv-python-headless": ["py-opencv"],
}


def read_requirements(*extras):
    optional = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    return [Requirement(line) for line in PROJECT["dependencies"] + optional]


def test_the_conda_environment_has_the_libraries_of_the_study():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    oldest_python = PROJECT["requires-python"].replace(">=", "python=")
    libraries = {
        f"{name}{requirement.specifier}"
        for requirement in read_requirements("study")
        for name in CONDA_NAMES.get(requirement.name, [requirement.name])
    }
    assert {*conda, *pip["pip"]} == {oldest_python, "make", "pip", *libraries}


def test_make_uses_the_oldest_python_that_is_allowed():
    assert f">={(ROOT / '.python-version').read_text().strip()}" == PROJECT["requires-python"]


def test_every_library_is_pinned_to_a_version_that_is_allowed():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line.split("==") for line in lines if not line.startswith("#")]
    versions = {canonicalize_name(name): version for name, version in pins}
    for requirement in read_requirements(*PROJECT["optional-dependencies"]):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier, requirement
