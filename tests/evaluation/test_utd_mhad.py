"""Resampled depth images of known solids lie where geometry puts them."""

import shutil

import numpy as np
import pytest
from scipy.io import savemat

from lgei.core.errors import FileError, LgeiError
from lgei.evaluation.utd_mhad import FOCAL_LENGTH_PX, DepthClip, read_utd_mhad, resample_clip
from lgei.simulate import Mount

BOARD_WIDTH_M, BOARD_HEIGHT_M, BOARD_DEPTH_M, CAMERA_HEIGHT_M = 0.5, 1.7, 2.8, 1.1


def render_rectangle(left_range_m, height_range_m, depth_m):
    rows, columns = np.mgrid[:240, :320] + 0.5
    left = (160 - columns) * depth_m / FOCAL_LENGTH_PX
    height = (120 - rows) * depth_m / FOCAL_LENGTH_PX + CAMERA_HEIGHT_M
    inside = (left.clip(*left_range_m) == left) & (height.clip(*height_range_m) == height)
    return (inside * 1000 * depth_m).astype(np.uint16)


BOARD = render_rectangle((-0.25, 0.25), (0, BOARD_HEIGHT_M), BOARD_DEPTH_M)


def build_clip(frames):
    return DepthClip(1, 1, "wave", "wave", np.array(frames))


@pytest.mark.parametrize(
    ("sensor", "distance", "height", "tilt"),
    [("VLP-16", 6, 1.1, 0), ("Puck Hi-Res", 9, 2.5, 8), ("HDL-64E", 5, 1.8, 0)],
)
def test_an_upright_board_is_sampled_along_the_beams(sensor, distance, height, tilt):
    mount = Mount(sensor, distance, height, tilt=tilt, bearing=0, noise=0, dropout=0)
    track = resample_clip(build_clip([BOARD] * 30), mount)
    assert track.times == pytest.approx(np.arange(10) / 10)
    assert track.feet @ track.up == pytest.approx(-height)

    forward, left, up = (track.points @ mount.axes + (0, 0, height)).T
    assert np.median(forward) == pytest.approx(distance, abs=0.01)
    assert (left.min(), left.max()) == pytest.approx((-0.25, 0.25), abs=0.02)
    crossings = height + distance * np.tan(mount.beams.elevation_rad - np.radians(tilt))
    crossings += mount.beams.vertical_m
    assert abs(up[:, None] - crossings).min(axis=1).max() < 0.01
    beam_count = ((crossings > 0) & (crossings < BOARD_HEIGHT_M)).sum()
    column_count = BOARD_WIDTH_M / distance * mount.columns_per_revolution / (2 * np.pi)
    assert track.counts.mean() == pytest.approx(beam_count * column_count, rel=0.08)


def test_a_nearer_surface_occludes_and_keeps_its_side_and_time():
    hand = render_rectangle((0.1, 0.4), (1.0, 1.2), BOARD_DEPTH_M - 0.4)
    frames = [BOARD] * 6 + [np.where(hand > 0, hand, BOARD)] * 6
    track = resample_clip(build_clip(frames), Mount("HDL-64E", 6, 1.1, bearing=0, noise=0))
    assert track[:2].points[:, 0].min() > 5.99
    forward, left, up = track[2:].points.T
    on_hand = forward < 5.65
    assert (left[on_hand].min(), left[on_hand].max()) == pytest.approx((0.1, 0.4), abs=0.02)
    assert not (~on_hand & (left > 0.13) & (abs(up) < 0.08) & (forward > 5.75)).any()


def test_a_mount_that_sees_nothing_is_refused():
    with pytest.raises(LgeiError, match="no beam"):
        resample_clip(build_clip([BOARD] * 3), Mount("VLP-16", 3, 10))


def test_a_directory_and_its_archive_give_the_same_labelled_clips(tmp_path):
    directory = tmp_path / "utd" / "Depth"
    directory.mkdir(parents=True)
    for name in ("a3_s1_t2", "a27_s2_t1", "a4_s3_t1", "a1_s1_t1"):
        savemat(directory / f"{name}_depth.mat", {"d_depth": np.dstack([BOARD, 0 * BOARD])})
    archive = shutil.make_archive(tmp_path / "utd", "zip", directory.parent)
    for path in (directory, directory.parent, archive):
        clips = read_utd_mhad(path, subjects=(1, 2))
        labels = [(clip.subject, clip.trial, clip.action, clip.activity) for clip in clips]
        assert labels == [(2, 1, "squat", "bend"), (1, 2, "wave", "wave")]
        assert (clips[0].depth_mm == [BOARD, 0 * BOARD]).all()


def test_missing_and_corrupt_files_are_refused_by_name(tmp_path):
    with pytest.raises(FileError, match="directory or a zip"):
        read_utd_mhad(tmp_path / "missing.zip")
    with pytest.raises(FileError, match="no file like"):
        read_utd_mhad(tmp_path)
    (tmp_path / "a3_s1_t1_depth.mat").write_text("<html>" * 50)
    with pytest.raises(FileError, match="a3_s1_t1_depth"):
        read_utd_mhad(tmp_path)


def test_a_real_subject_has_adult_stature_and_crouches_in_a_squat(public):
    clips = read_utd_mhad(public("motion/utd_mhad_depth.zip"), subjects=[1])
    assert len(clips) == 32
    squat = next(clip for clip in clips if clip.action == "squat")
    heights = resample_clip(squat, Mount("HDL-64E", 6, 1.8)).heights
    assert 1.5 < heights[0] < 1.9 and heights.min() < heights[0] - 0.3
