"""An environment as training sees it: one array in each observation, and one in each action."""

from typing import Any

import gymnasium as gym
import numpy as np

from a3c.envs.actions import Actions
from a3c.envs.atari import AtariEnv
from a3c.envs.observations import Observations


class Packed(gym.Wrapper[np.ndarray, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.actions = Actions.of(env.action_space)
        self.action_space = self.actions.space()
        self._atari = isinstance(env.unwrapped, AtariEnv)
        if self._atari:
            self.observations = Observations.frames(env.observation_space.shape or ())
        else:
            self.observations = Observations.of(env.observation_space)
            self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observations.shape)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self.observations.pack(observation), info

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        if self._atari:  # packed already
            return self.env.step(action)
        observation, reward, over, cut, info = self.env.step(self.actions.unpack(action))
        return self.observations.pack(observation), reward, over, cut, info
