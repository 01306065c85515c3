"""Decode the packets of a scan to directions, ranges and points.

Firing `384 * packet + 32 * block + slot` is laser `slot` of its block's bank. The HDL-64E has an
upper and a lower bank, and a VLP-16 fills the 32 slots of a block with two columns.
"""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from lgei.core import spherical_grid
from lgei.core.frame import Frame
from lgei.core.jit import kernel
from lgei.core.sensors import Calibration
from lgei.core.spherical_grid import COLUMN_COUNT
from lgei.io.velodyne.packet_format import (
    CENTIDEGREES_PER_REVOLUTION,
    LOWER_BLOCK_FLAG,
    PACKET_DTYPE,
)
from lgei.io.velodyne.scan_batcher import Scan
from lgei.io.velodyne.sensor_detection import SensorConfig

_RADIANS_PER_CDEG = 2 * np.pi / CENTIDEGREES_PER_REVOLUTION
_LOWER_BANK = LOWER_BLOCK_FLAG >> 8
# The two-point correction is measured at these distances.
_NEAR_X_M, _NEAR_Y_M, _FAR_M = np.float32(2.40), np.float32(1.93), np.float32(25.04)

# The rows of `DecoderLookupTables.table`.
(_COS_E, _SIN_E, _COS_R, _SIN_R, _DELAY, _DISTANCE, _SLOPE_X, _SLOPE_Y, _VERTICAL, _HORIZONTAL,
 _COLUMN, _FIRST_CELL) = range(12)  # fmt: skip


