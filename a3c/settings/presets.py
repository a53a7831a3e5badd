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
# The defaults in fields.py were chosen for the actor-critic with the view of the player. Other
# encoders and algorithms were tuned with the square root of rewards.
# Without the view, a short lambda has not learned faster.
_WITHOUT_VIEW = {
    "rewards": "root",
    "preprocessing": "pair",
    "tau": 0.95,
    "critic_tau": None,
    "entropy_coef": 0.01,
    "entropy_schedule": "constant",
}
_OUTSIDE_ATARI = {
    "encoder": "mixed",
    "rewards": "raw",
    "random_start_steps": 0,
    "epsilon_steps": 50_000,
    "target_update": 1_000,
}
# For discrete actions outside Atari. With noisier advantages and less entropy, the policy often
# stops exploring before it has found the best actions.
_DISCRETE = {"tau": 0.8, "critic_tau": 0.95, "entropy_coef": 0.03}
# For Q-learning and Sarsa. An n-step return is of the actions that were taken, random ones too, so
# rollouts are short.
_VALUE_BASED = {"rewards": "root", "num_steps": 8, "min_batch": 160}
# Muon's cost grows with the cube of the width, and soon exceeds that of the gradient.
_WIDEST_FOR_MUON = 256
# From this many numbers in a continuous action, the defaults are those tuned on MuJoCo. Tasks with
# fewer are solved in a few hundred updates, and those defaults take longer to get started.
_LARGE_ACTION = 3

# The settings whose defaults follow from others, and those others.
DERIVED = frozenset(
    {*_CLASSIC, *_OUTSIDE_ATARI, "passes", "frame_share", "actor_lr_scale", "max_episode_length"}
)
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
    action_size: int = 0  # the numbers in an action; 0 until the environment has been tried


