"""Morphology on binary images that are packed 64 frames to a word.

Bit t of `planes[row, column]` is that pixel of frame t. Dilation is then an OR of shifted
copies, erosion an AND, and the sum over frames a population count.
"""

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import BoolArray

WORD_BITS = 64

type BitPlanes = NDArray[np.uint64]


def pack_images(images: BoolArray) -> BitPlanes:
    """Pack `images` (T, H, W), with T <= 64, into words (H, W)."""
    bits = np.zeros((*images.shape[1:], WORD_BITS), bool)
    bits[..., : len(images)] = np.moveaxis(images, 0, -1)
    return np.packbits(bits, axis=-1, bitorder="little").view("<u8")[..., 0]


def unpack_images(planes: BitPlanes, frame_count: int) -> BoolArray:
    """Unpack the first `frame_count` frames of `planes` (H, W) into (frame_count, H, W)."""
    octets = np.ascontiguousarray(planes, "<u8")[..., None].view(np.uint8)
    bits = np.unpackbits(octets, axis=-1, count=frame_count, bitorder="little")
    return np.moveaxis(bits.view(bool), -1, 0)


def count_set_bits(planes: BitPlanes, frame_mask: BoolArray) -> NDArray[np.uint8]:
    """Count, for each pixel of `planes` (H, W), the frames of `frame_mask` in which it is set."""
    word = int.from_bytes(np.packbits(frame_mask, bitorder="little").tobytes(), "little")
    return np.bitwise_count(planes & np.uint64(word))


def dilate(planes: BitPlanes, height: int, width: int) -> BitPlanes:
    """Dilate by a `height` x `width` rectangle. The image grows by `height - 1` and `width - 1`."""
    margins = (height - 1, height - 1), (width - 1, width - 1)
    return _reduce_blocks(np.bitwise_or, np.pad(planes, margins), height, width)


def erode(planes: BitPlanes, height: int, width: int) -> BitPlanes:
    """Erode by a `height` x `width` rectangle. The image shrinks by what `dilate` adds."""
    return _reduce_blocks(np.bitwise_and, planes, height, width)


def _reduce_blocks(operation: np.ufunc, planes: BitPlanes, height: int, width: int) -> BitPlanes:
    """Reduce each `height` x `width` block with `operation`, doubling the span at each pass."""
    for size in height, width:
        span = 1
        while span < size:
            shift = min(span, size - span)
            planes = operation(planes[:-shift], planes[shift:])
            span += shift
        planes = planes.T
    return planes
