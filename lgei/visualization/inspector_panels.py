"""Draw the images of the silhouette inspector."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lgei.core.arrays import FloatArray
from lgei.core.track import Track
from lgei.images.adm_axor import align_frontal_plane, compute_adm_axor
from lgei.images.lgei import compute_lgei
from lgei.images.silhouettes import (
    IMAGE_SHAPE,
    SilhouetteConfig,
    project_points,
    render_silhouettes,
    upscale_grids,
)

PANEL_TITLES = {
    "side": ("points", "projection", "silhouette", "LGEI"),
    "frontal": ("points", "projection", "silhouette", "ADM", "AXOR"),
}
MAX_CAMERA_TILT_RAD = 0.3
PLANE_SIZE_M = (1.4, 2.0)  # The width and height of the drawn projection plane.


def render_panels(
    track: Track,
    index: int,
    config: SilhouetteConfig,
    window_s: float,
    rotation_deg: float,
    colour: str,
) -> list[Image.Image]:
    """Render the images of `PANEL_TITLES[config.plane]`, each 150 pixels wide and 200 high.

    Parameters
    ----------
    track : Track
    index : int
        The frame to show.
    config : SilhouetteConfig
    window_s : float
        The duration of the window around the frame, over which the last panels average.
    rotation_deg : float
        The angle between the camera of the 3D view and the normal of the projection plane.
    colour : str
        The colour of the points.

    Returns
    -------
    list of PIL.Image.Image
    """
    start_s = min(track.times[index] - window_s / 2, track.times[0] + track.seconds - window_s)
    start_s = max(start_s, track.times[0]) - 0.5 / track.rate_hz
    start, stop = np.searchsorted(track.times, [start_s, start_s + window_s]).tolist()
    start = min(start, index)
    window = track[start : max(stop, index + 1)]
    averages: list[NDArray] = []
    if config.plane == "side":
        averages += [compute_lgei(window, config)]
    else:
        averages += list(compute_adm_axor(window, config))
        window = align_frontal_plane(window)
    frame = window[index - start :][:1]
    projection = upscale_grids(project_points(frame, config)[0])
    images = projection, render_silhouettes(frame, config)[0], *averages
    return [
        _render_points(frame, config, np.radians(rotation_deg), colour),
        *(Image.fromarray(np.rint(255 * image).astype(np.uint8)) for image in images),
    ]


def find_longest_stride(track: Track) -> int:
    """Return the index of the unoccluded frame in which the sensor sees the longest stride."""
    extents_m = np.zeros(len(track))
    frame_indices = np.repeat(np.arange(len(track)), track.counts)
    np.maximum.at(extents_m, frame_indices, np.abs(track.local[:, 0]))
    x, y = (track.position - track.origin[:2]).T
    foreshortening = np.abs(np.sin(track.heading - np.arctan2(y, x)))
    return int(np.argmax(extents_m * foreshortening * ~track.partial))


def force_cycle_count(track: Track) -> Track:
    """Return `track` as a VLP-16's, to which `SilhouetteConfig.cycles` applies unscaled."""
    return replace(track, sensor="VLP-16")


def _render_points(
    frame: Track, config: SilhouetteConfig, rotation_rad: float, colour: str
) -> Image.Image:
    """Draw the points and the projection plane (Figs. 2 and 3) with an orthographic camera."""
    height, width = IMAGE_SHAPE
    pixels_per_m = height / config.extent[3]
    tilt_rad = MAX_CAMERA_TILT_RAD * abs(np.sin(rotation_rad))  # At 0 the view is the projection.

    def project_to_pixels(lateral: FloatArray, depth: FloatArray, up: FloatArray) -> FloatArray:
        ground = (lateral + 1j * depth) * np.exp(1j * rotation_rad)
        y = up * np.cos(tilt_rad) + (PLANE_SIZE_M[0] / 2 - ground.imag) * np.sin(tilt_rad)
        return np.column_stack([width / 2 + pixels_per_m * ground.real, height - pixels_per_m * y])

    image = Image.new("RGB", (width, height), "#f5f5f5")
    draw = ImageDraw.Draw(image)
    lateral, up = (np.array([[-0.5, 0], [0.5, 0], [0.5, 1], [-0.5, 1]]) * PLANE_SIZE_M).T
    draw.polygon(project_to_pixels(lateral, np.zeros(4), up).ravel().tolist(), "#e4e4e4", "#d0d0d0")
    forward, left, up = frame.local.T.astype(float)
    lateral, depth = (forward, -left) if config.plane == "side" else (left, forward)
    pixels = project_to_pixels(lateral, depth, up)
    for offset in np.ndindex(2, 2):
        draw.point((pixels - offset).ravel().tolist(), colour)
    return image
