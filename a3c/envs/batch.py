"""Several environments of one worker, stepped in turn into arrays that the caller owns."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from a3c.arrays import Array
from a3c.envs.packed import Packed


class StepArrays(NamedTuple):
    """Where one step of B environments goes. Each array's first axis is B."""

    observations: Array  # after an episode's end, the first of the next episode
    rewards: Array
    terminated: Array  # nothing follows: the game is over, or a life is lost
    truncated: Array  # a time limit cut the game off
    final_observations: Array  # written only where truncated


class EnvBatch:
    def __init__(
        self,
        envs: Sequence[Packed],
        rng: np.random.Generator,
        warm_up: int = 0,
        on_call: Callable[[], object] = lambda: None,
    ) -> None:
        """Each environment first takes up to `warm_up` random steps, so that they differ.
        `on_call` is called before each step and reset of each one, since they may be slow."""
        self.envs, self.actions, self._on_call = envs, envs[0].actions, on_call
        self._scores = [0.0] * len(envs)
        self._lengths = [0] * len(envs)
        self._finished: list[tuple[float, int]] = []
        self.first_observations = np.stack(
            [self._start(index, rng, warm_up) for index in range(len(envs))]
        )

    def step(self, actions: Array, out: StepArrays, first: int = 0) -> None:
        """Step as many environments as there are actions, from the `first` on."""
        for row, action in enumerate(actions.tolist() if actions.ndim == 1 else actions):
            index = first + row
            self._on_call()
            observation, reward, over, cut, info = self.envs[index].step(action)
            terminated = over or info.get("life_lost", False)
            out.rewards[row] = reward
            out.terminated[row] = terminated
            out.truncated[row] = cut and not terminated
            self._scores[index] += float(reward)
            self._lengths[index] += 1
            if cut:
                out.final_observations[row] = observation
            if over or cut:
                if math.isfinite(self._scores[index]) and "failed" not in info:
                    self._finished.append((self._scores[index], self._lengths[index]))
                observation = self._restart(index)
            out.observations[row] = observation

    def take_finished(self) -> list[tuple[float, int]]:
        """The score and length of each game that has ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _start(self, index: int, rng: np.random.Generator, warm_up: int) -> Array:
        env = self.envs[index]
        observation = self._restart(index, seed=int(rng.integers(2**31)))
        env.action_space.seed(int(rng.integers(2**31)))
        for _ in range(rng.integers(warm_up + 1)):
            observation, reward, over, cut, _ = env.step(env.action_space.sample())
            self._scores[index] += float(reward)
            self._lengths[index] += 1
            if over or cut:
                observation = self._restart(index)
        return observation

    def _restart(self, index: int, seed: int | None = None) -> Array:
        self._on_call()
        self._scores[index], self._lengths[index] = 0.0, 0
        return np.asarray(self.envs[index].reset(seed=seed)[0])
