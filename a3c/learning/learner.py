"""From a rollout to a gradient: unroll the network, and differentiate the objective's loss."""

import math

import numpy as np
import torch
from torch import Tensor

from a3c.arrays import Arrays
from a3c.learning.cuda_graphs import CudaGraph
from a3c.learning.frame_sampling import FrameSampler
from a3c.learning.objectives import objective_for
from a3c.learning.schedules import entropy_weight
from a3c.models.encoders.base import FrameEncoder
from a3c.models.layers import Tensors
from a3c.models.network import Network, Output
from a3c.settings import Settings

# A gradient norm this large is an error, and would dominate Adam's second moment for long.
_LARGEST_NORM = 1e9


def metric_names(model: Network) -> tuple[str, ...]:
    norms = (f"grad_norm_{part}" for part in _trained_parts(model))
    return *objective_for(model.spec).metrics, "grad_norm", *norms


def _trained_parts(model: Network) -> list[str]:
    """The user's encoder may be frozen, or have no parameters."""
    return [
        k for k, part in model.named_children() if any(p.requires_grad for p in part.parameters())
    ]


class Learner:
    def __init__(self, model: Network, settings: Settings, target: Network | None = None) -> None:
        self.model, self.settings, self.objective = model, settings, objective_for(model.spec)
        self.target = target
        self.state = dict(self.objective.state)
        self._part_sizes, self._trained_parts = model.part_sizes(), _trained_parts(model)
        self._sampler: FrameSampler | None = None
        if settings.frame_share < 1 and isinstance(model.encoder, FrameEncoder):
            self._sampler = FrameSampler(model.encoder, settings.frame_share)
        self._backward = CudaGraph(self.backward, model.device, model.encoder.capturable)

    def compute_gradient(self, rollout: Arrays, steps: int) -> dict[str, float] | None:
        """Fill `model.gradient` and return the metrics, or None if it must not be used. The
        weights have been trained for so many `steps`."""
        backward = self._backward.once if rollout["truncated"].any() else self._backward
        metrics = {name: float(x) for name, x in backward(self.batch(rollout, steps)).items()}
        norm = min(metrics["grad_norm"], self.settings.max_grad_norm or math.inf)
        if norm > _LARGEST_NORM or not all(map(math.isfinite, metrics.values())):
            return None
        self.state = {name: metrics.pop(name) for name in self.state}
        return metrics

    def batch(self, rollout: Arrays, steps: int) -> Arrays:
        """With the values that change between updates, as arrays so that a CUDA graph reads them
        again; and with only the K final observations that are in use."""
        return rollout | {
            "entropy_weight": np.array(entropy_weight(self.settings, steps), np.float32),
            "truncated_at": np.array(rollout["truncated"].nonzero()),  # [2, K]
            "final_observation": rollout["final_observation"][rollout["truncated"]],
            **{name: np.array(value, np.float32) for name, value in self.state.items()},
        }

    def backward(self, batch: Tensors) -> Tensors:
        """The part that runs on the device."""
        gradient = self.model.gradient.zero_()
        features = self._sampler.recorded_features(batch) if self._sampler else None
        loss, metrics = self.objective.loss(batch, *self.unroll(batch, features), self.settings)
        loss.backward()
        if self._sampler:
            self._sampler.backward(batch)
        pieces = zip(self._part_sizes, gradient.split([*self._part_sizes.values()]), strict=True)
        norms = {f"grad_norm_{k}": piece.norm() for k, piece in pieces if k in self._trained_parts}
        norm = torch.stack([*norms.values()]).norm()
        metrics |= norms | {"grad_norm": norm}
        if self.settings.max_grad_norm:
            gradient.mul_((self.settings.max_grad_norm / norm).clamp(max=1))
        return {name: value.detach() for name, value in metrics.items()}

    def unroll(
        self, batch: Tensors, frame_features: Tensor | None = None
    ) -> tuple[Tensors, Tensors]:
        """The heads at each step; and, with no gradient, for the observation after each step."""
        output = self.model(batch, frame_features)
        heads = {name: head[:-1] for name, head in output.heads.items()}
        following = _following(self.model, batch, output)
        if self.target:
            with torch.no_grad():  # from the recurrent state of acting, as in R2D2
                delayed = _following(self.target, batch, self.target(batch))
            following |= {f"target_{name}": head for name, head in delayed.items()}
        if self.model.novelty:
            reached, finals = batch["observation"][1:], batch["final_observation"]
            if len(finals):
                reached = reached.index_put(batch["truncated_at"].unbind(), finals)
            errors = self.model.novelty(reached.flatten(0, 1))
            heads["prediction_error"] = errors.view_as(batch["reward"])
        return heads, following


@torch.no_grad()
def _following(model: Network, batch: Tensors, output: Output) -> Tensors:
    """The heads for the observation after each step: where it was truncated, the final one."""
    following = {name: head[1:].clone() for name, head in output.heads.items()}
    if len(batch["final_observation"]):
        at = batch["truncated_at"].unbind()
        inputs = {name: states[at] for name, states in output.states.items()}
        inputs["observation"] = batch["final_observation"]
        inputs["previous_action"] = batch["action"][at]
        inputs["episode_start"] = torch.zeros_like(at[0], dtype=torch.bool)
        for name, head in model({k: x[None] for k, x in inputs.items()}).heads.items():
            following[name][at] = head[0]
    return following
