"""Point files, as other programs write them."""

import struct
import warnings
from contextlib import suppress

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from lgei import LgeiError, LgeiWarning, open_recording
from testing.captures import read_all_points, save_file

ROWS = np.array([[1.5, -2.25, 0.125, 10], [4, 5.5, -1, 20], [7.75, 8, 2, 30]], np.float32)


def make_pcd_writer(encoding):
    return lambda rows, path: PointCloud.from_xyzi_points(rows).save(path, encoding)


def make_ply_writer(**options):
    def write(rows, path):
        vertices = np.rec.fromarrays(rows.T, names="x,y,z,intensity")
        PlyData([PlyElement.describe(vertices, "vertex")], **options).write(path)

    return write


def write_las(rows, path):
    data = laspy.create(point_format=3)
    data.header.scales = [0.001] * 3
    data.x, data.y, data.z = rows.T[:3].astype(float)
    data.intensity = rows[:, 3].astype(int)
    data.write(path)


def make_csv_writer(header):
    return lambda rows, path: np.savetxt(path, rows, "%g", ",", header=header, comments="")


WRITERS = {
    "ascii.pcd": make_pcd_writer(Encoding.ASCII),
    "binary.pcd": make_pcd_writer(Encoding.BINARY),
    "compressed.pcd": make_pcd_writer(Encoding.BINARY_COMPRESSED),
    "text.ply": make_ply_writer(text=True),
    "little.ply": make_ply_writer(byte_order="<"),
    "big.PLY": make_ply_writer(byte_order=">"),
    "plain.las": write_las,
    "packed.laz": write_las,
    "kitti.bin": lambda rows, path: rows.tofile(path),
    "array.npy": lambda rows, path: np.save(path, rows),
    "rows.xyz": lambda rows, path: np.savetxt(path, rows),
    "veloview.csv": make_csv_writer(
        '"Points_m_XYZ:0","Points_m_XYZ:1","Points_m_XYZ:2","intensity"'
    ),
    "paraview.csv": make_csv_writer("Points:0,Points:1,Points:2,intensity"),
    "ouster.csv": make_csv_writer("# X1 (m), Y1 (m), Z1 (m), REFLECTIVITY"),
    "cloudcompare.csv": make_csv_writer("//X,Y,Z,Intensity"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_directory_is_read_in_natural_order_ignoring_other_files(tmp_path, name):
    for number in (10, 2, 1):
        WRITERS[name](np.tile(ROWS + np.float32(number), (30, 1)), tmp_path / f"{number}_{name}")
    for other_name in (
        ".DS_Store",
        "README.txt",
        "notes.md",
        f"._1_{name}",
        "labels.csv",
        "calib.bin",
    ):
        save_file(tmp_path, b"Not points.\n", other_name)
    with warnings.catch_warnings(action="error"):
        frames = list(open_recording(tmp_path, rate=20))
    assert [(frame.index, frame.time) for frame in frames] == [(0, 0), (1, 0.05), (2, 0.1)]
    for frame, number in zip(frames, (1, 2, 10), strict=True):
        np.testing.assert_allclose(frame.xyz[:3], ROWS[:, :3] + number, atol=1e-5)
        np.testing.assert_array_equal(frame.intensity[:3], ROWS[:, 3] + number)
        assert set(frame.ring) == {-1}


@pytest.mark.parametrize("name", ["compressed.pcd", "ascii.pcd", "text.ply", "packed.laz"])
def test_format_is_detected_by_signature(tmp_path, name):
    WRITERS[name](ROWS, tmp_path / name)
    np.testing.assert_allclose(
        read_all_points((tmp_path / name).rename(tmp_path / "a.bin")), ROWS[:, :3]
    )


def test_kitti_points_may_start_like_another_format(tmp_path):
    for start in (b"\x1f\x8b\x08\x40", b"\xff\xee\x08\x40"):
        content = start + np.tile(ROWS, (20, 1)).tobytes()[4:]
        assert len(read_all_points(save_file(tmp_path, content, "000.bin"))) == 60


@pytest.mark.parametrize("no_return_value", [np.nan, 0, np.inf])
def test_organized_clouds_invalid_points_are_dropped(tmp_path, no_return_value):
    rows = np.insert(ROWS, [1, 3], no_return_value, axis=0)
    make_pcd_writer(Encoding.BINARY)(rows, tmp_path / "1.pcd")
    (frame,) = open_recording(tmp_path)
    np.testing.assert_array_equal(np.c_[frame.xyz, frame.intensity], ROWS)


@pytest.mark.parametrize(
    "header",
    [
        b"COLUMNS x y z\nPOINTS 1",
        b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 1",
    ],
)
def test_headers_that_pcl_accepts(tmp_path, header):
    content = header + b"\nDATA binary\n" + struct.pack("<3f", 1, 2, 3)
    assert read_all_points(save_file(tmp_path, content, "1.pcd")).tolist() == [[1, 2, 3]]


def test_a_pcd_of_an_older_version_with_tabs_and_one_point(tmp_path):
    text = b"FIELDS x y z\r\nSIZE 4 4 4\r\nTYPE F F F\r\nWIDTH 1\r\nDATA ascii\r\n1\t2  3 \r\n"
    assert read_all_points(save_file(tmp_path, text, "1.pcd")).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffx;y;z\r\n1,5;2;3\r\n\r\n4;5;6,25\r\n;;\r\n",
        'Export of Monday\n\n"Z", "Y", "X",\n3, 2, 1.5,\n6.25, 5, 4,\n',
        "id\tX (m)\tY (m)\tZ (m)\n0\t1.5\t2\t3\n1\t4\t5\t6.25",
        "x,y,z\r1.5,2,3\rn/a,NA,null\r4,5,6.25",
        'x,y,z\n"1,5",2,3\n4,5,"6,25"\n',
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, text):
    assert read_all_points(save_file(tmp_path, text.encode(), "1.csv")).tolist() == [
        [1.5, 2, 3],
        [4, 5, 6.25],
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x,y,z\n1,2,3\n4,five,6\n", "line 3: 'five' is not a number"),
        ('x,y,z\n"1,234",2,3\n', "line 2: .* ambiguous"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2: too many cells"),
        ("x,y\n1,2\n", "no column z"),
    ],
)
def test_a_csv_that_could_be_misread_is_refused(tmp_path, text, reason):
    with pytest.raises(LgeiError, match=reason):
        open_recording(save_file(tmp_path, text.encode(), "1.csv"))


def test_unreadable_file_gives_an_empty_frame(tmp_path):
    for number in range(3):
        WRITERS["binary.pcd"](ROWS, tmp_path / f"{number}.pcd")
    save_file(tmp_path, (tmp_path / "0.pcd").read_bytes()[:-5], "0.pcd")
    with pytest.warns(LgeiWarning, match=r"0\.pcd.*truncated"):
        assert [len(frame.xyz) for frame in open_recording(tmp_path)] == [0, 3, 3]


def write_frames(directory, stems):
    """Frame i has its first point at x = i."""
    directory.mkdir(exist_ok=True)
    for i, stem in enumerate(stems):
        np.float32([[i, 1, 1, 0]]).tofile(directory / f"{stem}.bin")


NAMES_AT_20_HZ = {
    "unix": lambda s, ns: f"{1700000000 + s}.{ns:09}",
    "trimmed": lambda s, ns: str(1700000000 + s + ns / 1e9),
    "unpadded": lambda s, ns: f"{1700000000 + s}.{ns}",
    "underscore": lambda s, ns: f"{1700000000 + s}_{ns}",
    "hyphen": lambda s, ns: f"{1700000000 + s}-{ns:09}",
    "simulation time": lambda s, ns: f"cloud_{8 + s}-{ns:09}",
    "milliseconds": lambda s, ns: f"{1700000000 + s}{ns // 10**6:03}",
    "prefix": lambda s, ns: f"vlp16_{1700000000 + s}{ns:09}_lidar",
    "counted": lambda s, ns: f"{20 * s + ns // 50_000_000:04}_{1700000000 + s}.{ns:09}",
    "seconds": lambda s, ns: f"{s + ns / 1e9:g}",
    "date": lambda s, ns: f"2024-03-01_12-{(58 + s) // 60:02}-{(58 + s) % 60:02}-{ns // 10**6:03}",
}


@pytest.mark.parametrize("template", NAMES_AT_20_HZ)
def test_times_in_names_give_the_order_and_the_rate(tmp_path, template):
    stems = [NAMES_AT_20_HZ[template](i // 20, i % 20 * 50_000_000) for i in range(70)]
    write_frames(tmp_path, [*stems, f"{stems[7]} - Copy"])
    recording = open_recording(tmp_path)
    assert recording.rate_hz == pytest.approx(20, rel=1e-4)
    assert [frame.xyz[0, 0] for frame in recording] == list(range(70))
    assert [frame.time for frame in recording] == pytest.approx(np.arange(70) / 20, abs=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        lambda i: f"12_00_{i // 10:02}_{i % 10}",
        lambda i: f"take 1.{i + 1}",
        lambda i: f"{1000000000 + i}",
        lambda i: f"2024-03-01-12-00-00_{i:04}",
        lambda i: f"{i:03}_{'walk' if i < 50 else 'wave'}",
        lambda i: f"{i:03}_{i * 2654435761 % 2**32:x}",
    ],
)
def test_other_numbers_are_one_sequence_at_10_hz(tmp_path, name):
    write_frames(tmp_path, map(name, range(120)))
    recording = open_recording(tmp_path)
    assert (recording.rate_hz, [frame.xyz[0, 0] for frame in recording]) == (10, list(range(120)))


@pytest.mark.parametrize(
    ("template", "first", "second"),
    [
        ("{} (Frame {:04})", "ann", "bob"),
        ("{}_1700000000.{:02}", "left", "right"),
        ("2024-03-01-{}-00_VLP-16-Data (Frame {:04})", "12-00", "13-10"),
        ("{}_{}", "lidar1", "lidar2"),
    ],
)
def test_two_sequences_in_one_directory_are_never_merged(tmp_path, template, first, second):
    write_frames(tmp_path, [template.format(first, 2 * i) for i in range(40)])
    write_frames(tmp_path, [template.format(second, 2 * i + 1) for i in range(8)])
    with pytest.raises(LgeiError, match=f"--source from {first}:bin, {second}:bin"):
        open_recording(tmp_path)
    assert len(read_all_points(tmp_path, source=second.upper())) == 8


def test_unrelated_point_file_does_not_hide_a_subdirectory(tmp_path):
    write_frames(tmp_path / "frames", range(6))
    write_las(ROWS, tmp_path / "tracks.laz")
    assert len(read_all_points(tmp_path)) == 6


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3\n4,5,6.25\n",
        "1.5, 2, 3\r\n4, 5, 6.25\r\n\r\n",
        "1,5;2;3\n4;5;6,25\n",
        "1,5 2 3\n4 5 6,25\n",
        "//X Y Z\n1.5 2 3\n4 5 6.25\n",
        "2\n1.5 2 3\n4 5 6.25\n",
        "My scan\n\n# id z y x\n0 3 2 1.5\n1 6.25 5 4\n",
        "//id,X,Y,Z\n2\n0,1.5,2,3\n1,4,5,6.25\n",
    ],
)
def test_rows_of_text_as_programs_save_them(tmp_path, text):
    points = read_all_points(save_file(tmp_path, text.encode(), "1.asc"))
    assert points.tolist() == [[1.5, 2, 3], [4, 5, 6.25]]


