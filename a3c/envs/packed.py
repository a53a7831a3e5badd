"""An environment as training sees it: one array in each observation, and one in each action."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.arrays import Array
from a3c.envs.actions import ActionSpec
from a3c.envs.atari.env import AtariEnv
from a3c.envs.boundary import EnvError
from a3c.envs.observations import ObservationSpec

_MOST_FAILURES = 10  # episodes in a row


class PackedEnv(gym.Wrapper[Array, Any, Any, Any]):
    """Its `info` holds only a3c's own keys: `life_lost` on Atari, and `failed` where an exception
    has truncated the episode. An exception that keeps coming is raised."""

    def __init__(self, env: gym.Env[Any, Any], describe: Callable[[Any], ObservationSpec]) -> None:
        super().__init__(env)
        self.on_error: Callable[[EnvError], object] = lambda error: None
        self.actions = ActionSpec.of(env.action_space)
        self.action_space = self.actions.space()
        self._atari = isinstance(env.unwrapped, AtariEnv)
        self._failures = 0
        if self._atari:
            space = env.observation_space
            self.observations = ObservationSpec.frames(space.shape or (), str(space.dtype))
        else:
            self.observations = describe(env.observation_space)
            self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observations.shape)

    @property
    def slowest_call(self) -> float:
        """In seconds, of the calls of the environment's own code so far."""
        return 0.0 if self._atari else float(self.get_wrapper_attr("boundary").slowest_call)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        try:
            self._latest = self.observations.pack(self.env.reset(seed=seed, options=options)[0])
        except EnvError as error:
            self._tolerate(error)
            return self.reset(seed=None if seed is None else seed + 1, options=options)
        return self._latest, {}

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        if self._atari:  # packed already
            return self.env.step(action)
        try:
            observation, reward, terminated, truncated, _ = self.env.step(
                self.actions.unpack(action)
            )
        except EnvError as error:
            self._tolerate(error)
            return self._latest, 0.0, False, True, {"failed": True}
        if terminated or truncated:
            self._failures = 0
        self._latest = self.observations.pack(observation)
        return self._latest, reward, terminated, truncated, {}

    def _tolerate(self, error: EnvError) -> None:
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            raise error
        self.on_error(error)
