"""The silhouettes and the LGEI on a track's card."""

from typing import NamedTuple

import numpy as np

from lgei.core.track import Track
from lgei.images.lgei import compute_lgei
from lgei.images.silhouettes import SilhouetteConfig, render_silhouettes
from lgei.recognition.gait.embedding import WINDOW_S
from lgei.recognition.gait.features import find_walking_frames
from lgei.visualization.reports.html import encode_png_uri

_POSE_COUNT, _POSE_INTERVAL_S = 4, 0.15  # Together, about one step.


class TrackPictures(NamedTuple):
    """PNG data URIs, 100 pixels high."""

    silhouettes: str
    lgei: str


def render_track_pictures(track: Track) -> TrackPictures:
    """Render one step, and the LGEI, from the window with the most unoccluded walking."""
    quality = ((track.counts > 0) & ~track.partial).astype(int) + find_walking_frames(track)
    span = _find_best_span(quality, round(WINDOW_S * track.rate_hz))
    window, frame_step = track[span], max(1, round(_POSE_INTERVAL_S * track.rate_hz))
    # Taller frames are preferred, because the top beam often misses the head.
    step_quality = quality[span] * np.nan_to_num(window.heights)
    step = window[_find_best_span(step_quality, _POSE_COUNT * frame_step)]
    poses = render_silhouettes(step, SilhouetteConfig())[::frame_step]
    strip = np.hstack(list(np.pad(poses, ((0, _POSE_COUNT - len(poses)), (0, 0), (0, 0)))))
    # Half the size and 16 grey levels look the same on a card, in a third of the bytes.
    lgei = np.rint(15 * compute_lgei(window)[::2, ::2]).astype(np.uint8) * 17
    return TrackPictures(encode_png_uri(strip[::2, ::2]), encode_png_uri(lgei))


def _find_best_span(quality: np.ndarray, length: int) -> slice:
    length = max(1, min(length, len(quality)))
    start = int(np.convolve(quality, np.ones(length), "valid").argmax())
    return slice(start, start + length)
