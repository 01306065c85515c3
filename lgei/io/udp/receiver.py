"""Receive UDP datagrams on a thread, so that slow processing does not overflow the socket."""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lgei.core.errors import LgeiError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 2368
POLL_INTERVAL_S = 0.01  # 70 packets of a dual-return HDL-64E; a default socket buffer holds 90.
LARGE_BUFFER_POLL_INTERVAL_S, LARGE_BUFFER_SIZE = 0.025, 2**20
IDLE_INTERVAL_S = 0.2
MAX_BATCH_SIZE = 256
MAX_QUEUED_COUNT = 50_000  # 70 MB.
WARNING_LAG_S, MAX_LAG_S = 1.0, 10.0
WARNING_INTERVAL_S = 10.0
_SOCKET_BUFFER_SIZE = 2**22
_MAX_DATAGRAM_SIZE = 2048

type Address = tuple[str, int]
type Datagram = tuple[bytes, Address, float]
"""The payload, its sender, and its arrival as Unix time."""

_logger = logging.getLogger("lgei")


class DatagramBatch(NamedTuple):
    """The datagrams, possibly none, that arrived up to the Unix time `time_s`."""

    time_s: float
    datagrams: list[Datagram]


def resolve_address(host: str, port: int) -> Address:
    """Return the IPv4 address of `host` with `port`, or raise `LgeiError`."""
    if not 0 <= port <= 65535:
        raise LgeiError(f"{port=} must be from 0 to 65535")
    if not host.strip():  # The socket module would take it for every interface.
        raise LgeiError(f"{host=} is empty; give an address such as {DEFAULT_HOST}")
    try:
        return socket.gethostbyname(host.strip()), port
    except (OSError, UnicodeError) as error:
        raise LgeiError(f"{host=} is not an IPv4 address or a known host name") from error


class UdpReceiver:
    """A bound UDP socket with a bounded queue.

    Parameters
    ----------
    host : str
        The local interface's address.
    port : int
        0 selects a free port.

    Attributes
    ----------
    address : (str, int)
        The bound address.
    """

    def __init__(self, host: str, port: int) -> None:
        address = resolve_address(host, port)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(address)
        except OSError as error:
            self._socket.close()
            raise LgeiError(f"cannot listen on {host}:{port}: {error.strerror}") from error
        with suppress(OSError):  # Linux caps the size, and BSD refuses one above its limit.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER_SIZE)
        self._socket.setblocking(False)
        self.address: Address = self._socket.getsockname()
        self._queue: deque[DatagramBatch] = deque()
        self._semaphore = threading.Semaphore(0)
        self._enqueued_count = self._dequeued_count = 0  # Each is written by one thread.
        self._is_stopping = False
        self._clock_offset_s = time.time() - time.monotonic()
        self._thread = threading.Thread(target=self._receive_datagrams, daemon=True)

    def start(self) -> None:
        """Start receiving."""
        self._thread.start()

    def stop(self) -> None:
        """Make `read_batches` end after the queued datagrams. Safe in a signal handler."""
        self._is_stopping = True

    def close(self) -> None:
        """Stop receiving, and release the port."""
        self.stop()
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    def read_batches(self) -> Iterator[DatagramBatch]:
        """Yield a batch at least every `IDLE_INTERVAL_S`, and log a warning when they are late.

        After `MAX_LAG_S` of delay, the backlog is discarded.
        """
        warned_at_s, is_discarding = 0.0, False
        while self._semaphore.acquire() and self._queue:
            batch = self._queue.popleft()
            self._dequeued_count += len(batch.datagrams)
            now_s = self._get_time()
            lag_s = now_s - batch.time_s
            is_full = self._enqueued_count - self._dequeued_count > MAX_QUEUED_COUNT * 0.9
            if (lag_s > MAX_LAG_S or is_full) and not is_discarding:
                _logger.warning("warning: %.1f s behind the sensor; skipping ahead", lag_s)
                is_discarding, warned_at_s = True, now_s
            elif lag_s > WARNING_LAG_S and now_s > warned_at_s + WARNING_INTERVAL_S:
                _logger.warning("warning: %.1f s behind the sensor", lag_s)
                warned_at_s = now_s
            is_discarding &= bool(self._queue)
            if not is_discarding:
                yield batch

    def _get_time(self) -> float:
        """Return the Unix time, unaffected by later steps of the system clock."""
        return time.monotonic() + self._clock_offset_s

    def _receive_datagrams(self) -> None:
        is_last, poll_interval_s = False, POLL_INTERVAL_S
        if self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) >= LARGE_BUFFER_SIZE:
            poll_interval_s = LARGE_BUFFER_POLL_INTERVAL_S
        try:
            while not is_last:
                select.select([self._socket], [], [], IDLE_INTERVAL_S)
                is_last = self._is_stopping
                datagrams: list[Datagram] = []
                with suppress(OSError):  # The socket is drained.
                    while len(datagrams) < MAX_BATCH_SIZE:
                        payload, sender = self._socket.recvfrom(_MAX_DATAGRAM_SIZE)
                        datagrams.append((payload, sender, self._get_time()))
                has_capacity = self._enqueued_count - self._dequeued_count < MAX_QUEUED_COUNT
                if has_capacity and (datagrams or not self._queue):
                    self._enqueued_count += len(datagrams)
                    self._queue.append(DatagramBatch(self._get_time(), datagrams))
                    self._semaphore.release()
                if len(datagrams) < MAX_BATCH_SIZE:
                    time.sleep(poll_interval_s)
        finally:
            self._semaphore.release()  # With an empty queue, this ends `read_batches`.
