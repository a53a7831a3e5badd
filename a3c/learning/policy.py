"""Choosing actions, with no autograd graph."""

import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch

from a3c.arrays import Arrays
from a3c.learning.cuda_graphs import CudaGraph
from a3c.learning.objectives import objective_for
from a3c.learning.rollout import RolloutSpec
from a3c.models.encoders.base import FrameEncoder
from a3c.models.layers import Tensors
from a3c.models.network import Network


class Policy(Protocol):
    """Where a collector gets its actions: from a model of its own, or from a predictor."""

    def ask(self, inputs: Arrays) -> Callable[[], Arrays]:
        """From one step's inputs and state, each [B, ...], to the decisions and the new state.
        Call the result for that answer, which may take a while."""
        ...


class ModelPolicy:
    """Samples its actions with `rng`, or is greedy if there is none."""

    def __init__(self, model: Network, rng: np.random.Generator | None) -> None:
        self.model, self.rng, self.spec = model, rng, RolloutSpec.of(model)
        self._objective = objective_for(model.spec)
        self._forward = CudaGraph(self.forward, model.device, model.encoder.capturable)

    def ask(self, inputs: Arrays) -> Callable[[], Arrays]:
        return functools.partial(self.act, inputs)

    def act(self, inputs: Arrays) -> Arrays:
        answer = self._forward({name: array[None] for name, array in inputs.items()})
        answer["action"], answer["log_prob"] = self._objective.sample(
            answer.pop("policy"), self.rng
        )
        return answer

    def forward(self, inputs: Tensors) -> Tensors:
        """The part that runs on the device."""
        with torch.inference_mode():
            kept = {}
            if isinstance(encoder := self.model.encoder, FrameEncoder):
                kept["frame_features"] = encoder.from_frames(inputs["observation"][0])
            heads, states = self.model(inputs, kept.get("frame_features"), with_critic=False)
            outputs = {"policy": self._objective.policy(heads, inputs), **states}
            return {name: output[0] for name, output in outputs.items()} | kept
