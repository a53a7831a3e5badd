"""An environment as training sees it: one array in each observation, and one in each action."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.arrays import Array
from a3c.envs.actions import ActionSpec
from a3c.envs.atari.env import AtariEnv
from a3c.envs.boundary import EnvError
from a3c.envs.observations import ObservationSpec
from a3c.errors import InputError

_MOST_FAILURES = 10  # episodes in a row
_LONGEST_TEXT = 200

Logged = dict[str, float | str]


class PackedEnv(gym.Wrapper[Array, Any, Any, Any]):
    """Its `info` holds only a3c's own keys: `life_lost` on Atari, and `failed` where an exception
    has truncated the episode. An exception that keeps coming is raised."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        describe: Callable[[Any], ObservationSpec],
        log_info: tuple[str, ...],
    ) -> None:
        super().__init__(env)
        self.on_error: Callable[[EnvError], object] = lambda error: None
        self.actions = ActionSpec.of(env.action_space)
        self.action_space = self.actions.space()
        self._atari, space = isinstance(env.unwrapped, AtariEnv), env.observation_space
        self._boundary = env.has_wrapper_attr("boundary") and env.get_wrapper_attr("boundary")
        self._failures, self._mask, self._log_info = 0, None, ("is_success", *log_info)
        self.reads_masks = not self.actions.continuous
        self._info: dict[str, Any] = {}
        if not self._atari:
            self.observations = describe(space)
            self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observations.shape)
        elif space == env.unwrapped.observation_space:
            self.observations = ObservationSpec.frames(space.shape or (), str(space.dtype))
        else:
            raise InputError(
                "a3c prepares Atari's frames itself, so a wrapper cannot change their space. For "
                'your own, give a3c.train a function that wraps gym.make("ale_py:ALE/Pong-v5").'
            )

    @property
    def slowest_call(self) -> float:
        """In seconds, of the calls of the user's own code so far."""
        return float(self._boundary.slowest_call) if self._boundary else 0.0

    @property
    def action_mask(self) -> Array:
        """For the latest observation."""
        return self.actions.pack_mask(self._mask)

    @property
    def final_action_mask(self) -> Array:
        """An episode's last mask need not be valid, and then every action counts as allowed."""
        try:
            return self.action_mask
        except InputError:
            return self.actions.pack_mask(None)

    def logged(self) -> Logged:
        """`is_success` and the keys of --log-info, as far as the latest info has them."""
        return {key: _plain(self._info[key]) for key in self._log_info if key in self._info}

    def allowed(self, action: Any) -> Any:
        """That action, or another if the mask forbids it. For random play."""
        return action if self._mask is None else self.actions.allowed(action, self.action_mask)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        try:
            self._take(*self.env.reset(seed=seed, options=options))
        except EnvError as error:
            self._tolerate(error)
            return self.reset(seed=None if seed is None else seed + 1, options=options)
        return self._latest, {}

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        if not self._boundary:  # our own Atari code alone, which needs no conversion
            return self.env.step(action)
        try:
            observation, reward, terminated, truncated, info = self.env.step(
                self.actions.unpack(action)
            )
        except EnvError as error:
            self._tolerate(error)
            return self._latest, 0.0, False, True, {"failed": True}
        if terminated or truncated:
            self._failures = 0
        self._take(observation, info)
        ours = {"life_lost": bool(info.get("life_lost"))} if self._atari else {}
        return self._latest, reward, terminated, truncated, ours

    def _take(self, observation: Any, info: dict[str, Any]) -> None:
        self._latest, self._info = self.observations.pack(observation), info
        self._mask = info.get("action_mask") if self.reads_masks else None
        if self._mask is not None and not self.actions.masked:
            self.actions = replace(self.actions, masked=True)

    def _tolerate(self, error: EnvError) -> None:
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            raise error
        self.on_error(error)


def _plain(value: Any) -> float | str:
    """A number if it is one, and otherwise its text."""
    with suppress(TypeError, ValueError, RuntimeError):
        if not isinstance(value := value.item() if hasattr(value, "item") else value, str | bytes):
            return float(value)
    return "" if value is None else str(value)[:_LONGEST_TEXT]
