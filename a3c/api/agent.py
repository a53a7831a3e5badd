"""A saved model, ready to play one game at a time."""

import numpy as np
from numpy.typing import ArrayLike

from a3c.envs.task import Env, Task
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy


class Agent:
    def __init__(self, policy: ModelPolicy, task: Task) -> None:
        self._policy, self._task = policy, task
        self.reset()

    def make_env(self) -> Env:
        """The Gymnasium environment that the agent was trained on, prepared as it was then."""
        return self._task.maker()()

    def reset(self) -> None:
        """Clear the memory. Call it when a game starts, and on Atari if `info["life_lost"]`."""
        self._state = self._policy.initial_state(1)
        self._previous_action = np.zeros(1, np.int64)

    def act(self, observation: ArrayLike) -> int:
        """The action for an observation of the environment from `make_env()`."""
        architecture, seen = self._policy.model.architecture, np.array(observation)
        expected, frames = architecture.observation_shape, architecture.observation_type == "uint8"
        if seen.shape != expected or (frames and seen.dtype != np.uint8):
            raise InputError(
                f"The agent takes observations of shape {expected}, as agent.make_env() gives "
                f"them; this one is {seen.dtype} of shape {seen.shape}."
            )
        self._previous_action, _, self._state = self._policy.act(
            (seen if frames else seen.astype(np.float32))[None],
            self._previous_action,
            np.zeros(1, bool),
            self._state,
        )
        return int(self._previous_action[0])
