"""Bag files as other recorders write them, and as crashes and disk faults leave them."""

import re
import tempfile
import warnings
from compression import zstd

import numpy as np
import pytest
from mcap.writer import CompressionType, IndexType, Writer

from lgei import LgeiError, LgeiWarning, open_recording
from lgei.io.rosbag.storage import CLOUD_MESSAGE_TYPE
from lgei.io.rosbag.topic import build_typestore
from testing.bags import build_cloud_message, write_cloud_bag

pytestmark = pytest.mark.filterwarnings("error::lgei.core.errors.LgeiWarning")


def build_cloud(index, point_count=50):
    """Return points whose first x identifies the message."""
    xyz = np.random.default_rng(index).random((point_count, 3)).round(2)
    xyz[0, 0] = index
    return xyz


def read_indices(path):
    return [round(frame.xyz[0, 0]) for frame in open_recording(path)]


def write_mcap(path, profile="ros2", **options):
    """Write 40 clouds with the mcap library, about two per chunk."""
    is_ros1 = profile == "ros1"
    store = build_typestore(is_ros1)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    with path.open("wb") as file:
        writer = Writer(file, chunk_size=1000, **options)
        writer.start(profile)
        name = "sensor_msgs/PointCloud2" if is_ros1 else CLOUD_MESSAGE_TYPE
        schema_id = writer.register_schema(name, f"{profile}msg", b"")
        channel_id = writer.register_channel("/points", "ros1" if is_ros1 else "cdr", schema_id)
        for index in range(40):
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(index * 10**8, 10**9))
            header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "")
            message = build_cloud_message(build_cloud(index))(store.types, header)
            writer.add_message(
                channel_id, index * 10**8, bytes(serialize(message, CLOUD_MESSAGE_TYPE)), 0
            )
        writer.finish()
    return path


def write_part(path, storage, indices):
    """Write one part of a bag at 10 Hz, without metadata."""
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        bag = write_cloud_bag(
            path.parent / name, storage, np.array(indices) / 10, map(build_cloud, indices)
        )
        content = (bag if bag.is_file() else next(bag.glob("walk*"))).read_bytes()
    path.write_bytes(zstd.compress(content) if path.suffix == ".zstd" else content)


MCAP_OPTIONS = {
    "ros1 profile": {"profile": "ros1"},
    "lz4": {"compression": CompressionType.LZ4},
    "uncompressed": {"compression": CompressionType.NONE},
    "no message indexes": {"index_types": IndexType.CHUNK},
    "no indexes": {"index_types": IndexType.NONE},
    "no summary": {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False},
    "no chunks": {"use_chunking": False},
}


@pytest.mark.parametrize("form", MCAP_OPTIONS)
def test_every_form_of_mcap_is_read(tmp_path, form):
    path = write_mcap(tmp_path / "walk.mcap", **MCAP_OPTIONS[form])
    assert read_indices(path) == list(range(40))
    assert [frame.xyz[0, 0] for frame in open_recording(path).sample(8)] == list(range(0, 40, 5))


