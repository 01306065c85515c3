import json
import multiprocessing
import os
import resource
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from numpy.testing import assert_allclose, assert_array_equal

from lgei import Gallery, LgeiError, LgeiWarning
from lgei.recognition.gait import gallery_store
from lgei.recognition.gait.embedding import load_identity_model
from lgei.recognition.numpy_inference import WEIGHTS_DIRECTORY
from lgei.simulate import View, draw_people, perform
from testing.commands import read_directory

RELEASED_GALLERY = Path(__file__).parent / "gallery_0_1_0"


@pytest.fixture(scope="module")
def tracks():
    return View(perform(draw_people(4, 1), 6, 1)).tracks()


@pytest.fixture
def gallery(tmp_path, tracks):
    gallery = Gallery(tmp_path / "gallery")
    gallery.add([("Ann", tracks[0]), ("Bob", tracks[1])])
    return gallery


def list_names(gallery):
    return list(gallery.table()["name"])


def load_means(gallery):
    return np.vstack([embeddings.mean for embeddings in gallery.load_embeddings()[0]])


def test_a_gallery_is_private_even_if_its_directory_existed(tmp_path, gallery, tracks):
    (tmp_path / "open").mkdir(0o755)
    Gallery(tmp_path / "open").add([("Ann", tracks[0])])
    for directory in (gallery.path, tmp_path / "open"):
        paths = [directory, *directory.rglob("*")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


@pytest.mark.parametrize("name", ["Zoë Ó Briain", "a/b", "../up", "=1+1", "NA", "007", "李雷"])
def test_a_name_is_stored_as_text(tmp_path, tracks, name):
    gallery = Gallery(tmp_path / "gallery")
    gallery.add([(name, tracks[0])])
    assert list_names(gallery) == [name]
    assert [path.name for path in tmp_path.iterdir()] == ["gallery"]


def test_case_spaces_and_accent_encoding_do_not_make_a_new_person(gallery, tracks):
    gallery.add([("Zo\u00eb  Lee", tracks[2]), (" ZOE\u0308 lee", tracks[3])])
    assert gallery.table().set_index("name").tracks.to_dict() == {"Ann": 1, "Bob": 1, "Zoë Lee": 2}


@pytest.mark.parametrize("name", ["", "  ", "a\x1b[2J"])
def test_an_invalid_name_creates_no_gallery(tmp_path, tracks, name):
    with pytest.raises(LgeiError, match="cannot be a name"):
        Gallery(tmp_path / "gallery").add([(name, tracks[0])])
    assert not list(tmp_path.iterdir())


def test_a_track_is_enrolled_once_and_under_one_name(gallery, tracks):
    before = read_directory(gallery.path)
    gallery.add([("Ann", tracks[0])])
    for duplicate in (tracks[0], next(gallery.tracks())[1]):
        with pytest.raises(LgeiError, match="both Ann and Dee"):
            gallery.add([("Cy", tracks[2]), ("Dee", duplicate)])
    assert read_directory(gallery.path) == before


def test_forget_leaves_no_trace(tmp_path, gallery, tracks):
    gallery.forget("bob")
    Gallery(tmp_path / "other").add([("Ann", tracks[0])])
    assert read_directory(gallery.path) == read_directory(tmp_path / "other")
    with pytest.raises(LgeiError, match="nobody is enrolled as Bob"):
        gallery.forget("Bob")


def test_forget_works_when_no_new_file_can_be_written(gallery, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "mkdir", raise_disk_full)
    gallery.forget("Bob")
    monkeypatch.undo()
    assert list_names(gallery) == ["Ann"]
    assert b"Bob" not in (gallery.path / "gallery.json").read_bytes()
    assert len(list(gallery.path.glob("tracks/*"))) == 1


def test_forget_deletes_embeddings_that_it_has_no_space_to_rewrite(gallery):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        gallery.forget("Bob")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list_names(gallery) == ["Ann"]
    assert not (gallery.path / "descriptors.npz").exists()


@pytest.mark.parametrize("fault", ["deleted", "truncated", "other weights"])
def test_embeddings_are_recomputed_without_writing(gallery, tracks, fault):
    cache_path = gallery.path / "descriptors.npz"
    if fault == "deleted":
        cache_path.unlink()
    elif fault == "truncated":
        cache_path.write_bytes(cache_path.read_bytes()[:300])
    else:
        arrays = dict(np.load(cache_path))
        np.savez(cache_path, **arrays | {"weights_hash": "other", "mean": arrays["mean"] + 9})
    before = read_directory(gallery.path)
    expected = load_identity_model().embed_tracks(tracks[:2])
    # Stored points are rounded to 1 mm.
    assert (abs(load_means(gallery) - expected.mean) < 0.3 * np.sqrt(expected.variance)).all()
    assert list_names(gallery) == ["Ann", "Bob"]
    assert read_directory(gallery.path) == before


def test_cached_embeddings_need_no_track_to_be_read(gallery, monkeypatch):
    monkeypatch.delattr(gallery_store, "read_tracks")
    assert gallery.load_embeddings()[1] == ["Ann", "Bob"]


def test_a_gallery_follows_a_change_of_weights(gallery, tmp_path):
    arrays = dict(np.load(WEIGHTS_DIRECTORY / "identity.npz"))
    kernels = {name: 0.9 * array for name, array in arrays.items() if name.endswith(".kernel")}
    np.savez(weights := tmp_path / "weights.npz", **arrays | kernels)
    expected = load_identity_model(weights).embed_tracks([track for _, track in gallery.tracks()])
    assert_allclose(load_means(Gallery(gallery.path, weights)), expected.mean, atol=1e-4)
    assert not np.allclose(load_means(gallery), expected.mean, atol=0.05)


def test_intensity_and_origin_are_kept(tmp_path, tracks):
    intensity = np.arange(len(tracks[0].points), dtype=np.float32) % 256
    track = replace(tracks[0], intensity=intensity, origin=np.array([0.5, -1.0, 0.25]))
    Gallery(tmp_path).add([("Ann", track)])
    ((_, stored),) = Gallery(tmp_path).tracks()
    assert_array_equal(stored.intensity, intensity)
    assert_array_equal(stored.origin, track.origin)


def test_a_gallery_of_release_0_1_0_opens_whole_and_can_be_changed(tmp_path, tracks):
    """That release wrote the fixture, from 5 s of two simulated people."""
    gallery = Gallery(shutil.copytree(RELEASED_GALLERY, tmp_path / "gallery"))
    names, stored = zip(*gallery.tracks(), strict=True)
    assert names == ("Zoë", "Bob")
    assert [(len(track), len(track.points)) for track in stored] == [(50, 7923), (50, 4201)]
    assert gallery.table().tracks.tolist() == [1, 1]
    assert tuple(gallery.fit_classifier().predict(stored)) == names
    assert read_directory(gallery.path) == read_directory(RELEASED_GALLERY)
    gallery.add([("Cy", tracks[3])])
    gallery.forget("Bob")
    assert [name for name, _ in gallery.tracks()] == ["Zoë", "Cy"]


def test_restoring_an_older_index_deletes_no_track(gallery, tracks):
    index_path = gallery.path / "gallery.json"
    older_index = index_path.read_bytes()
    gallery.add([("Cy", tracks[2])])
    newer_index = index_path.read_bytes()
    index_path.write_bytes(older_index)
    with pytest.warns(LgeiWarning, match="does not list .*laz"):
        assert list_names(gallery) == ["Ann", "Bob"]
    gallery.add([("Dee", tracks[3])])
    gallery.forget("Dee")
    index_path.write_bytes(newer_index)
    assert [name for name, _ in gallery.tracks()] == ["Ann", "Bob", "Cy"]


@pytest.mark.parametrize("fault", ["missing", "truncated"])
def test_an_unreadable_track_is_reported_with_its_person(gallery, fault):
    path = gallery.path / "tracks" / f"{gallery.read_enrolments()[1].key}.laz"
    path.unlink() if fault == "missing" else path.write_bytes(path.read_bytes()[:5000])
    with pytest.warns(LgeiWarning, match="track of Bob"):
        gallery.table()
    with pytest.raises(LgeiError, match="track of Bob"):
        gallery.fit_classifier()
    gallery.forget("Bob")
    assert list(gallery.fit_classifier().classes_) == ["Ann"]


def test_a_held_lock_is_announced_and_has_a_timeout(gallery, monkeypatch, caplog):
    monkeypatch.setattr(gallery_store, "LOCK_TIMEOUT_S", 0.1)
    with FileLock(gallery.path / "gallery.lock"):
        assert list_names(gallery) == ["Ann", "Bob"]
        with pytest.raises(LgeiError, match="locked by another"):
            gallery.forget("Bob")
    assert "waiting up to 0.1 s" in caplog.text


@pytest.mark.parametrize(
    ("index", "reason"),
    [
        (json.dumps({"format": 2, "people": {}}), "format 2.*upgrade"),
        ('{"format": 1, "enrol', "damaged"),
        ("[]", "damaged"),
        (None, "not a gallery"),
    ],
)
def test_an_unreadable_gallery_is_not_modified(gallery, tracks, index, reason):
    index_path = gallery.path / "gallery.json"
    index_path.unlink() if index is None else index_path.write_text(index)
    before = read_directory(gallery.path)
    for operation in (
        gallery.table,
        lambda: gallery.forget("Ann"),
        lambda: gallery.add([("Cy", tracks[2])]),
    ):
        with pytest.raises(LgeiError, match=reason):
            operation()
    assert read_directory(gallery.path) == before


def test_concurrent_enrolments_are_all_kept(tmp_path, tracks):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda track: Gallery(tmp_path).add([(f"P{track.id}", track)]), tracks))
    assert list_names(Gallery(tmp_path)) == ["P1", "P2", "P3", "P4"]


