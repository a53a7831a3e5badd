"""Advantages, and the scale of rewards."""

import math

import numpy as np


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ends: np.ndarray,
    gamma: float,
    lam: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al., 2016). Every array is [T, B].

        delta[t] = rewards[t] + gamma next_values[t] - values[t]
        A[t]     = delta[t] + gamma lam A[t + 1], where the episode does not end at t

    `next_values` is 0 after a death, and the value of the final observation at a time limit.
    A + values is the lambda-return, which with lam = 1 is the n-step return of the A3C paper.
    """
    estimates: np.ndarray = rewards + gamma * next_values - values
    carried = gamma * lam * ~ends
    for t in reversed(range(len(rewards) - 1)):
        estimates[t] += carried[t] * estimates[t + 1]
    return estimates


class RewardScaler:
    """Shrinks rewards until returns have a standard deviation of at most 2.

    `moments` is [workers, 3]: decayed sums of 1, R and R squared, where R is the discounted sum
    of an episode's rewards so far. Each worker writes its own row and reads them all.
    """

    _DECAY = 0.998
    _SPREAD = 2.0

    def __init__(self, moments: np.ndarray, worker: int, gamma: float) -> None:
        self._moments, self._worker, self._gamma = moments, worker, gamma
        self._running: np.ndarray | float = 0.0

    def update(self, rewards: np.ndarray, ends: np.ndarray) -> float:
        """Take in a rollout, and return the factor for its rewards."""
        sums = np.empty(rewards.shape)
        for t in range(len(rewards)):
            sums[t] = self._gamma * self._running + rewards[t]
            self._running = sums[t] * ~ends[t]
        own = self._moments[self._worker]
        own[:] = self._DECAY * own + (1, sums.mean(), np.square(sums).mean())
        weight, first, second = self._moments.sum(0).tolist()
        spread = math.sqrt(max(second / weight - (first / weight) ** 2, 0))
        return self._SPREAD / max(self._SPREAD, spread)
