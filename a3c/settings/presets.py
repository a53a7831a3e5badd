"""The two presets: their defaults for the settings, and the constants that have no flag."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from a3c.settings.fields import Settings

CLASSIC_DEFAULTS = {
    "envs_per_worker": 1,
    "hidden_size": 512,
    "num_steps": 20,
    "min_batch": 40,
    "tau": 1.0,
    "rewards": "clip",
    "value_coef": 0.5,
    "reward_scaling": False,
    "orthogonal_steps": False,
    "lr": 1e-4,
    "lr_schedule": "constant",
}
CLASSIC_EPISODE_CAP = 10_000
# Control tasks pay at every step, and the critic's gradient would drown the actor's.
VECTOR_DEFAULTS = {"num_steps": 16, "min_batch": 256, "value_coef": 0.1, "orthogonal_steps": False}
# An orthogonal step's cost grows with the cube of the width, and soon passes that of the gradient.
_WIDEST_ORTHOGONAL = 256
# The settings whose defaults follow others, and those others.
DERIVED = frozenset({*CLASSIC_DEFAULTS, *VECTOR_DEFAULTS, "max_episode_length"})
DERIVED_FROM = frozenset({"env", "preset", "mode", "workers", "gpu_ids", "hidden_size"})


@dataclass(frozen=True)
class Recipe:
    adam_beta1: float
    adam_eps: float
    rmsprop_eps: float
    warmup_updates: int
    max_gradient_norm: float
    fresh_replay: bool  # pull the weights again between acting and learning
    normalise_advantages: bool
    sum_over_time: bool  # the loss is a sum over a rollout's steps, not their mean
    n_step_critic: bool  # the critic learns the n-step return, whatever lambda the actor uses


def recipe_for(settings: Settings) -> Recipe:
    fast = settings.preset == "fast"
    # Stale gradients act like momentum, so more workers want less of the real thing. Orthogonal
    # steps keep more of it: they have one length, and only momentum averages the noise out of them.
    beta1 = _by_workers(settings.learners, 0.9, 0.8 if settings.orthogonal_steps else 0.5)
    return Recipe(
        adam_beta1=beta1 if fast else 0.9,
        adam_eps=1e-6 if fast else 1e-3,
        rmsprop_eps=1e-5 if fast else 0.1,
        warmup_updates=100 if fast else 1,
        max_gradient_norm=1.0 if fast else math.inf,
        fresh_replay=fast or settings.mode == "ga3c",
        normalise_advantages=fast,
        sum_over_time=not fast,
        n_step_critic=not fast,
    )


def resolve(given: Mapping[str, Any], *, atari: bool, cores: int, gpu: bool = False) -> Settings:
    """Fill in whatever the parsed settings in `given` leave open."""
    workers = given.get("workers", cores)
    defaults: dict[str, Any] = {"workers": workers}
    if given.get("preset") == "classic":
        defaults |= CLASSIC_DEFAULTS
        if atari:
            defaults["max_episode_length"] = CLASSIC_EPISODE_CAP
    else:
        ga3c = given.get("mode") == "ga3c"
        learners = 1 if ga3c else workers
        # Each worker's rollout shrinks, or the policy would move far while they are all played.
        # But asking a GPU or a predictor costs about the same for few environments as for many.
        envs = _by_workers(min(workers, 16) if gpu or ga3c else workers, 20 if atari else 16, 10)
        defaults["envs_per_worker"] = 2 * round(envs / 2) if ga3c else round(envs)  # two halves
        defaults["num_steps"] = round(_by_workers(min(learners, 16), 32, 16))
        rates = (1.2e-3, 8e-4) if atari else (8e-4, 5e-4)
        defaults["lr"] = round(_by_workers(learners, *rates), 6)
        if given.get("hidden_size", 0) > _WIDEST_ORTHOGONAL:
            defaults["orthogonal_steps"] = False
        if not atari:
            defaults |= VECTOR_DEFAULTS
    if not atari:
        defaults["rewards"] = "raw"
    return Settings(**{**defaults, **given})


def _by_workers(workers: int, two: float, sixteen: float) -> float:
    """The power law through the values for 2 and 16 workers; constant below 2 and above 64."""
    return two * math.pow(sixteen / two, math.log(min(max(workers, 2), 64) / 2, 8))
