"""Pairing a model with an environment, and saying so when they do not belong together."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from a3c.envs.boundary import guarded
from a3c.envs.config import EnvConfig
from a3c.envs.ids import atari_id, names_a_function
from a3c.envs.packed import PackedEnv
from a3c.errors import InputError
from a3c.models.spec import ModelSpec
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runtime.seeding import global_generators
from a3c.settings import Settings
from a3c.settings.calls import NO_WRAPPERS, Call


def model_file(path: Path) -> Path:
    """A run's folder stands for its best model."""
    if not (path.suffix or os.path.exists(path)):
        raise InputError(
            f"There is no model file or run folder called {path}. "
            "To name an environment, use --env."
        )
    return RunFolder.at(path).best if path.is_dir() else path


def merged_wrappers(stored: Sequence[str], typed: Sequence[str] | None) -> tuple[str, ...]:
    """A typed wrapper takes the place of the stored one of its name, or else follows them all. If
    it has no arguments, the stored ones are kept."""
    unused, merged = [Call.of(each) for each in typed or () if each != NO_WRAPPERS], []
    for call in map(Call.of, () if NO_WRAPPERS in (typed or ()) else stored):
        if same := next((each for each in unused if each.name == call.name), None):
            unused.remove(same)
            call = same if same.args or same.kwargs else call._replace(module=same.module)
        merged.append(call)
    return tuple(map(str, [*merged, *unused]))


def adapt(saved: Checkpoint, flags: Mapping[str, Any]) -> Checkpoint:
    """A model in its own environment, with the changes that the user asked for."""
    config, env, kwargs, crops = saved.env, flags["env"], flags["env_kwargs"], flags["env_config"]
    if env and not (names_a_function(env) or same_task(env, config.id)):
        raise InputError(
            f"The model was trained on {config.id}, and cannot play {env}. Drop --env, or take "
            "another model."
        )
    config = replace(
        config,
        id=env or config.id,
        kwargs=config.kwargs if kwargs is None else kwargs,
        wrappers=merged_wrappers(config.wrappers, flags["wrapper"]),
        log_info=flags["log_info"] or config.log_info,
        skip_rate=flags["skip_rate"] or config.skip_rate,
        max_episode_length=flags["max_episode_length"] or config.max_episode_length,
    )
    spec = with_encoder(saved.spec, flags["encoder"])
    return replace(saved, spec=spec, env=config.with_crop(crops) if crops else config)


def with_encoder(spec: ModelSpec, encoder: str | None) -> ModelSpec:
    """The user's class may have moved to another module since training, but not changed name."""
    if encoder and encoder.rpartition(":")[2] != spec.encoder.rpartition(":")[2]:
        raise InputError(f"You gave --encoder {encoder}, but the model has {spec.encoder}.")
    return replace(spec, encoder=encoder or spec.encoder)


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


def same_task(env_id: str, other: str) -> bool:
    """True for ids such as Pong-v0 and ALE/Pong-v5, or CartPole-v0 and CartPole-v1."""
    names = {
        a.game if (a := atari_id(x)) else re.sub(r"^.*:|-v\d+$", "", x) for x in (env_id, other)
    }
    return len(names) == 1
