import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from lgei import LgeiError, LgeiWarning, open_recording
from lgei.io.rosbag.storage import CLOUD_MESSAGE_TYPE
from testing.bags import build_scan_messages, write_bag
from testing.captures import build_packets, read_all_points, save_file

STORAGES = ["ros1", "sqlite3", "mcap"]
XYZ = np.arange(1, 19, dtype=np.float32).reshape(6, 3)


def get_storage_file(bag):
    return bag if bag.is_file() else next(bag.glob("walk*"))


def make_cloud_builder(order="<"):
    """Two padded rows of four points, of which two are NaN."""
    point = {"names": ["ring", "x", "y", "z", "intensity"], "offsets": [0, 4, 8, 12, 20]}
    formats = [order + code for code in ("u2", "f4", "f4", "f8", "u1")]
    rows = np.zeros((2, 5), np.dtype(point | {"formats": formats, "itemsize": 32}))
    for axis, values in zip("xyz", XYZ.T, strict=True):
        rows[axis][:, :3], rows[axis][:, 3], rows[axis][:, 4] = values.reshape(2, 3), np.nan, 99
    rows["ring"], rows["intensity"] = [[0], [1]], 7

    def build_message(types, header):
        layout = zip(point["names"], point["offsets"], (4, 7, 7, 8, 2), strict=True)
        fields = [types["sensor_msgs/msg/PointField"](*field, 1) for field in layout]
        data = rows.view(np.uint8).ravel()
        return types[CLOUD_MESSAGE_TYPE](header, 2, 4, fields, order == ">", 32, 160, data, False)

    return build_message


@pytest.mark.parametrize("storage", STORAGES)
def test_scans_give_the_points_and_frames_of_the_same_capture(tmp_path, storage):
    packets = build_packets(revolutions=10)
    recording = open_recording(
        write_bag(tmp_path, storage, {"/packets": build_scan_messages(packets)})
    )
    frames = list(open_recording(save_file(tmp_path, packets)))
    for actual, expected in zip(recording, frames, strict=True):
        np.testing.assert_array_equal(actual.xyz, expected.xyz)
    assert [frame.time for frame in recording.sample(2)] == pytest.approx([0.072, 0.572], abs=0.11)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("storage", STORAGES)
def test_point_clouds_keep_their_fields_and_times(tmp_path, storage, order):
    messages = [(i / 20, make_cloud_builder(order)) for i in range(20)]
    recording = open_recording(
        write_bag(tmp_path, storage, {"/points": (CLOUD_MESSAGE_TYPE, messages)})
    )
    frames = list(recording)
    assert recording.rate_hz == pytest.approx(20, rel=1e-4)
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / 20, abs=1e-5)
    np.testing.assert_array_equal(frames[3].xyz, XYZ)
    assert (frames[3].ring.tolist(), set(frames[3].intensity)) == ([0, 0, 0, 1, 1, 1], {7})
    assert [frame.index for frame in recording.sample(4)] == [0, 5, 10, 15]


def override_stamp(seconds, build_message=None):
    def build_with_stamp(types, header):
        header.stamp = type(header.stamp)(*divmod(round(seconds * 1e9), 10**9))
        return (build_message or make_cloud_builder())(types, header)

    return build_with_stamp


@pytest.mark.parametrize(
    ("recorded", "stamps"),
    [
        (lambda t: t / 50, lambda t: t),
        (lambda t: 2 * t, lambda t: t),
        (lambda t: max(t, 4 + t / 1000) if t >= 2 else t, lambda t: t),
        (lambda t: t, lambda t: t + 1e9 * (t >= 3)),
        (lambda t: t, lambda t: t + 500 * (t < 3)),
        (lambda t: t, lambda t: 0),
    ],
    ids=["written offline", "replayed slowly", "stalled", "set forward", "set back", "no stamps"],
)
def test_cloud_times_tolerate_a_fault_in_either_clock(tmp_path, recorded, stamps):
    times = np.arange(60) / 10
    messages = [(recorded(t), override_stamp(stamps(t))) for t in times]
    recording = open_recording(
        write_bag(tmp_path, "mcap", {"/points": (CLOUD_MESSAGE_TYPE, messages)})
    )
    assert [frame.time for frame in recording] == pytest.approx(times, abs=1e-4)


