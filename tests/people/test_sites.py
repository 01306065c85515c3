"""Rooms, mountings, weather and sensors. Expected values are the simulator's ground truth."""

from dataclasses import replace

import numpy as np
import pytest

from lgei.core.errors import FileError
from lgei.evaluation.tracking_metrics import (
    assign_track_subjects,
    compute_idf1,
    compute_track_purity,
)
from lgei.people.config import GroundConfig, TrackerConfig
from lgei.people.finding import find_people
from lgei.simulate import (
    Cart,
    Mount,
    Passes,
    Room,
    Seat,
    Site,
    View,
    Wall,
    add_seated_person,
    draw_people,
    make_child,
    perform,
    read_scenario,
    simulate_passes,
)

SEED = 7
PEOPLE = draw_people(2, SEED)


def simulate_room(mount, ceiling=2.7, walls=(), across=4, people=PEOPLE, carts=()):
    site = Site(Room((-6, 5), (-5, 5), ceiling), walls)
    return View(perform(people, 4, SEED, across, standing=0, site=site, carts=carts), mount)


def assert_tracks_match_truth(view):
    """Check one track per subject, on the right floor, and no taller than the subject."""
    tracks, expected = find_people(view.recording()).tracks, view.tracks()
    assert len(tracks) == len(expected)
    assert compute_idf1(tracks, view.truth()) > 0.9
    by_name = dict(zip((person.name for person in view.scene.people), expected, strict=True))
    for track_id, name in assign_track_subjects(tracks, view.truth()).items():
        assert tracks[track_id - 1].up @ by_name[name].up > np.cos(np.radians(2))
        top = np.nanmax(tracks[track_id - 1].heights)
        assert top == pytest.approx(np.nanmax(by_name[name].heights), abs=0.08)


@pytest.mark.parametrize(
    ("mount", "ceiling"),
    [
        (Mount(distance=5.8, height=2.2), 2.5),
        (Mount(distance=5.8, height=1.9, roll=180), 2.4),
        (Mount("HDL-32E", 3, 4.5, tilt=50, roll=180), 5),
        (Mount(distance=3.5, height=4, tilt=45), 5),
        (Mount("Mid-360", 4, 2.6, roll=180), 2.7),
        (Mount("Mid-360", 5.5, 0.8), None),
        (Mount("Avia", 5.8, 1.5), None),
        (Mount("Avia", 0, 5.5, tilt=90), 6),
    ],
    ids=["ceiling", "inverted", "both", "pitched", "Mid-360 inverted", "Mid-360", "Avia", "nadir"],
)
def test_the_floor_is_found_for_any_mounting_and_scan_pattern(mount, ceiling):
    assert_tracks_match_truth(simulate_room(mount, ceiling, across=3))


def test_a_sensor_that_sees_neither_floor_nor_feet_is_refused_unless_its_height_is_given():
    site = Site(Room((-4, 2), (-2, 2), 2.7))
    view = View(perform(PEOPLE[:1], 4, SEED, 2.5, 0, site=site), Mount(distance=3.8, height=2.2))
    with pytest.raises(FileError, match="no beam reaches the floor"):
        find_people(view.recording())
    config = TrackerConfig(ground=GroundConfig(sensor_height_m=2.2))
    (track,) = find_people(view.recording(), config).tracks
    assert track.stature == pytest.approx(view.tracks()[0].stature, abs=0.04)


@pytest.mark.parametrize("name", ["corridor", "rain"])
def test_wall_returns_and_raindrops_stay_out_of_a_track(name):
    scenario = replace(read_scenario(name), people=1, seconds=8)
    view = View(scenario.simulate_scene(SEED), scenario.mounts[0])
    tracks = find_people(view.recording()).tracks
    (clear,) = View(view.scene, replace(view.mount, precipitation=0)).tracks()[:1]
    points = np.concatenate([track.local for track in tracks])
    assert points[:, 2].max() < np.nanmax(clear.heights) + 0.1
    assert np.mean(np.hypot(*points[:, :2].T) > 0.65) < 0.001
    assert tracks[0].counts.sum() > 0.9 * clear.counts.sum()


@pytest.mark.parametrize(
    "wall",
    [
        Wall((-6, 3), (5, 3), reflectance=0.5, transparent=True),
        Wall((-6, 3), (5, 3), reflectance=0.5),
        Wall((3, -2.5), (3, 2.5), reflectance=1),
    ],
    ids=["glass", "half mirror", "mirror"],
)
def test_mirror_images_get_no_track(wall):
    view = simulate_room(Mount(distance=5.5), walls=(wall,))
    assert view.distractors()["points"].sum() > 500
    assert_tracks_match_truth(view)


@pytest.mark.parametrize("cart", [Cart(), Cart(opacity=0.3), Cart(0.5, 0.45, 1.3)], ids=str)
def test_a_cart_gets_no_track(cart):
    result = find_people(View(simulate_passes([], SEED, carts=[cart])).recording())
    assert result.tracks == []
    assert "carts" in result.empty_reason


def test_the_person_who_pushes_a_cart_gets_the_only_track():
    cart = Cart(0.9, 0.55, 1, pushed_by=PEOPLE[0].name)
    view = View(simulate_passes(PEOPLE[:1], SEED, carts=[cart]))
    assert compute_track_purity(find_people(view.recording()).tracks, view.truth()).tolist() == [1]


def test_a_child_and_a_seated_person_who_gestures_get_tracks():
    scene = perform([make_child(PEOPLE[0])], 12, SEED, across=3)
    view = View(add_seated_person(scene, PEOPLE[1], Seat((-1, 3), interval=1)))
    tracks = find_people(view.recording()).tracks
    assert len(tracks) == 2
    assert compute_idf1(tracks, view.truth()) > 0.95


@pytest.mark.parametrize("gap", [(0, 0.2), (0.5, 3)])
@pytest.mark.parametrize("walls", [(), (Wall((-0.7, -3), (-0.7, -1)),)], ids=["open", "wall"])
def test_a_person_who_enters_where_another_exited_gets_a_new_track(walls, gap):
    passes = Passes(((0, -1.8), (0, 2)), 1, gap, "alternate", lead=1)
    view = View(simulate_passes(draw_people(5, SEED), SEED, passes, Site(None, walls)))
    purity = compute_track_purity(find_people(view.recording()).tracks, view.truth())
    assert len(purity) == 5
    assert purity.min() >= 0.95


def test_tracks_in_a_crowd_end_before_they_mix():
    view = View(perform(draw_people(30, SEED), 15, SEED, across=10), Mount(distance=8))
    tracks = find_people(view.recording()).tracks
    assert (compute_track_purity(tracks, view.truth()) >= 0.95).mean() >= 0.9
    assert np.mean([track.seconds for track in tracks]) > 4
