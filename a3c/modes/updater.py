"""The steps from a rollout to an update of the shared weights, for any process that learns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from a3c.arrays import Arrays
from a3c.errors import RunError
from a3c.learning.learner import Learner
from a3c.learning.optimizer import Optimizer, new_moments
from a3c.learning.returns import RewardScaler, transform_rewards
from a3c.learning.rollout import minibatches
from a3c.learning.schedules import averaging_rate
from a3c.models.network import Network
from a3c.runtime.job import Link
from a3c.runtime.seeding import SeedStream
from a3c.runtime.shared import Shared
from a3c.settings import Settings

_MAX_BAD_ROLLOUTS = 50


class Updater:
    def __init__(self, shared: Shared, row: int, model: Network, link: Link) -> None:
        """`row` is this job's own in the counters."""
        self._shared, self._row, self._model, self._link = shared, row, model, link
        self._settings = settings = _on_each_machine(shared.settings, shared.dist_info.machines)
        target = None if shared.target_weights is None else shared.local_model(str(model.device))
        self._learner = Learner(model, settings, target)
        self._rng = shared.rng(SeedStream.MINIBATCHES, abs(row), link.restarts)
        self._learner.state = {name: float(x) for name, x in shared.objective_state.items()}
        self._scaler = RewardScaler(shared.return_moments.numpy(), settings.gamma)
        moments = shared.moments or new_moments(settings, len(shared.weights))
        self._optimizer = Optimizer(settings, model, shared.weights, moments)
        self._own_updates, self._version, self._reward_scale = 0, 0, 1.0
        self._metrics: dict[str, float] = {}
        self._in_a_row = Counter[str]()  # dropped rollouts, by cause

    def pull(self) -> None:
        self._version = self._shared.pull(self._model)
        if self._learner.target and self._shared.target_weights is not None:
            self._learner.target.copy_weights(self._shared.target_weights)

    def accepts(self, rollout: Arrays) -> bool:
        """False, with a warning, if the environment has returned a value that is not finite."""
        for name in ("reward", "observation"):
            if rollout[name].dtype.kind == "f" and not np.isfinite(rollout[name]).all():
                self._drop(name)
                return False
        self._in_a_row = Counter(gradient=self._in_a_row["gradient"])
        return True

    def with_scaled_rewards(self, rollout: Arrays, worker_ids: Sequence[int]) -> Arrays:
        """Those workers each collected an equal share of the rollout's environments."""
        rewards = transform_rewards(rollout["reward"], self._settings.rewards)
        if self._settings.reward_scaling:
            shares = (
                np.hsplit(x, len(worker_ids)) for x in (rewards, rollout["episode_start"][1:])
            )
            for worker, own_rewards, own_ends in zip(worker_ids, *shares, strict=True):
                self._reward_scale = self._scaler.update(worker, own_rewards, own_ends)
        return rollout | {"reward": rewards * self._reward_scale}

    def batches(self, rollout: Arrays) -> Iterator[Arrays]:
        """One for each gradient step. By default that is the whole rollout, once."""
        for _ in range(self._settings.passes):
            yield from minibatches(rollout, self._settings.minibatches, self._rng)

    def compute_gradient(self, batch: Arrays) -> bool:
        """False, with a warning, if the gradient must not be used."""
        if (metrics := self._learner.compute_gradient(batch, self._shared.trained_steps)) is None:
            self._drop("gradient")
            return False
        self._in_a_row.clear()
        updates = self._shared.counters.updates
        self._metrics = metrics | {
            "staleness": updates - self._version,
            "policy_lag": updates - float(batch["version"].mean()),
            "reward_scale": self._reward_scale,
            "batch_steps": batch["reward"].size,
        }
        return True

    def step(self) -> None:
        """Step the shared weights along the local model's gradient."""
        shared = self._shared
        count = shared.counters.updates if self._settings.shared_optimizer else self._own_updates
        self._optimizer.step(shared.learning_rate(), count)
        rate = averaging_rate(self._settings, shared.counters.updates)
        shared.average_weights.lerp_(shared.weights, rate)
        shared.refresh_target()
        self._own_updates += 1
        shared.counters.add(self._row, self._metrics | {"updates": 1})
        for name, value in self._learner.state.items():
            shared.objective_state[name].fill_(value)
        self._link.heartbeat()

    def _drop(self, cause: str) -> None:
        self._in_a_row[cause] += 1
        self._shared.counters.add(self._row, {"skipped_updates": 1})
        advice = "Check what the environment returns. If that is right, lower --lr or clip rewards."
        if self._in_a_row[cause] == 1:
            text = f"A rollout had a NaN, infinite or huge {cause}, and was dropped. {advice}"
            self._link.send("warning", code="non_finite", message=text)
        if self._in_a_row[cause] == _MAX_BAD_ROLLOUTS:
            raise RunError(
                f"{_MAX_BAD_ROLLOUTS} rollouts in a row had a NaN, infinite or huge {cause}. "
                f"None of them reached the model. {advice}"
            )


def _on_each_machine(settings: Settings, machines: int) -> Settings:
    """Other machines update the weights too, so past gradients and the features that acting
    recorded go out of date in fewer of this machine's updates."""
    if machines == 1:
        return settings
    return replace(settings, adam_beta1=settings.adam_beta1**machines, frame_share=1.0)