def test_a_driver_may_start_with_an_empty_cloud(tmp_path):
    def build_empty_cloud(types, header):
        return types[CLOUD_MESSAGE_TYPE](
            header, 0, 0, [], False, 0, 0, np.empty(0, np.uint8), False
        )

    path = write_bag(
        tmp_path,
        "mcap",
        {"/points": (CLOUD_MESSAGE_TYPE, [(0, build_empty_cloud), (1, make_cloud_builder())])},
    )
    assert [len(frame.xyz) for frame in open_recording(path)] == [0, 6]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_compressed_messages_need_no_metadata(tmp_path, storage):
    path = write_bag(
        tmp_path,
        f"{storage} message",
        {"/points": (CLOUD_MESSAGE_TYPE, [(0, make_cloud_builder())])},
    )
    np.testing.assert_array_equal(read_all_points(get_storage_file(path)), XYZ)


def test_several_topics_are_listed_and_chosen(tmp_path):
    topics = {
        "/packets": build_scan_messages(build_packets()),
        "/points": (CLOUD_MESSAGE_TYPE, [(0, make_cloud_builder())]),
        "/idle": (CLOUD_MESSAGE_TYPE, []),
    }
    path = write_bag(tmp_path, "sqlite3", topics)
    with pytest.raises(LgeiError, match=r"--source from /packets, /points$"):
        open_recording(path)
    assert len(read_all_points(path, source="points")) == 6
    assert open_recording(path, source="/packets").sensor == "VLP-16"


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_bag_opens_without_its_metadata_and_under_any_name(tmp_path, storage):
    path = write_bag(
        tmp_path, storage, {"/points": (CLOUD_MESSAGE_TYPE, [(0, make_cloud_builder())])}
    )
    (path / "metadata.yaml").unlink()
    assert len(read_all_points(path)) == 6
    (file,) = path.iterdir()
    assert len(read_all_points(file)) == 6
    assert len(read_all_points(file.rename(tmp_path / "take #1?.dat"))) == 6


