"""The A3C loss: from a rollout to a gradient."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.learning.network import PARTS, ActorCritic, Output
from a3c.learning.returns import advantages
from a3c.learning.rollout import Rollout
from a3c.settings import Settings, recipe_for

_RATIO_CLIP = 0.2
_RMS_DECAY = 0.98
_RMS_FLOOR = 0.02
# No sane gradient is this long, and Adam's second moment would never get over one that was.
_ABSURD_NORM = 1e9


class Learner:
    def __init__(self, model: ActorCritic, settings: Settings) -> None:
        self.model, self.settings, self.recipe = model, settings, recipe_for(settings)
        self._part_sizes = model.part_sizes()
        self._advantage_square: float | None = None

    def compute_gradient(self, rollout: Rollout, rewards: np.ndarray) -> dict[str, float] | None:
        """Fill `model.gradient` and return the metrics, or None if it must not be used."""
        gradient = self.model.gradient.zero_()
        square_before = self._advantage_square
        loss, metrics = self.loss(rollout, rewards)
        loss.backward()
        for part, piece in zip(PARTS, gradient.split(self._part_sizes), strict=True):
            metrics[f"grad_norm_{part}"] = piece.norm()
        found = dict(zip(metrics, torch.stack(list(metrics.values())).tolist(), strict=True))
        norm = found["grad_norm"] = math.hypot(*(found[f"grad_norm_{part}"] for part in PARTS))
        if norm > self.recipe.max_gradient_norm:
            gradient.mul_(self.recipe.max_gradient_norm / norm)
        elif norm > _ABSURD_NORM:
            found["grad_norm"] = math.inf
        if all(map(math.isfinite, found.values())):
            return found
        self._advantage_square = square_before
        return None

    def loss(self, rollout: Rollout, rewards: np.ndarray) -> tuple[Tensor, dict[str, Tensor]]:
        """Replay the rollout as one batch. `rewards` are its rewards, clipped and scaled."""
        settings, put = self.settings, self._put
        replay = self.model(
            put(rollout.observations),
            put(rollout.previous_actions),
            put(rollout.starts),
            rollout.state,
        )
        advantage, returns = self._targets(rollout, rewards, replay)

        log_policy = replay.logits[:-1].log_softmax(2)
        log_probs = log_policy.gather(2, put(rollout.actions).unsqueeze(2)).squeeze(2)
        entropy = -(log_policy.exp() * log_policy).sum(2).mean()

        # The weights may have moved since the rollout was played. The ratio corrects for that,
        # and a step is dropped once the policy has already moved far its way. This is the gradient
        # of PPO's clipped objective; where the ratio is 1 it is plain A3C.
        log_ratio = log_probs.detach() - put(rollout.log_probs)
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
            loss = loss * len(rewards)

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
            }
        return loss, metrics

    def _targets(
        self, rollout: Rollout, rewards: np.ndarray, replay: Output
    ) -> tuple[Tensor, Tensor]:
        """The actor's advantages and the critic's returns, both [T, B]."""
        all_values = replay.values.detach().cpu().numpy()
        values = all_values[:-1]
        # Nothing follows a death. A time limit is no fault of the agent's, so it bootstraps.
        next_values = np.where(rollout.terminated, np.float32(0), all_values[1:])
        for t in np.flatnonzero(rollout.truncated.any(1)):
            cut = np.flatnonzero(rollout.truncated[t])
            next_values[t, cut] = self._final_values(rollout, replay, int(t), cut)

        arguments = (rewards, values, next_values, rollout.starts[1:], self.settings.gamma)
        advantage = advantages(*arguments, self.settings.tau)
        returns = values + (advantages(*arguments, 1) if self.recipe.n_step_critic else advantage)
        if self.recipe.normalise_advantages:
            advantage = self._normalise(advantage)
        return self._put(advantage), self._put(returns)

    @torch.no_grad()
    def _final_values(
        self, rollout: Rollout, replay: Output, t: int, envs: np.ndarray
    ) -> np.ndarray:
        """The values of the observations that a time limit hid after step t."""
        output: Output = self.model(
            self._put(rollout.final_observations[t, envs][None]),
            self._put(rollout.actions[t, envs][None]),
            self._put(np.zeros((1, len(envs)), bool)),
            tuple(part[self._put(envs)] for part in replay.states[t]),
        )
        return np.asarray(output.values[0].cpu())

    def _normalise(self, advantage: np.ndarray) -> np.ndarray:
        """Divide by a running RMS: a rollout's own would blow up the noise in a quiet one."""
        centred: np.ndarray = advantage - advantage.mean()
        square = float(np.square(centred).mean())
        before = square if self._advantage_square is None else self._advantage_square
        self._advantage_square = _RMS_DECAY * before + (1 - _RMS_DECAY) * square
        centred /= max(math.sqrt(self._advantage_square), _RMS_FLOOR)
        return centred

    def _put(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.device)
