"""Choosing actions, with no autograd graph."""

import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from a3c.arrays import Array
from a3c.learning.devices import OnDevice
from a3c.learning.network import ActorCritic

Memory = tuple[Array, ...]  # a core's state, in arrays
Decision = tuple[Array, Array, Memory]  # actions, their log-probabilities, the new state


class Policy(Protocol):
    """What an actor asks for its actions: a model of its own, or a predictor elsewhere."""

    def initial_state(self, batch: int) -> Memory: ...

    def ask(
        self,
        observations: Array,
        previous_actions: Array,
        starts: Array,
        state: Memory,
    ) -> Callable[[], Decision]:
        """One step of B environments. Call the result for the answer, which may take a while."""
        ...


class ModelPolicy:
    """Samples its actions with `rng`, or takes the likeliest if there is none."""

    def __init__(self, model: ActorCritic, rng: np.random.Generator | None) -> None:
        self.model, self.rng = model, rng
        self._step = OnDevice(self.step, model.device)

    def initial_state(self, batch: int) -> Memory:
        return tuple(part.numpy(force=True) for part in self.model.core.initial_state(batch))

    def ask(
        self,
        observations: Array,
        previous_actions: Array,
        starts: Array,
        state: Memory,
    ) -> Callable[[], Decision]:
        return functools.partial(self.act, observations, previous_actions, starts, state)

    def act(
        self,
        observations: Array,
        previous_actions: Array,
        starts: Array,
        state: Memory,
    ) -> Decision:
        parameters, *after = self._step(
            observations[None], previous_actions[None], starts[None], *state
        )
        return *self.model.distribution.choose(parameters, self.rng), tuple(after)

    def step(
        self, observations: Tensor, previous_actions: Tensor, starts: Tensor, *state: Tensor
    ) -> list[Tensor]:
        """The device's part: the distribution's parameters, and then the new state."""
        with torch.inference_mode():
            output = self.model(observations, previous_actions, starts, state)
            return [self.model.distribution.parameters(output.logits[0]), *output.states[0]]
