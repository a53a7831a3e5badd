"""The actor-critic objective of A3C, with PPO's clipped ratio. This is the whole loss."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.arrays import Array
from a3c.envs.actions import ActionSpec
from a3c.learning.objectives.base import Objective, value_loss
from a3c.learning.returns import gae
from a3c.models.distributions import Rng, distribution_for
from a3c.models.layers import Linear, Tensors, orthogonal
from a3c.settings import Settings

_RMS_DECAY, _RMS_FLOOR = 0.98, 0.02
_OUTLIER = 5.0  # with --curiosity, no advantage counts in the RMS as more than so many times it
_FEWEST_TO_CENTRE = 16  # with fewer advantages, subtracting their mean removes too much signal


class ActorCritic(Objective):
    def __init__(self, actions: ActionSpec) -> None:
        self._distribution = distribution_for(actions)
        self.heads = {"actor": self._distribution.outputs, "critic": 1}
        self.metrics = (
            *("policy_loss", "value_loss", "entropy", "value_mean", "clip_fraction", "kl"),
            *("return_variance", "error_variance"),
        )
        self.state = {"advantage_square": math.nan}  # a running mean

    def initialise(self, heads: dict[str, Linear], settings: Settings) -> None:
        for weight, norm in [(heads["actor"].weight, 0.01), (heads["critic"].weight, 1.0)]:
            if settings.head_init == "columns":
                weight.copy_(norm * F.normalize(torch.randn_like(weight), dim=0))
            else:
                orthogonal(weight, 0.01)

    def policy(self, heads: Tensors, inputs: Tensors) -> Tensor:
        logits = heads["actor"]
        if "action_mask" in inputs:  # not minus infinity, which would make the entropy NaN
            logits = logits.masked_fill(~inputs["action_mask"][: len(logits)], -1e9)
        return self._distribution.parameters(logits)

    def value(self, heads: Tensors, inputs: Tensors) -> Tensor:
        return heads["critic"].squeeze(2)

    def sample(self, policy: Array, rng: Rng) -> tuple[Array, Array]:
        return self._distribution.sample(policy, rng)

    def loss(
        self, batch: Tensors, heads: Tensors, next_heads: Tensors, settings: Settings
    ) -> tuple[Tensor, Tensors]:
        """With every tensor [T, B], and r the probability of the action now over that in acting:

            loss = mean(-min(r A, clip(r, 1 - eps, 1 + eps) A)
                        + value_coef (R - V)^2 / 2 - entropy_weight H)

        A is the advantage, R the critic's target and H the policy's entropy. Where the weights have
        not changed since acting, r is 1, and the first term's gradient is A3C's: -A grad log pi.
        """
        values = self.value(heads, batch)
        advantages, returns, square = targets(batch, values, next_heads["critic"], settings)

        policy = self.policy(heads, batch)
        log_probs, entropies = self._distribution.evaluate(policy, batch["action"])
        entropy = entropies.mean()
        # This form has the gradient of the first term: r A grad log pi, or 0 where it is clipped.
        log_ratio = log_probs.detach() - batch["log_prob"]
        ratio = log_ratio.exp()
        clipped = (ratio - 1) * advantages.sign() > settings.clip_range
        policy_loss = -(log_probs * advantages * ratio.masked_fill(clipped, 0)).mean()

        critic_loss, critic_metrics = value_loss(values, returns, settings)
        loss = policy_loss - batch["entropy_weight"] * entropy + settings.value_coef * critic_loss
        return loss * len(values) if settings.sum_over_time else loss, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "value_mean": values.mean(),
            **critic_metrics,
            "clip_fraction": clipped.float().mean(),
            "kl": (ratio - 1 - log_ratio).mean(),
            "advantage_square": square,
        }


@torch.no_grad()
def targets(
    batch: Tensors, values: Tensor, next_values: Tensor, settings: Settings
) -> tuple[Tensor, Tensor, Tensor]:
    """The actor's advantages, the critic's returns, and the advantages' new running square."""
    # A terminal state is worth 0. A truncated episode bootstraps from its final observation.
    next_values = next_values.squeeze(2).masked_fill(batch["terminated"], 0)
    advantages, returns = advantages_and_returns(
        batch["reward"], values, next_values, batch["episode_start"][1:], settings
    )
    advantages = advantages + batch.get("intrinsic_advantage", 0)  # with --curiosity
    centred = advantages - advantages.mean() if values.numel() >= _FEWEST_TO_CENTRE else advantages
    # A running RMS, because a rollout's own would amplify the noise in one with no rewards.
    squares, before = centred.square(), batch["advantage_square"]
    if settings.curiosity:
        # One rare, large reward would hide the intrinsic ones. At first `before` is NaN, which
        # fmin ignores.
        squares = squares.fmin(_OUTLIER**2 * before.clamp(min=_RMS_FLOOR**2))
    square = squares.mean()
    square = square.lerp(before, _RMS_DECAY).where(before.isfinite(), square)
    if settings.normalise_advantages:
        advantages = centred / square.sqrt().clamp(min=_RMS_FLOOR)
    return advantages, returns, square


def advantages_and_returns(
    rewards: Tensor, values: Tensor, next_values: Tensor, ends: Tensor, settings: Settings
) -> tuple[Tensor, Tensor]:
    """GAE with the actor's lambda, and the lambda-returns with the critic's."""
    arguments = (rewards, values, next_values, ends, settings.gamma)
    advantages, critic_tau = gae(*arguments, settings.tau), settings.critic_tau
    return advantages, values + (advantages if critic_tau is None else gae(*arguments, critic_tau))
