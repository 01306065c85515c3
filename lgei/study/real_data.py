"""Locate and read the data sets of real people that notebook 08 uses."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from lgei.study.cache import PROJECT_DIRECTORY

LREID_PATHS = ("identity/lreid", "identity/lreid.tar.xz")
UTD_MHAD_PATHS = ("motion/utd_mhad_depth.zip",)


def find_public_data(relative_paths: tuple[str, ...]) -> Path | None:
    """Return the first of `relative_paths` that exists under LGEI_DATA or data/public, if any."""
    directory = PROJECT_DIRECTORY / (os.environ.get("LGEI_DATA") or "data/public")
    return next((directory / path for path in relative_paths if (directory / path).exists()), None)


@contextmanager
def unpack_lreid(path: Path, test_subject_count: int | None = None) -> Iterator[Path]:
    """Yield a directory that holds LReID: `path` itself, or a private temporary copy of an archive.

    Parameters
    ----------
    path : Path
        A directory or a tar archive.
    test_subject_count : int, optional
        Unpack only the archive's first subjects of the test split. The default is every file.
    """
    if path.is_dir():
        yield path
        return
    with TemporaryDirectory() as directory, tarfile.open(path, "r|*") as archive:
        subjects = set()
        for member in archive:
            parent = PurePosixPath(member.name).parent
            if test_subject_count is not None:
                if parent.parent.name != "bbox_test":
                    continue
                subjects.add(parent.name)
                if len(subjects) > test_subject_count:
                    break
            archive.extract(member, directory, set_attrs=False, filter="data")
        yield Path(directory)
