"""Open the files of a bag, and read one lidar topic from them."""

import shutil
import sqlite3
import weakref
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, closing
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from lgei.core.errors import FileError
from lgei.io.read_errors import (
    CORRUPT_MESSAGES,
    ReadErrorCounts,
    format_conversion_advice,
    wrap_parse_errors,
)
from lgei.io.rosbag.file_discovery import (
    MCAP_MAGIC,
    ROS1_MAGIC,
    SQLITE_MAGIC,
    ZSTD_MAGIC,
    find_bag_files,
)
from lgei.io.rosbag.mcap_file import McapFile
from lgei.io.rosbag.ros1_file import Ros1File
from lgei.io.rosbag.sqlite_file import SqliteFile
from lgei.io.rosbag.storage import (
    BREAKS,
    CORRUPT_CHUNKS,
    LIDAR_MESSAGE_TYPES,
    MAX_CHUNK_SIZE,
    SCAN_MESSAGE_TYPE,
    BagFile,
    RawMessage,
)
from lgei.io.source_selection import select_source

MAX_ZSTD_RATIO = 1000  # Of a compressed file. Real bags shrink by a factor of 2 to 20.
MAX_PART_GAP_S = 5.0  # A recorder starts the next part within a fraction of a second.
_UNCHECKED_ZSTD_SIZE = 2**26  # Decompressed bytes that are exempt from MAX_ZSTD_RATIO.
_MESSAGE_DEFINITIONS = {
    "velodyne_msgs/msg/VelodynePacket": "builtin_interfaces/Time stamp\nuint8[1206] data",
    SCAN_MESSAGE_TYPE: "std_msgs/Header header\nVelodynePacket[] packets",
}
_VENDOR_BY_PACKAGE_PREFIX = {
    "ouster": "Ouster",
    "hesai": "Hesai",
    "pandar": "Hesai",
    "livox": "Livox",
    "rslidar": "RoboSense",
}


@cache
def build_typestore(is_ros1: bool) -> Any:
    """Return a rosbags typestore with the lidar message types, which a bag need not define."""
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, definition in _MESSAGE_DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store


class Topic:
    """One lidar topic of a bag. The files stay open until the object is garbage-collected.

    Parameters
    ----------
    path : Path
        A bag file, or a directory with the parts of one bag.
    source : str or None
        The topic's name. Required if the bag has several lidar topics.

    Attributes
    ----------
    name, message_type : str
        The selected topic.
    message_count : int
        Its number of messages, according to the files' indexes.
    """

    def __init__(self, path: Path, source: str | None) -> None:
        self.path, self._open_errors = path, ReadErrorCounts()
        weakref.finalize(self, (exit_stack := ExitStack()).close)
        part_paths, stated_counts = find_bag_files(path)
        files = self._open_parts(part_paths, exit_stack)
        channels = sorted({channel for file in files for channel in file.channels.values()})
        message_types = {
            topic: message_type
            for topic, message_type in channels
            if message_type in LIDAR_MESSAGE_TYPES and any(topic in file.index for file in files)
        }
        if not message_types:
            raise FileError(path, self._explain_missing_topic({name for _, name in channels}))
        self.name = select_source(path, list(message_types), source, "lidar topics")
        self.message_type = message_types[self.name]
        self._blocks = [
            (file, *block) for file in files for block in sorted(file.index[self.name].items())
        ]
        self.message_count = sum(count for _, _, count in self._blocks)
        missing_count = stated_counts.get(self.name, 0) - self.message_count
        self._open_errors["messages that metadata.yaml lists but no file holds"] = missing_count
        if not stated_counts:
            self._check_parts_are_consecutive()

    def read_messages(
        self, error_counts: ReadErrorCounts, start_index: int = 0
    ) -> Iterator[tuple[int, Any]]:
        """Yield (log time in nanoseconds, deserialized message) in recording order.

        Parameters
        ----------
        error_counts : Counter
            Incremented for everything that is skipped.
        start_index : int
            The number of messages to skip.
        """
        error_counts.update(+self._open_errors)
        for file, offset, count in self._blocks:
            if start_index >= count:
                start_index -= count
                continue
            raw_messages, is_intact = self._read_block(file, offset)
            error_counts[CORRUPT_MESSAGES] += max(count - len(raw_messages), 0)
            if not is_intact and len(raw_messages) >= count and not +file.error_counts:
                error_counts[CORRUPT_CHUNKS] += 1
            store = build_typestore(file.is_ros1)
            deserialize = store.deserialize_ros1 if file.is_ros1 else store.deserialize_cdr
            for _, log_time_ns, data in raw_messages[start_index:]:
                try:
                    if data[:4] == ZSTD_MAGIC:  # rosbag2's compression mode "message".
                        data = zstd.ZstdDecompressor().decompress(data, MAX_CHUNK_SIZE)
                    message = deserialize(data, self.message_type)
                except Exception:  # rosbags propagates whatever its decoders raise.
                    error_counts[CORRUPT_MESSAGES] += 1
                else:
                    yield log_time_ns, message
            start_index = 0

    def _read_block(self, file: BagFile, offset: int) -> tuple[list[RawMessage], bool]:
        """Return the topic's readable messages in a block, and whether the block is intact."""
        messages = []
        try:
            for message in file.read_block(offset):
                if file.channels.get(message.channel_id) == (self.name, self.message_type):
                    messages.append(message)
        except Exception:  # Parsers and decompressors raise many types on corrupt input.
            return messages, False
        return messages, True

    def _open_parts(self, part_paths: list[Path], exit_stack: ExitStack) -> list[BagFile]:
        files, errors = [], []
        for part_path in part_paths:
            try:
                with wrap_parse_errors(part_path, "a ROS bag"):
                    files.append(_open_file(part_path, exit_stack))
                self._open_errors += files[-1].error_counts
            except FileError as error:
                errors.append(error)
        if not files:
            raise errors[0] if errors else FileError(self.path, "holds only empty bag files")
        if errors:
            example = f"{Path(errors[0].path).name}, which {errors[0].reason}"
            self._open_errors[f"unreadable files, such as {example}"] = len(errors)
        return files

    def _explain_missing_topic(self, message_types: set[str]) -> str:
        for prefix, vendor in _VENDOR_BY_PACKAGE_PREFIX.items():
            if any(name.startswith(prefix) for name in message_types):
                return f"has no PointCloud2 topic; {format_conversion_advice(vendor)}"
        other_types = sorted(message_types - set(LIDAR_MESSAGE_TYPES))
        if self._open_errors and (not other_types or len(other_types) < len(message_types)):
            return (
                "cannot be read as a ROS bag: it is truncated or corrupt before any lidar message"
            )
        summary = ", ".join(other_types[:8]) or "no messages"
        return f"has no VelodyneScan or PointCloud2 messages; it holds {summary}"

    def _check_parts_are_consecutive(self) -> None:
        """Refuse ROS 1 files that are named like parts of one bag, but were recorded apart."""
        parts = [list(blocks) for _, blocks in groupby(self._blocks, lambda block: block[0])]
        for earlier, later in pairwise(part for part in parts if part[0][0].is_ros1):
            before, _ = self._read_block(*earlier[-1][:2])
            after, _ = self._read_block(*later[0][:2])
            gap_s = (
                (after[0].log_time_ns - before[-1].log_time_ns) * 1e-9 if before and after else 0
            )
            if not 0 <= gap_s <= MAX_PART_GAP_S:
                reason = f"holds several bags: one starts {gap_s:.1f} s after the previous one ends"
                raise FileError(self.path, f"{reason}; name one of the files")


