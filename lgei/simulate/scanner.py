"""A Velodyne's rays, and the packets that carry their ranges.

A column is one firing of every laser. Columns are numbered from the start of the recording, and
ray `column * laser_count + laser` is one firing of one laser.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import ComplexArray, FloatArray, IntArray
from lgei.io.velodyne.packet_format import (
    CENTIDEGREES_PER_REVOLUTION,
    HOUR_US,
    LOWER_BLOCK_FLAG,
    PACKET_DTYPE,
    UPPER_BLOCK_FLAG,
)
from lgei.simulate.mount import Mount

STRONGEST_RETURN_MODE = 0x37
_ROTATIONS = np.exp(
    -2j * np.pi * np.arange(CENTIDEGREES_PER_REVOLUTION) / CENTIDEGREES_PER_REVOLUTION
)


class Scanner(NamedTuple):
    """A Velodyne with L lasers, as the kernels take it. Horizontal vectors are complex.

    Attributes
    ----------
    origin, origin_z, direction, direction_z : ndarray of shape (L,)
        Each laser's ray at azimuth 0, in sensor coordinates.
    phase_lead : ndarray of shape (L,)
        Clockwise offset of each laser from its column, in revolutions.
    range_offset_m : ndarray of shape (L,)
        The calibration's distance correction.
    rotations : complex ndarray of shape (36000,)
        The rotation at each azimuth in centidegrees.
    max_origin_radius_m : float
        Maximum distance of a laser's origin from the axis.
    columns_per_revolution, center_phase, noise, dropout : float
        As in `Mount`.
    range_unit_m : float
    noise_key : int
        Added to ray indices before they are hashed.
    """

    origin: ComplexArray
    origin_z: FloatArray
    direction: ComplexArray
    direction_z: FloatArray
    phase_lead: FloatArray
    range_offset_m: FloatArray
    rotations: ComplexArray
    max_origin_radius_m: float
    columns_per_revolution: float
    center_phase: float
    range_unit_m: float
    noise: float
    dropout: float
    noise_key: int

    @classmethod
    def from_mount(cls, mount: Mount, noise_key: int) -> Scanner:
        """Tabulate the rays of `mount`."""
        beams = mount.beams
        phase_lead = 1e-6 * mount.model.firing_us * mount.rate - beams.rotation_rad / (2 * np.pi)
        forward = np.exp(-2j * np.pi * phase_lead)
        return cls(
            origin=1j * beams.horizontal_m * forward,
            origin_z=np.array(beams.vertical_m, float),
            direction=np.cos(beams.elevation_rad) * forward,
            direction_z=np.sin(beams.elevation_rad),
            phase_lead=phase_lead,
            range_offset_m=np.array(beams.distance_m, float),
            rotations=_ROTATIONS,
            max_origin_radius_m=float(abs(beams.horizontal_m).max()),
            columns_per_revolution=mount.columns_per_revolution,
            center_phase=mount.center_phase,
            range_unit_m=beams.range_unit_m,
            noise=float(mount.noise),
            dropout=float(mount.dropout),
            noise_key=noise_key,
        )

    def compute_rays(self, columns: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the origins and directions, each (len(columns) * L, 3), in sensor coordinates."""
        azimuths = compute_azimuths(columns, self.columns_per_revolution)
        rotations = self.rotations[azimuths % CENTIDEGREES_PER_REVOLUTION]
        rays = np.empty((2, len(columns), len(self.origin), 3))
        rays[..., :2].view(complex)[..., 0] = rotations[:, None] * np.array(
            [[self.origin], [self.direction]]
        )
        rays[0, ..., 2], rays[1, ..., 2] = self.origin_z, self.direction_z
        return rays[0].reshape(-1, 3), rays[1].reshape(-1, 3)


def compute_azimuths(columns: IntArray, columns_per_revolution: float) -> IntArray:
    """Return the unwrapped azimuth of each of `columns`, in centidegrees since the start."""
    return (columns * (CENTIDEGREES_PER_REVOLUTION / columns_per_revolution)).astype(np.int64)


def compute_columns(mount: Mount, frames: range) -> range:
    """Return the columns of the packets that end in `frames`."""
    size = mount.model.columns_per_packet
    start, stop = (
        int(frame * mount.columns_per_revolution) // size * size
        for frame in (frames.start, frames.stop)
    )
    return range(start, stop)


def encode_packets(
    mount: Mount, columns: range, ranges: NDArray[np.uint16], intensities: NDArray[np.uint8]
) -> NDArray[np.void]:
    """Encode returns as data packets.

    Parameters
    ----------
    mount : Mount
    columns : range
        A result of `compute_columns`.
    ranges, intensities : ndarray of shape (len(columns) * L,)
        Ranges are in the sensor's unit, and 0 for no return.

    Returns
    -------
    ndarray of `PACKET_DTYPE`
    """
    model = mount.model
    packets = np.empty(len(columns) // model.columns_per_packet, PACKET_DTYPE)
    blocks, returns = packets["blocks"], packets["blocks"]["returns"]
    returns["range"] = ranges.reshape(returns.shape)
    returns["intensity"] = intensities.reshape(returns.shape)
    first_rays = np.arange(0, ranges.size, returns.shape[-1]).reshape(blocks.shape)
    column, laser = np.divmod(first_rays, model.laser_count)
    column += columns.start
    blocks["flag"] = np.where(laser == 0, UPPER_BLOCK_FLAG, LOWER_BLOCK_FLAG)
    azimuths = compute_azimuths(column, mount.columns_per_revolution)
    blocks["azimuth"] = azimuths % CENTIDEGREES_PER_REVOLUTION
    packets["timestamp_us"] = np.rint(column[:, 0] * model.column_us) % HOUR_US
    packets["mode"], packets["product"] = STRONGEST_RETURN_MODE, model.product_id
    return packets
