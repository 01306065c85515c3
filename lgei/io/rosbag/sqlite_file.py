"""ROS 2 bag files in rosbag2's SQLite schema. A block is one row of the `messages` table."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from lgei.io.rosbag.storage import BREAKS, BagFile, RawMessage

_MAX_SKIPPED_ROW_COUNT = 2**20  # A corrupt interior page hides at most about this many rows.


class SqliteFile(BagFile):
    """A .db3 file at `path`, which may be truncated or corrupt. `exit_stack` closes it."""

    def __init__(self, path: Path, exit_stack: ExitStack) -> None:
        super().__init__()
        uri = f"{path.resolve().as_uri()}?immutable=1"
        connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self._database = exit_stack.enter_context(closing(connection))
        # This lets SQLite open a file that is shorter than its header states; it writes nothing.
        self._database.execute("PRAGMA writable_schema=ON")
        for channel_id, *channel in self._database.execute("SELECT id, name, type FROM topics"):
            self.channels[channel_id] = tuple(channel)
        self._scan_rows()

    def read_block(self, offset: int) -> Iterator[RawMessage]:
        """See `BagFile.read_block`. `offset` is the row's id."""
        query = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
        return map(RawMessage._make, self._database.execute(query, [offset]).fetchall())

    def _scan_rows(self) -> None:
        """Index the rows. After a corrupt page, resume at exponentially growing distances."""
        query = "SELECT id, topic_id FROM messages WHERE id > ? ORDER BY id"
        last_id, skipped_count = -1, 0
        while skipped_count <= _MAX_SKIPPED_ROW_COUNT:
            try:
                for row_id, channel_id in self._database.execute(query, [last_id + skipped_count]):
                    if row_id <= last_id:
                        raise sqlite3.DatabaseError("row ids are out of order")
                    if skipped_count:
                        self.error_counts["corrupt database pages"] += 1
                    last_id, skipped_count = row_id, 0
                    self._add_to_index(channel_id, row_id)
                break
            except sqlite3.DatabaseError:
                skipped_count = 2 * skipped_count + 1
        self.error_counts[BREAKS] += bool(skipped_count)