def defaults(given: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Those that differ from the defaults in fields.py."""
    workers = given.get("workers", context.cores)
    if given.get("preset") == "classic":
        found = _CLASSIC | ({"max_episode_length": CLASSIC_EPISODE_CAP} if context.atari else {})
        if given.get("core", "lstm") != "lstm":
            del found["core_kwargs"]
    else:
        found = _fast(_Setup(given, context, workers))
    return found | {"workers": workers} | ({} if context.atari else _OUTSIDE_ATARI)


def prefers_independent_std(settings: Settings) -> bool:
    """This default waits until the actions are known, since it is for continuous ones only."""
    chosen = settings.state_independent_std
    return settings.preset == "fast" if chosen is None else chosen


class _Setup(NamedTuple):
    """What the recipes of the fast preset depend on."""

    given: Mapping[str, Any]
    context: Context
    workers: int

    @property
    def learners(self) -> int:
        """The number of processes that push gradients."""
        return 1 if self.context.central else self.workers

    @property
    def batched(self) -> bool:
        """A call to a GPU or a predictor costs about the same for few environments as for many."""
        return self.context.gpu or self.context.central

    @property
    def has_view(self) -> bool:
        return self.context.atari and self.is_default("encoder")

    @property
    def suits_muon(self) -> bool:
        return bool(self.given.get("hidden_size", 0) <= _WIDEST_FOR_MUON)

    def uses_muon(self, by_default: bool) -> bool:
        return bool(self.given.get("orthogonal_steps", by_default)) and self.is_default("optimizer")

    def is_default(self, name: str) -> bool:
        return bool(self.given.get(name, default := getattr(Settings, name)) == default)


def _fast(setup: _Setup) -> dict[str, Any]:
    given = setup.given
    if given.get("state_independent_std"):
        large = setup.context.action_size >= _LARGE_ACTION
        found = _continuous_large(setup) if large else _continuous(setup)
    elif not setup.context.atari:
        found = _discrete(setup)
    elif setup.has_view and setup.is_default("algorithm") and setup.uses_muon(setup.suits_muon):
        found = _atari_with_view_and_muon(setup)
    else:
        found = _other_atari(setup)
    if not setup.is_default("algorithm"):
        found |= _VALUE_BASED | {"lr": found["lr"] / 2}
    if not setup.has_view:
        return _WITHOUT_VIEW | found
    one_step = given.get("passes", 1) == given.get("minibatches", 1) == 1  # on each rollout
    if setup.workers <= 2 and one_step and not setup.batched:
        found["frame_share"] = 0.5  # otherwise, the features that acting recorded are too old
    return found


def _atari_with_view_and_muon(setup: _Setup) -> dict[str, Any]:
    return {
        "envs_per_worker": _envs_per_worker(setup, 20),
        "lr": _learning_rate(setup, Settings.lr, 8e-4),
        "orthogonal_steps": setup.suits_muon,
    }


def _other_atari(setup: _Setup) -> dict[str, Any]:
    return _optimizer(setup, muon=setup.suits_muon) | {
        "envs_per_worker": _envs_per_worker(setup, 20),
        "num_steps": round(_by_workers(min(setup.learners, 16), 32, 16)),
        "lr": _learning_rate(setup, 1.2e-3, 8e-4),
    }


def _discrete(setup: _Setup) -> dict[str, Any]:
    # At first a distant step has little weight in the attention. Muon brings out its gradient.
    transformer = setup.given.get("core") == "transformer"
    found = _optimizer(setup, muon=transformer and setup.suits_muon) | {
        "envs_per_worker": _envs_per_worker(setup, 16),
        "num_steps": 32 if transformer else 16,
        "min_batch": 256,
        "lr": _learning_rate(setup, 8e-4, 5e-4),
        # With a reward at every step, the critic's gradient would be far larger than the actor's.
        "value_coef": 0.1,
    }
    # False selects the defaults of format 1.
    return found if setup.given.get("state_independent_std") is False else found | _DISCRETE


def _continuous(setup: _Setup) -> dict[str, Any]:
    # With more workers, a higher one under Muon takes the policy far from the one that acted.
    learning_rates = (1.5e-3, 3e-4) if setup.uses_muon(setup.suits_muon) else (8e-4, 5e-4)
    return _optimizer(setup, muon=setup.suits_muon) | {
        "envs_per_worker": round(_by_workers(2 if setup.batched else min(setup.workers, 16), 8, 4)),
        "num_steps": 64,  # a fall has its cause many steps earlier
        "min_batch": 512,
        "passes": 2,
        "lr": _learning_rate(setup, *learning_rates),
        "entropy_coef": 0.0,
        "value_coef": 1.0,
    }


def _continuous_large(setup: _Setup) -> dict[str, Any]:
    """Each number of an action adds noise to the gradient, and adds to an update's KL divergence.
    So the batches are larger, and the Gaussian's mean takes more and shorter steps."""
    return _continuous(setup) | {
        "envs_per_worker": _envs_per_worker(setup, 16, 8 if setup.batched else 4, fewest=4),
        "min_batch": 1024,
        "passes": round(_by_workers(min(setup.learners, 16), 4, 2)),
        "tau": 0.97,
        "actor_lr_scale": 0.2,
    }


def _optimizer(setup: _Setup, muon: bool) -> dict[str, Any]:
    """Stale gradients act like momentum, so more workers need less of it. Muon keeps more: its
    steps all have one length, so only momentum averages out their noise."""
    beta1 = _by_workers(setup.learners, 0.9, 0.8 if setup.uses_muon(muon) else 0.5)
    return {"orthogonal_steps": muon, "adam_beta1": beta1}


def _envs_per_worker(setup: _Setup, two: int, sixteen: int = 10, fewest: int = 1) -> int:
    """With more workers each rollout is smaller, or the policy would change a lot during one."""
    workers = min(setup.workers, 16) if setup.batched else setup.workers
    envs = max(fewest, _by_workers(workers, two, sixteen))
    return 2 * round(envs / 2) if setup.context.central else round(envs)  # stepped in halves


def _learning_rate(setup: _Setup, two: float, sixteen: float) -> float:
    return round(_by_workers(setup.learners, two, sixteen), 6)


def _by_workers(workers: int, two: float, sixteen: float) -> float:
    """The power law through the values for 2 and 16 workers; constant below 2 and above 64."""
    return two * math.pow(sixteen / two, math.log(min(max(workers, 2), 64) / 2, 8))
