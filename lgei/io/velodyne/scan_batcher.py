"""Split a stream of packets into scans, and assign each scan its start time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.jit import kernel
from lgei.io.read_errors import CORRUPT_PACKETS, LOST_PACKETS, ReadErrorCounts
from lgei.io.velodyne.packet_format import (
    CENTIDEGREES_PER_REVOLUTION,
    HOUR_US,
    LOWER_BLOCK_FLAG,
    UPPER_BLOCK_FLAG,
    PacketBatch,
)
from lgei.io.velodyne.sensor_detection import SensorConfig

ALL_HALF_BLOCKS = 2**24 - 1  # One bit per half block, which is one column of a VLP-16.
MAX_SCAN_PACKET_COUNT = 8192  # An HDL-64E sends at most 1,400. Bounds memory if rotation stalls.
_JITTER_CDEG = 100  # A decrease in azimuth up to this size is not a wraparound.
_MAX_PACKET_SPAN_CDEG = 3000  # A VLP-16 at 20 Hz spans 960; only a sector jump is larger.
_MAX_REORDER_S = 0.05  # A larger decrease in the timestamp is a clock step, not reordering.
_CLOCK_TOLERANCE_S = 5.0
_SPAN_TOLERANCE = 0.08  # Of one packet's angle or period; covers the jitter of a real rotation.

_STATE_DTYPE = np.dtype(
    [
        (name, np.int64)
        for name in (
            "is_started",
            "angle_cdeg",
            "revolution",
            "buffered_count",
            "lost_count",
            "corrupt_count",
        )
    ]
    + [(name, np.float64) for name in ("time_s", "timestamp_us", "capture_time_s")]
)


class Scan(NamedTuple):
    """The packets of one revolution. The first and last may be shared with adjacent scans.

    Attributes
    ----------
    time : float
        Seconds from the first packet of the stream.
    payloads : ndarray of shape (N, 1206)
        The packets.
    first_mask, last_mask : int
        Bit masks of the half blocks of the first and last packet that belong to this scan.
    """

    time: float
    payloads: NDArray[np.uint8]
    first_mask: int
    last_mask: int


def split_scans(
    batches: Iterable[PacketBatch], config: SensorConfig, error_counts: ReadErrorCounts
) -> Iterator[Scan]:
    """Yield the scans of a packet stream. Each scan owns its memory.

    Parameters
    ----------
    batches : iterable of PacketBatch
        Consecutive packets, in batches of any size.
    config : SensorConfig
        The sensor's settings.
    error_counts : Counter
        Receives the counts of lost and corrupt packets, at each scan and at the end.
    """
    state = np.zeros(1, _STATE_DTYPE)
    chunks: list[NDArray[np.uint8]] = []
    time, first_mask = 0.0, ALL_HALF_BLOCKS
    for payloads, capture_time_s in batches:
        keep_mask, start_masks, times = _find_scan_starts(
            payloads, capture_time_s, state, config.has_timestamps, config.packet_period_s,
            config.spin_cdeg_s, config.cut_azimuth_cdeg, config.excluded_sector_cdeg,
            config.sensor.laser_count,
        )  # fmt: skip
        if not keep_mask.all():
            payloads = payloads[keep_mask]
            start_masks, times = start_masks[keep_mask], times[keep_mask]
        if start_masks.any():
            _transfer_error_counts(state, error_counts)
        start = 0
        for cut_index in np.flatnonzero(start_masks).tolist():
            mask = int(start_masks[cut_index])
            chunks.append(payloads[start : cut_index + (mask != ALL_HALF_BLOCKS)])
            yield Scan(
                time, np.concatenate(chunks), first_mask, ALL_HALF_BLOCKS ^ mask or ALL_HALF_BLOCKS
            )
            chunks, start, time, first_mask = [], cut_index, float(times[cut_index]), mask
        if start < len(payloads):
            chunks.append(payloads[start:])
    if chunks:
        yield Scan(time, np.concatenate(chunks), first_mask, ALL_HALF_BLOCKS)
    _transfer_error_counts(state, error_counts)


def _transfer_error_counts(state: NDArray[np.void], error_counts: ReadErrorCounts) -> None:
    """Move the counts out of `state`. A corrupt packet also leaves a gap, which is not a loss."""
    corrupt_count = int(state["corrupt_count"][0])
    lost_count = int(state["lost_count"][0]) - corrupt_count
    error_counts[LOST_PACKETS] += max(lost_count, 0)
    error_counts[CORRUPT_PACKETS] += corrupt_count
    state["corrupt_count"], state["lost_count"] = 0, min(lost_count, 0)


@kernel
def _read_uint16(payloads: NDArray[np.uint8], packet: int, offset: int) -> int:
    return int(np.int64(payloads[packet, offset]) | np.int64(payloads[packet, offset + 1]) << 8)


@kernel
def _is_valid_packet(
    payloads: NDArray[np.uint8], packet: int, laser_count: int, excluded_sector_cdeg: int
) -> bool:
    for offset in range(0, 1200, 100):
        flag = _read_uint16(payloads, packet, offset)
        if flag != UPPER_BLOCK_FLAG and (flag != LOWER_BLOCK_FLAG or laser_count < 64):
            return False
        azimuth = _read_uint16(payloads, packet, offset + 2)
        has_jump = (
            azimuth - _read_uint16(payloads, packet, 2) + _JITTER_CDEG
        ) % CENTIDEGREES_PER_REVOLUTION > _MAX_PACKET_SPAN_CDEG
        if azimuth > CENTIDEGREES_PER_REVOLUTION or (has_jump and not excluded_sector_cdeg):
            return False
    return True


@kernel
def _compute_advance(
    step: int, elapsed_s: float, capture_step_s: float, packet_period_s: float, spin_cdeg_s: float
) -> tuple[int, float]:
    """Return the rotation in cdeg and the time in seconds from one packet to the next.

    The azimuth `step` is known only modulo one revolution, and the timestamps supply the rest.
    A timestamp that jumps while the azimuth is continuous, as on a GPS lock, is ignored.
    `capture_step_s` is the interval on the recorder's clock, or infinity if there is none.
    """
    advance = step + CENTIDEGREES_PER_REVOLUTION * int(
        np.floor((elapsed_s * spin_cdeg_s - step) / CENTIDEGREES_PER_REVOLUTION + 0.5)
    )
    is_continuous = 0 < step < 1.5 * spin_cdeg_s * packet_period_s
    is_consistent = (
        0 < elapsed_s < 1
        and abs(advance / spin_cdeg_s - elapsed_s) < packet_period_s / 2 + 0.01 * elapsed_s
    )
    span = spin_cdeg_s * packet_period_s
    if advance > step and abs(step - span) < _SPAN_TOLERANCE * span:
        # Either exactly whole revolutions were lost, or the clock stepped by that much. A loss
        # lasts an integer number of packet periods, and the recorder's clock shows it too.
        period_count = elapsed_s / packet_period_s
        is_integer = abs(period_count - np.rint(period_count)) < _SPAN_TOLERANCE
        is_consistent = is_consistent and is_integer and capture_step_s > elapsed_s / 2
    if elapsed_s < -_MAX_REORDER_S or (is_continuous and not is_consistent):
        return step, step / spin_cdeg_s
    return advance, elapsed_s


@kernel
def _mask_blocks_past_cut(
    payloads: NDArray[np.uint8], packet: int, angle_to_cut: int, second_column: float
) -> tuple[int, float]:
    """Return the mask of half blocks at or past `angle_to_cut`, and the first one's angle."""
    mask, first_angle = 0, float(CENTIDEGREES_PER_REVOLUTION)
    for half in range(24):
        azimuth_step = _read_uint16(payloads, packet, half // 2 * 100 + 2) - _read_uint16(
            payloads, packet, 2
        )
        angle = (
            (azimuth_step + _JITTER_CDEG) % CENTIDEGREES_PER_REVOLUTION
            - _JITTER_CDEG
            + half % 2 * second_column
        )
        if angle >= angle_to_cut:
            mask, first_angle = mask | 1 << half, min(first_angle, angle)
    return mask, first_angle


