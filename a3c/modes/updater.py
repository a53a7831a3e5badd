"""From rollouts to updates of the shared weights, whoever played them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from a3c.errors import RunError
from a3c.learning.learner import Learner
from a3c.learning.network import ActorCritic
from a3c.learning.optimizer import Optimizer, new_moments
from a3c.learning.returns import RewardScaler, tamed
from a3c.learning.rollout import Rollout
from a3c.runtime.job import Link
from a3c.runtime.shared import Shared

_MAX_BAD_ROLLOUTS = 50


class Updater:
    def __init__(self, shared: Shared, row: int, model: ActorCritic) -> None:
        """`row` is this job's own in the counters."""
        self._shared, self._row, self._model = shared, row, model
        settings = shared.settings
        self._learner = Learner(model, settings)
        self._scaler = RewardScaler(shared.return_moments.numpy(), settings.gamma)
        moments = shared.moments or new_moments(settings, len(shared.weights))
        self._optimizer = Optimizer(settings, model, shared.weights, moments)
        self._own_updates = 0
        self._in_a_row = Counter[str]()  # dropped rollouts, by what spoiled them

    def learn(self, rollout: Rollout, players: Sequence[int], link: Link) -> None:
        """From what `accepts` has let through. The workers in `players` each played an equal
        share of the rollout's environments."""
        if self._learn(rollout, players, link):
            self._in_a_row.clear()
        else:
            self._drop("gradient", link)

    def accepts(self, rollout: Rollout, link: Link) -> bool:
        """False, with a word to the user, if the environment has spoiled it."""
        if culprit := rollout.not_finite():
            self._drop(culprit, link)
        else:
            self._in_a_row = Counter(gradient=self._in_a_row["gradient"])
        return not culprit

    def _learn(self, rollout: Rollout, players: Sequence[int], link: Link) -> bool:
        shared, settings, counters = self._shared, self._shared.settings, self._shared.counters
        rewards = tamed(rollout.rewards, settings.rewards)
        scale = 1.0
        if settings.reward_scaling:
            shares = (np.hsplit(array, len(players)) for array in (rewards, rollout.starts[1:]))
            for player, own_rewards, own_ends in zip(players, *shares, strict=True):
                scale = self._scaler.update(player, own_rewards, own_ends)
        version = acting_version = float(rollout.versions.mean())
        for repeat in range(settings.passes):
            if repeat or self._learner.recipe.fresh_replay:
                version = shared.pull(self._model)
            metrics = self._learner.compute_gradient(rollout, rewards * scale)
            if metrics is None:
                return False
            lags = {"staleness": version, "policy_lag": acting_version}
            metrics |= {name: counters.updates - since for name, since in lags.items()}
            self.push()
            counters.add(self._row, metrics | {"reward_scale": scale, "batch_steps": rewards.size})
            link.beat()
        return True

    def push(self) -> None:
        """Step the shared weights along the local model's gradient."""
        settings, counters = self._shared.settings, self._shared.counters
        count = counters.updates if settings.shared_optimizer else self._own_updates
        self._optimizer.step(self._shared.learning_rate(), count)
        self._own_updates += 1
        counters.add(self._row, {"updates": 1})

    def _drop(self, culprit: str, link: Link) -> None:
        self._in_a_row[culprit] += 1
        self._shared.counters.add(self._row, {"skipped_updates": 1})
        cure = "Check what the environment returns; if that is sound, lower --lr or clip rewards."
        if self._in_a_row[culprit] == 1:
            text = f"A NaN, infinite or absurd {culprit} turned up; its rollout was dropped. {cure}"
            link.send("warning", code="non_finite", message=text)
        if self._in_a_row[culprit] == _MAX_BAD_ROLLOUTS:
            raise RunError(
                f"{_MAX_BAD_ROLLOUTS} rollouts in a row had a NaN, infinite or absurd {culprit}. "
                f"None of them reached the model. {cure}"
            )
