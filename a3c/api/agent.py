"""A saved model, ready to play one game at a time."""

from typing import Any

import numpy as np

from a3c.envs.task import Env, Task
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy


class Agent:
    def __init__(self, policy: ModelPolicy, task: Task) -> None:
        self._policy, self._task, self._architecture = policy, task, policy.model.architecture
        self.reset()

    def make_env(self) -> Env:
        """The environment that the agent was trained on. Atari's gives prepared frames."""
        return self._task.maker()().env

    def reset(self) -> None:
        """Clear the memory. Call it when a game starts, and on Atari if `info["life_lost"]`."""
        self._state = self._policy.initial_state(1)
        self._previous_action = self._architecture.actions.blank(1)

    def act(self, observation: Any) -> Any:
        """The action for an observation of the environment from `make_env()`."""
        seen, dtype = (
            self._architecture.observations.pack(observation),
            self._architecture.observation_type,
        )
        if dtype == "uint8" and seen.dtype != dtype:
            raise InputError(f"The agent takes frames of uint8, and this one is {seen.dtype}.")
        self._previous_action, _, self._state = self._policy.act(
            seen.astype(dtype)[None], self._previous_action, np.zeros(1, bool), self._state
        )
        return self._architecture.actions.unpack(self._previous_action[0])
