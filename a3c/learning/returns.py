"""Advantages, and the scale of rewards."""

import math

import numpy as np
from torch import Tensor

from a3c.arrays import Array


def transform_rewards(rewards: Array, how: str) -> Array:
    """Unlike clipping, the square root keeps large rewards worth more than small ones."""
    if how == "root":
        return np.asarray(np.copysign(np.sqrt(np.abs(rewards)), rewards))
    return rewards.clip(-1, 1) if how == "clip" else rewards


def gae(
    rewards: Tensor, values: Tensor, next_values: Tensor, ends: Tensor, gamma: float, lam: float
) -> Tensor:
    """Generalised advantage estimates (Schulman et al., 2016). Every tensor is [T, B].

        delta[t] = rewards[t] + gamma next_values[t] - values[t]
        A[t]     = delta[t] + gamma lam A[t + 1], where the episode does not end at t

    `next_values` is 0 after termination, and V(final observation) after truncation.
    A + values is the lambda-return, which with lam = 1 is the n-step return of the A3C paper.
    """
    estimates = rewards + gamma * next_values - values
    rows, carried = estimates.unbind(), (gamma * lam * (~ends).to(values.dtype)).unbind()
    for t in reversed(range(len(rewards) - 1)):
        rows[t].addcmul_(carried[t], rows[t + 1])
    return estimates


class RewardScaler:
    """Brings the standard deviation of returns to 2, but never grows the mean reward past 1.

    `moments` is [workers, 5]: decayed sums of 1, R, R squared, |r| and r != 0, where R is the
    discounted sum of an episode's rewards r so far. Each worker has a row; all of them count.
    """

    NO_MOMENTS = (0.0,) * 5
    _DECAY = 0.998
    _TARGET_STD = 2.0

    def __init__(self, moments: Array, gamma: float) -> None:
        self._moments, self._gamma = moments, gamma
        self._running: dict[int, Array] = {}

    def update(self, worker: int, rewards: Array, ends: Array) -> float:
        """Take in a worker's next rollout, and return the factor for its rewards."""
        sums = np.empty(rewards.shape)
        for t in range(len(rewards)):
            sums[t] = self._gamma * self._running.get(worker, 0.0) + rewards[t]
            self._running[worker] = sums[t] * ~ends[t]
        own = self._moments[worker]
        new = (sums, np.square(sums), np.abs(rewards), rewards != 0)
        own[:] = self._DECAY * own + (1, *(each.mean() for each in new))
        weight, first, second, size, nonzero = self._moments.sum(0).tolist()
        std = math.sqrt(max(second / weight - (first / weight) ** 2, 0))
        mean_size = size / nonzero if size else 1.0  # of the rewards that are not 0
        smallest_divisor = min(1.0, mean_size)
        return 1 / max(std / self._TARGET_STD, smallest_divisor)
