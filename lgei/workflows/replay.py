"""`lgei replay`: send a capture's packets over UDP at their recorded pace."""

import socket
import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from lgei.core.errors import FileError, LgeiError
from lgei.io.pcap.reader import Capture, is_capture
from lgei.io.read_errors import ReadErrorCounts, ReadErrorReport
from lgei.io.udp.receiver import DEFAULT_HOST, DEFAULT_PORT, resolve_address
from lgei.io.velodyne.packet_format import HOUR_US

MIN_SLEEP_S = 0.002  # The packets that are due within this time are sent together.
MAX_SPEED = 100.0
MAX_TIMESTAMP_STEP_S = 1.0  # Without capture times, a larger step is a jump of the sensor's clock.


def replay(
    capture: str | PathLike[str],
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    *,
    speed: float = 1.0,
    source: str | None = None,
) -> int:
    """Send a capture's data packets as the sensor did.

    Parameters
    ----------
    capture : path
        A pcap or pcapng file, or bare payloads.
    host : str
        The destination's address. The default is this machine.
    port : int
        The destination's UDP port.
    speed : float
        A multiple of the recorded pace.
    source : str, optional
        Selects one of several sensors in the capture.

    Returns
    -------
    int
        The number of packets sent.
    """
    if not 0 < speed <= MAX_SPEED:
        raise LgeiError(f"{speed=:g} must be above 0 and at most {MAX_SPEED:g}")
    address, packets = resolve_address(host, port), _open_capture(Path(capture), source)
    packet_count, start_s = 0, None
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for time_s, payload in _read_timed_payloads(packets):
            start_s = start_s or time.monotonic()
            if (delay_s := start_s + time_s / speed - time.monotonic()) > MIN_SLEEP_S:
                time.sleep(delay_s)
            try:
                sender.sendto(payload, address)
            except OSError as error:
                raise LgeiError(f"cannot send to {host}:{port}: {error.strerror}") from error
            packet_count += 1
    return packet_count


def _open_capture(path: Path, source: str | None) -> Capture:
    if path.exists() and not path.is_file():
        raise FileError(path, "is not a regular file; only a packet capture can be replayed")
    try:
        with path.open("rb") as file:
            if not is_capture(file.read(512)):
                raise FileError(path, "is not a packet capture (pcap, pcapng or bare payloads)")
        return Capture(path, source)
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from error


def _read_timed_payloads(capture: Capture) -> Iterator[tuple[float, bytes]]:
    """Yield seconds from the first packet, by capture time or else by timestamp, and the packet."""
    error_counts = ReadErrorCounts()
    elapsed_s, previous_s = 0.0, None
    for batch in capture.read(error_counts):
        if not len(batch.payloads):
            continue
        has_capture_times = batch.capture_time_s.any()
        times_s = batch.capture_time_s if has_capture_times else batch.packets["timestamp_us"] / 1e6
        steps_s = np.diff(times_s, prepend=times_s[0] if previous_s is None else previous_s)
        if not has_capture_times:
            steps_s = (steps_s + HOUR_US / 2e6) % (HOUR_US / 1e6) - HOUR_US / 2e6
            steps_s[steps_s > MAX_TIMESTAMP_STEP_S] = 0
        steps_s[steps_s < -MAX_TIMESTAMP_STEP_S] = 0
        send_times_s = elapsed_s + steps_s.cumsum()
        elapsed_s, previous_s = send_times_s[-1], times_s[-1]
        yield from zip(send_times_s.tolist(), map(bytes, batch.payloads), strict=True)
    ReadErrorReport(capture.name).finish_pass(error_counts)
