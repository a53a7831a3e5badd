"""A saved model, ready to play one episode at a time."""

import warnings
from typing import Any

import numpy as np

from a3c.envs.gym_env import Env
from a3c.errors import InputError
from a3c.learning.policy import ModelPolicy
from a3c.learning.rollout import zeros
from a3c.runs.checkpoint import Checkpoint

_NO_MASK = (
    "This agent was trained with action masks, and without one it may choose a forbidden action. "
    'Call act(observation, action_mask=info["action_mask"]).'
)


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

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The action for an observation of the environment from `make_env()`. `action_mask` is
        the environment's, such as `info["action_mask"]`."""
        spec, inputs = self._saved.spec, self._inputs
        packed = spec.observations.pack(observation)
        if spec.observations.dtype == "uint8" and packed.dtype != np.uint8:
            raise InputError(f"The agent takes frames of uint8, and this one is {packed.dtype}.")
        inputs["observation"][0] = packed
        if action_mask is None or spec.actions.continuous:
            answer = self._policy.act({k: v for k, v in inputs.items() if k != "action_mask"})
            if spec.actions.masked:
                warnings.warn(_NO_MASK, stacklevel=2)
        else:
            mask = spec.actions.pack_mask(action_mask)[None]
            answer = self._policy.act(inputs | {"action_mask": mask})
        inputs |= {name: answer[name] for name in self._policy.spec.state}
        inputs["previous_action"] = answer["action"]
        return spec.actions.unpack(answer["action"][0])
