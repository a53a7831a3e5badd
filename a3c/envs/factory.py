"""Making the environment of an EnvConfig, in any process."""

import copy
import io
import pickle
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import astuple, replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from a3c.envs import user_code
from a3c.envs.atari.classic import YEARS, ClassicAtariEnv, FrameStats
from a3c.envs.atari.env import AtariConfig, AtariEnv, PlayerAtariEnv
from a3c.envs.atari.mirror import Mirror
from a3c.envs.boundary import Boundary, EnvError, guarded
from a3c.envs.config import EnvConfig
from a3c.envs.gym_env import Env, checked_env, make_gym_env
from a3c.envs.ids import registered
from a3c.envs.observations import ObservationSpec
from a3c.envs.packed import PackedEnv
from a3c.errors import InputError
from a3c.settings.calls import Call

Describe = Callable[[gym.Space[Any]], ObservationSpec]


class EnvFactory:
    """Call it for a new copy. It can be pickled to a process that never registered the id."""

    def __init__(
        self,
        config: EnvConfig,
        describe: Describe = ObservationSpec.of,
        *,
        masks: bool = True,
        render: bool = False,
    ) -> None:
        self._config, self._describe, self._render = config, describe, render
        self._masks = masks  # False for a model that was trained without them
        self.mirror = False  # which only the workers' copies do
        self._frame_stats = FrameStats(*config.frame_stats)  # which all our copies update
        self._cap, self._directory = (
            config.episode_cap,
            user_code.import_directories.get(config.id.rpartition(":")[0]),
        )
        calls = map(Call.of, config.wrappers)
        self._wrappers = [(user_code.lookup(call.reference, "--wrapper"), call) for call in calls]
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
        all_ours = self._config.atari and not self._wrappers
        env = self._wrapped() if all_ours else checked_env(self._wrapped, self._directory)
        with ExitStack() as unless_refused:
            unless_refused.enter_context(env)
            packed = PackedEnv(
                gym.wrappers.TimeLimit(env, self._cap), self._describe, self._config.log_info
            )
            packed.reads_masks &= self._masks
            unless_refused.pop_all()
        return packed

    def _wrapped(self) -> Env:
        if atari := self._config.atari:
            game = self._atari_env(atari)
            env: Env = Mirror(game) if self.mirror else game
        else:
            kwargs = self._config.kwargs | ({"render_mode": "rgb_array"} if self._render else {})
            env = make_gym_env(self._spec, kwargs)
        if self._wrappers:  # as after gym.make, they see the time limit, and count the same steps
            env = gym.wrappers.TimeLimit(env, self._cap)
        for wrapper, call in self._wrappers:
            env = _apply(wrapper, call, env)
        return env

    def _atari_env(self, atari: AtariConfig) -> AtariEnv:
        config = self._config
        atari = replace(atari, always_fires=config.always_fires, sticky_serve=config.sticky_serve)
        if config.frames == "player":
            return PlayerAtariEnv(atari, config.crop, self._render, config.player)
        if config.frames not in YEARS:
            return AtariEnv(atari, config.crop, self._render)
        assert config.crop is not None
        arguments = (self._frame_stats, config.frames, config.six_actions)
        return ClassicAtariEnv(atari, config.crop, self._render, *arguments)


def _apply(wrapper: Callable[..., Any], call: Call, env: Env) -> Env:
    try:
        with Boundary():
            wrapped = wrapper(env, *copy.deepcopy(call.args), **copy.deepcopy(call.kwargs))
        if isinstance(wrapped, gym.Env):
            return wrapped
        problem = f"returned {wrapped!r:.80}, and must return an environment"
    except EnvError as error:
        problem = f"raised {error}"
    env.close()
    raise InputError(f"--wrapper {call} {problem}.")


def pickled(value: object, pickler: type[pickle.Pickler] = cloudpickle.Pickler) -> bytes:
    """Plain pickle cannot carry a class or function from the caller's script or notebook."""
    try:
        pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The environment or encoder cannot be sent to the workers: {error}. Create such "
            "objects inside the function or class that makes it."
        ) from None
