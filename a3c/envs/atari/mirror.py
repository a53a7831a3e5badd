"""Mirrored play, for games that are about the same from left and right."""

from typing import Any

import gymnasium as gym
import numpy as np

from a3c.arrays import Array
from a3c.envs.atari.env import AtariEnv
from a3c.errors import InputError

# Games in which LEFT and RIGHT are not each other's mirror image, and how they move the player.
_NOT_SIDEWAYS = {"Pong": "down and up", "Qbert": "diagonally, up and down the pyramid"}


class Mirror(gym.Wrapper[Array, Any, Array, Any]):
    """Half of the episodes, at random, are flipped left to right, with LEFT and RIGHT swapped."""

    def __init__(self, env: AtariEnv) -> None:
        super().__init__(env)
        if direction := _NOT_SIDEWAYS.get(env.config.game):
            raise InputError(
                f"--mirror swaps LEFT and RIGHT, and in {env.config.game} those move the player "
                f"{direction}. Flipped episodes would have the wrong controls. Give --mirror False."
            )
        names = [action.name for action in env.actions]
        opposites = [_opposite(name) for name in names]
        if missing := sorted(set(opposites) - set(names)):
            raise InputError(
                f"--mirror swaps LEFT and RIGHT, and this game has no {missing[0]}. Add "
                """--env-kwargs '{"full_action_space": true}', or drop --mirror."""
            )
        self._swapped, self.flipped = [names.index(name) for name in opposites], False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        frames, info = self.env.reset(seed=seed, options=options)
        self.flipped = bool(self.np_random.random() < 0.5)
        return self._shown(frames), info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(self._swapped[action] if self.flipped else action)
        return self._shown(result[0]), *result[1:]

    def _shown(self, frames: Array) -> Array:
        return np.ascontiguousarray(frames[..., ::-1]) if self.flipped else frames


def _opposite(name: str) -> str:
    return name.replace("LEFT", "RIGHT") if "LEFT" in name else name.replace("RIGHT", "LEFT")
