"""Making the environment of an EnvConfig, in any process."""

import io
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import astuple, replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from a3c.envs.atari.classic import YEARS, ClassicAtariEnv, FrameStats
from a3c.envs.atari.env import AtariConfig, AtariEnv
from a3c.envs.boundary import Boundary, guarded
from a3c.envs.config import EnvConfig
from a3c.envs.gym_env import Env, make_gym_env
from a3c.envs.ids import directory_of, registered
from a3c.envs.observations import ObservationSpec
from a3c.envs.packed import PackedEnv
from a3c.errors import InputError

Describe = Callable[[gym.Space[Any]], ObservationSpec]


class EnvFactory:
    """Call it for a new copy. It can be pickled to a process that never registered the id."""

    def __init__(
        self, config: EnvConfig, describe: Describe = ObservationSpec.of, *, render: bool = False
    ) -> None:
        self._config, self._describe, self._render = config, describe, render
        self._frame_stats = FrameStats(*config.frame_stats)  # which all our copies update
        self._cap, self._directory = config.episode_cap, directory_of(config.id)
        if not config.atari:
            self._spec = registered(config.id)
            if isinstance(self._spec.entry_point, str):
                # Looked up here, because "__main__:Class" means something else in a worker.
                with guarded(config.id), Boundary():
                    creator: Any = load_env_creator(self._spec.entry_point)
                self._spec = replace(self._spec, entry_point=creator)

    @property
    def config(self) -> EnvConfig:
        """With the frame statistics as they are now."""
        return replace(self._config, frame_stats=astuple(self._frame_stats))

    def __call__(self) -> PackedEnv:
        if atari := self._config.atari:
            env = self._atari_env(atari)
        else:
            kwargs = self._config.kwargs | ({"render_mode": "rgb_array"} if self._render else {})
            env = make_gym_env(self._spec, kwargs, self._directory)
        with ExitStack() as unless_refused:
            unless_refused.enter_context(env)
            packed = PackedEnv(gym.wrappers.TimeLimit(env, self._cap), self._describe)
            unless_refused.pop_all()
        return packed

    def _atari_env(self, atari: AtariConfig) -> Env:
        config = self._config
        atari = replace(atari, always_fires=config.always_fires, sticky_serve=config.sticky_serve)
        if config.frames not in YEARS:
            return AtariEnv(atari, config.crop, self._render)
        assert config.crop is not None
        arguments = (self._frame_stats, config.frames, config.six_actions)
        return ClassicAtariEnv(atari, config.crop, self._render, *arguments)


def pickled(value: object, pickler: type[pickle.Pickler] = cloudpickle.Pickler) -> bytes:
    """Plain pickle cannot carry a class or function from the caller's script or notebook."""
    try:
        pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The environment cannot be sent to the workers: {error}. Create such objects inside "
            "the function or class that makes it."
        ) from None