@pytest.mark.parametrize("comment", ["one element per return", "Zoë's scan"])
def test_ply_comments_are_ignored(tmp_path, comment):
    path = tmp_path / "1.ply"
    make_ply_writer(comments=["-"])(ROWS, path)
    path.write_bytes(path.read_bytes().replace(b"-", comment.encode(), 1))
    np.testing.assert_array_equal(read_all_points(path), ROWS[:, :3])


def test_a_pcd_from_windows_with_a_unit_in_a_fields_name(tmp_path):
    text = b"FIELDS signal(dB) x y z\nPOINTS 2\nDATA ascii\n9 1 2 3\n9 -nan(ind) 0 0\n"
    assert read_all_points(save_file(tmp_path, text, "1.pcd")).tolist() == [[1, 2, 3]]


def test_sets_of_frames_are_listed_and_chosen(tmp_path):
    for side, rows in (("left", ROWS), ("right", ROWS[:1])):
        (tmp_path / side).mkdir()
        rows.tofile(tmp_path / side / "1.bin")
    with pytest.raises(LgeiError, match="--source from left:bin, right:bin"):
        open_recording(tmp_path)
    assert len(read_all_points(tmp_path, source="right")) == 1


def test_directory_without_points_is_refused(tmp_path):
    with pytest.raises(LgeiError, match="no point files"):
        open_recording(tmp_path)
    for name, content in (("truth.csv", b"x,y\n1,2\n"), ("notes.txt", b""), ("a.pcap", b"")):
        save_file(tmp_path, content, name)
    with pytest.raises(LgeiError, match="name the file itself"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    "name", [name for name in WRITERS if name[-3:] in ("pcd", "ply", "las", "laz")]
)
@pytest.mark.parametrize("declared_count", [900_000_000, 9_000_000])
def test_header_that_declares_too_many_points_is_refused(tmp_path, name, declared_count):
    WRITERS[name](ROWS, tmp_path / name)
    content = (tmp_path / name).read_bytes()
    if content.startswith(b"LASF"):
        content = content[:107] + struct.pack("<I", declared_count) + content[111:]
    for count in (b"POINTS %d", b"vertex %d"):
        content = content.replace(count % 3, count % declared_count)
    with pytest.raises(LgeiError, match=f"declares {declared_count:,} points"):
        open_recording(save_file(tmp_path, content, name))


