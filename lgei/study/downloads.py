"""`make data`: download the public recordings that data/public.toml lists, and verify them."""

import hashlib
import re
import shutil
import sys
import tarfile
import tomllib
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile, is_zipfile

import pooch

from lgei.core.errors import LgeiError
from lgei.io.atomic_write import atomic_file
from lgei.io.pointcloud.pcd import read_pcd
from lgei.io.read_errors import wrap_parse_errors
from lgei.study.cache import PROJECT_DIRECTORY

LISTING = PROJECT_DIRECTORY / "data" / "public.toml"
RETRY_COUNT = 5  # pooch waits 1 s before the first retry, and 1 s longer before each further one.
MAX_FAILURE_COUNT = 3  # After this many failed files, the rest of their set is not requested.
DOWNLOAD_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    tarfile.TarError,
)  # requests' errors are OSErrors.


@dataclass(frozen=True)
class DownloadSet:
    """One `[[set]]` of the listing, whose header describes the fields."""

    credit: str
    repository: str
    commit: str
    target: str
    source: str = ""
    files: Mapping[str, str] = field(default_factory=dict)
    numbers: tuple[int, int] = (0, 0)
    extract: str = ""
    pack: str = ""
    checksum: str = "bytes"


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    return str(pooch.file_hash(str(path)))


def hash_points(path: Path) -> str:
    """Return the SHA-256 of a PCD file's float32 coordinates, equal for ASCII and binary files."""
    with wrap_parse_errors(path, "PCD"):
        return hashlib.sha256(read_pcd(path).xyz.astype("<f4").tobytes()).hexdigest()


def hash_members(path: Path) -> str:
    """Return a SHA-256 of an archive's files that ignores their names, order and compression."""
    digests = sorted(hashlib.sha256(content).digest() for _, content in _read_members(path))
    return hashlib.sha256(b"".join(digests)).hexdigest()


def download_datasets(
    listing: Path, directory: Path, server: str = "https://github.com"
) -> list[str]:
    """Download every file that is missing from `directory` or fails its checksum.

    Parameters
    ----------
    listing : Path
        A TOML file of sets. The checksums are beside it, with the suffix ".sha256".
    directory : Path
        The root of the downloads. A file appears only after it is verified.
    server : str
        GitHub, or a server with its URL scheme.

    Returns
    -------
    list of str
        A message for each failure. A failure does not stop the other downloads.
    """
    document = tomllib.loads(listing.read_text(encoding="utf-8"))
    lines = listing.with_suffix(".sha256").read_text(encoding="utf-8").splitlines()
    checksums = dict(line.split() for line in lines if not line.startswith("#"))
    failures = []
    for entry in (DownloadSet(**fields) for fields in document["set"]):
        print(f"{entry.target}: {entry.credit}", flush=True)
        download = (
            _repack_archive if entry.pack else _extract_files if entry.extract else _download_files
        )
        try:
            failures += download(entry, f"{server}/{entry.repository}", directory, checksums)
        except DOWNLOAD_ERRORS as error:
            failures.append(f"{entry.target}: not downloaded from {entry.repository}: {error}")
    for entry in document.get("manual", ()):
        if not any((directory / name).exists() for name in entry["targets"]):
            target = directory / entry["targets"][0]
            print(f"\n{entry['credit']} may not be redistributed, so it is not downloaded.")
            print(f"Get it from {entry['url']} and put {entry['content']} at {target}")
    return failures


def _download_files(
    entry: DownloadSet, url: str, directory: Path, checksums: Mapping[str, str]
) -> list[str]:
    compute_hash = hash_points if entry.checksum == "points" else hash_file
    numbers = range(entry.numbers[0], entry.numbers[1] + 1)
    failures = []
    for number, name, source in ((n, *pair) for n in numbers for pair in entry.files.items()):
        target = f"{entry.target}/{name.format(n=number)}"
        is_valid = partial(_is_valid, compute_hash=compute_hash, checksum=checksums[target])
        if is_valid(directory / target):
            continue
        source_path = PurePosixPath(entry.source, source.format(n=number))
        file_url = f"{url}/raw/{entry.commit}/{quote(str(source_path))}"
        try:
            with atomic_file(directory / target) as path:
                _download_url(file_url, path, is_valid)
        except DOWNLOAD_ERRORS as error:
            failures.append(f"{target}: not downloaded from {entry.repository}: {error}")
            if len(failures) == MAX_FAILURE_COUNT:
                return [*failures, f"{entry.target}: the remaining files were not requested"]
    return failures