def _open_file(path: Path, exit_stack: ExitStack) -> BagFile:
    with path.open("rb") as file:
        header = file.read(16)
    log_path = Path(f"{path}-wal")
    if header.startswith(ZSTD_MAGIC) or (log_path.is_file() and log_path.stat().st_size):
        return _open_temporary_copy(path, log_path, exit_stack)
    if header.startswith(SQLITE_MAGIC):
        return SqliteFile(path, exit_stack)
    if not header.startswith((ROS1_MAGIC, MCAP_MAGIC)):
        raise ValueError("it has no ROS 1, MCAP or SQLite signature")
    file_class = Ros1File if header.startswith(ROS1_MAGIC) else McapFile
    return file_class(exit_stack.enter_context(path.open("rb")))


def _open_temporary_copy(path: Path, log_path: Path, exit_stack: ExitStack) -> BagFile:
    """Open a decompressed copy of `path`, or a copy with SQLite's write-ahead log applied."""
    directory = TemporaryDirectory(ignore_cleanup_errors=True)
    exit_stack.callback(directory.cleanup)
    # POSIX keeps a deleted file while it is open, so a killed process leaves no copy behind.
    with directory as directory_path:
        copy_path, is_complete = Path(directory_path, "bag"), True
        if log_path.is_file():  # A killed recorder's last messages are in the log.
            shutil.copyfile(path, copy_path)
            shutil.copyfile(log_path, f"{copy_path}-wal")
            with closing(sqlite3.connect(copy_path)) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            is_complete = _decompress_file(path, copy_path)
        file = _open_file(copy_path, exit_stack)
    if not is_complete:
        file.error_counts[BREAKS] = 1
    return file


def _decompress_file(path: Path, output_path: Path) -> bool:
    """Decompress as much as possible, and return whether the stream was complete."""
    max_size = max(_UNCHECKED_ZSTD_SIZE, MAX_ZSTD_RATIO * path.stat().st_size)
    with zstd.open(path) as source, output_path.open("wb") as output:
        try:
            while chunk := source.read1(2**20):
                if not output.tell() and chunk.startswith(ZSTD_MAGIC):
                    raise ValueError("it is compressed twice")
                if output.tell() + output.write(chunk) > max_size:
                    raise ValueError(f"it decompresses to over {MAX_ZSTD_RATIO} times its size")
        except EOFError, zstd.ZstdError:
            return False
    return True