@pytest.mark.parametrize("form", ["ros1 profile", "lz4", "uncompressed", "no message indexes"])
def test_flipped_byte_in_an_indexed_mcap_loses_at_most_one_chunk(tmp_path, form):
    path = write_mcap(tmp_path / "walk.mcap", **MCAP_OPTIONS[form])
    content, damaged_count = path.read_bytes(), 0
    for offset in range(20, len(content), len(content) // 60):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1 :])
        recording = open_recording(path)
        with warnings.catch_warnings(action="ignore"):
            frame_count = len(list(recording))
        assert frame_count >= 38, offset
        assert frame_count == 40 or recording.error_report.counts, offset
        damaged_count += bool(recording.error_report.counts)
    assert damaged_count > 20


@pytest.mark.parametrize("storage", ["ros1 lz4", "sqlite3"])
def test_zeroed_region_loses_only_nearby_messages(tmp_path, storage):
    clouds = [build_cloud(index, 4000 if "ros1" in storage else 50) for index in range(100)]
    bag = write_cloud_bag(tmp_path, storage, np.arange(100) / 10, clouds)
    path = bag if bag.is_file() else bag / "walk.db3"
    content = bytearray(path.read_bytes())
    offset = len(content) // 2 // 4096 * 4096
    content[offset : offset + 4096] = bytes(4096)
    path.write_bytes(content)
    with pytest.warns(LgeiWarning, match="corrupt"):
        indices = read_indices(bag)
    assert 75 <= len(indices) < 100 and (indices[0], indices[-1]) == (0, 99)


@pytest.mark.parametrize("step_s", [-0.75, -1000])
@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_recorders_clock_stepping_back_keeps_the_order(tmp_path, storage, step_s):
    times = np.arange(40) / 10
    log_times = times + step_s * (times >= 2)
    path = write_cloud_bag(tmp_path, storage, log_times, map(build_cloud, range(40)))
    assert read_indices(path) == list(range(40))
    assert [frame.time for frame in open_recording(path)] == pytest.approx(times, abs=1e-4)


@pytest.mark.parametrize(("storage", "suffix"), [("sqlite3", "db3"), ("mcap", "mcap")])
def test_compressed_parts_are_read_without_metadata(tmp_path, monkeypatch, storage, suffix):
    (bag := tmp_path / "bag").mkdir()
    for part in (8, 9, 10):
        write_part(bag / f"walk_{part}.{suffix}.zstd", storage, [2 * part, 2 * part + 1])
    # The recorder was killed while it compressed the last part.
    write_part(bag / f"walk_11.{suffix}", storage, [22, 23])
    (bag / f"walk_11.{suffix}.zstd").write_bytes(zstd.compress(bytes(99))[:8])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    recording = open_recording(bag)
    assert list(tmp_path.iterdir()) == [bag]  # No decompressed copy can be left behind.
    assert [frame.xyz[0, 0] for frame in recording] == list(range(16, 24))
    assert read_indices(bag / f"walk_9.{suffix}.zstd") == [18, 19]


def test_messages_that_the_metadata_lists_must_be_read(tmp_path):
    bag = write_cloud_bag(tmp_path, "sqlite3", np.arange(10) / 10, map(build_cloud, range(10)))
    write_part(bag / "walk.db3", "sqlite3", range(4))
    with pytest.warns(LgeiWarning, match=r"metadata\.yaml lists but no file holds: 6"):
        assert read_indices(bag) == [0, 1, 2, 3]


@pytest.mark.parametrize("qos", ["", " null", " '- history: 3'"])
def test_qos_in_the_metadata_is_ignored(tmp_path, qos):
    bag = write_cloud_bag(tmp_path, "sqlite3", [0, 0.1], map(build_cloud, range(2)))
    text, count = re.subn(r"(?<=offered_qos_profiles:).*", qos, (bag / "metadata.yaml").read_text())
    (bag / "metadata.yaml").write_text(text)
    assert (count, read_indices(bag)) == (1, [0, 1])


@pytest.mark.parametrize("template", ["walk_{}.bag", "walk_2024-03-01-12-00-{0:02}_{0}.bag"])
def test_split_ros1_bag_is_one_recording(tmp_path, template):
    for part in range(11):
        write_part(tmp_path / template.format(part), "ros1", [2 * part, 2 * part + 1])
    (tmp_path / "README.txt").write_text("Notes.")
    assert read_indices(tmp_path) == list(range(22))


@pytest.mark.parametrize(
    ("name", "first_index"), [("run.bag", 2), ("walk_2.bag", 900), ("walk_2.bag", 0)]
)
def test_separate_ros1_bags_are_not_joined(tmp_path, name, first_index):
    write_part(tmp_path / "walk_1.bag", "ros1", [0, 1])
    write_part(tmp_path / name, "ros1", [first_index, first_index + 1])
    with pytest.raises(LgeiError, match=r"holds several bags.*name one"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    ("message_type", "tool"),
    [
        ("ouster_ros/PacketMsg", "ouster-cli"),
        ("hesai_lidar/PandarScan", "PandarView"),
        ("livox_ros_driver2/CustomMsg", "xfer_format"),
    ],
)
def test_other_vendors_packets_are_refused_with_their_tool(tmp_path, message_type, tool):
    with (tmp_path / "walk.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros1")
        schema_id = writer.register_schema(message_type, "ros1msg", b"")
        writer.add_message(writer.register_channel("/packets", "ros1", schema_id), 0, b"data", 0)
        writer.finish()
    with pytest.raises(LgeiError, match=tool):
        open_recording(tmp_path / "walk.mcap")
