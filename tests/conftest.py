import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public():
    """Find a public recording by its path under LGEI_DATA, or skip the test."""

    def find(name):
        directory = os.environ.get("LGEI_DATA")
        if not directory or not (Path(directory) / name).exists():
            pytest.skip(f"needs {name} under LGEI_DATA; see `make data`")
        return Path(directory) / name

    return find
