"""Reference silhouettes and LGEIs, computed one frame at a time with scipy.ndimage.

The tests require identical images from `lgei.images`, and the benchmark times both.
"""

import numpy as np
from scipy import ndimage


def render_reference_silhouette(frame, config):
    forward, left, up = frame.local.T
    lateral = forward if config.plane == "side" else left
    row = 49 - np.floor(up / config.cell_m).astype(int)
    column = 19 + np.floor(lateral / config.cell_m).astype(int)
    inside = (row >= 0) & (row < 50) & (column >= 0) & (column < 38)
    grid = np.zeros((50, 38), bool)
    grid[row[inside], column[inside]] = True

    cycles = config.compute_cycle_count(frame)
    kernel = np.ones((config.kernel_height, config.kernel_width), bool)
    margin = config.dilation + cycles * (max(kernel.shape) // 2)
    image = np.pad(grid.repeat(4, axis=0).repeat(4, axis=1)[:, 1:-1], margin)
    image = ndimage.binary_dilation(image, np.ones((config.dilation, config.dilation)))
    if cycles and config.reading == "stacked":
        image = ndimage.binary_closing(image, kernel, iterations=cycles)
    else:
        for _ in range(cycles):
            image = ndimage.binary_closing(image, kernel)
    return image[margin:-margin, margin:-margin]


def compute_reference_lgei(window, config):
    frames = np.flatnonzero((window.counts > 0) & (config.keep_partial | ~window.partial))
    images = [render_reference_silhouette(window[frame : frame + 1], config) for frame in frames]
    return np.mean(images, axis=0, dtype=np.float32) if images else np.zeros((200, 150), "f4")
