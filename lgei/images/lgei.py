"""The Lidar-based Gait Energy Image, or LGEI (section 3 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray, Float32Array
from lgei.core.track import Track
from lgei.images.packed_morphology import WORD_BITS, BitPlanes, count_set_bits
from lgei.images.silhouettes import (
    IMAGE_SHAPE,
    PAPER_CONFIG,
    SilhouetteConfig,
    project_points,
    render_packed_silhouettes,
)

NETWORK_INPUT_SHAPE = (20, 15)  # The input of the paper's CNNs and MLP.


def compute_lgei(window: Track, config: SilhouetteConfig = PAPER_CONFIG) -> Float32Array:
    """Average the silhouettes of `window`.

    Parameters
    ----------
    window : Track
        Consecutive frames of one subject. Partially occluded frames are excluded.
    config : SilhouetteConfig
        Projection and morphology parameters.

    Returns
    -------
    ndarray of shape (200, 150), with values in [0, 1]
        All zeros if every frame is excluded.
    """
    return compute_lgeis([window], config)[0]


def compute_lgeis(
    windows: Sequence[Track],
    config: SilhouetteConfig = PAPER_CONFIG,
    shape: tuple[int, int] = IMAGE_SHAPE,
) -> Float32Array:
    """Compute the LGEI of each window. A frame that several windows share is rendered once.

    Parameters
    ----------
    windows : sequence of N Track
    config : SilhouetteConfig
        Projection and morphology parameters.
    shape : (int, int)
        The size to which the images are downscaled. Each side must divide that of (200, 150).

    Returns
    -------
    ndarray of shape (N, *shape), with values in [0, 1]
    """
    images = np.zeros((len(windows), *shape), np.float32)
    for group in _group_overlapping_windows(windows, config):
        grids = np.concatenate([project_points(chunk, config) for chunk in group.chunks])
        packed = render_packed_silhouettes(grids, config, group.cycle_count)
        for index, start in group.window_starts.items():
            frame_mask = config.select_frames(windows[index])
            total = downscale_images(_sum_frames(packed, start, frame_mask), shape)
            images[index] = total / np.float32(max(int(frame_mask.sum()), 1))
    return images


def downscale_images(images: NDArray, shape: tuple[int, int] = NETWORK_INPUT_SHAPE) -> Float32Array:
    """Downscale `images` (..., H, W) to (..., *shape) by block means. `shape` divides (H, W)."""
    *stack, height, width = images.shape
    if (height, width) == shape:
        return images.astype(np.float32)
    rows = images.reshape(*stack, shape[0], height // shape[0], width).sum(-2, dtype=np.float32)
    blocks = rows.reshape(*stack, *shape, width // shape[1]).sum(-1)
    return blocks / np.float32(height * width / (shape[0] * shape[1]))


@dataclass
class _WindowGroup:
    """Windows whose overlapping frames are equal, and their distinct frames in `chunks`."""

    cycle_count: int
    last_window: Track  # The window that ends last.
    chunks: list[Track] = field(default_factory=list)
    frame_count: int = 0
    window_starts: dict[int, int] = field(default_factory=dict)  # By window index.


def _group_overlapping_windows(
    windows: Sequence[Track], config: SilhouetteConfig
) -> list[_WindowGroup]:
    """Group the non-empty `windows` by the content of their frames."""
    groups: list[_WindowGroup] = []
    # A frame's position proposes a group, and a comparison of the whole overlap confirms it.
    group_by_position: dict[tuple[int, int, bytes], _WindowGroup] = {}
    first_frames = sorted((int(w.frames[0]), index) for index, w in enumerate(windows) if len(w))
    for first_frame, index in first_frames:
        window, cycle_count = windows[index], config.compute_cycle_count(windows[index])
        group = group_by_position.get((cycle_count, first_frame, window.feet[0].tobytes()))
        overlap = _count_equal_frames(group.last_window, window) if group else 0
        if group is None or not overlap:
            groups.append(group := _WindowGroup(cycle_count, window))
        group.window_starts[index] = group.frame_count - overlap
        if overlap < len(window):
            chunk = window[overlap:]
            group.chunks.append(chunk)
            group.last_window, group.frame_count = window, group.frame_count + len(chunk)
            for frame, feet in zip(chunk.frames.tolist(), chunk.feet, strict=True):
                group_by_position[cycle_count, frame, feet.tobytes()] = group
    return groups


def _count_equal_frames(earlier: Track, later: Track) -> int:
    """Count the frames of `earlier` from the start of `later`; 0 if their common frames differ."""
    start = int(np.searchsorted(earlier.frames, later.frames[0]))
    count = min(len(earlier) - start, len(later))
    offsets = earlier.offsets[start : start + count + 1]
    pairs = (
        (earlier.up, later.up),
        (earlier.feet[start : start + count], later.feet[:count]),
        (earlier.heading[start : start + count], later.heading[:count]),
        (offsets - offsets[0], later.offsets[: count + 1]),
        (earlier.points[offsets[0] : offsets[-1]], later.points[: later.offsets[count]]),
    )
    return len(earlier) - start if all(np.array_equal(*pair) for pair in pairs) else 0


def _sum_frames(packed: list[BitPlanes], start: int, frame_mask: BoolArray) -> NDArray[np.integer]:
    """Sum the silhouettes that `frame_mask` selects, counting frames of `packed` from `start`."""
    bit_mask = np.concatenate([np.zeros(start % WORD_BITS, bool), frame_mask])
    total = np.zeros(IMAGE_SHAPE, np.min_scalar_type(len(frame_mask)))
    for word, first_bit in enumerate(range(0, len(bit_mask), WORD_BITS), start // WORD_BITS):
        total += count_set_bits(packed[word], bit_mask[first_bit : first_bit + WORD_BITS])
    return total