@pytest.mark.parametrize("columns", [3, 5, 6, 7])
def test_a_bin_of_another_layout_is_not_misread(tmp_path, columns):
    rows = np.random.default_rng(0).normal(0, 8, (400, columns)).astype(np.float32)
    with pytest.raises(LgeiError, match="not rows of x, y, z and intensity"):
        open_recording(save_file(tmp_path, rows.tobytes(), "1.bin"))


def build_indoor_rows(point_count, row_length):
    """Positive coordinates, which pass for intensities if the columns are mixed up."""
    upper_limits = [4, 3, 2, 200, 5, 1, 1][:row_length]
    return np.float32(np.random.default_rng(0).uniform(0, upper_limits, (point_count, row_length)))


@pytest.mark.parametrize("point_count", [400, 401])
@pytest.mark.parametrize("row_length", [4, 5])
def test_bin_with_four_or_five_floats_is_read(tmp_path, row_length, point_count):
    rows = build_indoor_rows(point_count, row_length)
    (frame,) = open_recording(save_file(tmp_path, rows.tobytes(), "1.bin"))
    np.testing.assert_array_equal(np.c_[frame.xyz, frame.intensity], rows[:, :4])


@pytest.mark.parametrize("row_length", [6, 7])
def test_bin_with_more_floats_is_refused(tmp_path, row_length):
    with pytest.raises(LgeiError, match=f"{row_length} float32 values"):
        open_recording(save_file(tmp_path, build_indoor_rows(400, row_length).tobytes(), "1.bin"))