def _extract_files(
    entry: DownloadSet, url: str, directory: Path, checksums: Mapping[str, str]
) -> list[str]:
    """Find the files that match `entry.extract` in the repository's archive by their checksums."""
    missing = {
        name: checksum
        for name, checksum in checksums.items()
        if fnmatch(name, f"{entry.target}/{entry.extract}")
        and not _is_valid(directory / name, hash_file, checksum)
    }
    for _, content in _download_members(entry, url) if missing else ():
        checksum = hashlib.sha256(content).hexdigest()
        for name in [name for name in missing if missing[name] == checksum]:
            with atomic_file(directory / name) as path:
                path.write_bytes(content)
            del missing[name]
    return [f"{name}: no file of {entry.repository} has its checksum" for name in missing]


def _repack_archive(
    entry: DownloadSet, url: str, directory: Path, checksums: Mapping[str, str]
) -> list[str]:
    """Write the files that match `entry.pack` to the archive `entry.target`."""
    target = directory / entry.target
    if _is_valid(target, hash_members, checksums[entry.target]):
        return []
    pattern = re.compile(rf"[^/]+/{re.escape(entry.source)}/({entry.pack})")
    stem = target.name.partition(".")[0]
    with TemporaryDirectory() as temporary_directory, atomic_file(target) as archive_path:
        Path(temporary_directory, stem).mkdir()
        for name, content in _download_members(entry, url):
            if match := pattern.fullmatch(name):
                path = Path(temporary_directory, stem, match[1])
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        archive_format = "zip" if target.suffix == ".zip" else "xztar"
        shutil.make_archive(
            str(archive_path.with_name(stem)), archive_format, temporary_directory, stem
        )
        if hash_members(archive_path) != checksums[entry.target]:
            raise ValueError(f"the files under {entry.source} do not match their checksum")
    return []


def _download_members(entry: DownloadSet, url: str) -> Iterator[tuple[str, bytes]]:
    """Yield the files of a commit. GitHub's archives are not byte-stable, so they have no hash."""
    with TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "repository.tar.gz")
        _download_url(f"{url}/archive/{entry.commit}.tar.gz", path, tarfile.is_tarfile)
        yield from _read_members(path)


def _download_url(url: str, path: Path, is_valid: Callable[[Path], bool]) -> None:
    """Download to `path`, and retry after an HTTP error or content that fails `is_valid`."""

    def download_and_verify(url: str, temporary_path: str, registry: pooch.Pooch) -> None:
        pooch.HTTPDownloader()(url, temporary_path, registry)
        if not is_valid(Path(temporary_path)):
            raise ValueError(f"the content of {url} fails verification")

    registry = pooch.Pooch(path.parent, "", {path.name: None}, {path.name: url}, RETRY_COUNT)
    registry.fetch(path.name, downloader=download_and_verify)


def _is_valid(path: Path, compute_hash: Callable[[Path], str], checksum: str) -> bool:
    try:
        return path.is_file() and compute_hash(path) == checksum
    except LgeiError, BadZipFile, EOFError, tarfile.TarError:
        return False


def _read_members(path: Path) -> Iterator[tuple[str, bytes]]:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            yield from ((i.filename, archive.read(i)) for i in archive.infolist() if not i.is_dir())
    else:
        with tarfile.open(path, "r|*") as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield member.name, file.read()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    pooch.get_logger().setLevel("WARNING")
    sys.exit("\n".join(download_datasets(LISTING, parser.parse_args().directory)) or None)
