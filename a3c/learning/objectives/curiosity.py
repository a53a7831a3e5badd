"""The actor-critic objective with an intrinsic reward for novelty (Burda et al., 2018)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.envs.actions import ActionSpec
from a3c.learning.objectives.actor_critic import ActorCritic, advantages_and_returns
from a3c.models.layers import Linear, Tensors, orthogonal
from a3c.settings import Settings

_MEAN_DECAY = 0.9
_REWARD_SCALE = 0.1  # so that intrinsic returns have about the size of scaled extrinsic ones


class CuriousActorCritic(ActorCritic):
    def __init__(self, actions: ActionSpec) -> None:
        super().__init__(actions)
        self.heads["intrinsic_critic"] = 1
        self.metrics += ("prediction_error", "intrinsic_value_loss")
        self.state["mean_prediction_error"] = math.nan  # a running mean

    def initialise(self, heads: dict[str, Linear], settings: Settings) -> None:
        super().initialise(heads, settings)
        orthogonal(heads["intrinsic_critic"].weight, 0.01)

    def loss(
        self, batch: Tensors, heads: Tensors, next_heads: Tensors, settings: Settings
    ) -> tuple[Tensor, Tensors]:
        """The actor-critic's loss, with the advantage A + curiosity A', plus

            mean(value_coef (R' - V')^2 / 2 + e)

        e is the predictor's error on the next observation. The intrinsic reward is in proportion to
        the square root of e over its running mean, and A', R' and V' are of that reward.
        """
        errors, values = heads["prediction_error"], heads["intrinsic_critic"].squeeze(2)
        error, before = errors.mean(), batch["mean_prediction_error"]
        with torch.no_grad():
            mean = error.lerp(before, _MEAN_DECAY).where(before.isfinite(), error)
            rewards = _REWARD_SCALE * ((errors / (mean + 1e-12)).sqrt() - 1)
            # The intrinsic return goes on after a terminal state. An agent that lost it by dying
            # would avoid the risks that exploring takes.
            next_values = next_heads["intrinsic_critic"].squeeze(2)
            advantages, returns = advantages_and_returns(
                rewards, values, next_values, batch["truncated"], settings
            )
        critic_loss = 0.5 * F.mse_loss(values, returns)
        batch = batch | {"intrinsic_advantage": settings.curiosity * advantages}
        loss, metrics = super().loss(batch, heads, next_heads, settings)
        own_loss = settings.value_coef * critic_loss + error
        return loss + own_loss * (len(values) if settings.sum_over_time else 1), metrics | {
            "prediction_error": error,
            "intrinsic_value_loss": critic_loss,
            "mean_prediction_error": mean,
        }
