"""Python calls to time. Each case sets up, warms up, and returns what is to be function."""

import gzip
import sys
import time
from pathlib import Path

import numpy as np

import lgei


def open_capture(directory):
    return lgei.open_recording(
        directory / "capture.pcap", calibration=directory / "calibration.yaml"
    )


def decode_with_peer(directory):
    from benchmarks import peers

    return lambda: sum(map(len, peers.read_clouds(directory)))


def track_with_peer(directory):
    from benchmarks import peers

    return lambda: peers.track_people(directory)


def decode_capture(directory):
    _ = next(iter(open_capture(directory))).xyz
    return lambda: sum(len(frame.xyz) for frame in open_capture(directory))


def copy_points(directory):
    """Copies as many points as decoding makes, a frame at a time."""
    sizes = [len(frame.intensity) for frame in open_capture(directory)]
    points = np.ones((max(sizes), 3), np.float32)
    return lambda: sum(len(points[:size].copy()) for size in sizes)


def read_recording(path):
    def run():
        return sum(len(frame.xyz) for frame in lgei.open_recording(path))

    print(run())
    return run


def write_formats(directory, output_directory):
    """The same recording for each reader."""
    import plyfile

    from lgei.io.velodyne.packet_format import PACKET_DTYPE
    from testing.bags import build_scan_messages, write_bag
    from testing.captures import build_datagrams, build_pcapng

    capture = directory / "capture.pcap"
    for name in ("pcd", "las", "laz"):
        lgei.convert(capture, output_directory / name, format=name)
    for name in ("ply", "bin", "csv"):
        (output_directory / name).mkdir()
    for frame in lgei.open_recording(capture):
        rows, stem = np.c_[frame.xyz, frame.intensity].astype("f4"), f"{frame.index:04}"
        rows.tofile(output_directory / "bin" / f"{stem}.bin")
        header = "X,Y,Z,intensity"
        np.savetxt(
            output_directory / "csv" / f"{stem}.csv", rows, "%.3f", ",", header=header, comments=""
        )
        vertices = rows.view([(axis, "f4") for axis in ("x", "y", "z", "intensity")])[:, 0]
        ply = plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")])
        ply.write(output_directory / "ply" / f"{stem}.ply")

    content = capture.read_bytes()
    records = np.frombuffer(content, np.uint8, offset=24).reshape(-1, 16 + 42 + 1206)
    packets = records[:, 58:].copy().view(PACKET_DTYPE)[:, 0]
    (output_directory / "pcap").write_bytes(content)
    (output_directory / "pcap.gz").write_bytes(gzip.compress(content, 1))
    (output_directory / "payloads").write_bytes(packets.tobytes())
    (output_directory / "pcapng").write_bytes(build_pcapng(build_datagrams(packets)))
    for storage in ("ros1", "sqlite3", "mcap"):
        bag = write_bag(output_directory, storage, {"/packets": build_scan_messages(packets)})
        bag.rename(output_directory / f"{storage}.bag")
    return lambda: None


def _warm_up(run):
    run()
    return run


def call_info(directory):
    return _warm_up(lambda: lgei.info(directory / "capture.pcap"))


def call_track(directory):
    return _warm_up(lambda: lgei.track(directory / "capture.pcap"))


def call_identify(directory, gallery):
    return _warm_up(lambda: lgei.identify(gallery, directory / "capture.pcap"))


def call_activities(directory):
    return _warm_up(lambda: lgei.activities(directory / "capture.pcap"))


def read_tracks(directory):
    lgei.write_tracks(lgei.track(directory / "capture.pcap").tracks, directory / "tracks.laz")
    return _warm_up(lambda: lgei.read_tracks(directory / "tracks.laz"))


def redraw_inspector(directory):
    """One redraw, after a change of frame."""
    widget = lgei.inspect(lgei.track(directory / "capture.pcap").tracks)
    return _warm_up(lambda: setattr(widget.frame, "value", widget.frame.value + 1))


def _select_windows(directory, step):
    track = lgei.track(directory / "capture.pcap").tracks[0]
    return [track[start : start + 60] for start in range(0, len(track) - 59, step)[:50]]


def compute_images(directory, step):
    from lgei.images.lgei import compute_lgeis

    windows = _select_windows(directory, int(step.name))
    return _warm_up(lambda: compute_lgeis(windows))


def compute_reference_images(directory, step):
    from lgei.images.silhouettes import SilhouetteConfig
    from testing.reference_images import compute_reference_lgei

    windows = _select_windows(directory, int(step.name))
    return lambda: [compute_reference_lgei(window, SilhouetteConfig()) for window in windows]


def fill_gallery(gallery, count):
    from lgei.simulate import Mount, View, draw_people, perform

    people = draw_people(int(count.name), 1)
    enrolments = [
        (p.name, View(perform([p], 20, (1, i)), Mount()).tracks()[0]) for i, p in enumerate(people)
    ]
    return lambda: lgei.Gallery(gallery).add(enrolments)


if __name__ == "__main__":
    function = globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
    start = time.perf_counter()
    function()
    print(time.perf_counter() - start)
