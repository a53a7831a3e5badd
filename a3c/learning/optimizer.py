"""Adam, AMSGrad, RMSprop and Muon on one flat tensor.

The state is the caller's, so it can lie in shared memory. These are torch's functional
optimizers: its classes keep state of their own, and import a compiler into every worker.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from a3c.learning.cuda_graphs import CudaGraph
from a3c.learning.muon import orthogonalise
from a3c.models.layers import Tensors
from a3c.models.network import Network
from a3c.settings import Settings

_MUON_RMS = 0.5  # of a Muon step's entries, in units of the learning rate
# On the learning rate, for the predictor of --curiosity. A state must stay new for as long as the
# policy needs to learn the way there.
_PREDICTOR_LR_SCALE = 0.1


def new_moments(settings: Settings, size: int) -> dict[str, Tensor]:
    names = ["square"]
    if settings.optimizer == "Adam":
        names += ["mean", "max_square"] if settings.amsgrad else ["mean"]
    return {name: torch.zeros(size) for name in names}


class Optimizer:
    """Steps `weights` along the gradient of a local model."""

    def __init__(
        self, settings: Settings, model: Network, weights: Tensor, moments: dict[str, Tensor]
    ) -> None:
        self.settings, self.model, self.weights, self.moments = settings, model, weights, moments
        self._muon_directions = CudaGraph(self.muon_directions, model.device)
        self._change = torch.empty_like(weights)
        self._matrix_changes = model.hidden_matrices(self._change)
        self._uses_muon = settings.orthogonal_steps and settings.optimizer == "Adam"
        changes = model.unflatten(self._change)
        # The parts of a step that have a learning rate of their own, each with its factor.
        self._scaled = [
            (x, _PREDICTOR_LR_SCALE) for name, x in changes.items() if name.startswith("novelty.")
        ]
        if self._uses_muon and "actor.weight" in changes:
            self._scaled.append((changes["actor.weight"], settings.actor_lr_scale))

    def step(self, lr: float, earlier_updates: int) -> None:
        """Update the weights and the moments in place, with no lock."""
        gradient = self.model.gradient_on_cpu()
        if not (self._uses_muon or self._scaled):
            self._descend(self.weights, gradient, lr, earlier_updates)
            return
        self._descend(self._change.zero_(), gradient, lr, earlier_updates)
        for change, factor in self._scaled:
            change.mul_(factor)
        if self._uses_muon:
            self._use_muons_step(gradient, lr)
        self.weights.add_(self._change)

    def _use_muons_step(self, gradient: Tensor, lr: float) -> None:
        """For the hidden matrices, in place of Adam's: Nesterov momentum, orthogonalised."""
        momentum = gradient.lerp(self.moments["mean"], self.settings.adam_beta1)
        for name, direction in self._muon_directions({"momentum": momentum.numpy()}).items():
            change = self._matrix_changes[name]
            length = lr * _MUON_RMS * math.sqrt(max(change.shape))
            np.multiply(direction, -length, out=change.numpy())

    def muon_directions(self, inputs: Tensors) -> Tensors:
        """The part that runs on the device."""
        matrices = self.model.hidden_matrices(inputs["momentum"])
        return {name: orthogonalise(matrix) for name, matrix in matrices.items()}

    def _descend(self, moved: Tensor, gradient: Tensor, lr: float, earlier_updates: int) -> None:
        weights, gradients, squares = [moved], [gradient], [self.moments["square"]]
        count = [torch.tensor(float(earlier_updates))]  # torch adds this update to it
        if self.settings.optimizer == "Adam":
            peaks = [self.moments["max_square"]] if self.settings.amsgrad else []
            adam(
                *(weights, gradients, [self.moments["mean"]], squares, peaks, count),
                fused=True,
                amsgrad=self.settings.amsgrad,
                beta1=self.settings.adam_beta1,
                beta2=0.999,
                lr=lr,
                weight_decay=0,
                eps=self.settings.adam_eps,
                maximize=False,
            )
        else:
            rmsprop(
                *(weights, gradients, squares, [], [], count),
                foreach=False,
                lr=lr,
                alpha=0.99,
                eps=self.settings.rmsprop_eps,
                weight_decay=0,
                momentum=0,
                centered=False,
            )
