import errno
import stat

import pytest

from lgei import LgeiError
from lgei.io.atomic_write import atomic_directory, atomic_file


def read_tree(directory):
    return {
        str(p.relative_to(directory)): p.is_dir() or p.read_text() for p in directory.rglob("*")
    }


def test_outputs_appear_on_exit_beside_existing_files(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a", "sub/mine"):
        (tmp_path / name).write_text("old")
    with atomic_directory(tmp_path) as staging_directory:
        (staging_directory / "sub").mkdir()
        for name in ("a", "sub/b"):
            (staging_directory / name).write_text("new")
        assert (tmp_path / "a").read_text() == "old"
    assert read_tree(tmp_path) == {"a": "new", "sub": True, "sub/b": "new", "sub/mine": "old"}


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, ""), LgeiError)],
)
@pytest.mark.parametrize("target", ["a", "new/deep/a"])
def test_a_failure_leaves_everything_as_it_was(tmp_path, error, raised, target):
    (tmp_path / "a").write_text("old")
    with pytest.raises(raised), atomic_file(tmp_path / target) as staged_path:
        staged_path.write_text("half")
        raise error
    assert read_tree(tmp_path) == {"a": "old"}


def test_nothing_moves_if_an_entry_conflicts(tmp_path):
    (tmp_path / "b").mkdir()
    with (
        pytest.raises(LgeiError, match="conflicts with an output"),
        atomic_directory(tmp_path) as staging_directory,
    ):
        for name in "ab":
            (staging_directory / name).write_text("new")
    assert read_tree(tmp_path) == {"b": True}


def test_a_nested_failure_names_the_outer_directory(tmp_path):
    with (
        pytest.raises(LgeiError, match="out: cannot be written: No space"),
        atomic_directory(tmp_path / "out") as outer,
        atomic_directory(outer),
    ):
        raise OSError(errno.ENOSPC, "")


def test_private_outputs_replace_public_ones_and_an_existing_directory_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "a").touch(0o644)
    with atomic_directory(tmp_path) as outer, atomic_file(outer / "a", private=True) as staged_path:
        staged_path.touch(0o666)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, tmp_path / "a")] == [
        0o755,
        0o600,
    ]
