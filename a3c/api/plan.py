"""From what the user asked for to a run that can start. Writes nothing, and starts nothing."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from a3c.api import starting_model
from a3c.api.capacity import Capacity
from a3c.api.combinations import refuse_what_cannot_apply, unused_flags
from a3c.api.default_mode import with_default_mode
from a3c.api.matching import merged_wrappers, model_file, same_task, skip_warning, with_encoder
from a3c.api.naming import import_named, require_named
from a3c.api.starting_model import Start
from a3c.envs.atari.crops import config_warnings
from a3c.envs.config import EnvConfig
from a3c.envs.ids import atari_id, canonical
from a3c.errors import InputError
from a3c.modes import MODES
from a3c.runs import dat, episode_log, models
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runs.formatting import count
from a3c.runs.groups import value_text
from a3c.runtime import machine, torchrun
from a3c.settings import OPTIONS, Settings, flag
from a3c.settings.calls import NO_WRAPPERS, without_modules
from a3c.settings.files import read_object
from a3c.settings.kinds import PATH
from a3c.settings.presets import Context
from a3c.settings.resolution import resolve
from a3c.settings.stored import Stored, read_settings

# When one of these or the life penalty changes, the statistics of earlier returns would give
# rewards the wrong scale.
_DEFINE_RETURNS = ("rewards", "gamma")


@dataclass
class Plan:
    settings: Settings
    start: Start
    devices: list[str]
    capacity: Capacity
    warnings: dict[str, str] = field(default_factory=dict)  # by code
    resumed: RunFolder | None = None
    launch: str | None = None  # the name that several machines have agreed on


def resolve_settings(
    typed: Mapping[str, Any], stored: Stored | None = None, model: Checkpoint | None = None
) -> Settings:
    """Some defaults follow from the actions, so they are final only once there is a `model`."""
    action_size = len(model.spec.actions.low) if model else 0
    settings = resolve(typed, stored or Stored({}), functools.partial(_context, action_size))
    import_named(settings.values)
    wrappers = tuple(each for each in settings.wrapper or () if each != NO_WRAPPERS)
    return replace(settings, env=canonical(settings.env), wrapper=wrappers or None)


def settings_with(settings: Settings, start: Start, flags: Mapping[str, Any]) -> Settings:
    return resolve_settings(flags, Stored(settings.values, settings.derived), start.checkpoint)


def _context(action_size: int, given: Mapping[str, Any]) -> Context:
    return Context(
        atari=bool(atari_id(given.get("env", Settings.env))),
        cores=machine.usable_cores(),
        gpu=machine.uses_gpu(given.get("gpu_ids", Settings.gpu_ids)),
        central=MODES[given.get("mode", Settings.mode)].CENTRAL,
        action_size=action_size,
    )


def find_run(typed: dict[str, Any], resume: bool | str | os.PathLike[str]) -> RunFolder | None:
    """The run that --resume means, or that torchrun is restarting; None if a new one is due."""
    log_dir, env = typed.get("log_dir", Settings.log_dir), canonical(typed.get("env", Settings.env))
    if not resume:
        launcher = torchrun.launcher()
        return RunFolder.begun_by(launcher, log_dir, env) if launcher else None
    if resume is not True:
        path = Path(PATH.read(resume, "--resume")).absolute()
        for folder in (RunFolder.at(path), RunFolder.named(log_dir, env, os.fspath(resume))):
            if folder.has_begun:
                return folder
        raise InputError(f"There is no run at {resume}. A run is a folder in {log_dir}/<Env>/.")
    if "run_name" in typed:
        named = RunFolder.named(log_dir, env, typed["run_name"])
        return named if named.has_begun else None
    if latest := RunFolder.latest(log_dir, env):
        return latest
    raise InputError(f"There is no run of {env} in {log_dir} to resume. Name its --env or folder.")


def resumed_run(typed: dict[str, Any], folder: RunFolder) -> Plan:
    stored, saved = read_settings(folder.settings), dat.load(folder.last)
    if (progress := saved.progress) is None:
        raise InputError(f"{folder.last} does not hold the state of a run.")
    if typed.get("run_name", folder.path.name) != folder.path.name:
        raise InputError("--run-name and --resume name different runs; drop one of them.")
    stored.values.pop("quiet", None)  # which is for one launch

    # The user's classes may be named in another module than before, but are otherwise fixed.
    wrappers = merged_wrappers(saved.env.wrappers, typed.get("wrapper"))
    if without_modules(wrappers) == without_modules(saved.env.wrappers):
        saved = replace(saved, env=replace(saved.env, wrappers=wrappers))
    saved = replace(saved, spec=with_encoder(saved.spec, typed.get("encoder")))
    named = {"encoder": saved.spec.encoder, "wrapper": wrappers or None}
    # What the run's scores and its optimizer's state depend on. The checkpoint has the truth, since
    # settings.json may have been edited.
    fixed = (
        _fixed_by(saved)
        | {
            "env": saved.env.id,
            "env_kwargs": saved.env.kwargs,
            "wrapper": saved.env.wrappers,
            "max_episode_length": saved.env.max_episode_length,
            "shared_optimizer": bool(progress.moments),
        }
        | ({"skip_rate": saved.env.skip_rate} if saved.env.atari else {})
    )
    _refuse_changes(stored.values | typed | named, fixed, f"the run {folder.path}")
    stored.values.update(named)
    unnamed = {name: value for name, value in typed.items() if name not in named}
    settings = resolve_settings(folder.anchored(stored.values) | unnamed, stored, saved)

    if folder.best.exists():
        dat.load(folder.best)  # a damaged one would forget the best score
    if folder.episodes.exists():
        episode_log.read(folder.episodes)  # to refuse a damaged one before anything is written
    crops = (env.crop and env.crop.rows for env in (EnvConfig.of(settings), saved.env))
    if "env_config" in typed and next(crops) != next(crops):
        raise InputError("A run cannot change its crop. Drop --env-config, or start a new run.")
    before = read_object(folder.settings)  # with the defaults that an edit has made stale
    new_penalty = settings.life_penalty != before.get("life_penalty", 0)  # not in format 1
    if new_penalty or any(getattr(settings, name) != before.get(name) for name in _DEFINE_RETURNS):
        saved = replace(saved, return_moments=())
    plan = checked(settings, starting_model.resumed(settings, saved, folder.last), folder)
    if settings.max_steps and saved.step >= settings.max_steps:
        plan.warnings["budget_spent"] = (
            f"This run has already taken its {settings.max_steps:,} steps. To train it further, "
            "give a larger --max-steps."
        )
    return plan


def new_run(typed: dict[str, Any], from_file: Stored | None = None) -> Plan:
    stored = from_file or Stored({})
    settings, start = _settings_and_start(typed, stored)
    if "mode" not in stored.values | typed:
        variant = functools.partial(settings_with, settings, start)
        settings = with_default_mode(settings, start.checkpoint, variant)
    return checked(settings, starting_model.resized(start, settings))


def _settings_and_start(typed: dict[str, Any], stored: Stored) -> tuple[Settings, Start]:
    settings = resolve_settings(typed, stored)
    if not settings.load:
        if "frames" in typed:
            raise InputError("--frames is for a file of rl_a3c_pytorch, and so needs --load.")
        start = starting_model.from_scratch(settings)
        # Only now are the actions known, and some defaults follow from them.
        found = _state_independent_std(start.checkpoint, settings.state_independent_std)
        if found != settings.state_independent_std:
            typed = typed | {"state_independent_std": found}
        return resolve_settings(typed, stored, start.checkpoint), start

    given = stored.values | typed
    if settings.load is True:
        path = models.find(settings.load_model_dir, settings.env)
    else:
        path = model_file(Path(settings.load))
    source = dat.load(path, given.get("env"), settings.env_config)
    source = replace(source, spec=with_encoder(source.spec, typed.get("encoder")))
    # A model does not record their values, so any that the user gives may be new.
    if settings.life_penalty or any(name in stored.chosen | typed for name in _DEFINE_RETURNS):
        source = replace(source, return_moments=())
    fixed = _fixed_by(source, settings.state_independent_std)
    _refuse_changes(typed, fixed, f"the model {path}")

    # On the model's own task, its environment's settings are the defaults.
    env_id = settings.env if "env" in given or settings.load is True else source.env.id
    env = EnvConfig(env_id, wrappers=settings.wrapper or ())
    inherited: dict[str, Any] = {}
    if same_task(env_id, source.env.id):
        env = replace(env, wrappers=merged_wrappers(source.env.wrappers, given.get("wrapper")))
        inherited = {"env_kwargs": source.env.kwargs or None, "skip_rate": source.env.skip_rate}
    if source.spec.curiosity:  # a model does not record the weight
        inherited["curiosity"] = 1.0
    require_named(replace(source, env=env), ["a3c", "--load", str(path)])
    fixed |= {"env": env_id, "wrapper": env.wrappers or None}
    stored = stored._replace(values=inherited | stored.values)
    settings = resolve_settings(typed | fixed, stored, source)
    return settings, starting_model.loaded(settings, source, path)


def _fixed_by(model: Checkpoint, chosen_std: bool | None = None) -> dict[str, Any]:
    names = ("encoder", "encoder_kwargs", "core", "hidden_size", "algorithm")
    fixed = {"preset": model.preset} | {name: getattr(model.spec, name) for name in names}
    fixed["state_independent_std"] = _state_independent_std(model, chosen_std)
    return fixed | {k: v for k, v in model.spec.core_kwargs.items() if k in OPTIONS}


def _state_independent_std(model: Checkpoint, chosen: bool | None) -> bool | None:
    """None for discrete actions, so that their settings do not choose for continuous ones.
    A chosen False is kept, since it selects the defaults of format 1."""
    if model.spec.actions.continuous:
        return model.spec.state_independent_std
    return False if chosen is False else None


def _refuse_changes(typed: dict[str, Any], fixed: dict[str, Any], owner: str) -> None:
    for name, value in fixed.items():
        if name in typed and (typed[name] or None) != (value or None):
            has = f"has {value_text(value)}" if value or value is False else "was made without it"
            raise InputError(
                f"You gave {flag(name)} {value_text(typed[name])}, but {owner} {has}, and that "
                "cannot change. Undo that, or start afresh."
            )


def checked(settings: Settings, start: Start, resumed: RunFolder | None = None) -> Plan:
    """Choose the devices, check that the run fits, and note whatever may surprise the user."""
    env, typed, cores = start.checkpoint.env, settings.typed, machine.usable_cores()
    if Path(settings.save_model_dir).resolve() == models.PRETRAINED.resolve():
        raise InputError(f"{models.PRETRAINED} is for shipped models. Change --save-model-dir.")
    refuse_what_cannot_apply(settings, start.checkpoint)
    devices, no_gpu = machine.choose_devices(settings.gpu_ids, required=settings.require_gpu)
    found = {"no_gpu": no_gpu, "skip_rate_unused": "skip_rate" in typed and skip_warning(env)}
    found |= start.warnings | MODES[settings.mode].check(settings)
    capacity = Capacity(start.checkpoint.network(), devices)
    capacity.check(settings, functools.partial(settings_with, settings, start))
    if (trainers := torchrun.dist_info().local_size) > 1:
        found["shared_cores"] = (
            f"{trainers} trainers share this computer, so each counts on {count(cores, 'core')}. "
            "One trainer uses all the cores, and learns sooner: give torchrun --nproc-per-node 1."
        )
    if settings.workers > cores:
        found["too_many_workers"] = (
            f"{settings.workers} workers will share {count(cores, 'usable core')}. That works, but "
            f"--workers {cores} learns sooner."
        )
    if env.atari and not resumed:
        found["config_unused"] = " ".join(config_warnings(env.atari.game, settings.env_config))
    elif "env_config" in typed and not env.atari:
        found["config_unused"] = f"--env-config holds Atari crops, so it does not affect {env.id}."
    found |= unused_flags(settings, env.atari)
    return Plan(settings, start, devices, capacity, {k: v for k, v in found.items() if v}, resumed)
