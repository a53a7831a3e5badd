"""Ids for the functions that callers give in place of one. Runs and models are named after them."""

import re
import zlib
from collections.abc import Callable

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from a3c.envs.boundary import guarded
from a3c.envs.factory import pickled
from a3c.envs.gym_env import Env, checked_env, make_gym_env
from a3c.errors import InputError


def id_for(env: object) -> object:
    """What a caller gave as `env`, with an id in place of a function."""
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        raise InputError(
            "env must be an id, or a function that makes a new environment at each call, such as "
            "`lambda: gym.make(...)`. Training needs many separate copies."
        )
    return _register(env) if callable(env) else env


def _register(make: Callable[[], Env]) -> str:
    """Give an id, for the life of this process, to a function that makes an environment."""
    name = re.sub(r"\W", "", getattr(make, "__name__", "")) or "custom"
    spec = EnvSpec(name, entry_point=lambda **kwargs: make(**kwargs))
    with guarded(name), checked_env(lambda: make_gym_env(spec, {})) as env:
        env_id = f"{type(env.unwrapped).__name__}.{name}"
    # Two lambdas, closures or partials may well be two tasks, which must not share a best model.
    if getattr(make, "__qualname__", None) != name:
        env_id += f".{zlib.crc32(pickled(make, _ClassesByName)):08x}"
    gym.registry[env_id] = EnvSpec(env_id, spec.entry_point)
    return env_id


class _ClassesByName(cloudpickle.Pickler):  # type: ignore[misc]
    """A script's class is otherwise pickled with a random tag, which differs at each launch."""

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, type) and "<locals>" not in value.__qualname__:
            return f"{value.__module__}.{value.__qualname__}"
        return None