@pytest.mark.parametrize("encoding", Encoding)
def test_pcd_padding_with_count_0_is_skipped(tmp_path, encoding):
    make_pcd_writer(encoding)(np.tile(ROWS, (30, 1)), tmp_path / "1.pcd")
    content = (tmp_path / "1.pcd").read_bytes()
    for key, value in {
        b"FIELDS x": b" _",
        b"SIZE 4": b" 1",
        b"TYPE F": b" U",
        b"COUNT 1": b" 0",
    }.items():
        content = content.replace(key, key + value, 1)
    points = read_all_points(save_file(tmp_path, content, "1.pcd"))
    np.testing.assert_array_equal(points, np.tile(ROWS[:, :3], (30, 1)))


def test_calibration_with_point_files_is_refused(tmp_path, hdl64e_calibration):
    write_frames(tmp_path, range(3))
    with pytest.raises(LgeiError, match="omit --calibration"):
        open_recording(tmp_path, calibration=hdl64e_calibration)


def test_an_array_is_never_unpickled(tmp_path):
    np.save(tmp_path / "1.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(LgeiError, match=r"1\.npy"):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    ("scale", "origin", "reason"), [(1000, 0, "millimetres"), (1, (352_000, 5_262_000, 110), "UTM")]
)
def test_other_coordinates_can_be_read_but_not_tracked(tmp_path, scale, origin, reason):
    xyz = ROWS[:, :3].astype(float) * scale + origin
    np.save(tmp_path / "1.npy", xyz)
    (frame,) = open_recording(tmp_path)
    np.testing.assert_array_equal(frame.xyz, xyz)
    with pytest.raises(LgeiError, match=reason):
        frame.polar()


@pytest.mark.parametrize(
    "name", ["ascii.pcd", "compressed.pcd", "little.ply", "packed.laz", "paraview.csv"]
)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=4)), max_size=4))
def test_no_corruption_crashes_a_reader(tmp_path_factory, name, edits):
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](np.tile(ROWS, (9, 1)), path)
    content = bytearray(path.read_bytes())
    for fraction, garbage in edits:
        offset = int(fraction * len(content))
        content[offset : offset + len(garbage) if garbage else None] = garbage
    path.write_bytes(content)
    with suppress(LgeiError):
        assert np.isfinite(read_all_points(path)).all()


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("ascii_multi_count.pcd", 8),
        ("ascii_organized.pcd", 8),
        ("ascii_with_underscore.pcd", 213),
        ("bunny.pcd", 397),
        ("car6.pcd", 10031),
        ("colored_cloud.pcd", 1000),
        ("lamppost.pcd", 1771),
        ("xt32_ascii_doubles.pcd", 11719),
        ("extrabytes.las", 1065),
        ("simple.laz", 1065),
        ("test1_4.las", 1000),
    ],
)
def test_other_projects_files_hold_the_points_that_their_headers_state(public, name, points):
    path = public(f"formats/{name}")
    xyz = read_all_points(path)
    assert len(xyz) == points
    if path.suffix != ".pcd":
        np.testing.assert_allclose(xyz, laspy.read(path).xyz, rtol=0, atol=1e-3)
