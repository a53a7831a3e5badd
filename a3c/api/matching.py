"""Pairing a model with an environment, and saying so when they do not belong together."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from a3c.envs.boundary import guarded
from a3c.envs.config import EnvConfig
from a3c.envs.ids import atari_id, names_a_function
from a3c.envs.packed import PackedEnv
from a3c.errors import InputError
from a3c.runs.checkpoint import Checkpoint
from a3c.runtime.seeding import global_generators
from a3c.settings import Settings


def adapt(config: EnvConfig, flags: Mapping[str, Any]) -> EnvConfig:
    """A model's own environment, with the changes that the user asked for."""
    env, kwargs, crops = flags["env"], flags["env_kwargs"], flags["env_config"]
    if env and not names_a_function(env) and _game(env) != _game(config.id):
        raise InputError(
            f"The model was trained on {config.id}, and cannot play {env}. Drop --env, or take "
            "another model."
        )
    config = replace(
        config,
        id=env or config.id,
        kwargs=config.kwargs if kwargs is None else kwargs,
        skip_rate=flags["skip_rate"] or config.skip_rate,
        max_episode_length=flags["max_episode_length"] or config.max_episode_length,
    )
    return config.with_crop(crops) if crops else config


def check_fit(saved: Checkpoint, path: Path, timeout: float = Settings.hang_timeout) -> None:
    with guarded(saved.env.id, timeout), global_generators(0), saved.env_factory()() as env:
        check_spaces(saved, path, env)


def check_spaces(saved: Checkpoint, path: Path, env: PackedEnv) -> None:
    spec = saved.spec
    if (spec.observations, spec.actions) != (env.observations, env.actions):
        raise InputError(
            f"{path} is for observations {spec.observations} and actions {spec.actions}, "
            f"but {saved.env.id} has {env.observations} and {env.actions}."
        )


def skip_warning(config: EnvConfig) -> str | None:
    """What to tell someone who gave --skip-rate, if it cannot apply."""
    atari = config.atari
    if atari and not atari.own_skip:
        return None
    why = "has a frame skip of its own" if atari else "is not an Atari game"
    return f"--skip-rate has no effect: {config.id} {why}. It is for NoFrameskip ids."


def _game(env_id: str) -> str:
    """Ids of one game, such as Pong-v0 and ALE/Pong-v5, can share a model."""
    atari = atari_id(env_id)
    return atari.game if atari else re.sub(r"^.*:|-v\d+$", "", env_id)
