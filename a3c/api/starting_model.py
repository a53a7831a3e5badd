"""The model that a run starts from, after a trial of its environment in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from a3c.api import inspection
from a3c.api.matching import adapt, check_spaces
from a3c.api.old_frames import with_its_frames
from a3c.envs.atari.classic import YEARS
from a3c.envs.atari.scores import reference_scores
from a3c.envs.boundary import guarded
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.envs.packed import PackedEnv
from a3c.envs.probe import MAX_SECONDS, play_randomly
from a3c.learning.objectives import OBJECTIVES, objective_for
from a3c.models.network import Network
from a3c.models.normalisation import moments_of
from a3c.models.spec import ModelSpec
from a3c.runs.checkpoint import Checkpoint, weights_of
from a3c.runtime.seeding import SeedStream, global_generators
from a3c.settings import Settings


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint
    slowest_call: float = 0.0  # in seconds, of the environment's own code
    random_return: float | None = None  # if random play finished enough episodes to tell
    loaded: Path | None = None
    warnings: dict[str, str] = field(default_factory=dict)  # by code


def from_scratch(settings: Settings) -> Start:
    config, rng, note = EnvConfig.of(settings), SeedStream.START.rng(settings.seed), None
    factory = EnvFactory(replace(config, fallback_cap=inspection.LONGEST_CAP))
    with _trial(factory, settings) as env:
        inspection.refuse_normalising_wrappers(env)
        # Classic frames are standardised as they come, so they need no sample.
        sample = play_randomly(env, int(rng.integers(2**31)), 0 if config.frames in YEARS else 1000)
        if not config.time_limit:
            cap, note = inspection.fallback_cap(env, episodes_end=bool(sample.returns))
            config = replace(config, fallback_cap=cap)
    model = new_network(settings, env, seed=int(rng.integers(2**63)))
    model.encoder.calibrate(torch.from_numpy(sample.observations))
    config = _with_copies(replace(config, frame_stats=factory.config.frame_stats), settings)
    saved = Checkpoint(model.spec, weights_of(model), config, settings.preset)
    if not config.atari:
        saved = replace(saved, observation_moments=moments_of(sample.observations))
    warnings = {"no_time_limit": note} if note else {}
    return Start(saved, env.slowest_call, sample.mean_return, warnings=warnings)


def loaded(settings: Settings, source: Checkpoint, path: Path) -> Start:
    config = adapt(replace(source.env, max_episode_length=None), settings.values)
    source = replace(source, env=_with_copies(config, settings))
    with _trial(source.env_factory(), settings) as env:
        check_spaces(source, path, env)
        reference = reference_scores(config.id, config.kwargs)
        random_return = reference.random if reference else play_randomly(env, 0).mean_return
    config, note = with_its_frames(source, settings.frames)
    moments = {k: getattr(source, k) for k in ("return_moments", "observation_moments")}
    saved = Checkpoint(source.spec, source.weights, config, source.preset, **moments)
    return Start(saved, env.slowest_call, random_return, path, {"old_frames": note} if note else {})


def resumed(settings: Settings, saved: Checkpoint, path: Path) -> Start:
    with _trial(saved.env_factory(), settings) as env:
        check_spaces(saved, path, env)
        play_randomly(env, seed=0, steps=1)
    return Start(replace(saved, env=_with_copies(saved.env, settings)), env.slowest_call)


def new_network(settings: Settings, env: PackedEnv, seed: int) -> Network:
    spec = ModelSpec(
        env.observations,
        env.actions,
        encoder=settings.encoder,
        encoder_kwargs={},
        core=settings.core,
        core_kwargs=settings.core_kwargs or {},
        hidden_size=settings.hidden_size,
        skip_connection=settings.skip_connection,
        objective=settings.objective,
        heads=OBJECTIVES[settings.objective](env.actions).heads,
    )
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        model = Network(spec)
        model.encoder.initialise()
        model.core.initialise()
        objective_for(spec).initialise(model.heads, settings)
    return model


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