def test_write_ahead_log_is_read_and_not_modified(tmp_path):
    path = write_bag(
        tmp_path, "sqlite3", {"/points": (CLOUD_MESSAGE_TYPE, [(0, make_cloud_builder())])}
    )
    (path / "metadata.yaml").unlink()
    with closing(sqlite3.connect(path / "walk.db3", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute(
            "INSERT INTO messages (topic_id, timestamp, data) "
            "SELECT topic_id, timestamp + 100000000, data FROM messages"
        )
        killed = shutil.copytree(path, tmp_path / "killed")
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert len(read_all_points(killed)) == 12
    assert {file: file.read_bytes() for file in killed.iterdir()} == before


def test_seeking_ignores_an_empty_last_part(tmp_path):
    for number, messages in enumerate([[(i, make_cloud_builder()) for i in range(6)], []]):
        path = write_bag(tmp_path, "sqlite3", {"/points": (CLOUD_MESSAGE_TYPE, messages)})
        (path / "walk.db3").rename(tmp_path / f"take_{number}.db3")
        shutil.rmtree(path)
    assert [frame.time for frame in open_recording(tmp_path).sample(2)] == pytest.approx([0, 3])


def test_a_cloud_may_have_a_boolean_field(tmp_path):
    def build_message(types, header):
        message = make_cloud_builder()(types, header)
        message.fields.append(types["sensor_msgs/msg/PointField"]("valid", 21, 11, 1))
        return message

    path = write_bag(tmp_path, "mcap", {"/points": (CLOUD_MESSAGE_TYPE, [(0, build_message)])})
    np.testing.assert_array_equal(read_all_points(path), XYZ)


def test_corrupt_message_is_skipped(tmp_path):
    path = write_bag(
        tmp_path,
        "mcap",
        {
            "/points": (
                CLOUD_MESSAGE_TYPE,
                [(0, make_cloud_builder()), (1, None), (2, make_cloud_builder())],
            )
        },
    )
    with pytest.warns(LgeiWarning, match="corrupt messages: 1"):
        assert len(read_all_points(path)) == 12


@pytest.mark.parametrize("storage", STORAGES)
def test_bag_truncated_before_its_first_message_is_refused(tmp_path, storage):
    path = write_bag(tmp_path, storage, {"/packets": build_scan_messages(build_packets())})
    get_storage_file(path).write_bytes(get_storage_file(path).read_bytes()[:5000])
    with pytest.raises(LgeiError, match=r"walk.*cannot be read as a ROS bag"):
        open_recording(path)


@pytest.mark.parametrize("tail", [b"", bytes(10_000)], ids=["truncated", "zero-filled"])
@pytest.mark.parametrize("storage", [*STORAGES, "ros1 bz2", "ros1 lz4", "mcap storage"])
def test_truncated_bag_loses_only_its_tail(tmp_path, storage, tail):
    path = write_bag(
        tmp_path, storage, {"/packets": build_scan_messages(build_packets(revolutions=40))}
    )
    all_points_read = read_all_points(path)
    content = get_storage_file(path).read_bytes()
    get_storage_file(path).write_bytes(truncated := content[: int(0.7 * len(content))] + tail)
    with pytest.warns(LgeiWarning, match="breaks in the bag.*: 1") as warned:
        recovered = read_all_points(path)
    # A compressed chunk of 1 MB is lost entirely.
    assert (0.5 if " " in storage else 0.65) < len(recovered) / len(all_points_read) < 0.71
    np.testing.assert_allclose(recovered, all_points_read[: len(recovered)], atol=1e-5)
    assert sum(warning.category is LgeiWarning for warning in warned) == 1
    assert get_storage_file(path).read_bytes() == truncated
    first, middle = open_recording(path).sample(2)
    assert middle.time - first.time == pytest.approx(
        2 * len(recovered) / len(all_points_read), abs=0.2
    )


def test_unclosed_ros1_bag_is_read_completely(tmp_path):
    path = write_bag(
        tmp_path,
        "ros1",
        {"/points": (CLOUD_MESSAGE_TYPE, [(i, make_cloud_builder()) for i in range(3)])},
    )
    content = bytearray(path.read_bytes())
    # Until the recorder closes them, the bag has no index and its chunk no length.
    offset = content.index(b"index_pos=") + len("index_pos=")
    content[offset : offset + 8] = bytes(8)
    chunk = 13 + 4096
    offset = chunk + 4 + int.from_bytes(content[chunk : chunk + 4], "little")
    end = offset + 4 + int.from_bytes(content[offset : offset + 4], "little")
    content[offset : offset + 4] = bytes(4)
    with pytest.warns(LgeiWarning, match="breaks in the bag"):
        points = read_all_points(save_file(tmp_path, bytes(content[:end]), "walk.bag.active"))
    np.testing.assert_array_equal(points, np.tile(XYZ, (3, 1)))


def test_empty_metadata_and_empty_parts_are_ignored(tmp_path):
    path = write_bag(
        tmp_path, "mcap", {"/points": (CLOUD_MESSAGE_TYPE, [(0, make_cloud_builder())])}
    )
    (path / "metadata.yaml").write_bytes(b"")
    (path / "walk_1.mcap").touch()
    np.testing.assert_array_equal(read_all_points(path), XYZ)


def test_bag_without_lidar_is_refused_with_its_message_types(tmp_path):
    text = [(0, lambda types, _: types["std_msgs/msg/String"]("hi"))]
    with pytest.raises(LgeiError, match="holds std_msgs/msg/String"):
        open_recording(write_bag(tmp_path, "ros1", {"/chat": ("std_msgs/msg/String", text)}))
