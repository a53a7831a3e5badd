"""Several environments of one worker, stepped in turn into arrays that the caller owns."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from a3c.arrays import Array, Arrays
from a3c.envs.packed import Logged, PackedEnv

# An episode that has ended: the batch's steps since it was last asked, its return, its length, and
# what its last info had to log. A plain tuple, because there may be one for every step.
Finished = tuple[int, float, int, Logged]


class EnvBatch:
    def __init__(
        self,
        envs: Sequence[PackedEnv],
        rng: np.random.Generator,
        random_steps: int = 0,
        on_call: Callable[[], object] = lambda: None,
        life_penalty: float = 0.0,
    ) -> None:
        """Each environment first takes up to `random_steps`, so that they differ. `on_call` is
        called before each step and reset of each one, since they may be slow."""
        self.envs, self.actions, self._on_call = envs, envs[0].actions, on_call
        self._life_penalty = life_penalty  # which the reported returns leave out
        self._returns = [0.0] * len(envs)
        self._lengths = [0] * len(envs)
        self._finished: list[Finished] = []
        self._steps = 0
        self._early_ends: dict[int, int] = {}  # by environment: the length of its first episode
        self.first_observations = np.stack(
            [self._start(index, rng, random_steps) for index in range(len(envs))]
        )

    def stagger(self, episode_length: int) -> None:
        """Truncate the first episodes at even intervals, and do not report them. Where all episodes
        have one length, the environments would otherwise stay in step: for many updates in a row
        no rollout would hold the start of an episode, and the policy would forget it."""
        count = len(self.envs)
        self._early_ends = {k: k * episode_length // count for k in range(1, count)}

    def step(self, actions: Array, out: Arrays, first: int = 0) -> None:
        """Step as many environments as there are actions, from the `first` on. Each writes a row
        of `out`, under the names in learning/rollout.py."""
        for row, action in enumerate(actions.tolist() if actions.ndim == 1 else actions):
            index = first + row
            self._on_call()
            observation, reward, terminated, truncated, info = self.envs[index].step(action)
            ends_early = self._lengths[index] + 1 == self._early_ends.get(index) and not terminated
            truncated = truncated or ends_early
            life_lost = info.get("life_lost", False)
            out["reward"][row] = reward - self._life_penalty if life_lost else reward
            out["terminated"][row] = terminal = terminated or life_lost
            out["truncated"][row] = truncated and not terminal
            self._returns[index] += float(reward)
            self._lengths[index] += 1
            if truncated:
                out["final_observation"][row] = observation
                if "action_mask" in out:
                    out["final_action_mask"][row] = self.envs[index].final_action_mask
            if terminated or truncated:
                # No staggered episode counts. Those that end by themselves are the short ones.
                staggered = self._early_ends.pop(index, None)
                if math.isfinite(self._returns[index]) and not ("failed" in info or staggered):
                    episode = self._returns[index], self._lengths[index], self.envs[index].logged()
                    self._finished.append((self._steps + row + 1, *episode))
                observation = self._reset(index)
            out["observation"][row] = observation
            if "action_mask" in out:
                out["action_mask"][row] = self.envs[index].action_mask
        self._steps += len(actions)

    def take_finished(self) -> list[Finished]:
        """The episodes that have ended since the last call."""
        finished, self._finished, self._steps = self._finished, [], 0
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
