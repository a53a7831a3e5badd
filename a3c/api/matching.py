"""Pairing a model with an environment, and saying so when they do not belong together."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from a3c.envs.boundary import guarded
from a3c.envs.crops import crop_for
from a3c.envs.ids import atari_id, names_a_function
from a3c.envs.packed import Packed
from a3c.envs.task import Task
from a3c.errors import InputError
from a3c.learning.network import Architecture
from a3c.runs.checkpoint import Checkpoint
from a3c.runtime.streams import global_generators
from a3c.settings import Settings


def architecture_for(env: Packed, preset: str, core: str, hidden_size: int) -> Architecture:
    return Architecture(preset, env.observations, env.actions, core, hidden_size)


def adapt(
    task: Task,
    *,
    env: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    env_config: str | None = None,
    skip_rate: int | None = None,
    max_episode_length: int | None = None,
) -> Task:
    """A model's own task, with the changes that the user asked for."""
    if env and not names_a_function(env) and _game(env) != _game(task.id):
        raise InputError(
            f"The model was trained on {task.id}, and cannot play {env}. Drop --env, or take "
            "another model."
        )
    task = replace(
        task,
        id=env or task.id,
        kwargs=task.kwargs if env_kwargs is None else env_kwargs,
        skip_rate=skip_rate or task.skip_rate,
        max_episode_length=max_episode_length or task.max_episode_length,
    )
    if env_config and (rules := task.rules):
        preset = "fast" if task.frames == "fast" else "classic"
        return replace(task, crop=crop_for(rules.game, preset, env_config))
    return task


def check_fit(saved: Checkpoint, path: Path, patience: float = Settings.hang_timeout) -> None:
    with guarded(saved.task.id, patience), global_generators(0), saved.task.maker()() as env:
        check_spaces(saved, path, env)


def check_spaces(saved: Checkpoint, path: Path, env: Packed) -> None:
    has = saved.model.architecture
    needs = architecture_for(env, has.preset, has.core, has.hidden_size)
    if has != needs:
        raise InputError(
            f"{path} is for {has.actions} and {has.observations}, "
            f"but {saved.task.id} has {needs.actions} and {needs.observations}."
        )


def skip_warning(task: Task) -> str | None:
    """What to tell someone who gave --skip-rate, if it cannot apply."""
    rules = task.rules
    if rules and not rules.own_skip:
        return None
    why = "has a frame skip of its own" if rules else "is not an Atari game"
    return f"--skip-rate has no effect: {task.id} {why}. It is for NoFrameskip ids."


def _game(env_id: str) -> str:
    """Ids of one game, such as Pong-v0 and ALE/Pong-v5, can share a model."""
    atari = atari_id(env_id)
    return atari.game if atari else re.sub(r"^.*:|-v\d+$", "", env_id)
