"""Build tracks and tracks.laz files for tests."""

from dataclasses import replace

import numpy as np

from lgei import write_tracks


def delay_track(track, frame_count):
    """Shift `track` by `frame_count` frames."""
    delay_s = frame_count / track.rate_hz
    return replace(track, frames=track.frames + frame_count, times=track.times + delay_s)


def arrange_in_sequence(tracks, gap_frame_count=10):
    """Number `tracks` from 1, and start each `gap_frame_count` frames after the one before."""
    arranged, start = [], 0
    for number, track in enumerate(tracks, 1):
        arranged.append(replace(delay_track(track, start - track.frames[0]), id=number))
        start += len(track) + gap_frame_count
    return arranged


def join_tracks(*tracks):
    """Return one track that passes from each of `tracks` to the next without a gap."""
    tracks = arrange_in_sequence(tracks, 0)
    names = "frames", "times", "feet", "heading", "speed", "partial", "points"
    arrays = {name: np.concatenate([getattr(track, name) for track in tracks]) for name in names}
    offsets = np.append(0, np.concatenate([track.counts for track in tracks]).cumsum())
    return replace(tracks[0], **arrays, offsets=offsets, intensity=None)


def save_tracks(path, tracks):
    """Write `tracks` to `path`, and return `path`."""
    write_tracks(tracks, path)
    return path