class DecoderLookupTables:
    """Per-laser constants for the decoding kernels, indexed by bank and slot.

    Parameters
    ----------
    config : SensorConfig
        The sensor's settings.
    calibration : Calibration
        The sensor's beam geometry.
    """

    def __init__(self, config: SensorConfig, calibration: Calibration) -> None:
        sensor, c = config.sensor, calibration
        slots = np.arange(64).reshape(2, 32)
        laser = slots % sensor.laser_count
        delay_us = sensor.firing_us[laser] + sensor.column_us * (slots % 32 // sensor.laser_count)
        delay = delay_us * 1e-6 / config.packet_period_s  # In packet periods.
        self.span_cdeg = config.spin_cdeg_s * config.packet_period_s
        has_two_point = (
            (c.distance_x_m != 0) & (c.distance_y_m != 0) & (sensor.name != "HDL-64E S1")
        )
        rotation_rad = c.rotation_rad[laser] - delay * self.span_cdeg * _RADIANS_PER_CDEG
        rows = {
            _COS_E: np.cos(c.elevation_rad)[laser],
            _SIN_E: np.sin(c.elevation_rad)[laser],
            _COS_R: np.cos(c.rotation_rad)[laser],
            _SIN_R: np.sin(c.rotation_rad)[laser],
            _DELAY: delay,
            _DISTANCE: c.distance_m[laser],
            _SLOPE_X: (has_two_point * (c.distance_m - c.distance_x_m) / (_FAR_M - _NEAR_X_M))[
                laser
            ],
            _SLOPE_Y: (has_two_point * (c.distance_m - c.distance_y_m) / (_FAR_M - _NEAR_Y_M))[
                laser
            ],
            _VERTICAL: c.vertical_m[laser],
            _HORIZONTAL: c.horizontal_m[laser],
            _COLUMN: (rotation_rad / spherical_grid.STEP_RAD + 0.5) % COLUMN_COUNT,
            _FIRST_CELL: spherical_grid.compute_row_index(c.elevation_rad)[laser] * COLUMN_COUNT,
        }
        self.table = np.stack([rows[row] for row in range(len(rows))], axis=1).astype(np.float32)
        self.ring = c.ring[laser]
        self.range_unit_m = np.float32(c.range_unit_m)
        self.dual_block_offset, self.packets_per_scan = (
            config.dual_block_offset,
            config.packets_per_scan,
        )
        # Blocks this far apart are consecutive firings, unless they are one firing's two returns.
        self.stride = max(1, config.dual_block_offset) * (2 if config.return_mode == "dual" else 1)
        self.unit_circle = _build_unit_circle()


@cache
def _build_unit_circle() -> NDArray[np.float32]:
    """Return the cosine and sine of every azimuth, with shape (36001, 2)."""
    azimuths = np.arange(CENTIDEGREES_PER_REVOLUTION + 1) * _RADIANS_PER_CDEG
    return np.stack([np.cos(azimuths), np.sin(azimuths)], axis=1).astype(np.float32)


class PacketFrame(Frame):
    """A frame that keeps its packets and decodes them lazily.

    Parameters
    ----------
    index : int
        Position in the recording.
    scan : Scan
        The packets.
    tables : DecoderLookupTables
        The sensor's constants.
    """

    def __init__(self, index: int, scan: Scan, tables: DecoderLookupTables) -> None:
        self.index, self.time = index, scan.time
        self.packet_count = len(scan.payloads)
        self.incomplete = self.packet_count < tables.packets_per_scan
        self._scan, self._tables = scan, tables

    @cached_property
    def xyz(self) -> NDArray[np.float32]:
        """See `Frame.xyz`."""
        return self.points(self._return_indices)

    @cached_property
    def intensity(self) -> NDArray[np.uint8]:
        """See `Frame.intensity`."""
        return self._blocks["returns"]["intensity"].ravel()[self._return_indices]

    @cached_property
    def ring(self) -> NDArray[np.int16]:
        """See `Frame.ring`."""
        bank = (self._blocks["flag"] == LOWER_BLOCK_FLAG).astype(np.intp)
        return self._tables.ring[bank].ravel()[self._return_indices]

    def polar(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """See `Frame.polar`."""
        tables = self._tables
        return _decode_polar(
            self._scan.payloads, self._raw_ranges, tables.table, tables.range_unit_m
        )

    def points(self, firings: NDArray[np.integer]) -> NDArray[np.float32]:
        """See `Frame.points`."""
        tables = self._tables
        return _decode_points(
            self._scan.payloads, self._raw_ranges, np.ascontiguousarray(firings, np.int32),
            tables.table, tables.unit_circle, tables.range_unit_m, tables.span_cdeg, tables.stride,
        )  # fmt: skip

    def get_intensity(self, firings: NDArray[np.integer]) -> NDArray[np.float32]:
        """See `Frame.get_intensity`."""
        return _decode_intensity(self._scan.payloads, np.ascontiguousarray(firings, np.int64))

    @property
    def _blocks(self) -> NDArray[np.void]:
        return self._scan.payloads.view(PACKET_DTYPE)["blocks"][:, 0]

    @cached_property
    def _return_indices(self) -> NDArray[np.int32]:
        return _find_nonzero(self._raw_ranges)

    @cached_property
    def _raw_ranges(self) -> NDArray[np.uint16]:
        scan = self._scan
        return _decode_ranges(
            scan.payloads, scan.first_mask, scan.last_mask, self._tables.dual_block_offset, 32
        )


@kernel
def _read_azimuth(payloads: NDArray[np.uint8], packet: int, block: int) -> int:
    return int(
        np.int64(payloads[packet, 100 * block + 2])
        | np.int64(payloads[packet, 100 * block + 3]) << 8
    )


@kernel
def _decode_ranges(
    payloads: NDArray[np.uint8], first_mask: int, last_mask: int, dual_block_offset: int, slots: int
) -> NDArray[np.uint16]:
    """Return each firing's raw range, or 0 for another scan's firing or a duplicate return."""
    ranges = np.empty((len(payloads), 12, 32), np.uint16)
    for packet_index in range(len(payloads)):
        for block_index in range(12):
            for k in range(slots):
                offset = 100 * block_index + 4 + 3 * k
                ranges[packet_index, block_index, k] = (
                    payloads[packet_index, offset] | payloads[packet_index, offset + 1] << 8
                )
            if block_index & dual_block_offset and _read_azimuth(
                payloads, packet_index, block_index
            ) == _read_azimuth(payloads, packet_index, block_index - dual_block_offset):
                first, second = (
                    ranges[packet_index, block_index - dual_block_offset],
                    ranges[packet_index, block_index],
                )
                for k in range(slots):
                    second[k] *= second[k] != first[k]
    halves = ranges.reshape(len(payloads), 24, 16)
    for half in range(24):
        for k in range(16):
            halves[0, half, k] *= first_mask >> half & 1
            halves[-1, half, k] *= last_mask >> half & 1
    return ranges.reshape(-1)


@kernel
def _find_nonzero(ranges: NDArray[np.uint16]) -> NDArray[np.int32]:
    indices = np.empty(len(ranges), np.int32)
    count = np.uint64(0)
    for i in range(len(ranges)):
        indices[count] = i
        count += np.uint64(ranges[i] != 0)
    return indices[:count]


@kernel
def _decode_intensity(
    payloads: NDArray[np.uint8], firings: NDArray[np.int64]
) -> NDArray[np.float32]:
    intensity = np.empty(len(firings), np.float32)
    for i in range(len(firings)):
        packet, firing = firings[i] // 384, firings[i] % 384
        intensity[i] = payloads[packet, 100 * (firing >> 5) + 3 * (firing & 31) + 6]
    return intensity


@kernel
def _decode_polar(
    payloads: NDArray[np.uint8],
    raw_ranges: NDArray[np.uint16],
    table: NDArray[np.float32],
    range_unit_m: np.float32,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    cells = np.empty(len(raw_ranges), np.int32)
    ranges = np.empty(len(raw_ranges), np.float32)
    zero, columns = np.float32(0), np.float32(COLUMN_COUNT)
    for packet_index in range(len(payloads)):
        for block_index in range(12):
            bank = int(payloads[packet_index, 100 * block_index + 1] == _LOWER_BANK)
            heading = np.float32(
                (CENTIDEGREES_PER_REVOLUTION - _read_azimuth(payloads, packet_index, block_index))
                * (COLUMN_COUNT / CENTIDEGREES_PER_REVOLUTION)
            )
            first = np.uint64(384 * packet_index + 32 * block_index)
            for k in range(table.shape[2]):
                i = first + np.uint64(k)
                column = np.floor(heading + table[bank, _COLUMN, k])
                column -= columns if column >= columns else zero
                column -= columns if column >= columns else zero
                cells[i] = np.int32(table[bank, _FIRST_CELL, k] + column)
                range_m = np.float32(raw_ranges[i]) * range_unit_m + table[bank, _DISTANCE, k]
                ranges[i] = max(range_m, zero) if raw_ranges[i] else zero
    return cells, ranges


@kernel
def _measure_packet_span(
    payloads: NDArray[np.uint8], packet: int, stride: int, nominal_span: float
) -> float:
    """Return the rotation per packet period in cdeg, excluding a sector jump."""
    total, steps = 0, 0
    for block in range(stride, 12, stride):
        step = _read_azimuth(payloads, packet, block) - _read_azimuth(
            payloads, packet, block - stride
        )
        step += CENTIDEGREES_PER_REVOLUTION if step < 0 else 0
        if step * 12 < 3 * nominal_span * stride:
            total, steps = total + step, steps + 1
    return total * 12 / (steps * stride) if steps else nominal_span


@kernel
def _decode_points(
    payloads: NDArray[np.uint8],
    raw_ranges: NDArray[np.uint16],
    firings: NDArray[np.int32],
    table: NDArray[np.float32],
    unit_circle: NDArray[np.float32],
    range_unit_m: np.float32,
    nominal_span: float,
    stride: int,
) -> NDArray[np.float32]:
    """Decode whole blocks, which vectorizes, and copy the selected firings from them."""
    points = np.empty((len(firings), 3), np.float32)
    block_points = np.empty(96, np.float32)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    span_rad, packet = zero, -1
    i, count = np.uint64(0), np.uint64(len(firings))  # Unsigned indices need no check for a sign.
    while i < count:
        block = firings[i] >> 5
        packet_index, block_index = block // 12, block % 12
        if not 0 <= packet_index < len(payloads):
            raise IndexError("a firing index is out of range for this frame")
        if packet_index != packet:
            packet, span_rad = (
                packet_index,
                np.float32(
                    _measure_packet_span(payloads, packet_index, stride, nominal_span)
                    * _RADIANS_PER_CDEG
                ),
            )
        bank = int(payloads[packet_index, 100 * block_index + 1] == _LOWER_BANK)
        azimuth = _read_azimuth(payloads, packet_index, block_index)
        cos_block, sin_block = unit_circle[azimuth, 0], unit_circle[azimuth, 1]
        for k in range(table.shape[2]):
            range_m = np.float32(raw_ranges[np.uint64(32 * block + k)]) * range_unit_m
            # Small-angle approximation: the rotation before a laser fires is under 1 degree.
            sin_delay = span_rad * table[bank, _DELAY, k]
            cos_delay = one - half * sin_delay * sin_delay
            cos_fired = cos_block * cos_delay - sin_block * sin_delay
            sin_fired = sin_block * cos_delay + cos_block * sin_delay
            cos_a = cos_fired * table[bank, _COS_R, k] + sin_fired * table[bank, _SIN_R, k]
            sin_a = sin_fired * table[bank, _COS_R, k] - cos_fired * table[bank, _SIN_R, k]
            forward, lateral = table[bank, _COS_E, k] * cos_a, table[bank, _COS_E, k] * sin_a
            d = range_m + table[bank, _DISTANCE, k]
            is_near = one if range_m < _FAR_M else zero
            d_x = d + is_near * table[bank, _SLOPE_X, k] * (abs(d * lateral) - _FAR_M)
            d_y = d + is_near * table[bank, _SLOPE_Y, k] * (abs(d * forward) - _FAR_M)
            block_points[k] = d_y * forward + table[bank, _HORIZONTAL, k] * sin_a
            block_points[32 + k] = table[bank, _HORIZONTAL, k] * cos_a - d_x * lateral
            block_points[64 + k] = (
                half * (d_x + d_y) * table[bank, _SIN_E, k] + table[bank, _VERTICAL, k]
            )
        while i < count and firings[i] >> 5 == block:
            slot = firings[i] & 31
            points[i, 0], points[i, 1] = block_points[slot], block_points[32 + slot]
            points[i, 2] = block_points[64 + slot]
            i += np.uint64(1)
    return points
