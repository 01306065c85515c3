"""Detect the sensor model and its settings from the first packets of a recording."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lgei.core.errors import FileError
from lgei.core.sensors import DEFAULT_RATE_HZ, HDL64E_DUAL_RETURN, SENSORS, Sensor, get_sensor
from lgei.io.velodyne.packet_format import (
    CENTIDEGREES_PER_REVOLUTION,
    LOWER_BLOCK_FLAG,
    RETURN_MODES,
    UPPER_BLOCK_FLAG,
    PacketBatch,
)

_UNSUPPORTED_PRODUCTS = {0x23: "VLP-32A or B", 0x31: "Velarray", 0x63: "VLS-128", 0xA1: "VLS-128"}
_S1, _S2 = SENSORS["HDL-64E S1"], SENSORS["HDL-64E S2"]
_PERIOD_TOLERANCE = 0.02  # The models' packet periods differ by 20% or more.
_RATE_LIMITS_HZ = (1.0, 50.0)  # The sensors offer 5 to 20 Hz.


@dataclass(frozen=True)
class SensorConfig:
    """A sensor model and its settings. Angles are in hundredths of a degree (cdeg).

    Attributes
    ----------
    sensor : Sensor
        The model.
    return_mode : str
        "strongest", "last", "dual", or "single" if the packets do not say which.
    has_timestamps : bool
        Whether the packets' own timestamps are usable.
    packet_period_s : float
        Time between packets.
    spin_cdeg_s : float
        Angular speed.
    cut_azimuth_cdeg : int
        The azimuth at which one scan ends and the next starts.
    excluded_sector_cdeg : int
        Width of the sector in which the sensor sends nothing, or 0.
    is_model_certain : bool
        Whether the user named the model, or its product byte confirms it.
    """

    sensor: Sensor
    return_mode: str
    has_timestamps: bool
    packet_period_s: float
    spin_cdeg_s: float
    cut_azimuth_cdeg: int
    excluded_sector_cdeg: int
    is_model_certain: bool = True

    @property
    def rate_hz(self) -> float:
        """Revolutions per second."""
        return self.spin_cdeg_s / CENTIDEGREES_PER_REVOLUTION

    @property
    def packets_per_scan(self) -> float:
        """Mean number of packets in a complete scan."""
        return (CENTIDEGREES_PER_REVOLUTION - self.excluded_sector_cdeg) / (
            self.spin_cdeg_s * self.packet_period_s
        )

    @property
    def dual_block_offset(self) -> int:
        """Distance in blocks between the two returns of a firing, in dual-return mode."""
        return 0 if self.sensor is _S1 else _get_dual_block_offset(self.sensor.laser_count)


def detect_sensor_config(
    name: str, head: PacketBatch, sensor: str | None, rate: float | None
) -> SensorConfig:
    """Detect the model, return mode, spin rate and sector.

    Parameters
    ----------
    name : str
        The recording's name, for error messages.
    head : PacketBatch
        The packets of the first few revolutions.
    sensor : str or None
        The model that the user named. It is used unless the packets contradict it.
    rate : float or None
        The user's spin rate in Hz, used only for packets without timestamps.

    Returns
    -------
    SensorConfig
    """
    head = _select_valid_packets(name, head)
    packets = head.packets
    azimuths = packets["blocks"]["azimuth"].astype(np.int64)
    lower_block_fraction = float(np.mean(packets["blocks"]["flag"] == LOWER_BLOCK_FLAG))
    is_hdl64e = lower_block_fraction > 0.1
    is_s1 = is_hdl64e and lower_block_fraction < 0.4  # One lower block to three upper ones.
    dual_block_offset = _get_dual_block_offset(64 if is_hdl64e else 32)
    is_dual = not is_s1 and bool(np.mean(azimuths[:, 0] == azimuths[:, dual_block_offset]) > 0.5)

    timestamps_us = packets["timestamp_us"].astype(np.int64)
    time_steps_us = timestamps_us[1:] - timestamps_us[:-1]
    period_us = None if is_s1 else _estimate_period(time_steps_us)
    span_cdeg = _estimate_packet_span(azimuths, 1 if is_s1 else (1 + is_hdl64e) * (1 + is_dual))
    if period_us and _is_interleaved(azimuths[:, 0], time_steps_us, span_cdeg):
        raise FileError(name, "holds several sensors' packets under one address; record them apart")
    single_period_us = period_us and period_us * (1 + is_dual)
    if is_hdl64e:
        detected: Sensor | None = _S1 if is_s1 else _S2  # Packets do not distinguish S2 and S3.
    else:
        detected = _detect_model(name, packets, single_period_us, is_named=sensor is not None)
    model = _reconcile_model(name, detected, sensor, has_period=single_period_us is not None)
    if is_hdl64e and is_dual:  # Only the S3 has this mode.
        model = HDL64E_DUAL_RETURN

    packet_period_s = (period_us or model.packet_us / (1 + is_dual)) * 1e-6
    if not period_us and span_cdeg:
        packet_period_s = _estimate_untimed_period(head, span_cdeg, rate) or packet_period_s
    rate_hz = span_cdeg / packet_period_s / CENTIDEGREES_PER_REVOLUTION
    if not _RATE_LIMITS_HZ[0] <= rate_hz <= _RATE_LIMITS_HZ[1]:
        raise FileError(name, f"the spin rate is {rate_hz:.3g} Hz; expected 5 to 20 Hz")
    mode = "dual" if is_dual else "single"
    if (
        not is_dual
        and not is_hdl64e
        and (mode_byte := _find_most_common(packets["mode"])) in (0x37, 0x38)
    ):
        mode = RETURN_MODES[mode_byte]
    return SensorConfig(
        model,
        mode,
        bool(period_us),
        packet_period_s,
        span_cdeg / packet_period_s,
        *_detect_sector(azimuths, span_cdeg),
        is_model_certain=sensor is not None
        or model.product_id == _find_most_common(packets["product"]),
    )


def _get_dual_block_offset(laser_count: int) -> int:
    return 2 if laser_count == 64 else 1


def _select_valid_packets(name: str, head: PacketBatch) -> PacketBatch:
    blocks = head.packets["blocks"]
    flags, azimuths = blocks["flag"].copy(), blocks["azimuth"].copy()  # Contiguous, for speed.
    if len(flags) and np.mean((flags == 0xCCFF) | (flags == 0xBBFF)) > 0.2:  # Lasers 64 to 127.
        raise FileError(name, _format_unsupported("a VLS-128"))
    is_valid = (
        ((flags == UPPER_BLOCK_FLAG) | (flags == LOWER_BLOCK_FLAG))
        & (azimuths <= CENTIDEGREES_PER_REVOLUTION)
    ).all(axis=1)
    if not is_valid.any():
        raise FileError(name, "holds no valid Velodyne data packet")
    if is_valid.all():
        return head
    return PacketBatch(head.payloads[is_valid], head.capture_time_s[is_valid])


def _format_unsupported(description: str) -> str:
    return (
        f"comes from {description}, which is not supported; record it as PointCloud2 or point files"
    )


def _find_most_common(values: NDArray[np.uint8]) -> int:
    return int(np.bincount(values).argmax())


def _estimate_period(steps: NDArray[np.integer] | NDArray[np.floating]) -> float | None:
    """Return the mean of `steps`, excluding duplicates, packet loss and clock jumps."""
    forward = steps[steps > 0]
    if 4 * len(forward) <= len(steps):
        return None
    short_step = np.sort(forward)[len(forward) // 5]
    return float(forward[(forward > 0.5 * short_step) & (forward < 1.5 * short_step)].mean())


def _is_interleaved(
    azimuths: NDArray[np.int64], time_steps_us: NDArray[np.int64], span_cdeg: float
) -> bool:
    """Return whether timestamps often decrease, or azimuths often continue from packet i - 2."""
    to_next, to_second = (
        np.stack([azimuths[1:-1], azimuths[2:]]) - azimuths[:-2]
    ) % CENTIDEGREES_PER_REVOLUTION
    skips_one = (np.abs(to_second - span_cdeg) < 0.3 * span_cdeg) & (to_next > 3 * span_cdeg)
    return bool(max(skips_one.sum(), np.sum(time_steps_us < -50_000)) > 2 + 0.05 * len(azimuths))


def _detect_model(
    name: str, packets: NDArray[np.void], single_period_us: float | None, is_named: bool
) -> Sensor | None:
    """Match the packet period first, since some firmware sets a wrong product byte or none."""
    product_id = _find_most_common(packets["product"])
    models = [model for model in SENSORS.values() if model.product_id]
    labelled = [model for model in models if model.product_id == product_id]
    if not is_named and not labelled and _find_most_common(packets["mode"]) in RETURN_MODES:
        if product_id in _UNSUPPORTED_PRODUCTS:
            raise FileError(name, _format_unsupported(f"a {_UNSUPPORTED_PRODUCTS[product_id]}"))
        if product_id not in (0x00, 0xFF):
            raise FileError(
                name, _format_unsupported(f"a sensor with product code {product_id:#04x}")
            )
    if single_period_us is None:
        return next(iter(labelled), None)
    matches = (
        m for m in labelled + models if abs(single_period_us / m.packet_us - 1) < _PERIOD_TOLERANCE
    )
    model = next(matches, None)
    if model is None and not is_named:
        description = f"a sensor that sends a packet every {single_period_us:.0f} microseconds"
        raise FileError(
            name, f"{_format_unsupported(description)}, or name its model with --sensor"
        )
    return model


def _reconcile_model(
    name: str, detected: Sensor | None, requested: str | None, has_period: bool
) -> Sensor:
    """Return the user's model unless the packets contradict it, and otherwise `detected`."""
    if requested is None:
        if detected is None:
            raise FileError(name, "does not say which sensor it is from; name it with --sensor")
        return detected
    model = get_sensor(requested)
    if detected is not None and detected.laser_count == 64:
        if model.laser_count == 64 and not requested[-1].isdigit():  # No series was named.
            return detected
        is_possible = model.laser_count == 64 and (model is _S1) == (detected is _S1)
    else:
        is_possible = model.laser_count < 64 and not (
            has_period and detected and detected.packet_us != model.packet_us
        )
    if not is_possible:
        actual = f"the {detected.name}" if detected else "a sensor with fewer lasers"
        raise FileError(name, f"its packets are those of {actual}, not the {model.name}")
    return model