def run_until_killed(operation, change_count):
    """Run `operation` in a process that is killed after `change_count` file system changes.

    Returns whether it finished first.
    """

    def run_child():
        remaining = iter(range(change_count))
        for method_name in ("replace", "unlink", "mkdir", "touch"):
            method = getattr(Path, method_name)

            def call_or_exit(*args, method=method, **options):
                return os._exit(9) if next(remaining, None) is None else method(*args, **options)

            setattr(Path, method_name, call_or_exit)
        operation()

    process = multiprocessing.get_context("fork").Process(target=run_child)
    process.start()
    process.join()
    assert process.exitcode in (0, 9)
    return process.exitcode == 0


@pytest.mark.parametrize("command", ["first", "enroll", "forget"])
def test_a_kill_at_any_step_leaves_the_old_gallery_or_the_new(tmp_path, gallery, tracks, command):
    old_names = [] if command == "first" else ["Ann", "Bob"]
    new_names = ["Ann"] if command == "forget" else [*old_names, "Cy"]
    for change_count in range(100):
        copy = Gallery(tmp_path / str(change_count))
        if old_names:
            shutil.copytree(gallery.path, copy.path)
        is_finished = run_until_killed(
            lambda g=copy: g.forget("Bob") if command == "forget" else g.add([("Cy", tracks[2])]),
            change_count,
        )
        copy.add([("Dee", tracks[3])])
        names = [name for name, _ in copy.tracks()][:-1]
        assert names in ([new_names] if is_finished else [old_names, new_names])
        assert len(list(copy.path.glob("tracks/*"))) == len(names) + 1
        assert not list(copy.path.rglob(".*"))
        if is_finished:
            break
    assert is_finished and change_count > 3
