import multiprocessing
from dataclasses import fields, replace
from io import BytesIO

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lgei import LgeiError, Track, convert, read_tracks, write_tracks
from lgei.io.tracks import is_tracks_file
from testing.captures import build_packets, save_file


def build_track(track_id, first_frame, counts):
    rng, length = np.random.default_rng(track_id), len(counts)
    intensity = 255 * rng.random(sum(counts), np.float32)
    return Track(
        id=track_id,
        frames=first_frame + np.arange(length),
        times=rng.random(length),
        feet=rng.random((length, 3)),
        heading=rng.random(length),
        speed=rng.random(length),
        partial=rng.random(length) < 0.5,
        points=rng.normal(0, 20, (sum(counts), 3)).astype(np.float32),
        offsets=np.cumsum([0, *counts]),
        rate_hz=9.98,
        sensor="Puck Hi-Res",
        up=np.array([0.6, 0, 0.8]),
        origin=rng.random(3),
        intensity=[None, np.rint(intensity), intensity][track_id % 3],
    )


integers = st.integers(0, 100_000)


@given(
    st.lists(
        st.builds(build_track, integers, integers, st.lists(st.integers(0, 9), max_size=5)),
        max_size=4,
    )
)
def test_tracks_round_trip_with_points_to_the_millimetre(tmp_path_factory, tracks):
    path = tmp_path_factory.getbasetemp() / "tracks.laz"
    write_tracks(tracks, path)
    for written, read in zip(tracks, read_tracks(path), strict=True):
        np.testing.assert_allclose(read.points, written.points, rtol=0, atol=0.00051)
        for name in {field.name for field in fields(Track)} - {"points"}:
            np.testing.assert_array_equal(getattr(read, name), getattr(written, name), strict=True)


@pytest.fixture
def path(tmp_path):
    write_tracks(
        [build_track(4, 10, [2, 0, 1]), build_track(7, 70_000, [1])], tmp_path / "tracks.laz"
    )
    return tmp_path / "tracks.laz"


def test_version_1_file_is_migrated(tmp_path):
    """The file is built here from the released format's specification."""
    track_fields = [("id", "<i8"), ("length", "<i8"), ("rate_hz", "<f8"), ("up", "<f8", 3)]
    frame_fields = [("frames", "<i8"), ("times", "<f8"), ("feet", "<f8", 3), ("heading", "<f8")]
    frame_fields += [("speed", "<f8"), ("partial", "?"), ("counts", "<i8")]
    frame_rows = [(7, 0.7, (1, 2, 3), 0.5, 1.2, False, 2), (8, 0.8, (4, 5, 6), 0.6, 1.3, True, 1)]
    record = BytesIO()
    track_row = (4, 2, 9.98, (0.6, 0, 0.8), "VLP-16")
    np.save(record, np.array([track_row], [*track_fields, ("sensor", "<U32")]))
    np.save(record, np.array(frame_rows, frame_fields))
    las = laspy.create(point_format=0, file_version="1.4")
    las.header.generating_software, las.header.scales = "lgei", [0.001] * 3
    las.add_extra_dims([laspy.ExtraBytesParams(name, "u2") for name in ("frame", "track")])
    las.x, las.y, las.z = np.arange(9.0).reshape(3, 3).T
    las["frame"], las["track"] = [7, 7, 8], [4, 4, 4]
    las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("lgei", 1, "", record.getvalue())])
    las.write(tmp_path / "old.laz")

    assert is_tracks_file(tmp_path / "old.laz")
    (result,) = read_tracks(tmp_path / "old.laz")
    assert (result.id, len(result), result.rate_hz, tuple(result.up), result.sensor) == track_row
    for (name, *_), values in zip(frame_fields, zip(*frame_rows, strict=True), strict=True):
        np.testing.assert_array_equal(getattr(result, name), values)
    np.testing.assert_array_equal(result.points, np.arange(9).reshape(3, 3))
    assert (result.origin.tolist(), result.intensity) == ([0, 0, 0], None)


def test_tracks_file_is_distinguished_from_other_inputs(path, tmp_path):
    capture_path = save_file(tmp_path, build_packets(revolutions=0.2))
    (frame_path,) = convert(capture_path, tmp_path / "frames")
    write_tracks([], tmp_path / "empty.las")
    assert is_tracks_file(path) and is_tracks_file(tmp_path / "empty.las")
    assert not any(map(is_tracks_file, (capture_path, frame_path, tmp_path, tmp_path / "absent")))


def test_any_las_reader_sees_each_points_frame_and_track(path):
    las = laspy.read(path)
    assert (str(las.header.version), las.header.are_points_compressed) == ("1.4", True)
    assert (las["frame"].tolist(), las["track"].tolist()) == ([10, 10, 12, 70_000], [4, 4, 4, 7])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda las: setattr(las.evlrs[0], "_record_id", 3), "format version 3"),
        (lambda las: las.evlrs.clear(), "no tracks"),
        (lambda las: setattr(las, "points", las.points[:2]), "removed"),
        (lambda las: setattr(las, "points", las.points[np.arange(3, -1, -1)]), "reordered"),
    ],
)
def test_edited_file_is_refused(path, change, reason):
    las = laspy.read(path)
    change(las)
    las.write(path)
    with pytest.raises(LgeiError, match=reason):
        read_tracks(path)


def test_file_truncated_at_any_offset_is_refused(path):
    content = path.read_bytes()
    for length in range(0, len(content), 37):
        path.write_bytes(content[:length])
        with pytest.raises(LgeiError, match=r"tracks\.laz"):
            read_tracks(path)


def test_invalid_unicode_in_the_sensor_name_is_refused(tmp_path):
    path = tmp_path / "tracks.laz"
    write_tracks([replace(build_track(1, 0, [3, 2]), sensor="\N{SNOWMAN}")], path)
    path.write_bytes(path.read_bytes().replace("\N{SNOWMAN}".encode("utf-32-le"), b"\xff" * 4))
    with pytest.raises(LgeiError, match="cannot be read as tracks"):
        read_tracks(path)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_writes_after_its_parent_has(tmp_path):
    tracks = [build_track(1, 0, [200_000])]  # Several chunks, which are compressed in parallel.
    write_tracks(tracks, tmp_path / "parent.laz")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply_async(write_tracks, (tracks, tmp_path / "child.laz")).get(timeout=60)
    assert (tmp_path / "child.laz").read_bytes() == (tmp_path / "parent.laz").read_bytes()


def test_extra_dimensions_declare_no_bounds(tmp_path):
    write_tracks([build_track(3, 5, [2, 3])], tmp_path / "tracks.laz")
    (record,) = laspy.read(tmp_path / "tracks.laz").header.vlrs.get("ExtraBytesVlr")
    assert [(dimension.min, dimension.max) for dimension in record.extra_bytes_structs] == [
        (None, None)
    ] * 2
