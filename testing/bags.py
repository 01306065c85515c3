"""ROS bags, written with rosbags."""

from itertools import cycle

import numpy as np
from rosbags import rosbag1, rosbag2

from lgei.io.rosbag.storage import CLOUD_MESSAGE_TYPE, SCAN_MESSAGE_TYPE
from lgei.io.rosbag.topic import build_typestore


def write_bag(directory, storage, topics):
    """Write `topics`: {name: (message type, [(time in seconds, message builder), ...])}.

    `storage` is "ros1", "sqlite3" or "mcap", optionally followed by a space and a compression.
    """
    storage, _, compression = storage.partition(" ")
    store = build_typestore(is_ros1 := storage == "ros1")
    path = directory / ("walk.bag" if is_ros1 else "walk")
    if is_ros1:
        bag = rosbag1.Writer(path)
        if compression:
            bag.set_compression(bag.CompressionFormat[compression.upper()])
    else:
        bag = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            bag.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with bag:
        for topic, (message_type, messages) in topics.items():
            connection = bag.add_connection(topic, message_type, typestore=store)
            for time_s, build_message in messages:
                time_ns = 1_700_000_000 * 10**9 + round(time_s * 1e9)
                stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
                header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "lidar")
                serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
                raw = (
                    serialize(build_message(store.types, header), message_type)
                    if build_message
                    else b"\0\1\0\0junk"
                )
                bag.write(connection, time_ns + 5_000_000, raw)
    return path


def build_scan_messages(packets):
    def build_scan(scan_packets):
        def build_message(types, header):
            packet = types["velodyne_msgs/msg/VelodynePacket"]
            payloads = scan_packets.view(np.uint8).reshape(-1, 1206)
            return types[SCAN_MESSAGE_TYPE](
                header, [packet(header.stamp, data) for data in payloads]
            )

        return scan_packets["timestamp_us"][0] * 1e-6, build_message

    return SCAN_MESSAGE_TYPE, [build_scan(packets[i : i + 50]) for i in range(0, len(packets), 50)]


def build_cloud_message(xyz, frame_id="lidar"):
    """Return a message builder for a PointCloud2 of the points `xyz`."""

    def build_message(types, header):
        field_type = types["sensor_msgs/msg/PointField"]
        fields = [field_type(axis, 4 * index, 7, 1) for index, axis in enumerate("xyz")]
        data, header.frame_id = np.frombuffer(np.float32(xyz).tobytes(), np.uint8), frame_id
        message_type = types[CLOUD_MESSAGE_TYPE]
        return message_type(header, 1, len(xyz), fields, False, 12, len(data), data, True)

    return build_message


def write_cloud_bag(directory, storage, times_s, clouds, frame_ids=("lidar",)):
    """Write `clouds` to the topic /points. `frame_ids` are used in turn."""
    builders = map(build_cloud_message, clouds, cycle(frame_ids), strict=False)
    messages = list(zip(times_s, builders, strict=True))
    return write_bag(directory, storage, {"/points": (CLOUD_MESSAGE_TYPE, messages)})
