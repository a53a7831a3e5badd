"""The model that a run starts from, after a trial of its environment in this process."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from a3c.api import inspection
from a3c.api.encoder_checks import check_encoder
from a3c.api.matching import adapt, check_spaces, same_task
from a3c.api.old_frames import with_its_frames
from a3c.envs.atari.classic import YEARS
from a3c.envs.boundary import guarded
from a3c.envs.config import EnvConfig
from a3c.envs.factory import Describe, EnvFactory
from a3c.envs.observations import ObservationSpec
from a3c.envs.packed import PackedEnv
from a3c.envs.probe import MAX_SECONDS, Sample, play_randomly
from a3c.errors import InputError
from a3c.learning.objectives import objective_for
from a3c.models.encoders import ENCODERS
from a3c.models.encoders.custom import encoder_class
from a3c.models.network import Network
from a3c.models.normalisation import moments_of
from a3c.models.spec import ModelSpec
from a3c.runs.checkpoint import Checkpoint, weights_of
from a3c.runtime.seeding import SeedStream, global_generators
from a3c.settings import Settings
from a3c.settings.presets import prefers_independent_std

# On another task, the old statistics of observations count for at most so many steps.
_MOST_CARRIED_OVER = 10_000


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint
    slowest_call: float = 0.0  # in seconds, of the environment's own code
    random_return: float | None = None  # if random play finished enough episodes to tell
    loaded: Path | None = None
    warnings: dict[str, str] = field(default_factory=dict)  # by code


def from_scratch(settings: Settings) -> Start:
    rng, describe = SeedStream.START.rng(settings.seed), _describer(settings)
    config = EnvConfig.of(settings).with_player()
    first = _first_trial(config, describe, settings, int(rng.integers(2**31)))
    model = new_network(settings, first.env, seed=int(rng.integers(2**63)))
    observations = torch.from_numpy(first.sample.observations)
    model.calibrate(observations)
    if model.spec.has_own_encoder:
        with global_generators(settings.seed):
            check_encoder(model, observations)
    saved = Checkpoint(model.spec, weights_of(model), first.config, settings.preset)
    if not first.config.atari:
        saved = replace(saved, observation_moments=moments_of(first.sample.observations))
    return Start(saved, first.env.slowest_call, first.sample.mean_return, warnings=first.warnings)


def loaded(settings: Settings, source: Checkpoint, path: Path) -> Start:
    """On another task or crop, the model keeps its weights, and its normalisation adapts."""
    if own_task := same_task(settings.env, source.env.id):
        unlimited = replace(source.env, max_episode_length=None, wrappers=(), log_info=())
        config = adapt(replace(source, env=unlimited), settings.values).env
    else:
        frames = source.env.frames if source.env.atari else settings.preprocessing
        config = EnvConfig.of(replace(settings, preprocessing=frames)).with_player()
    first = _first_trial(config, source.spec.observations.for_space, settings, seed=0)
    old_rows, new_rows = (each.crop and each.crop.rows for each in (source.env, config))
    check_spaces(source := replace(source, env=first.config), path, first.env)
    config, note = with_its_frames(source, settings.frames)
    spec, moments = replace(source.spec, actions=first.env.actions), source.observation_moments
    saved = Checkpoint(spec, source.weights, config, source.preset, observation_moments=moments)
    if own_task:
        # The first learning rate and entropy weight would undo much of a trained model's skill.
        steps = source.earlier_steps + source.step
        saved = replace(saved, earlier_steps=steps, return_moments=source.return_moments)
    elif moments is not None:
        count = min(moments[0], _MOST_CARRIED_OVER)
        saved = replace(saved, observation_moments=np.r_[count, moments[1:]])
    if moments is None and not (own_task and old_rows == new_rows):
        (model := saved.network()).calibrate(torch.from_numpy(first.sample.observations))
        saved = replace(saved, weights=weights_of(model))
    reference, warnings = config.reference_scores, {"old_frames": note} if note else {}
    random_return = reference.random if reference else first.sample.mean_return
    return Start(saved, first.env.slowest_call, random_return, path, first.warnings | warnings)


def resumed(settings: Settings, saved: Checkpoint, path: Path) -> Start:
    with _trial(saved.env_factory(), settings) as env:
        check_spaces(saved, path, env)
        play_randomly(env, seed=0, steps=1)
    config = replace(_with_copies(saved.env, settings), log_info=settings.log_info or ())
    return Start(replace(saved, env=config), env.slowest_call)


def resized(start: Start, settings: Settings) -> Start:
    """For another number of environments in each worker."""
    env = _with_copies(start.checkpoint.env, settings)
    return replace(start, checkpoint=replace(start.checkpoint, env=env))


def new_network(settings: Settings, env: PackedEnv, seed: int) -> Network:
    if ":" not in settings.encoder and settings.encoder not in ENCODERS:
        raise InputError("--encoder takes module:Class, such as my_module:MyEncoder, or patches.")
    if ":" not in settings.encoder and settings.encoder_kwargs:
        raise InputError("--encoder-kwargs needs one of your own classes as --encoder.")
    memory = {"memory_length": settings.memory_length} if settings.core == "transformer" else {}
    independent_std = env.actions.continuous and prefers_independent_std(settings)
    # A second copy of image layers would nearly double the cost of learning.
    cheap_encoder = settings.encoder == "mixed" and not env.observations.size("image")
    spec = ModelSpec(
        env.observations,
        env.actions,
        encoder=settings.encoder,
        encoder_kwargs=settings.encoder_kwargs or {},
        core=settings.core,
        core_kwargs=(settings.core_kwargs or {}) | memory,
        hidden_size=settings.hidden_size,
        skip_connection=settings.skip_connection,
        state_independent_std=independent_std,
        separate_critic=independent_std and cheap_encoder and settings.skip_connection,
        algorithm=settings.algorithm,
        curiosity=settings.curiosity > 0,
        heads={},
    )
    spec = replace(spec, heads=objective_for(spec).heads)
    with global_generators(seed), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        model = Network(spec)
        model.initialise()
        objective_for(spec).initialise(model.heads, settings)
    return model


def _describer(settings: Settings) -> Describe:
    if ":" not in settings.encoder:
        return ObservationSpec.of
    standardise = getattr(encoder_class(settings.encoder), "standardise_observations", False)
    return functools.partial(ObservationSpec.raw, standardise=standardise)


class _FirstTrial(NamedTuple):
    env: PackedEnv  # closed
    sample: Sample
    config: EnvConfig  # with what the trial has found
    warnings: dict[str, str]


def _first_trial(
    config: EnvConfig, describe: Describe, settings: Settings, seed: int
) -> _FirstTrial:
    factory, note = EnvFactory(replace(config, fallback_cap=inspection.LONGEST_CAP), describe), None
    with _trial(factory, settings) as env:
        inspection.refuse_normalising_wrappers(env, own_encoder=":" in settings.encoder)
        # Classic frames are standardised as they come, so they need no sample.
        sample = play_randomly(env, seed, 0 if config.frames in YEARS else 1000)
        if not config.time_limit:
            cap, note = inspection.fallback_cap(env, episodes_end=bool(sample.returns))
            config = replace(config, fallback_cap=cap)
    config = _with_copies(replace(config, frame_stats=factory.config.frame_stats), settings)
    return _FirstTrial(env, sample, config, {"no_time_limit": note} if note else {})


@contextmanager
def _trial(factory: EnvFactory, settings: Settings) -> Iterator[PackedEnv]:
    """One copy of the environment. Afterwards, a second is tried beside it."""
    timeout = settings.hang_timeout + 2 * MAX_SECONDS
    with guarded(settings.env, timeout), global_generators(settings.seed), factory() as env:
        yield env
        if settings.envs_per_worker > 1 and not factory.config.atari:
            inspection.refuse_copies_that_interfere(env, factory)


def _with_copies(config: EnvConfig, settings: Settings) -> EnvConfig:
    return config if config.atari else replace(config, max_copies=settings.envs_per_worker)
