"""The defaults that depend on the preset, the environment and the number of workers."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from a3c.settings.fields import Settings

CLASSIC_EPISODE_CAP = 10_000
_CLASSIC = {
    "preprocessing": "2023",
    "random_start_steps": 0,
    "envs_per_worker": 1,
    "encoder": "classic",
    "core_kwargs": {"hidden_bias": True, "input_init": "xavier"},
    "hidden_size": 512,
    "skip_connection": False,
    "head_init": "columns",
    "num_steps": 20,
    "min_batch": 40,
    "gamma": 0.99,
    "tau": 1.0,
    "critic_tau": 1.0,
    "entropy_coef": 0.01,
    "entropy_schedule": "constant",
    "rewards": "clip",
    "value_coef": 0.5,
    "reward_scaling": False,
    "pull_before_learning": False,
    "normalise_advantages": False,
    "sum_over_time": True,
    "orthogonal_steps": False,
    "lr": 1e-4,
    "lr_schedule": "constant",
    "warmup_updates": 0,
    "max_grad_norm": 0.0,
    "weight_averaging": 0.0,
    "adam_beta1": 0.9,
    "adam_eps": 1e-3,
    "rmsprop_eps": 0.1,
}
# The defaults in fields.py were chosen with the view of the player. Without it, a short lambda has
# not learned faster.
_WITHOUT_VIEW = {
    "preprocessing": "pair",
    "gamma": 0.99,
    "tau": 0.95,
    "critic_tau": None,
    "entropy_coef": 0.01,
    "entropy_schedule": "constant",
    "rewards": "root",
}
# Short rollouts and little momentum learn Atari games in fewer steps.
_WITH_VIEW_AND_MUON = {"num_steps": 16, "adam_beta1": 0.7}
_OUTSIDE_ATARI = {
    "encoder": "mixed",
    "rewards": "raw",
    "random_start_steps": 0,
    "epsilon_steps": 50_000,
    "target_update": 1_000,
}
# With a reward at every step, the critic's gradient would be far larger than the actor's.
_FAST_OUTSIDE_ATARI = {
    "num_steps": 16,
    "min_batch": 256,
    "value_coef": 0.1,
    "orthogonal_steps": False,
}
# For discrete actions outside Atari. With noisier advantages and less entropy, the policy often
# stops exploring before it has found the best actions.
_DISCRETE = {"tau": 0.8, "critic_tau": 0.95, "entropy_coef": 0.03}
# For continuous actions. A fall has its cause many steps earlier, so rollouts are long.
_CONTINUOUS = {
    "num_steps": 64,
    "min_batch": 512,
    "passes": 2,
    "entropy_coef": 0.0,
    "value_coef": 1.0,
}
# For Q-learning and Sarsa. An n-step return is of the actions that were taken, random ones too, so
# rollouts are short.
_VALUE_BASED = {"num_steps": 8, "min_batch": 160, "gamma": 0.99, "rewards": "root"}
# Muon's cost grows with the cube of the width, and soon exceeds that of the gradient.
_WIDEST_FOR_MUON = 256

# The settings whose defaults follow from others, and those others.
DERIVED = frozenset({*_CLASSIC, "passes", "frame_share", *_OUTSIDE_ATARI, "max_episode_length"})
DERIVED_FROM = frozenset(
    {"env", "preset", "mode", "workers", "gpu_ids", "encoder", "core", "hidden_size"}
    | {"algorithm", "passes", "minibatches", "optimizer", "orthogonal_steps"}
    | {"state_independent_std"}
)


class Context(NamedTuple):
    """What the defaults depend on, apart from other settings."""

    atari: bool
    cores: int
    gpu: bool = False
    central: bool = False  # one process acts for all workers, and one learns for them


def defaults(given: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Those that differ from the defaults in fields.py."""
    workers = given.get("workers", context.cores)
    if given.get("preset") == "classic":
        found = _CLASSIC | ({"max_episode_length": CLASSIC_EPISODE_CAP} if context.atari else {})
        if given.get("core", "lstm") != "lstm":
            del found["core_kwargs"]
    else:
        found = _fast(given, workers, context)
    return found | {"workers": workers} | ({} if context.atari else _OUTSIDE_ATARI)


def prefers_independent_std(settings: Settings) -> bool:
    """This default waits until the actions are known, since it is for continuous ones only."""
    chosen = settings.state_independent_std
    return settings.preset == "fast" if chosen is None else chosen


def _fast(given: Mapping[str, Any], workers: int, context: Context) -> dict[str, Any]:
    atari, _, gpu, central = context
    learners = 1 if central else workers
    narrow = given.get("hidden_size", 0) <= _WIDEST_FOR_MUON
    # With more workers each rollout is smaller, or the policy would change a lot during one. But a
    # call to a GPU or a predictor costs about the same for few environments as for many.
    envs = _by_workers(min(workers, 16) if gpu or central else workers, 20 if atari else 16, 10)
    found: dict[str, Any] = {
        "envs_per_worker": 2 * round(envs / 2) if central else round(envs),  # stepped in halves
        "num_steps": round(_by_workers(min(learners, 16), 32, 16)),
        "lr": round(_by_workers(learners, *((1.2e-3, 8e-4) if atari else (8e-4, 5e-4))), 6),
        "orthogonal_steps": narrow,
    }
    continuous = given.get("state_independent_std")
    if not (atari or continuous):
        found |= _FAST_OUTSIDE_ATARI | (_DISCRETE if continuous is None else {})
    if not atari and given.get("core") == "transformer":
        # At first a distant step has little weight in the attention. Muon brings out its gradient.
        found |= {"num_steps": 32, "orthogonal_steps": narrow}
    muon = given.get("orthogonal_steps", found["orthogonal_steps"])
    muon = muon and given.get("optimizer", Settings.optimizer) == "Adam"
    if continuous:
        found |= _CONTINUOUS
        found["envs_per_worker"] = round(
            _by_workers(2 if gpu or central else min(workers, 16), 8, 4)
        )
        if muon:  # with more workers, a higher one takes the policy far from the one that acted
            found["lr"] = round(_by_workers(learners, 1.5e-3, 3e-4), 6)
    # Stale gradients act like momentum, so more workers need less of it. Muon keeps more: its
    # steps all have one length, so only momentum averages out their noise.
    found["adam_beta1"] = _by_workers(learners, 0.9, 0.8 if muon else 0.5)
    view = atari and given.get("encoder", Settings.encoder) == Settings.encoder
    if given.get("algorithm", Settings.algorithm) != Settings.algorithm:
        found |= _VALUE_BASED | {"lr": found["lr"] / 2}
    elif view and muon:
        found |= _WITH_VIEW_AND_MUON | {"lr": round(_by_workers(learners, 1.6e-3, 8e-4), 6)}
    one_step = given.get("passes", 1) == given.get("minibatches", 1) == 1  # on each rollout
    if not view:
        return _WITHOUT_VIEW | found
    if workers <= 2 and one_step and not (gpu or central):
        found["frame_share"] = 0.5  # otherwise, the features that acting recorded are too old
    return found


def _by_workers(workers: int, two: float, sixteen: float) -> float:
    """The power law through the values for 2 and 16 workers; constant below 2 and above 64."""
    return two * math.pow(sixteen / two, math.log(min(max(workers, 2), 64) / 2, 8))
