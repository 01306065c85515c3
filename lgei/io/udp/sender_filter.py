"""Select one sensor's data packets among arbitrary datagrams."""

from lgei.io.pcap.parser import PAYLOAD_SIZE
from lgei.io.read_errors import STRAY_PACKETS, ReadErrorCounts
from lgei.io.source_selection import matches_source
from lgei.io.udp.receiver import Address, Datagram

OTHER_SENSOR_PACKETS = "packets of other sensors"
MIN_LOCK_PACKET_COUNT = 30  # Fewer packets do not make a sender a sensor.
MIN_HANDOVER_S = 0.5
MAX_SENDER_COUNT = 64
MAX_CANDIDATE_PACKET_COUNT = 4000
_POSITION_PAYLOAD_SIZE = 512
_BLOCK_FLAGS = (b"\xff\xee", b"\xff\xdd")


class SenderFilter:
    """Keeps to the first sensor that it hears.

    A restarted program sends from a new port. The filter follows a new port of the same host, but
    only if that port never sent concurrently with the selected one.

    Parameters
    ----------
    source : str or None
        "address:port", or either half, to accept only that sender.
    error_counts : Counter
        Receives the counts of rejected datagrams.

    Attributes
    ----------
    sender : (str, int) or None
        The selected sensor.
    """

    def __init__(self, source: str | None, error_counts: ReadErrorCounts) -> None:
        self.sender: Address | None = None
        self._source, self._error_counts = source, error_counts
        self._candidates: dict[Address, list[Datagram]] = {}
        self._other_sensors: dict[Address, None] = {}

    def select_packets(self, datagrams: list[Datagram]) -> list[Datagram]:
        """Return the selected sensor's data packets, including any that were held back."""
        packets = []
        for datagram in datagrams:
            payload, sender, _ = datagram
            if len(payload) != PAYLOAD_SIZE or not payload.startswith(_BLOCK_FLAGS):
                self._error_counts[STRAY_PACKETS] += len(payload) != _POSITION_PAYLOAD_SIZE
            elif sender == self.sender:
                packets.append(datagram)
                if self._candidates:
                    self._reject_candidates()
            elif self._is_eligible(sender):
                packets += self._add_candidate(datagram)
            else:
                self._error_counts[OTHER_SENSOR_PACKETS] += 1
        return packets

    def _is_eligible(self, sender: Address) -> bool:
        is_same_host = self.sender is None or sender[0] == self.sender[0]
        is_allowed = matches_source(f"{sender[0]}:{sender[1]}", self._source)
        return is_same_host and is_allowed and sender not in self._other_sensors

    def _add_candidate(self, datagram: Datagram) -> list[Datagram]:
        """Hold `datagram`, and return its sender's packets if that sender is now selected."""
        _, sender, arrival_s = datagram
        packets = self._candidates.setdefault(sender, [])
        packets.append(datagram)
        is_lasting = self.sender is None or arrival_s - packets[0][2] >= MIN_HANDOVER_S
        if len(packets) >= (MIN_LOCK_PACKET_COUNT if is_lasting else MAX_CANDIDATE_PACKET_COUNT):
            self.sender = sender
            return self._candidates.pop(sender)
        if len(self._candidates) > MAX_SENDER_COUNT:
            smallest = min(self._candidates, key=lambda address: len(self._candidates[address]))
            self._error_counts[STRAY_PACKETS] += len(self._candidates.pop(smallest))
        return []

    def _reject_candidates(self) -> None:
        for sender, packets in self._candidates.items():
            self._error_counts[OTHER_SENSOR_PACKETS] += len(packets)
            self._other_sensors[sender] = None
        self._candidates.clear()
        while len(self._other_sensors) > MAX_SENDER_COUNT:
            del self._other_sensors[next(iter(self._other_sensors))]