def _estimate_packet_span(azimuths: NDArray[np.int64], stride: int) -> float:
    """Return the rotation per packet in cdeg. Blocks `stride` apart have different azimuths."""
    spans = (azimuths[:, -stride] - azimuths[:, 0]) % CENTIDEGREES_PER_REVOLUTION
    span_within_packet = float(np.median(spans)) * 12 / (12 - stride)
    steps = np.diff(azimuths[:, 0]) % CENTIDEGREES_PER_REVOLUTION
    regular = steps[np.abs(steps - span_within_packet) < 0.3 * span_within_packet]
    return float(regular.mean()) if len(regular) else span_within_packet


def _estimate_untimed_period(
    head: PacketBatch, span_cdeg: float, rate: float | None
) -> float | None:
    """Return the packet period in seconds from `rate`, or else from the capture times."""
    if rate:
        return span_cdeg / (rate * CENTIDEGREES_PER_REVOLUTION)
    elapsed_s = head.capture_time_s[-1] - head.capture_time_s[0]
    azimuths = head.packets["blocks"]["azimuth"][:, 0].astype(np.int64)
    rotation_cdeg = np.sum((azimuths[1:] - azimuths[:-1]) % CENTIDEGREES_PER_REVOLUTION)
    if (
        elapsed_s > 0
        and _RATE_LIMITS_HZ[0]
        <= rotation_cdeg / CENTIDEGREES_PER_REVOLUTION / elapsed_s
        <= _RATE_LIMITS_HZ[1]
    ):
        return float(span_cdeg * elapsed_s / rotation_cdeg)
    return span_cdeg / (DEFAULT_RATE_HZ * CENTIDEGREES_PER_REVOLUTION)


def _detect_sector(azimuths: NDArray[np.int64], span_cdeg: float) -> tuple[int, int]:
    """Return the cut azimuth, in the middle of the excluded sector, and that sector's width."""
    observed = np.flatnonzero(np.bincount(azimuths.ravel() % CENTIDEGREES_PER_REVOLUTION))
    gaps = np.diff(observed, append=observed[0] + CENTIDEGREES_PER_REVOLUTION)
    excluded_sector_cdeg = int(gaps.max())
    middle = int(observed[gaps.argmax()] + excluded_sector_cdeg // 2) % CENTIDEGREES_PER_REVOLUTION
    jump_count = np.sum(
        np.diff((azimuths.ravel() - middle) % CENTIDEGREES_PER_REVOLUTION)
        < -(CENTIDEGREES_PER_REVOLUTION - excluded_sector_cdeg) / 2
    )
    # A gap that is crossed only once may be packet loss, unless it is wide.
    if excluded_sector_cdeg > span_cdeg / 2 and (
        jump_count > 1
        or (jump_count == 1 and excluded_sector_cdeg > CENTIDEGREES_PER_REVOLUTION / 4)
    ):
        return middle, excluded_sector_cdeg
    return 0, 0
