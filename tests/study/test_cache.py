"""A cached result is reused only for the same arguments, code and weights."""

import os
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module

import pytest

from lgei.simulate import Mount, View, draw_people, perform
from lgei.study.cache import PROJECT_DIRECTORY, compute_code_digest
from lgei.study.cached_observation import load_observation

FILES = {
    "__init__.py": "",
    "stage.py": """
from lgei.study.cache import cached
calls = []
@cached
def stage(argument):
    from toy.deep import kernel
    calls.append(argument)
    if argument == "interrupt":
        raise KeyboardInterrupt
    return kernel.GAIN
""",
    "deep/__init__.py": "",
    "deep/kernel.py": "GAIN, DIRECTORY = 1, 'weights'",
    "deep/weights/net.npz": "old",
    "plots.py": "COLOUR = 1",
}


@dataclass(frozen=True)
class Setting:
    size: int

    @cached_property
    def area(self):
        return self.size**2


@pytest.fixture
def import_stage(tmp_path, monkeypatch):
    """Write files into a toy package, and import its stage as a new process would."""
    monkeypatch.setenv("LGEI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def write_and_import(files):
        for name, text in files.items():
            (tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "toy" / name).write_text(text)
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        return import_module("toy.stage")

    return write_and_import


def test_equal_arguments_are_computed_once(import_stage):
    module, used = import_stage(FILES), Setting(2)
    assert used.area == 4
    for setting in Setting(2), used, Setting(3):
        module.stage(setting)
    assert module.calls == [Setting(2), Setting(3)]


@pytest.mark.parametrize(
    ("edit", "calls", "result"),
    [
        ({"deep/kernel.py": "GAIN = 2"}, 1, 2),
        ({"deep/weights/net.npz": "new"}, 1, 1),
        (
            {"deep/kernel.py": '"""A docstring."""\nGAIN, DIRECTORY = 1, "weights"  # A comment.'},
            0,
            1,
        ),
        ({"deep/unused/net.npz": "new"}, 0, 1),
        ({"plots.py": "COLOUR = 2"}, 0, 1),
    ],
)
def test_only_an_edit_to_what_a_stage_uses_runs_it_again(import_stage, edit, calls, result):
    import_stage(FILES).stage(0)
    module = import_stage(edit)
    assert module.stage(0) == result
    assert len(module.calls) == calls


def test_an_interrupt_keeps_what_was_finished_and_nothing_else(import_stage):
    import_stage(FILES).stage("finished")
    for _ in range(2):
        module = import_stage({})
        module.stage("finished")
        with pytest.raises(KeyboardInterrupt):
            module.stage("interrupt")
        assert module.calls == ["interrupt"]


def test_cache_is_accessible_only_to_its_owner(import_stage, tmp_path):
    (tmp_path / "cache/study").mkdir(0o755, parents=True)
    import_stage(FILES).stage(0)
    paths = list((tmp_path / "cache").rglob("*"))
    assert any(path.is_file() for path in paths)
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    ("file", "invalidates"),
    [
        ("people/finding.py", True),
        ("io/velodyne/decoder.py", True),
        ("simulate/ray_casting.py", True),
        ("recognition/weights/identity.npz", False),
        ("recognition/weights/activities.npz", False),
        ("recognition/gait/embedding.py", False),
        ("study/protocol.py", False),
    ],
)
def test_simulated_tracks_depend_only_on_simulator_decoder_and_tracker(tmp_path, file, invalidates):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PROJECT_DIRECTORY / "lgei", tmp_path / "lgei", ignore=ignore)
    before = compute_code_digest("lgei.study.cached_observation", tmp_path)
    with (tmp_path / "lgei" / file).open("r+b") as edited:
        edited.seek(0, os.SEEK_END)
        edited.write(b"EDITED = True\n")
    assert (compute_code_digest("lgei.study.cached_observation", tmp_path) != before) == invalidates


def test_equal_views_share_one_cache_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("LGEI_CACHE", str(tmp_path))
    views = [View(perform(draw_people(1, 0), 1, seed), Mount()) for seed in (0, 0, 1)]
    views[1].tracks()  # Fills its cached properties, which must not change the key.
    for view in views:
        load_observation(view, perfect_tracking=True)
    assert len([path for path in tmp_path.glob("study/*/*") if not path.suffix]) == 2
