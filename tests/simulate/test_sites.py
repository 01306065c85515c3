"""Rooms, walls, mirrors, rain, scan patterns and carts, against geometry."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from lgei.core.errors import LgeiError
from lgei.simulate import (
    Cart,
    Mount,
    Passes,
    Room,
    Site,
    View,
    Wall,
    draw_people,
    perform,
    read_scenario,
    simulate_passes,
)
from lgei.simulate.courtyard_renderer import CourtyardRenderer
from lgei.simulate.scenario import EXAMPLE_DIRECTORY
from lgei.simulate.scene import Scene
from lgei.simulate.site_renderer import SiteRenderer

NOISELESS = {"noise": 0, "dropout": 0}
ROOM = Room((-7, 5), (-4, 6), ceiling=3)


def transform_to_scene(mount, points):
    return points @ np.linalg.inv(mount.axes).T + mount.position


def render_first_frame(scene, mount):
    return next(iter(View(scene, mount).recording())).xyz


def build_empty_scene(*walls):
    return Scene([], 0.3, 6, 0, Site(ROOM, walls))


def test_the_general_renderer_agrees_with_the_courtyard_renderer():
    scene, mount = perform(draw_people(3, 0), 1, 0), Mount("VLP-32C", tilt=5, slope=2)
    fast, general = (
        renderer(scene, mount).render_frames(range(3, 5), True)
        for renderer in (CourtyardRenderer, SiteRenderer)
    )
    assert np.mean(abs(fast.ranges.astype(int) - general.ranges) <= 1) > 0.99
    assert np.bincount(general.owners) == pytest.approx(np.bincount(fast.owners), rel=0.01)


@pytest.mark.parametrize(
    "settings",
    [{}, {"roll": 180}, {"tilt": 80, "roll": 30}, {"sensor": "Mid-360"}, {"sensor": "Avia"}],
)
def test_every_return_of_an_empty_room_is_on_its_boundary(settings):
    mount = Mount(height=2.5, **settings, **NOISELESS)
    points = transform_to_scene(mount, render_first_frame(build_empty_scene(), mount))
    assert len(points) > 19_000
    assert abs(points[:, None] - ROOM.bounds).min(axis=(1, 2)).max() < 0.005


def test_an_inverted_sensor_has_the_floor_above_it():
    z = render_first_frame(build_empty_scene(), Mount(height=1, roll=180, **NOISELESS))[:, 2]
    assert (z.min(), z.max()) == pytest.approx((-2, 1), abs=0.005)


def test_only_rays_through_the_door_pass_a_wall():
    mount, wall = Mount(**NOISELESS), Wall((-3, -4), (-3, 6), door=1, thickness=0.001)
    x, y, _ = transform_to_scene(mount, render_first_frame(build_empty_scene(wall), mount)).T
    crossing_y = y[x > -2.99] * 3 / (x[x > -2.99] + 6)
    assert (crossing_y.min(), crossing_y.max()) == pytest.approx((0.5, 1.5), abs=0.02)


@pytest.mark.parametrize("transparent", [False, True])
def test_a_mirror_image_is_the_subject_reflected_in_the_wall(transparent):
    mirror = Wall((-7, 4), (5, 4), thickness=0.001, reflectance=0.5, transparent=transparent)
    scene = perform(draw_people(1, 0), 0.5, 0, across=3, site=Site(ROOM, (mirror,)))
    view = View(scene, Mount("HDL-32E", bearing=0, **NOISELESS))
    images, truth = view.distractors(), view.truth()
    assert set(images["object"]) == {"reflection of P1"}
    assert images["x"].median() == pytest.approx(truth["x"].median(), abs=0.2)
    assert images["y"].median() == pytest.approx(8 - truth["y"].median(), abs=0.2)
    y = next(iter(view.recording())).xyz[:, 1]
    on_pane = np.sum(abs(y - 4) < 0.003) / np.sum(y > 3.997)
    assert on_pane == pytest.approx(0 if transparent else 0.5, abs=0.03)


def test_drops_have_the_set_frequency_and_a_gamma_distributed_range():
    scene = Scene([], 1, 6, 0, Site(Room((-40, 40), (-40, 40), 30)))
    frames = list(View(scene, Mount(height=15, precipitation=0.01, **NOISELESS)).recording())
    ranges = np.linalg.norm(np.concatenate([frame.xyz for frame in frames]), axis=1)
    drop_ranges = ranges[ranges < 30]
    assert len(drop_ranges) / len(ranges) == pytest.approx(0.01, rel=0.06)
    assert (drop_ranges.mean(), drop_ranges.std()) == pytest.approx((3.5, 1.5 * 2**0.5), rel=0.06)


@pytest.mark.parametrize(
    ("sensor", "azimuth_deg", "elevations_deg"),
    [("Mid-360", 180, (-7, 52)), ("Avia", 35.2, (-38.6, 38.6))],
)
def test_a_scan_pattern_fills_its_field_of_view_without_repeating(
    sensor, azimuth_deg, elevations_deg
):
    frames = View(build_empty_scene(), Mount(sensor, bearing=0, **NOISELESS)).recording()
    first, *others = (f.xyz / np.linalg.norm(f.xyz, axis=1, keepdims=True) for f in frames)
    x, y, z = np.concatenate([first, *others]).T
    assert np.degrees(abs(np.arctan2(y, x)).max()) == pytest.approx(azimuth_deg, abs=0.5)
    assert np.degrees(np.arcsin([z.min(), z.max()])) == pytest.approx(elevations_deg, abs=0.5)
    assert np.mean(KDTree(first).query(np.concatenate(others))[0] < 5e-4) < 0.05


def test_divergence_widens_a_silhouette_and_mixing_adds_returns_behind_it():
    scene = perform(draw_people(1, 0), 0.3, 0, across=2, standing=1)
    x = scene.actors[0].trajectory.position[0].real + 0.8
    scene = replace(scene, site=Site(ROOM, (Wall((x, -3), (x, 3)),)))
    thin, wide, mixed = (
        View(scene, Mount(bearing=0, **settings, **NOISELESS)).tracks()[0].points
        for settings in ({}, {"divergence": 6}, {"divergence": 6, "mixing": 2})
    )
    assert 1.05 < len(wide) / len(thin) < 1.4
    behind_m = x + 6 - 0.45
    assert wide[:, 0].max() < behind_m < mixed[:, 0].max() < x + 6


@pytest.mark.parametrize("opacity", [1, 0.3])
def test_a_carts_returns_lie_on_its_box_and_it_is_not_a_subject(opacity):
    carts, passes = [Cart(opacity=opacity)], Passes(((0, -0.5), (0, 0.5)), spread=0, lead=0)
    view = View(simulate_passes([], 0, passes, Site(ROOM), carts), Mount(bearing=0, **NOISELESS))
    assert view.truth().empty and not view.tracks()
    rows = view.distractors()[1:-1]
    # 0.8 m at 5.65 m spans 41 columns, and 0.12 to 1.7 m spans 8 beams.
    assert rows["points"].median() == pytest.approx(41 * 8 * (1 - (1 - opacity) ** 2), rel=0.15)
    assert rows["x"].median() == pytest.approx(5.65 if opacity == 1 else 5.93, abs=0.06)


def test_passes_are_separate_visits_that_never_collide():
    scene = simulate_passes(draw_people(3, 0), 0, Passes(count=3, gap=(-3, -1), spread=0.8))
    truth = View(scene).truth()
    assert truth.groupby("person")["visit"].nunique().tolist() == [3, 3, 3]
    assert not truth.duplicated(["frame", "person"]).any()
    assert truth.groupby("frame").size().max() > 1
    for _, rows in truth.groupby("frame"):
        assert not KDTree(rows[["x", "y"]]).query_pairs(0.5)
    for _, rows in truth.groupby(["person", "visit"]):
        assert np.ptp(rows["x"]) == pytest.approx(4.4, abs=0.2)
        assert rows["speed"].mean() == pytest.approx(np.ptp(rows["x"]) / np.ptp(rows["time"]), 0.03)


def test_a_subject_has_returns_only_between_entry_and_exit():
    view = View(simulate_passes(draw_people(1, 0), 0, Passes(lead=0.5)))
    (track,) = view.tracks()
    counts = [
        np.sum(np.hypot(*(f.xyz[f.xyz[:, 2] > -0.9] - (0, 6, 0)).T[:2]) < 3)
        for f in view.recording()
    ]
    assert np.flatnonzero(counts).tolist() == track.frames.tolist()
    assert track.frames[0] == 5


def test_a_wall_occludes_the_ends_of_a_doorway_pass():
    scenario = read_scenario("doorway")
    scene = replace(scenario, people=1, passes=replace(scenario.passes, count=1)).simulate_scene(0)
    truth = View(scene, scenario.mounts[0]).truth()
    assert truth["points"][abs(truth["x"]) > 3.2].max() == 0
    assert truth["visible"][abs(truth["x"]) < 2].min() == 1


def test_a_child_and_a_seated_subject_have_their_heights():
    scene = replace(read_scenario("family"), seconds=8).simulate_scene(0)
    view = View(scene, Mount("HDL-64E", distance=7, height=2, **NOISELESS))
    _, child, seated = view.tracks()
    assert np.nanmedian(child.heights) == pytest.approx(1.1, abs=0.06)
    assert np.nanmin(seated.heights) == pytest.approx(0.77 * scene.people[2].stature, abs=0.08)
    activities = set(view.truth().query("person == 'P3'")["activity"])
    assert {"sit"} < activities <= {"sit", "wave", "phone", "watch"}


@pytest.mark.parametrize("path", sorted(EXAMPLE_DIRECTORY.glob("*.toml")), ids=lambda p: p.stem)
def test_every_example_shows_a_subject(path):
    scenario = read_scenario(path.stem)
    scene = scenario.simulate_scene(0)
    start = round(10 * max(scene.actors[0].entry_s + 3, 0))
    batch = SiteRenderer(scene, scenario.mounts[0]).render_frames(range(start, start + 1), False)
    assert np.sum(batch.owners < len(scene.actors)) > 30


def test_subjects_and_sensors_must_be_clear_of_the_walls():
    people, site = draw_people(1, 0), Site(walls=(Wall((-1, 1), (1, 1)),))
    with pytest.raises(LgeiError, match=r"the area .* from the wall"):
        perform(people, 1, 0, site=site)
    with pytest.raises(LgeiError, match=r"the route .* from the wall"):
        simulate_passes(people, 0, site=site)
    with pytest.raises(LgeiError, match=r"the sensor .* inside the room"):
        View(build_empty_scene(), Mount(height=3.5))
