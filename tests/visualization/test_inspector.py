import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from lgei import inspect, write_tracks
from lgei.core.errors import LgeiError
from lgei.images.adm_axor import compute_adm_axor
from lgei.images.lgei import compute_lgei
from lgei.simulate import Mount, View, draw_people, perform
from lgei.visualization.inspector import (
    CAPTION_HEIGHT,
    LEFT_MARGIN,
    PANEL_GAP,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    TOP_MARGIN,
)
from lgei.visualization.inspector_panels import PANEL_TITLES


@pytest.fixture(scope="module")
def track_sets():
    scene = perform(draw_people(2, 0), 8, 0)
    return {
        f"{distance_m} m": [
            track
            for sensor, height in (("HDL-64E", 1.8), ("VLP-16", 1.1))
            for track in View(scene, Mount(sensor, distance_m, height)).tracks()
        ]
        for distance_m in (6, 12)
    }


def get_panel(inspector, row, name):
    canvas = np.array(Image.open(io.BytesIO(inspector.image.value)).convert("L"))
    top, left = (
        TOP_MARGIN + row * (PANEL_HEIGHT + CAPTION_HEIGHT),
        LEFT_MARGIN
        + PANEL_TITLES[inspector.settings["plane"].value].index(name) * (PANEL_WIDTH + PANEL_GAP),
    )
    return canvas[top : top + PANEL_HEIGHT, left : left + PANEL_WIDTH]


def test_cycles_connect_the_vlp16_and_do_not_affect_the_hdl64e(track_sets):
    inspector = inspect(track_sets)
    dense, sparse = (get_panel(inspector, row, "silhouette") for row in (0, 1))
    inspector.settings["cycles"].value = 0
    assert np.array_equal(get_panel(inspector, 0, "silhouette"), dense)
    assert ndimage.label(get_panel(inspector, 1, "silhouette"))[1] > ndimage.label(sparse)[1] + 3


def test_twice_the_distance_leaves_fewer_points(track_sets):
    inspector = inspect(track_sets)
    near = (get_panel(inspector, 1, "points") < 200).sum()
    inspector.distance.value = "12 m"
    assert 0 < (get_panel(inspector, 1, "points") < 200).sum() < 0.6 * near


def test_sensors_are_matched_by_time_and_not_by_frame_number(track_sets):
    track = track_sets["6 m"][0]
    late = replace(track[30:], frames=track.frames[30:] + 500)
    inspector = inspect([track, late])
    inspector.frame.value = 50
    assert np.array_equal(get_panel(inspector, 0, "points"), get_panel(inspector, 1, "points"))
    inspector.frame.value = 5
    assert (get_panel(inspector, 1, "silhouette") == 255).all()  # The background of the canvas.


def test_the_frame_control_follows_the_chosen_person(track_sets):
    first, second = track_sets["6 m"][:2]
    inspector = inspect([first[:20], second[40:]], names={2: "Zoë"})
    inspector.person.label = "Zoë"
    assert (inspector.frame.min, inspector.frame.max) == (40, 79)
    inspector.person.label = "track 1"
    assert (inspector.frame.min, inspector.frame.max) == (0, 19)


def test_mime_bundle_holds_a_static_image(track_sets):
    assert inspect(track_sets)._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_no_tracks_is_a_clear_error():
    with pytest.raises(LgeiError, match="no track"):
        inspect([])


def test_path_and_single_track_give_the_same_image(track_sets, tmp_path):
    track = track_sets["6 m"][2]
    write_tracks([track], tmp_path / "tracks.laz")
    stored, direct = (get_panel(inspect(x), 0, "LGEI") for x in (tmp_path / "tracks.laz", track))
    assert np.abs(stored.astype(int) - direct).mean() < 1  # LAZ rounds the coordinates.


def test_cycles_slider_shows_and_sets_the_cycles_in_use(track_sets):
    inspector = inspect(track_sets["12 m"][0])  # An HDL-64E gets no cycles by default.
    assert inspector.settings["cycles"].value == 0
    area = get_panel(inspector, 0, "silhouette").sum()
    inspector.settings["cycles"].value = 5
    assert get_panel(inspector, 0, "silhouette").sum() > area


def test_half_a_rotation_mirrors_the_points(track_sets):
    inspector, centroids = inspect(track_sets), []
    for inspector.rotation.value in 0, 180:
        centroids.append(np.argwhere(get_panel(inspector, 0, "points") < 200).mean(axis=0))
    (row, column), mirrored = centroids
    assert mirrored == pytest.approx([row, PANEL_WIDTH - 2 - column], abs=1)


def test_frontal_plane_shows_the_adm_and_axor(track_sets):
    track = track_sets["6 m"][0][:40]
    inspector = inspect(track)
    inspector.settings["plane"].value = "frontal"
    for name, expected in zip(("ADM", "AXOR"), compute_adm_axor(track), strict=True):
        assert np.array_equal(get_panel(inspector, 0, name), np.rint(255 * expected))


def test_compared_subject_gets_a_row_even_if_present_at_another_time(track_sets):
    first, second = track_sets["6 m"][:2]
    inspector = inspect([first[:20], second[40:]])
    inspector.other.value = second.id
    assert np.array_equal(get_panel(inspector, 1, "LGEI"), np.rint(255 * compute_lgei(second[40:])))
