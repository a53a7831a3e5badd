"""Random play, to see what an environment's observations, rewards and episodes are like."""

import random
import time
from typing import NamedTuple

import numpy as np

from a3c.arrays import Array
from a3c.envs.packed import PackedEnv

MAX_SECONDS = 10  # a slow simulator should not hold up the start for minutes
_MOST_BYTES = 32_000_000  # of observations


class Sample(NamedTuple):
    observations: Array
    rewards: Array
    returns: list[float]  # of the episodes that ended

    @property
    def mean_return(self) -> float | None:
        return sum(self.returns) / len(self.returns) if len(self.returns) >= 2 else None


def play_randomly(env: PackedEnv, seed: int, steps: int = 1000) -> Sample:
    deadline = time.monotonic() + MAX_SECONDS
    env.action_space.seed(seed)
    observations, rewards, returns, total = [np.array(env.reset(seed=seed)[0])], [], [], 0.0
    for _ in range(min(steps, _MOST_BYTES // observations[0].nbytes)):
        observation, reward, terminated, truncated, info = env.step(
            env.allowed(env.action_space.sample())
        )
        total += float(reward)
        if terminated or truncated:
            if "failed" not in info:
                returns.append(total)
            observation, total = env.reset()[0], 0.0
        observations.append(np.array(observation))
        rewards.append(float(reward))
        if time.monotonic() > deadline:
            break
    return Sample(np.stack(observations), np.array(rewards), returns)


def episode_length(env: PackedEnv, most_steps: int, seconds: float) -> tuple[int, bool]:
    """How many steps of one random episode fit in the limits, and whether it ended. Stops early
    if the environment is too slow to take a tenth of `most_steps` in the time."""
    # To choose among actions that were sampled before is much quicker than to sample each.
    actions, rng = [env.action_space.sample() for _ in range(1000)], random.Random(0)
    began = time.monotonic()
    env.reset()
    for step in range(1, most_steps + 1):
        _, _, terminated, truncated, info = env.step(env.allowed(rng.choice(actions)))
        if terminated or truncated:
            return step, "failed" not in info
        spent = (time.monotonic() - began) / seconds
        if spent > min(1, 0.1 + 10 * step / most_steps):
            break
    return step, False