@kernel
def _find_scan_starts(
    payloads: NDArray[np.uint8],
    capture_time_s: NDArray[np.float64],
    states: NDArray[np.void],
    has_timestamps: bool,
    packet_period_s: float,
    spin_cdeg_s: float,
    cut_azimuth_cdeg: int,
    excluded_sector_cdeg: int,
    laser_count: int,
) -> tuple[NDArray[np.bool_], NDArray[np.int64], NDArray[np.float64]]:
    """Return, per packet, whether to keep it, the half blocks that start a scan, and its time.

    `state["angle_cdeg"]` is the packet's first azimuth, unwrapped and relative to the cut.
    """
    state = states[0]
    keep_mask = np.zeros(len(payloads), np.bool_)
    start_masks = np.zeros(len(payloads), np.int64)
    times = np.zeros(len(payloads), np.float64)
    span = spin_cdeg_s * packet_period_s
    for p in range(len(payloads)):
        if not _is_valid_packet(payloads, p, laser_count, excluded_sector_cdeg):
            state["corrupt_count"] += 1
            continue
        phase = (_read_uint16(payloads, p, 2) - cut_azimuth_cdeg) % CENTIDEGREES_PER_REVOLUTION
        timestamp_us = float(
            _read_uint16(payloads, p, 1200) | _read_uint16(payloads, p, 1202) << 16
        )
        timestamp_us = timestamp_us if has_timestamps else capture_time_s[p] * 1e6
        if state["is_started"]:
            step = (phase - state["angle_cdeg"]) % CENTIDEGREES_PER_REVOLUTION
            elapsed_s = (
                (timestamp_us - state["timestamp_us"] + HOUR_US / 2) % HOUR_US - HOUR_US / 2
            ) * 1e-6
            capture_step_s = capture_time_s[p] - state["capture_time_s"]
            pause_s = 3600 * np.floor((capture_step_s - elapsed_s) / 3600 + 0.5)
            if pause_s > 0 and abs(capture_step_s - elapsed_s - pause_s) < _CLOCK_TOLERANCE_S:
                elapsed_s += pause_s  # Timestamps wrap every hour.
            if not has_timestamps and (step < 1.5 * span or elapsed_s == 0):
                elapsed_s = step / spin_cdeg_s  # Capture times have too much jitter.
            advance, elapsed_s = _compute_advance(
                step,
                elapsed_s,
                capture_step_s if capture_time_s[p] else np.inf,
                packet_period_s,
                spin_cdeg_s,
            )
            if advance <= 0 and elapsed_s <= 0:  # A duplicate, or reordered and counted as lost.
                continue
            sector_jump_count = (
                (state["angle_cdeg"] + advance) // CENTIDEGREES_PER_REVOLUTION
                - state["angle_cdeg"] // CENTIDEGREES_PER_REVOLUTION
                if excluded_sector_cdeg
                else 0
            )
            period_count = (
                elapsed_s / packet_period_s
                if has_timestamps and not sector_jump_count
                else advance / span
            )
            # A sector's edges move by up to a packet between revolutions.
            state["lost_count"] += max(
                0, int(period_count - sector_jump_count * (excluded_sector_cdeg / span + 2) - 0.5)
            )
            state["angle_cdeg"] += advance
            state["time_s"] += max(elapsed_s, 0.0)
        else:
            state["is_started"], state["angle_cdeg"] = 1, phase
        state["timestamp_us"], state["capture_time_s"] = timestamp_us, capture_time_s[p]
        state["buffered_count"] += 1
        keep_mask[p] = True

        angle_to_cut = (state["revolution"] + 1) * CENTIDEGREES_PER_REVOLUTION - state["angle_cdeg"]
        packet_extent = (
            _read_uint16(payloads, p, 1102) - _read_uint16(payloads, p, 2)
        ) % CENTIDEGREES_PER_REVOLUTION + span
        if state["buffered_count"] > MAX_SCAN_PACKET_COUNT:
            start_masks[p], times[p], state["buffered_count"] = ALL_HALF_BLOCKS, state["time_s"], 1
        elif angle_to_cut <= packet_extent:
            is_dual = _read_uint16(payloads, p, 2) == _read_uint16(payloads, p, 102)
            second_column = span / (12 if is_dual else 24) if laser_count == 16 else 0.0
            start_masks[p], angle = _mask_blocks_past_cut(payloads, p, angle_to_cut, second_column)
            if start_masks[p]:
                times[p] = state["time_s"] + max(angle, 0.0) / spin_cdeg_s
                state["revolution"] = max(
                    state["revolution"] + 1, state["angle_cdeg"] // CENTIDEGREES_PER_REVOLUTION
                )
                state["buffered_count"] = 1
    return keep_mask, start_masks, times
