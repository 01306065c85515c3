"""`lgei live`: events from a Velodyne's UDP packets."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from os import PathLike, fspath
from types import TracebackType
from typing import Self

from lgei.core.errors import LgeiError
from lgei.core.sensors import get_sensor
from lgei.io.open_recording import parse_up
from lgei.io.pcap.writer import PcapRecorder
from lgei.io.udp.frame_stream import FrameStream
from lgei.io.udp.offline_datagrams import convert_to_datagrams
from lgei.io.udp.receiver import DEFAULT_HOST, DEFAULT_PORT, UdpReceiver
from lgei.io.velodyne.calibration import read_calibration
from lgei.people.config import DEFAULT_CONFIG, TrackerConfig
from lgei.recognition.gait.open_set_classifier import OpenSetClassifier
from lgei.recognition.gait.sequential_identification import SequentialIdentifier
from lgei.recognition.gait.subject_scoring import SubjectTemplates
from lgei.simulate import View, draw_people, perform
from lgei.workflows.identify import open_gallery
from lgei.workflows.live_events import LiveEvent, LiveUpdate, generate_updates

DEFAULT_RETENTION_S = 1800.0
MAX_RETENTION_S = 7 * 86400.0
WARM_UP_DURATION_S = 3.2
# The receiving thread needs the GIL once per packet, and the default interval is 5 ms.
SWITCH_INTERVAL_S = 0.0001


class LiveSession:
    """An iterator of `LiveEvent`, and a context manager that releases the port; see `live`.

    Attributes
    ----------
    address : (str, int)
        The bound host and port.
    updates : iterator of LiveUpdate
        The same events, grouped, with the current tracks. Iterate either this or the session.
    """

    def __init__(
        self, receiver: UdpReceiver, updates: Iterator[LiveUpdate], resources: ExitStack
    ) -> None:
        self.address, self._receiver, self._resources = receiver.address, receiver, resources

        def generate_and_close() -> Iterator[LiveUpdate]:
            with resources:
                yield from updates

        self.updates = generate_and_close()
        self._events = (event for update in self.updates for event in update.events)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> LiveEvent:
        return next(self._events)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _: type[BaseException] | None, __: BaseException | None, ___: TracebackType | None
    ) -> None:
        self._resources.close()

    def stop(self) -> None:
        """End the iteration, after an exit event for each track. Safe from any thread."""
        self._receiver.stop()


def live(
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    gallery: str | PathLike[str] | None = None,
    *,
    weights: str | PathLike[str] | None = None,
    record: str | PathLike[str] | None = None,
    retention: float = DEFAULT_RETENTION_S,
    sensor: str | None = None,
    calibration: str | PathLike[str] | None = None,
    source: str | None = None,
    up: Sequence[float] | str | None = None,
    config: TrackerConfig = DEFAULT_CONFIG,
) -> LiveSession:
    """Listen for a Velodyne's packets, and report who enters, gestures and exits.

    Parameters
    ----------
    host : str
        The local address to listen on. The default receives only from this machine; "0.0.0.0"
        receives from every network.
    port : int
        The UDP port. 0 selects a free one.
    gallery : path, optional
        A gallery's directory, which is read once.
    weights : path, optional
        The identity model. The default is the shipped one.
    record : path, optional
        A new pcap file for the sensor's packets.
    retention : float
        Seconds for which an absent person's anonymous template stays in memory.
    sensor, calibration, source, up : optional
        As for `open_recording`.
    config : TrackerConfig

    Returns
    -------
    LiveSession
        It is already receiving.
    """
    if not 0 <= retention <= MAX_RETENTION_S:
        raise LgeiError(f"{retention=:g} must be from 0 to {MAX_RETENTION_S:g} seconds")
    vertical = None if up is None else parse_up(up)
    model = get_sensor(sensor) if sensor else None
    if calibration is not None:
        read_calibration(calibration := fspath(calibration), model)
    classifier = open_gallery(gallery, weights=weights).fit_classifier() if gallery else None
    identifier = SequentialIdentifier(classifier, SubjectTemplates(weights), retention)
    with ExitStack() as resources:
        receiver = UdpReceiver(host, port)
        resources.callback(receiver.close)
        recorder = resources.enter_context(PcapRecorder(record)) if record else None
        _warm_up(classifier, weights)
        resources.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        receiver.start()
        record_packets = recorder.write_packets if recorder else None
        stream = FrameStream(receiver.read_batches(), sensor, calibration, source, record_packets)
        updates = generate_updates(stream, identifier, vertical, config)
        return LiveSession(receiver, updates, resources.pop_all())


def _warm_up(classifier: OpenSetClassifier | None, weights: str | PathLike[str] | None) -> None:
    """Run the pipeline on a simulated scene, so that no kernel is compiled while packets wait."""
    packets = View(perform(draw_people(2, 0), WARM_UP_DURATION_S, 0, standing=0)).packets()
    templates = SubjectTemplates(weights)
    identifier = SequentialIdentifier(classifier, templates, DEFAULT_RETENTION_S)
    stream = FrameStream(convert_to_datagrams(packets), log_level=logging.DEBUG)
    tracks = [track for update in generate_updates(stream, identifier) for track in update.tracks]
    templates.score(templates.model.embed_tracks(tracks[:1]))
