"""Feed packets to a live pipeline without a socket, at any speed."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from lgei.io.udp.receiver import DEFAULT_HOST, DEFAULT_PORT, POLL_INTERVAL_S, DatagramBatch
from lgei.io.velodyne.packet_format import HOUR_US, PacketBatch


def convert_to_datagrams(
    batches: Iterable[NDArray[np.void]], start_s: float = 0.0, port: int = DEFAULT_PORT
) -> Iterator[DatagramBatch]:
    """Yield packets as a `UdpReceiver` would, had they arrived at their timestamps.

    Parameters
    ----------
    batches : iterable of ndarray of `PACKET_DTYPE`
        Consecutive packets, at least two per array.
    start_s : float
        The arrival time of timestamp 0.
    port : int
        The sender's port.
    """
    last_us = 0
    for packets in batches:
        steps_us = np.diff(packets["timestamp_us"].astype(np.int64), prepend=last_us)
        steps_us = np.mod(steps_us, HOUR_US)
        times_us = last_us + steps_us.cumsum()
        last_us = int(times_us[-1])
        payloads = map(bytes, PacketBatch.from_packets(packets).payloads)
        datagrams = (
            (payload, (DEFAULT_HOST, port), arrival_s)
            for payload, arrival_s in zip(
                payloads, (start_s + times_us / 1e6).tolist(), strict=True
            )
        )
        batch_size = int(POLL_INTERVAL_S * 1e6 / np.median(steps_us[1:])) + 1
        for batch in batched(datagrams, batch_size, strict=False):
            yield DatagramBatch(batch[-1][2], list(batch))
