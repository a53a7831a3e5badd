"""Random play, to see what an environment's observations and rewards are like."""

import time
from typing import NamedTuple

import numpy as np

from a3c.envs.task import Env

MAX_SECONDS = 10  # a slow simulator should not hold up the start for minutes


class Sample(NamedTuple):
    observations: np.ndarray
    rewards: np.ndarray
    scores: list[float]  # of the games that ended

    @property
    def mean_score(self) -> float | None:
        return sum(self.scores) / len(self.scores) if len(self.scores) >= 2 else None


def play_randomly(env: Env, seed: int, steps: int = 1000) -> Sample:
    deadline = time.monotonic() + MAX_SECONDS
    env.action_space.seed(seed)
    observations, rewards, scores, score = [np.array(env.reset(seed=seed)[0])], [], [], 0.0
    for _ in range(steps):
        observation, reward, over, cut, _ = env.step(env.action_space.sample())
        score += float(reward)
        if over or cut:
            scores.append(score)
            observation, score = env.reset()[0], 0.0
        observations.append(np.array(observation))
        rewards.append(float(reward))
        if time.monotonic() > deadline:
            break
    return Sample(np.stack(observations), np.array(rewards), scores)
