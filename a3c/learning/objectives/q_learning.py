"""One-step Q-learning, one-step Sarsa and n-step Q-learning (Mnih et al., 2016)."""

import numpy as np
import torch
from torch import Tensor

from a3c.arrays import Array, Arrays
from a3c.envs.actions import ActionSpec
from a3c.errors import InputError
from a3c.learning.objectives.base import Objective, value_loss
from a3c.learning.returns import gae
from a3c.models.distributions import Categorical, Rng
from a3c.models.layers import Linear, Tensors, orthogonal
from a3c.settings import Settings

# The environments take these in turn, which gives the paper's shares of 40%, 30% and 30%.
_FINAL_EPSILONS = np.array([0.1, 0.01, 0.5] * 3 + [0.1])
_EVALUATION_EPSILON = 0.01  # where actions are sampled outside training


class QLearning(Objective):
    exploration_inputs = ("epsilon",)
    has_target_network = True

    def __init__(self, actions: ActionSpec, *, n_step: bool = False, sarsa: bool = False) -> None:
        if actions.kind != "Discrete":
            raise InputError(
                "Q-learning and Sarsa compare the values of all actions, so they need Discrete "
                f"ones, and these are {actions}. Use --algorithm a3c."
            )
        self._n_step, self._sarsa, self._choice = n_step, sarsa, Categorical(actions.outputs)
        self.heads = {"value": 1, "advantage": actions.outputs}
        self.metrics = ("q_mean", "epsilon", "value_loss", "return_variance", "error_variance")
        self.state = {}

    def initialise(self, heads: dict[str, Linear], settings: Settings) -> None:
        for head in heads.values():
            orthogonal(head.weight, 0.01)

    def exploration(self, settings: Settings, steps: int, env_ids: Array) -> Arrays:
        """Epsilon falls linearly from 1 to each environment's own final value."""
        final = _FINAL_EPSILONS[env_ids % len(_FINAL_EPSILONS)]
        return {"epsilon": final + (1 - final) * max(0, 1 - steps / settings.epsilon_steps)}

    def policy(self, heads: Tensors, inputs: Tensors) -> Tensor:
        """The log-probabilities of epsilon-greedy play."""
        epsilon = inputs["epsilon"][..., None] if "epsilon" in inputs else _EVALUATION_EPSILON
        return _epsilon_greedy(q_values(heads), inputs.get("action_mask"), epsilon).log()

    def value(self, heads: Tensors, inputs: Tensors) -> Tensor:
        return _of_allowed(q_values(heads), inputs.get("action_mask")).amax(2)

    def sample(self, policy: Array, rng: Rng) -> tuple[Array, Array]:
        return self._choice.sample(policy, rng)

    def loss(
        self, batch: Tensors, heads: Tensors, next_heads: Tensors, settings: Settings
    ) -> tuple[Tensor, Tensors]:
        """With every tensor [T, B], loss = mean((R - Q(s, a))^2 / 2)."""
        taken = q_values(heads).gather(2, batch["action"][..., None]).squeeze(2)
        loss, metrics = value_loss(taken, self.targets(batch, next_heads, settings), settings)
        metrics |= {"q_mean": taken.mean(), "epsilon": batch["epsilon"].mean()}
        return loss * len(taken) if settings.sum_over_time else loss, metrics

    def targets(self, batch: Tensors, next_heads: Tensors, settings: Settings) -> Tensor:
        """With Q' the target network's values, and 0 in a terminal state:

        one-step Q    R[t] = r[t] + gamma max Q'(s[t + 1], .)
        Sarsa         R[t] = r[t] + gamma Q'(s[t + 1], a[t + 1])
        n-step Q      R[t] = r[t] + gamma R[t + 1], and as in one-step Q at the last step

        A last step is that of the rollout or of an episode. No action follows it, so Sarsa takes
        the mean of Q' under the epsilon-greedy policy there.
        """
        following, ends = q_values(next_heads, "target_"), batch["episode_start"][1:]
        last = torch.cat([ends[:-1], torch.ones_like(ends[:1])])
        mask = batch.get("final_action_mask")
        if mask is not None:
            mask = mask.where(batch["truncated"][..., None], batch["action_mask"][1:])
        if self._sarsa:
            policy = _epsilon_greedy(q_values(next_heads), mask, batch["epsilon"][1:, :, None])
            next_taken = following.gather(2, batch["action"].roll(-1, 0)[..., None]).squeeze(2)
            bootstrap = (policy * following).sum(2).where(last, next_taken)
        else:
            bootstrap = _of_allowed(following, mask).amax(2)
        bootstrap = bootstrap.masked_fill(batch["terminated"], 0)
        if not self._n_step:
            return batch["reward"] + settings.gamma * bootstrap
        no_values = torch.zeros_like(bootstrap)
        return gae(batch["reward"], no_values, bootstrap * last, ends, settings.gamma, 1)


def q_values(heads: Tensors, prefix: str = "") -> Tensor:
    """[T, B, actions], in the duelling form (Wang et al., 2016): all actions share one value."""
    advantages = heads[f"{prefix}advantage"]
    return heads[f"{prefix}value"] + advantages - advantages.mean(2, keepdim=True)


def _of_allowed(q: Tensor, mask: Tensor | None) -> Tensor:
    return q if mask is None else q.masked_fill(~mask, -torch.inf)


def _epsilon_greedy(q: Tensor, mask: Tensor | None, epsilon: Tensor | float) -> Tensor:
    """The probability of each action."""
    allowed = torch.ones_like(q) if mask is None else mask.float()
    best = _of_allowed(q, mask).argmax(2, keepdim=True)
    greedy = (best == torch.arange(q.shape[2], device=q.device)).float()
    return (1 - epsilon) * greedy + epsilon * allowed / allowed.sum(2, keepdim=True)
