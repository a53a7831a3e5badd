"""The A3C loss: from a rollout to a gradient."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.arrays import Array
from a3c.learning.cores import State
from a3c.learning.devices import OnDevice
from a3c.learning.network import PARTS, ActorCritic, Output
from a3c.learning.returns import advantages
from a3c.learning.rollout import Rollout
from a3c.settings import Settings, recipe_for

_RATIO_CLIP = 0.2
_RMS_DECAY = 0.98
_RMS_FLOOR = 0.02
_FEWEST_TO_CENTRE = (
    16  # the mean of fewer advantages is mostly their signal, and of one is all of it
)
# No sane gradient is this long, and Adam's second moment would never get over one that was.
_ABSURD_NORM = 1e9


class Batch(NamedTuple):
    """A rollout's arrays as tensors on the model's device."""

    observations: Tensor
    previous_actions: Tensor
    starts: Tensor
    actions: Tensor
    log_probs: Tensor
    rewards: Tensor  # tamed and scaled
    terminated: Tensor
    cuts: Tensor  # [2, K]: the step and the environment of each time limit
    final_observations: Tensor  # [K, ...]
    advantage_square: Tensor  # the running mean so far, or NaN before the first update
    state: State

    @classmethod
    def of(cls, *tensors: Tensor) -> "Batch":
        named = len(cls._fields) - 1
        return cls._make([*tensors[:named], tensors[named:]])


class Learner:
    def __init__(self, model: ActorCritic, settings: Settings) -> None:
        self.model, self.settings, self.recipe = model, settings, recipe_for(settings)
        self._part_sizes = model.part_sizes()
        self._backward = OnDevice(self.backward, model.device)
        self._metric_names: list[str] = []
        self._advantage_square = math.nan

    def compute_gradient(self, rollout: Rollout, rewards: Array) -> dict[str, float] | None:
        """Fill `model.gradient` and return the metrics, or None if it must not be used.
        `rewards` are the rollout's, tamed and scaled."""
        backward = self._backward.once if rollout.truncated.any() else self._backward
        (figures,) = backward(*self.arrays(rollout, rewards))
        metrics = dict(zip(self._metric_names, figures.tolist(), strict=True))
        absurd = min(metrics["grad_norm"], self.recipe.max_gradient_norm) > _ABSURD_NORM
        if absurd or not np.isfinite(figures).all():
            return None
        self._advantage_square = metrics.pop("advantage_square")
        return metrics

    def arrays(self, r: Rollout, rewards: Array) -> list[Array]:
        """In the order of a Batch."""
        return [
            *(r.observations, r.previous_actions, r.starts, r.actions, r.log_probs, rewards),
            *(r.terminated, np.array(r.truncated.nonzero()), r.final_observations[r.truncated]),
            *(np.array(self._advantage_square, np.float32), *r.state),
        ]

    def backward(self, *tensors: Tensor) -> list[Tensor]:
        """The device's part."""
        gradient = self.model.gradient.zero_()
        loss, metrics = self.loss(Batch.of(*tensors))
        loss.backward()
        norms = torch.stack([piece.norm() for piece in gradient.split(self._part_sizes)])
        metrics |= {f"grad_norm_{part}": norm for part, norm in zip(PARTS, norms, strict=True)}
        norm = metrics["grad_norm"] = norms.norm()
        if math.isfinite(self.recipe.max_gradient_norm):
            gradient.mul_((self.recipe.max_gradient_norm / norm).clamp(max=1))
        self._metric_names = list(metrics)
        return [torch.stack(list(metrics.values()))]

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """Replay the rollout as one batch."""
        settings = self.settings
        replay = self.model(batch.observations, batch.previous_actions, batch.starts, batch.state)
        advantage, returns, square = self.targets(batch, replay)

        policy = self.model.distribution
        log_probs, entropies = policy.evaluate(policy.parameters(replay.logits[:-1]), batch.actions)
        entropy = entropies.mean()

        # The weights may have moved since the rollout was played. The ratio corrects for that,
        # and a step is dropped once the policy has already moved far its way. This is the gradient
        # of PPO's clipped objective; where the ratio is 1 it is plain A3C.
        log_ratio = log_probs.detach() - batch.log_probs
        ratio = log_ratio.exp()
        clipped = (ratio - 1) * advantage.sign() > _RATIO_CLIP
        policy_loss = -(log_probs * advantage * ratio.masked_fill(clipped, 0)).mean()

        values = replay.values[:-1]
        if settings.value_loss == "huber":
            value_loss = F.huber_loss(values, returns)
        else:
            value_loss = 0.5 * F.mse_loss(values, returns)

        loss = policy_loss - settings.entropy_coef * entropy + settings.value_coef * value_loss
        if self.recipe.sum_over_time:
            loss = loss * len(values)

        with torch.no_grad():
            metrics = {
                "policy_loss": policy_loss.detach(),
                "value_loss": value_loss.detach(),
                "entropy": entropy.detach(),
                "value_mean": values.mean(),
                "return_variance": returns.var(correction=0),
                "error_variance": (returns - values).var(correction=0),
                "clip_fraction": clipped.float().mean(),
                "kl": (ratio - 1 - log_ratio).mean(),
                "advantage_square": square,
            }
        return loss, metrics

    @torch.no_grad()
    def targets(self, batch: Batch, replay: Output) -> tuple[Tensor, Tensor, Tensor]:
        """The actor's advantages, the critic's returns, and the advantages' new running square."""
        values = replay.values[:-1]
        # Nothing follows a death. A time limit is no fault of the agent's, so it bootstraps.
        next_values = replay.values[1:].masked_fill(batch.terminated, 0)
        if len(batch.final_observations):
            next_values[batch.cuts.unbind()] = self._final_values(batch, replay)

        arguments = (batch.rewards, values, next_values, batch.starts[1:], self.settings.gamma)
        advantage = advantages(*arguments, self.settings.tau)
        returns = values + (advantages(*arguments, 1.0) if self.recipe.n_step_critic else advantage)

        centred = advantage - advantage.mean() if values.numel() >= _FEWEST_TO_CENTRE else advantage
        # A running RMS, because a rollout's own would blow up the noise in a quiet one.
        square, before = centred.square().mean(), batch.advantage_square
        square = square.lerp(before, _RMS_DECAY).where(before.isfinite(), square)
        if self.recipe.normalise_advantages:
            advantage = centred / square.sqrt().clamp(min=_RMS_FLOOR)
        return advantage, returns, square

    def _final_values(self, batch: Batch, replay: Output) -> Tensor:
        """The values of the observations that time limits hid."""
        cuts = batch.cuts.unbind()
        actions = batch.actions[cuts][None]
        state = tuple(torch.stack(part)[cuts] for part in zip(*replay.states, strict=True))
        starts = torch.zeros_like(cuts[0][None], dtype=torch.bool)
        output: Output = self.model(batch.final_observations[None], actions, starts, state)
        return output.values[0]
