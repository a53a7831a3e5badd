"""Carrying Gymnasium's registry to a worker, whose environment may well make another by its id."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from a3c.envs.ids import names_a_function


def pack() -> dict[str, bytes]:
    """One by one, so that an entry that cannot travel stops only the runs that need it."""
    packed = {}
    for env_id, spec in gym.registry.items():
        if names_a_function(env_id) or str(spec.entry_point).startswith("ale_py"):
            continue
        with suppress(Exception):  # pickling runs the objects' own code, which may raise anything
            entry: Any = spec.entry_point
            if isinstance(entry, str) and entry.startswith("__main__:"):
                entry = load_env_creator(entry)  # a worker has another __main__
            packed[env_id] = cloudpickle.dumps(replace(spec, entry_point=entry))
    return packed


def unpack(packed: dict[str, bytes]) -> None:
    for env_id in packed.keys() - gym.registry.keys():
        with suppress(Exception):
            gym.registry.setdefault(env_id, cloudpickle.loads(packed[env_id]))
