"""Gait models: sagittal segment angles over a stride, and their variation."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lgei.core.arrays import FloatArray

CHANNELS = ("thigh", "shank", "upper arm", "forearm", "lean")
STRIDE_SAMPLE_COUNT = 32  # Per stride, from one heel strike to the same foot's next.
STRIDE_COUNT = 128  # Per sequence, after which they repeat.

# Mean, between-subject SD and within-subject SD, measured on 97 subjects of Andersson
# and Araujo's Kinect gait set (2015). Degrees from the vertical, forward positive.
GAIT_STATISTICS = np.array(
    [
        (1.17, 0.075, 0.028),  # stride time, s
        (4.2, 2.4, 1.4),  # mean: thigh
        (-13.7, 1.7, 1.5),  # shank
        (-1.0, 5.9, 2.0),  # upper arm
        (18.6, 7.9, 2.3),  # forearm
        (-0.1, 2.6, 0.8),  # trunk lean
        (15.8, 2.9, 1.3),  # amplitude: thigh
        (24.9, 2.0, 2.1),  # shank
        (13.7, 4.8, 1.7),  # upper arm
        (18.2, 6.5, 2.3),  # forearm
        (0.0, 0.0, 0.0),  # trunk lean
    ]
)


def _build_waveform(samples_deg: list[float]) -> FloatArray:
    """Fit a cycle with mean 0 and a first harmonic of amplitude 1 to ten samples."""
    harmonics = np.fft.rfft(samples_deg)[:5]
    harmonics[0] = 0
    return np.asarray(
        np.fft.irfft(harmonics / abs(harmonics[1]), STRIDE_SAMPLE_COUNT) * STRIDE_SAMPLE_COUNT / 2
    )


_PHASE_RAD = np.linspace(0, 2 * np.pi, STRIDE_SAMPLE_COUNT, endpoint=False)
# The legs follow rounded normative gait curves, which the tests compare with recorded strides.
# Each arm swings in antiphase to the leg on its side.
WAVEFORMS = np.array(
    [
        _build_waveform([20, 18, 10, 0, -9, -15, -8, 8, 20, 22]),
        _build_waveform([16, 1, -8, -11, -16, -29, -46, -55, -33, 6]),
        -np.cos(_PHASE_RAD),
        -np.cos(_PHASE_RAD - 0.2),
        np.zeros(STRIDE_SAMPLE_COUNT),
    ]
)


@dataclass(frozen=True, eq=False)
class Strides:
    """K strides of one side of the body. The other side lags by half a stride.

    Attributes
    ----------
    durations_s : ndarray of shape (K,)
    angles : ndarray of shape (K, len(CHANNELS), STRIDE_SAMPLE_COUNT)
        Radians from the vertical, forward positive.
    """

    durations_s: FloatArray
    angles: FloatArray


class Gait(Protocol):
    """A source of one subject's strides."""

    def draw_strides(self, rng: np.random.Generator) -> Strides:
        """Draw the `STRIDE_COUNT` strides of one sequence from `rng`."""


@dataclass(frozen=True)
class ModelGait:
    """A parametric gait.

    Attributes
    ----------
    parameters : tuple of float
        The subject's mean for each row of `GAIT_STATISTICS`.
    """

    parameters: tuple[float, ...]

    @classmethod
    def draw(cls, rng: np.random.Generator, sd_scale: float) -> ModelGait:
        """Draw a subject's gait, with between-subject SDs multiplied by `sd_scale`."""
        mean, between_subject_sd, _ = GAIT_STATISTICS.T
        return cls(
            tuple(mean + sd_scale * between_subject_sd * rng.normal(size=len(mean)).clip(-2.5, 2.5))
        )

    def draw_strides(self, rng: np.random.Generator) -> Strides:
        """Draw one sequence. Half of the within-subject variance is constant, and half drifts."""
        white_noise = rng.normal(size=(STRIDE_COUNT, len(GAIT_STATISTICS)))
        drift = sum(np.roll(white_noise, lag, axis=0) for lag in range(8)) / np.sqrt(8)
        deviation = (rng.normal(size=len(GAIT_STATISTICS)) + drift) / np.sqrt(2)
        values = self.parameters + GAIT_STATISTICS[:, 2] * deviation
        mean, amplitude = np.split(np.radians(values[:, 1:, None]), 2, axis=1)
        return Strides(values[:, 0], mean + amplitude.clip(0) * WAVEFORMS)
