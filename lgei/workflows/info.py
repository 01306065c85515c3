"""`lgei info`: summarize a recording."""

from os import PathLike
from typing import Any, TypedDict

from lgei.io.open_recording import open_recording
from lgei.io.read_errors import LOST_PACKETS
from lgei.io.velodyne.decoder import PacketFrame
from lgei.io.velodyne.recording import PacketRecording


class Info(TypedDict):
    """The fields that docs/recordings.md lists. Those that need packets default to None or 0."""

    sensor: str | None
    model: str | None
    return_mode: str | None
    frames: int
    points: int
    rate_hz: float
    seconds: float
    lost_packets: int


def info(recording: str | PathLike[str], **reader_options: Any) -> Info:
    """Read a whole recording and summarize it.

    Parameters
    ----------
    recording : path
        A capture, a bag, or point files.
    **reader_options
        Passed to `open_recording`.

    Returns
    -------
    Info
    """
    frames = open_recording(recording, **reader_options)
    frame_count = point_count = 0
    for frame in frames:
        frame_count, point_count = frame_count + 1, point_count + len(frame.intensity)
    summary = Info(
        sensor=frames.sensor or None,
        model=frames.sensor or None,
        return_mode=None,
        frames=frame_count,
        points=point_count,
        rate_hz=round(frames.rate_hz, 2),
        seconds=round(frame.time + 1 / frames.rate_hz, 3),
        lost_packets=0,
    )
    if isinstance(frames, PacketRecording) and isinstance(frame, PacketFrame):
        config = frames.config
        summary["model"], summary["return_mode"] = config.sensor.name, config.return_mode
        summary["lost_packets"] = frames.error_report.counts[LOST_PACKETS]
        summary["seconds"] = round(frame.time + frame.packet_count * config.packet_period_s, 3)
    return summary
