"""From what the user asked for to a run that can start. Writes nothing, and starts nothing."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from a3c.api import inspection
from a3c.api.matching import adapt, architecture_for, check_spaces, skip_warning
from a3c.api.old_frames import with_its_frames
from a3c.envs.boundary import guarded
from a3c.envs.crops import config_warnings
from a3c.envs.ids import canonical
from a3c.envs.packed import Packed
from a3c.envs.probe import MAX_SECONDS, play_randomly
from a3c.envs.scores import reference_scores
from a3c.envs.task import Task
from a3c.errors import InputError
from a3c.learning.network import ActorCritic
from a3c.learning.normalisation import moments_of
from a3c.runs import checkpoint, models
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runs.prose import count
from a3c.runtime import capacity, gpu_memory, machine, torchrun
from a3c.runtime.streams import Stream, global_generators
from a3c.settings import Settings, flag, resolve
from a3c.settings.kinds import PATH
from a3c.settings.presets import DERIVED
from a3c.settings.stored import read_settings

# The network's shape; then what the scores and the optimizer's state of a run depend on.
_FIXED_BY_MODEL = ("preset", "core", "hidden_size")
_FIXED_BY_GAME = ("env", "env_kwargs", "skip_rate", "max_episode_length")
_FIXED_BY_RUN = (*_FIXED_BY_MODEL, *_FIXED_BY_GAME, "shared_optimizer")


@dataclass
class Plan:
    settings: Settings
    start: Checkpoint
    resumed: RunFolder | None = None
    loaded: Path | None = None
    untrained_score: float | None = None  # of random play, if it finished enough games to tell
    devices: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)  # by code
    given: dict[str, Any] = field(default_factory=dict)  # the settings that are no mere defaults
    derived: frozenset[str] = frozenset()  # the settings whose values follow from others
    slowest_call: float = 0.0  # in seconds, of the environment's own code
    launch: str | None = None  # the name that several machines have agreed on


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
    saved = read_settings(folder.settings)
    _refuse_changes(typed, saved.values, _FIXED_BY_RUN, f"the run {folder.path}")
    if typed.get("run_name", folder.path.name) != folder.path.name:
        raise InputError("--run-name and --resume name different runs; drop one of them.")
    stored = saved.changed_by(folder.anchored(saved.values) | typed)
    fixed = {name: saved.values[name] for name in _FIXED_BY_RUN if name in saved.values}
    settings = _resolve(given := stored.values | fixed)
    start = checkpoint.load(folder.last)
    if start.progress is None or start.task.id != settings.env:
        raise InputError(f"{folder.last} does not hold the state of a run of {settings.env}.")
    if folder.best.exists():
        checkpoint.load(folder.best)  # a damaged one would forget the best score
    crops = (task.crop and task.crop.rows for task in (Task.of(settings), start.task))
    if "env_config" in typed and next(crops) != next(crops):
        raise InputError("A run cannot change its crop. Drop --env-config, or start a new run.")
    plan = Plan(settings, start, resumed=folder, derived=saved.derived - typed.keys())
    with _trying(start.task, settings) as env:
        check_spaces(start, folder.last, env)
        capacity.check(settings, start.model.architecture)
        play_randomly(env, seed=0, steps=1)
    _note_copies(plan, env)
    if settings.max_steps and start.step >= settings.max_steps:
        plan.warnings["budget_spent"] = (
            f"This run has already taken its {settings.max_steps:,} steps. To train it further, "
            "give a larger --max-steps."
        )
    return _checked(plan, given, typed)


def new_run(given: dict[str, Any], typed: dict[str, Any]) -> Plan:
    """`given` is what was typed, on top of any settings file."""
    settings = _resolve(given)
    if not settings.load:
        if "frames" in typed:
            raise InputError("--frames is for a file of rl_a3c_pytorch, and so needs --load.")
        return _checked(_from_scratch(settings), given, typed)
    path = models.find(settings.load_model_dir, settings.env)
    source = checkpoint.load(path, settings.env, settings.env_config)
    shape = {name: getattr(source.model.architecture, name) for name in _FIXED_BY_MODEL}
    _refuse_changes(typed, shape, _FIXED_BY_MODEL, f"the model {path}")
    inherited = {"env_kwargs": source.task.kwargs or None, "skip_rate": source.task.skip_rate}
    settings = _resolve(given := inherited | given | shape)
    task = adapt(
        replace(source.task, max_episode_length=None),
        env=settings.env,
        env_kwargs=settings.env_kwargs,
        env_config=settings.env_config,
        skip_rate=settings.skip_rate,
        max_episode_length=settings.max_episode_length,
    )
    plan = Plan(settings, replace(source, task=task), loaded=path)
    with _trying(replace(task, stats=replace(task.stats)), settings) as env:
        check_spaces(plan.start, path, env)
        capacity.check(settings, source.model.architecture)
        # Random play's score, which a loaded model's own first episodes would not tell.
        reference = reference_scores(task.id, task.kwargs)
        plan.untrained_score = reference.random if reference else play_randomly(env, 0).mean_score
    task, note = with_its_frames(plan.start, settings.frames)
    plan.warnings |= {"old_frames": note} if note else {}
    plan.start = Checkpoint(
        source.model,
        task,
        return_moments=source.return_moments,
        observation_moments=source.observation_moments,
    )
    _note_copies(plan, env)
    return _checked(plan, given, typed)


def varied(start: Checkpoint, given: dict[str, Any]) -> Plan:
    """The same start under other settings, which must leave the network as it is."""
    settings = _resolve(given)
    capacity.check(settings, start.model.architecture)
    return _checked(Plan(settings, start), given, {})


@contextmanager
def _trying(task: Task, settings: Settings) -> Iterator[Packed]:
    """One copy of the environment, in this process. Afterwards, a second is tried beside it."""
    make = task.maker()
    patience = settings.hang_timeout + 2 * MAX_SECONDS
    with guarded(task.id, patience), global_generators(settings.seed), make() as env:
        yield env
        if settings.envs_per_worker > 1 and not task.rules:
            inspection.refuse_copies_that_interfere(env, make)


def _note_copies(plan: Plan, tried: Packed) -> None:
    """`tried` has been closed, which is one of the calls that may be slow."""
    plan.slowest_call = tried.slowest_call
    if not (task := plan.start.task).rules:
        task = replace(task, most_copies=plan.settings.envs_per_worker)
        plan.start = replace(plan.start, task=task)


def _resolve(given: dict[str, Any]) -> Settings:
    task = Task(canonical(given.get("env", Settings.env)))
    gpu, cores = machine.uses_gpu(given.get("gpu_ids", Settings.gpu_ids)), machine.usable_cores()
    return resolve(given | {"env": task.id}, atari=bool(task.rules), cores=cores, gpu=gpu)


def _refuse_changes(
    typed: dict[str, Any], saved: dict[str, Any], names: tuple[str, ...], owner: str
) -> None:
    for name in names:
        if name in typed and (typed[name] or None) != (saved.get(name) or None):
            raise InputError(
                f"You gave {flag(name)} {typed[name]}, but {owner} has {saved.get(name)}, and "
                f"that cannot change. Drop the flag, or start from scratch."
            )


def _from_scratch(settings: Settings) -> Plan:
    task, rng, guess = Task.of(settings), Stream.START.rng(settings.seed), None
    with _trying(replace(task, fallback_cap=inspection.LONGEST_CAP), settings) as env:
        architecture = architecture_for(env, settings.preset, settings.core, settings.hidden_size)
        inspection.refuse_normalising_wrappers(env)
        capacity.check(settings, architecture)
        # Classic frames are standardised as they come, so they need no sample.
        steps = 1000 if task.frames == "fast" else 0
        sample = play_randomly(env, int(rng.integers(2**31)), steps)
        if not task.time_limit:
            cap, guess = inspection.fallback_cap(env, episodes_end=bool(sample.scores))
            task = replace(task, fallback_cap=cap)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        model = ActorCritic(architecture)
        model.initialise()
    model.encoder.calibrate(torch.from_numpy(sample.observations))
    moments = None if task.rules else moments_of(sample.observations)
    start = Checkpoint(model, task, observation_moments=moments)
    plan = Plan(settings, start, untrained_score=sample.mean_score)
    plan.warnings |= {"no_time_limit": guess} if guess else {}
    _note_copies(plan, env)
    return plan


def _checked(plan: Plan, given: dict[str, Any], typed: dict[str, Any]) -> Plan:
    """Choose the devices, and note whatever will not be as the user may expect."""
    settings, task, cores = plan.settings, plan.start.task, machine.usable_cores()
    if Path(settings.save_model_dir).resolve() == models.PRETRAINED.resolve():
        raise InputError(f"{models.PRETRAINED} is for shipped models. Change --save-model-dir.")
    plan.devices, no_gpu = machine.choose_devices(settings.gpu_ids, required=settings.require_gpu)
    gpu_memory.check(
        lambda flags: _resolve(given | flags), plan.start.model.architecture, plan.devices
    )
    found = {"no_gpu": no_gpu, "skip_rate_unused": "skip_rate" in typed and skip_warning(task)}
    plan.given, plan.derived = given, plan.derived | (DERIVED - given.keys())
    if (neighbours := torchrun.place().neighbours) > 1:
        found["shared_cores"] = (
            f"{neighbours} trainers share this computer, so each counts on {count(cores, 'core')}. "
            "One trainer uses all the cores, and learns sooner: give torchrun --nproc-per-node 1."
        )
    if settings.workers > cores:
        found["too_many_workers"] = (
            f"{settings.workers} workers will share {cores} usable "
            f"{'core' if cores == 1 else 'cores'}. That works, but --workers {cores} learns sooner."
        )
    if rules := task.rules:
        if not plan.resumed:
            found["config_unused"] = " ".join(config_warnings(rules.game, settings.env_config))
    elif "env_config" in typed:
        found["config_unused"] = f"--env-config holds Atari crops, so it does not affect {task.id}."
    if settings.mode == "ga3c" and settings.distributed_step_size:
        found["step_sizes_unused"] = "--mode ga3c ignores --distributed-step-size, for --num-steps."
    elif "num_steps" in typed and settings.distributed_step_size:
        found["num_steps_unused"] = "--distributed-step-size takes the place of --num-steps."
    if "min_batch" in typed and settings.mode != "ga3c":
        found["min_batch_unused"] = "--min-batch acts only with --mode ga3c."
    if settings.mode == "ga3c" and settings.min_batch > (settings.max_steps or math.inf):
        found["min_batch_unmet"] = "--max-steps is below --min-batch, so nothing may be learned."
    if typed.get("orthogonal_steps") and settings.optimizer != "Adam":
        found["orthogonal_steps_unused"] = "--orthogonal-steps acts only with --optimizer Adam."
    plan.warnings |= {code: text for code, text in found.items() if text}
    return plan
