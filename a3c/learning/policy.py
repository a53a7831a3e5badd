"""Choosing actions with a model, with no autograd graph."""

import numpy as np
import torch

from a3c.learning.cores import State
from a3c.learning.network import ActorCritic


class Policy:
    """Samples its actions with `rng`, or takes the likeliest if there is none."""

    def __init__(self, model: ActorCritic, rng: np.random.Generator | None) -> None:
        self.model, self.rng = model, rng

    def initial_state(self, batch: int) -> State:
        return self.model.core.initial_state(batch)

    @torch.inference_mode()
    def act(
        self,
        observations: np.ndarray,
        previous_actions: np.ndarray,
        starts: np.ndarray,
        state: State,
    ) -> tuple[np.ndarray, np.ndarray, State]:
        """One step of B environments: the actions, their log-probabilities, and the new state."""
        inputs = [
            torch.from_numpy(array[None]).to(self.model.device)
            for array in (observations, previous_actions, starts)
        ]
        output = self.model(*inputs, state)
        log_probs = output.logits.log_softmax(2).cpu().numpy()[0]
        # The largest of the log-probabilities plus Gumbel noise is a sample from the softmax.
        noise = self.rng.gumbel(size=log_probs.shape) if self.rng else 0.0
        actions = (log_probs + noise).argmax(1)
        return actions, log_probs[np.arange(len(actions)), actions], output.states[0]
