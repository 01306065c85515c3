"""Recognize a ROS bag and list its files, without importing a ROS library."""

import re
from pathlib import Path

from natsort import natsorted

from lgei.core.errors import FileError
from lgei.io.pointcloud.directory import has_point_files

ROS1_MAGIC, SQLITE_MAGIC, MCAP_MAGIC = b"#ROSBAG", b"SQLite format 3", b"\x89MCAP"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ROS2_SUFFIX = re.compile(r"\.(db3|mcap)(\.zstd?)?$", re.IGNORECASE)
_ROS1_SUFFIX = re.compile(r"(?<!\.orig)\.bag(\.active)?$", re.IGNORECASE)  # .orig is a backup.
# What recorders append to the name of each part: its start time, its index, or both.
_PART_SUFFIX = re.compile(r"(_?\d{4}([-_]\d\d){5})?(_\d+)?(_\d{4}([-_]\d\d){5})?$")


def is_bag(path: Path, header: bytes) -> bool:
    """Return whether `path`, a directory or a file that starts with `header`, is a ROS bag."""
    if not path.is_dir():
        is_compressed = header.startswith(ZSTD_MAGIC) and bool(_ROS2_SUFFIX.search(path.name))
        return is_compressed or header.startswith((ROS1_MAGIC, SQLITE_MAGIC, MCAP_MAGIC))
    if _list_files(path, _ROS2_SUFFIX):
        return True
    return bool(_list_files(path, _ROS1_SUFFIX)) and not has_point_files(path)


def find_bag_files(path: Path) -> tuple[list[Path], dict[str, int]]:
    """List the files of a bag in recording order.

    Parameters
    ----------
    path : Path
        A bag file, or a directory with the parts of one bag.

    Returns
    -------
    files : list of Path
        The non-empty parts.
    stated_counts : dict
        The message count of each topic according to metadata.yaml, if that can be read.
    """
    if not path.is_dir():
        return [path], {}
    # A recorder that was killed while it compressed a part leaves both forms of it.
    files = _list_files(path, _ROS2_SUFFIX) or _list_files(path, _ROS1_SUFFIX)
    parts = {_remove_suffix(file.name): file for file in reversed(files) if file.stat().st_size}
    listed_names, stated_counts = _read_metadata(path / "metadata.yaml")
    if listed_files := [parts[name] for name in listed_names if name in parts]:
        return listed_files, stated_counts
    names = natsorted(parts)
    if len({_PART_SUFFIX.sub("", name, count=1) for name in names}) > 1:
        examples = ", ".join(parts[name].name for name in names[:5])
        raise FileError(path, f"holds several bags ({examples}); name one of the files")
    return [parts[name] for name in names], stated_counts


def _list_files(directory: Path, suffix: re.Pattern[str]) -> list[Path]:
    files = directory.glob("[!.]*")
    return sorted(file for file in files if suffix.search(file.name) and file.is_file())


def _remove_suffix(name: str) -> str:
    return _ROS1_SUFFIX.sub("", _ROS2_SUFFIX.sub("", name))


def _read_metadata(path: Path) -> tuple[list[str], dict[str, int]]:
    """Return the part names and the message counts. The files themselves hold all the rest."""
    import yaml

    try:
        metadata = yaml.load(path.read_bytes(), yaml.BaseLoader)["rosbag2_bagfile_information"]
        names = [_remove_suffix(Path(name).name) for name in metadata["relative_file_paths"]]
        topics = metadata["topics_with_message_count"]
        return names, {t["topic_metadata"]["name"]: int(t["message_count"]) for t in topics}
    except FileNotFoundError, yaml.YAMLError, RecursionError, LookupError, TypeError, ValueError:
        return [], {}  # A recorder that was killed, or whose disk was full, wrote none or a part.
