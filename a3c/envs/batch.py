"""Several environments of one worker, stepped in turn into arrays that the caller owns."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from a3c.arrays import Array, Arrays
from a3c.envs.packed import PackedEnv


class EnvBatch:
    def __init__(
        self,
        envs: Sequence[PackedEnv],
        rng: np.random.Generator,
        random_steps: int = 0,
        on_call: Callable[[], object] = lambda: None,
    ) -> None:
        """Each environment first takes up to `random_steps`, so that they differ. `on_call` is
        called before each step and reset of each one, since they may be slow."""
        self.envs, self.actions, self._on_call = envs, envs[0].actions, on_call
        self._returns = [0.0] * len(envs)
        self._lengths = [0] * len(envs)
        self._finished: list[tuple[float, int]] = []
        self.first_observations = np.stack(
            [self._start(index, rng, random_steps) for index in range(len(envs))]
        )

    def step(self, actions: Array, out: Arrays, first: int = 0) -> None:
        """Step as many environments as there are actions, from the `first` on. Each writes a row
        of `out`, under the names in learning/rollout.py."""
        for row, action in enumerate(actions.tolist() if actions.ndim == 1 else actions):
            index = first + row
            self._on_call()
            observation, reward, terminated, truncated, info = self.envs[index].step(action)
            terminal = terminated or info.get("life_lost", False)
            out["reward"][row], out["terminated"][row] = reward, terminal
            out["truncated"][row] = truncated and not terminal
            self._returns[index] += float(reward)
            self._lengths[index] += 1
            if truncated:
                out["final_observation"][row] = observation
            if terminated or truncated:
                if math.isfinite(self._returns[index]) and "failed" not in info:
                    self._finished.append((self._returns[index], self._lengths[index]))
                observation = self._reset(index)
            out["observation"][row] = observation
            if "action_mask" in out:
                out["action_mask"][row] = self.envs[index].action_mask

    def take_finished(self) -> list[tuple[float, int]]:
        """The return and length of each episode that has ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _start(self, index: int, rng: np.random.Generator, random_steps: int) -> Array:
        env = self.envs[index]
        observation = self._reset(index, seed=int(rng.integers(2**31)))
        env.action_space.seed(int(rng.integers(2**31)))
        for _ in range(rng.integers(random_steps + 1)):
            observation, reward, terminated, truncated, _ = env.step(
                env.allowed(env.action_space.sample())
            )
            self._returns[index] += float(reward)
            self._lengths[index] += 1
            if terminated or truncated:
                observation = self._reset(index)
        return observation

    def _reset(self, index: int, seed: int | None = None) -> Array:
        self._on_call()
        self._returns[index], self._lengths[index] = 0.0, 0
        return np.asarray(self.envs[index].reset(seed=seed)[0])
