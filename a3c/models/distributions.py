"""From the actor's outputs to actions: one class for each kind of action space.

`parameters` turns the actor's outputs into the form that the other two methods take. `evaluate`
gives actions' log-probabilities and the entropies, with gradients. `sample` gives actions and their
log-probabilities, greedily if there is no `rng`. It uses numpy, which is faster on a few rows.
"""

import math

import numpy as np
import torch
from torch import Tensor

from a3c.arrays import Array
from a3c.envs.actions import ActionSpec

Rng = np.random.Generator | None
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class Categorical:
    """One choice of several. Its parameters are their log-probabilities."""

    def __init__(self, count: int) -> None:
        self.outputs = count

    def parameters(self, outputs: Tensor) -> Tensor:
        return outputs.log_softmax(-1)

    def evaluate(self, parameters: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = parameters.gather(-1, actions.unsqueeze(-1)).squeeze(-1)
        return log_probs, -(parameters.exp() * parameters).sum(-1)

    def sample(self, parameters: Array, rng: Rng) -> tuple[Array, Array]:
        # The largest of the log-probabilities plus Gumbel noise is a sample from the softmax.
        noise = rng.gumbel(size=parameters.shape) if rng else 0.0
        actions = (parameters + noise).argmax(1)
        return actions, parameters[np.arange(len(actions)), actions]


class MultiCategorical:
    """Several independent choices."""

    def __init__(self, counts: list[int]) -> None:
        self.outputs, self._counts = sum(counts), counts
        self._each = [Categorical(count) for count in counts]

    def parameters(self, outputs: Tensor) -> Tensor:
        return torch.cat([part.log_softmax(-1) for part in outputs.split(self._counts, -1)], -1)

    def evaluate(self, parameters: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        parts = zip(parameters.split(self._counts, -1), actions.unbind(-1), strict=True)
        found = (each.evaluate(*part) for each, part in zip(self._each, parts, strict=True))
        log_probs, entropies = zip(*found, strict=True)
        return torch.stack(log_probs).sum(0), torch.stack(entropies).sum(0)

    def sample(self, parameters: Array, rng: Rng) -> tuple[Array, Array]:
        parts = np.hsplit(parameters, np.cumsum(self._counts[:-1]))
        found = (each.sample(part, rng) for each, part in zip(self._each, parts, strict=True))
        actions, log_probs = zip(*found, strict=True)
        return np.stack(actions, 1), np.sum(log_probs, 0)


class Gaussian:
    """A mean and a log standard deviation for each number. A sample is clipped only on its way to
    the environment, so its density is this one."""

    # An output of 0 gives a standard deviation of 0.6, and the upper limit is 1. Without it the
    # entropy bonus would raise it for ever, since noise beyond the action bounds costs nothing.
    _LOG_STD_LOW, _LOG_STD_HIGH, _START = -4.0, 0.0, 2.0

    def __init__(self, size: int) -> None:
        self.outputs = 2 * size

    def parameters(self, outputs: Tensor) -> Tensor:
        mean, raw_std = outputs.chunk(2, -1)
        low, high = self._LOG_STD_LOW, self._LOG_STD_HIGH
        return torch.cat([mean, low + (high - low) * (raw_std + self._START).sigmoid()], -1)

    def evaluate(self, parameters: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = parameters.chunk(2, -1)
        noise = (actions - mean) * (-log_std).exp()
        log_probs = -(0.5 * noise.square() + log_std + _LOG_ROOT_TAU).sum(-1)
        return log_probs, (0.5 + log_std + _LOG_ROOT_TAU).sum(-1)

    def sample(self, parameters: Array, rng: Rng) -> tuple[Array, Array]:
        mean, log_std = np.hsplit(parameters, 2)
        noise = rng.standard_normal(mean.shape, np.float32) if rng else np.zeros_like(mean)
        return mean + noise * np.exp(log_std), -(0.5 * noise**2 + log_std + _LOG_ROOT_TAU).sum(1)


def distribution_for(actions: ActionSpec) -> Categorical | MultiCategorical | Gaussian:
    if actions.continuous:
        return Gaussian(actions.outputs)
    return (
        Categorical(actions.outputs)
        if actions.kind == "Discrete"
        else MultiCategorical(actions.counts)
    )
