"""The Averaged Depth Map (ADM) and the Averaged XOR image (AXOR) of the paper's section 5."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array
from lgei.core.track import Track
from lgei.images.silhouettes import (
    GRID_SHAPE,
    PAPER_CONFIG,
    SilhouetteConfig,
    compute_grid_indices,
    render_silhouettes,
    upscale_grids,
)

MIN_HEADING_SPEED_M_S = 0.4  # Below this speed the trajectory does not define a heading.
LOWER_BODY_HEIGHTS_M = (0.2, 1.1)  # Legs, hips and hanging hands, which no gesture rotates.
MIN_UPRIGHT_HEIGHT_M = 1.45  # A frame below this, and below the window's top, may be a bend.
DEPTH_RANGE_M = 0.4  # Brightness is 0 this far behind the trunk and 1 this far in front of it.


def align_frontal_plane(window: Track) -> Track:
    """Return `window` with each heading set to the normal of its frontal plane.

    The paper's frontal plane is perpendicular to the trajectory. A standing subject has no
    trajectory, so their plane is the one in which the legs and hips are widest. Only the side
    that faces the sensor has points, so the normal points to that side.
    """
    heading = window.heading.copy()
    is_standing = window.speed < MIN_HEADING_SPEED_M_S
    forward, left, up = replace(window, heading=np.zeros(len(window))).local.T
    heights = np.nan_to_num(window.heights)
    is_upright = heights >= min(heights.max(initial=0) - 0.15, MIN_UPRIGHT_HEIGHT_M)
    is_lower_body = (up > LOWER_BODY_HEIGHTS_M[0]) & (up < LOWER_BODY_HEIGHTS_M[1])
    selected = np.repeat(is_standing & is_upright, window.counts) & is_lower_body
    if selected.sum() > 2:
        x, y = np.linalg.eigh(np.cov(forward[selected], left[selected]))[1][:, 0]
        heading[is_standing] = np.arctan2(y, x)
    x, y = window.position.mean(axis=0) - window.origin[:2]
    faces_away = np.cos(heading) * x + np.sin(heading) * y > 0
    return replace(window, heading=heading + np.pi * faces_away)


def compute_adm_axor(window: Track, config: SilhouetteConfig = PAPER_CONFIG) -> Float32Array:
    """Average the frontal depth maps of `window`, and the XORs of consecutive silhouettes.

    Parameters
    ----------
    window : Track
        Consecutive frames of one subject. Partially occluded frames are excluded.
    config : SilhouetteConfig
        Projection and morphology parameters. Its `plane` is ignored.

    Returns
    -------
    ndarray of shape (2, 200, 150), with values in [0, 1]
        The ADM and the AXOR. Both are all zeros if every frame is excluded.
    """
    window, config = align_frontal_plane(window), replace(config, plane="frontal")
    frame_mask = config.select_frames(window)
    silhouettes = render_silhouettes(window, config)
    depth_maps = upscale_grids(_project_depths(window, config)[frame_mask])
    depth_maps *= silhouettes[frame_mask]
    changes = (silhouettes[1:] ^ silhouettes[:-1])[frame_mask[1:] & frame_mask[:-1]]
    return np.stack([_average_images(depth_maps), _average_images(changes)])


def _project_depths(window: Track, config: SilhouetteConfig) -> Float32Array:
    """Return depth grids (T, 50, 38), extended over the cells that the morphology may fill."""
    frame_indices, rows, columns, depths_m = compute_grid_indices(window, config)
    grids = np.zeros((len(window), *GRID_SHAPE), np.float32)
    brightness = np.clip(0.5 + depths_m / (2 * DEPTH_RANGE_M), 0.01, 1)
    cells = np.ravel_multi_index((frame_indices, rows, columns), grids.shape)
    np.maximum.at(grids.reshape(-1), cells, brightness)
    kernel = np.ones((3, 3), np.uint8)
    for grid in grids:
        for _ in range(1 + config.cycles):
            np.copyto(grid, cv2.dilate(grid, kernel), where=grid == 0)
    return grids


def _average_images(images: NDArray) -> Float32Array:
    return images.sum(axis=0, dtype=np.float32) / np.float32(max(len(images), 1))
