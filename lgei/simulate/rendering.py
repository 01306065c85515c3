"""What the two renderers share: their result, and the times at which a sensor samples actors."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lgei.core.arrays import Float32Array, FloatArray, IntArray
from lgei.simulate.body_geometry import build_body_geometry
from lgei.simulate.kinematics import SimulatedActor
from lgei.simulate.mount import Mount
from lgei.simulate.random_streams import create_generator
from lgei.simulate.scene import Scene

# The same for every subject, so that intensity carries no identity.
SURFACE_INTENSITY, OBJECT_INTENSITY = 20, 40


class RenderedBatch(NamedTuple):
    """The returns of consecutive frames, H of which are from actors, carts or their reflections.

    Attributes
    ----------
    frames, owners : ndarray of shape (H,)
        With A actors and C carts, owners count the actors, the carts, and then the A + C
        reflections.
    points : ndarray of shape (H, 3)
        In sensor coordinates.
    unoccluded_counts, visible_counts : ndarray of shape (frame_count + 2, A)
        Rays that would hit each actor without occlusion, and rays that do, from the frame before
        the batch to the frame after it.
    ranges, intensities : ndarray of shape (ray_count,)
        Of every ray; empty unless the background was rendered.
    """

    frames: IntArray
    owners: IntArray
    points: Float32Array
    unoccluded_counts: IntArray
    visible_counts: IntArray
    ranges: NDArray[np.uint16]
    intensities: NDArray[np.uint8]


class Renderer(ABC):
    """Casts the rays of `mount` into `scene`."""

    def __init__(self, scene: Scene, mount: Mount) -> None:
        self.scene, self.mount = scene, mount
        self.geometries = [build_body_geometry(person) for person in scene.people]
        name = (mount.pattern or mount.model).name
        self.noise_key = int(create_generator(f"noise of a {name}", scene.seed).integers(2**62))

    @abstractmethod
    def render_frames(self, frames: range, with_background: bool) -> RenderedBatch:
        """Render `frames`: every ray, or only those that may hit an actor directly."""


def locate_feet(mount: Mount, actor: SimulatedActor, times: FloatArray) -> FloatArray:
    """Return the ground point (T, 3) below the actor at `times`, in sensor coordinates."""
    xy = np.interp(times, actor.trajectory.times, actor.trajectory.position)
    return mount.transform_to_sensor(np.column_stack([xy.real, xy.imag, np.zeros(len(times))]))


def compute_phase_offsets(mount: Mount, actor: SimulatedActor, sweeps: IntArray) -> FloatArray:
    """Return the revolutions (T,) from facing the area's centre to facing the actor."""
    x, y, _ = locate_feet(mount, actor, (sweeps + mount.center_phase) / mount.rate).T
    return np.asarray((0.5 - np.arctan2(y, x) / (2 * np.pi) - mount.center_phase) % 1 - 0.5)


def compute_sample_times(mount: Mount, actor: SimulatedActor, frames: IntArray) -> FloatArray:
    """Return when the beams pass the actor in each frame; mid-frame for a scan pattern."""
    if mount.pattern:
        return (frames + 0.5) / mount.rate
    phases = (mount.center_phase + compute_phase_offsets(mount, actor, frames)) % 1
    return np.asarray((frames + phases) / mount.rate)
