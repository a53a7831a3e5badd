"""A saved model, ready to act."""

import warnings
from typing import Any

import numpy as np

from a3c.api.policy_module import PolicyModule
from a3c.arrays import Array, Arrays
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
    def __init__(
        self,
        policy: ModelPolicy,
        saved: Checkpoint,
        rng: np.random.Generator,
        knows_wrappers: bool = False,
    ) -> None:
        self._policy, self._saved, self._rng = policy, saved, rng
        self._sampled = policy.rng is not None
        self._unapplied_wrappers = () if knows_wrappers else saved.env.wrappers
        self.module = PolicyModule(policy.model)
        self.reset()

    def make_env(self) -> Env:
        """The environment that the agent was trained on. Atari's gives prepared frames."""
        self._unapplied_wrappers = ()
        return self._saved.env_factory()().env

    def reset(self) -> None:
        """Call it when an episode starts, and on Atari if `info["life_lost"]`."""
        self._state: Arrays | None = None

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The action for an observation of the environment from `make_env()`. `action_mask` is
        the environment's, such as `info["action_mask"]`."""
        masks = None if action_mask is None else [action_mask]
        (action,), self._state = self._step([observation], self._state, False, masks, self._sampled)
        return action

    def predict(
        self,
        observations: Any = None,
        state: Arrays | None = None,
        episode_start: Any = None,
        deterministic: bool | None = None,
        action_masks: Any = None,
        *,
        observation: Any = None,  # Stable-Baselines3's name for the first argument
    ) -> tuple[Array, Arrays]:
        """Actions for a batch of observations, and the state to pass with the next batch, as in
        Stable-Baselines3. The state is reset wherever `episode_start` is true. One observation
        alone gets one action. This leaves the state that `act` keeps as it is."""
        observation = observations if observation is None else observation
        if single := not (rows := self._saved.spec.observations.unbatched(observation)):
            rows, action_masks = [observation], None if action_masks is None else [action_masks]
        sampled = self._sampled if deterministic is None else not deterministic
        starts = False if episode_start is None else episode_start
        actions, state = self._step(rows, state, starts, action_masks, sampled)
        return np.asarray(actions[0] if single else actions), state

    def _step(
        self, rows: list[Any], state: Arrays | None, starts: Any, masks: Any, sampled: bool
    ) -> tuple[list[Any], Arrays]:
        spec, specs = self._saved.spec, self._policy.spec
        if wrappers := ", ".join(self._unapplied_wrappers):
            self._unapplied_wrappers = ()
            text = f"This agent was trained under {wrappers}. Wrap your environment likewise."
            warnings.warn(text, stacklevel=3)
        packed = np.stack([spec.observations.pack(row) for row in rows])
        if spec.observations.dtype == "uint8" and packed.dtype != np.uint8:
            raise InputError(f"The agent takes frames of uint8, and this one is {packed.dtype}.")
        state = state or zeros(
            specs.state | {"previous_action": specs.decisions["action"]}, len(rows)
        )
        if len(state["previous_action"]) != len(rows) or np.size(starts) not in (1, len(rows)):
            raise InputError(f"The state and episode_start must be for {len(rows)} observations.")
        inputs = state | {"observation": packed.astype(spec.observations.dtype)}
        inputs["episode_start"] = starts = np.resize(np.asarray(starts, bool), len(rows))
        inputs["previous_action"] = np.where(starts, 0, state["previous_action"].T).T
        if masks is not None and not spec.actions.continuous:
            inputs["action_mask"] = np.stack([spec.actions.pack_mask(mask) for mask in masks])
        elif spec.actions.masked:
            warnings.warn(_NO_MASK, stacklevel=3)
        self._policy.rng = self._rng if sampled else None
        answer = self._policy.act(inputs)
        state = {name: answer[name] for name in specs.state} | {"previous_action": answer["action"]}
        return [spec.actions.unpack(action) for action in answer["action"]], state
