"""Running statistics of observations outside Atari, and standardising by them.

A set of moments is one float64 array of length 1 + 2D: the count of observations, then each of
the D features' mean, then each one's variance.
"""

import math

import numpy as np

from a3c.arrays import Array
from a3c.envs.observations import ObservationSpec

# A number counts as at most so many standard deviations from its mean. Otherwise one rare spike
# would inflate its variance, and hide its usual values for the rest of the run.
_MOST_DEVIATIONS = 10.0


def no_moments(observations: ObservationSpec) -> Array:
    return np.zeros(1 if observations.atari else 1 + 2 * observations.shape[0])


def joined(count: float, mean: Array, variance: Array) -> Array:
    return np.concatenate([[count], mean, variance], dtype=np.float64)


def moments_of(sample: Array) -> Array:
    """Of the finite rows of [N, D]."""
    sample = sample[np.isfinite(sample).all(1)]
    if not len(sample):
        return np.zeros(1 + 2 * sample.shape[1])
    return joined(len(sample), sample.mean(0, np.float64), sample.var(0, np.float64))


def pooled(rows: Array) -> Array:
    """The moments of all the observations behind several sets, one in each row."""
    count = rows[:, 0].sum()
    weights, (means, variances) = rows[:, 0] / (count or 1), np.hsplit(rows[:, 1:], 2)
    mean = weights @ means
    return joined(count, mean, weights @ (variances + np.square(means - mean)))


def standardisation(moments: Array, observations: ObservationSpec) -> tuple[Array, Array, Array]:
    """The `mean` and `scale` of (x - mean) * scale, and which features have ever varied.

    Each number has a scale of its own, and each channel of an image has one. The rest is unchanged.
    """
    mean, variance = np.split(moments[1:].copy(), 2)
    size, start = np.abs(mean), 0
    for part in observations.parts:
        own = slice(start, start := start + math.prod(part.packed_shape))
        if part.kind in ("choices", "raw"):
            mean[own], variance[own], size[own] = 0, 0, 0
        elif part.kind == "image":
            for pixels in (variance[own], size[own]):
                by_channel = pixels.reshape(-1, part.packed_shape[-1])
                by_channel[:] = by_channel.mean(0)
    deviation = np.sqrt(variance)
    varied = deviation > np.maximum(1e-6 * size, 1e-30)  # by more than float32's rounding
    unit = np.where(varied, deviation, np.where(size > 1e-30, size, 1))
    return mean.astype(np.float32), (1 / unit).astype(np.float32), varied


class Standardiser:
    """Standardises one worker's observations as they arrive, so that its rollouts hold exactly
    what the policy acted on. `rows` are everyone's moments, and this worker writes only its own."""

    def __init__(self, rows: Array, own_row: int, observations: ObservationSpec) -> None:
        self._rows, self._own, self._observations = rows, rows[own_row], observations
        self._refresh()

    def apply(self, observations: Array) -> None:
        """In place."""
        observations -= self._mean
        observations *= self._scale

    def update(self, standardised: Array) -> None:
        """Add [N, D] observations from `apply`, and take up what the other workers have added."""
        finite = standardised[np.isfinite(standardised).all(1)]
        new = moments_of(finite.clip(-self._limit, self._limit))
        (mean, variance), scale = np.split(new[1:], 2), self._scale.astype(np.float64)
        new = joined(new[0], self._mean + mean / scale, variance / np.square(scale))
        self._own[:] = pooled(np.stack([self._own, new]))
        self._refresh()

    def _refresh(self) -> None:
        self._mean, self._scale, varied = standardisation(pooled(self._rows), self._observations)
        is_number = np.arange(len(varied)) < self._observations.size("numbers")
        self._limit = np.where(varied & is_number, _MOST_DEVIATIONS, np.inf).astype(np.float32)
