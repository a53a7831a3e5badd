"""A saved model, ready to play one episode at a time."""

from typing import Any

import numpy as np

from a3c.envs.gym_env import Env
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import zeros
from a3c.runs.checkpoint import Checkpoint


class Agent:
    def __init__(self, policy: ModelPolicy, saved: Checkpoint) -> None:
        self._policy, self._saved = policy, saved
        self.reset()

    def make_env(self) -> Env:
        """The environment that the agent was trained on. Atari's gives prepared frames."""
        return self._saved.env_factory()().env

    def reset(self) -> None:
        """Call it when an episode starts, and on Atari if `info["life_lost"]`."""
        self._inputs = zeros(self._policy.spec.inputs | self._policy.spec.state, 1)

    def act(self, observation: Any) -> Any:
        """The action for an observation of the environment from `make_env()`."""
        spec, inputs = self._saved.spec, self._inputs
        packed = spec.observations.pack(observation)
        if spec.observations.dtype == "uint8" and packed.dtype != np.uint8:
            raise InputError(f"The agent takes frames of uint8, and this one is {packed.dtype}.")
        inputs["observation"][0] = packed
        answer = self._policy.act(inputs)
        inputs |= {name: answer[name] for name in self._policy.spec.state}
        inputs["previous_action"] = answer["action"]
        return spec.actions.unpack(answer["action"][0])
