"""Run the command line in tests."""

import time

from typer.testing import CliRunner

from lgei.cli.app import app


def run_command(*arguments):
    """Run `lgei` in this process. An `LgeiError` propagates."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def wait_until(condition, timeout_s=180):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


def read_directory(directory):
    """Map the relative path of each file under `directory` to its content."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in paths}
