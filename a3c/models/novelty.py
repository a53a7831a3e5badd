"""Random network distillation (Burda et al., 2018): how new an observation is.

A predictor learns to imitate a fixed random network on the observations of training. Its error
stays large where it has seen few like them.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.envs.observations import ObservationSpec
from a3c.models.layers import RELU_GAIN, Linear, orthogonal

_WIDTH, _OUTPUTS = 128, 64
_CLIP = 5.0  # in standard deviations
_FRAME_SIDE = 40


class Novelty(nn.Module):
    mean: Tensor
    scale: Tensor
    random_first: Tensor
    random_second: Tensor

    def __init__(self, observations: ObservationSpec) -> None:
        super().__init__()
        self._observations = observations
        inputs = _FRAME_SIDE**2 if observations.atari else math.prod(observations.shape)
        self.predictor = nn.Sequential(
            Linear(inputs, _WIDTH),
            nn.ReLU(),
            Linear(_WIDTH, _WIDTH),
            nn.ReLU(),
            Linear(_WIDTH, _OUTPUTS),
        )
        self.register_buffer("random_first", torch.zeros(inputs, _WIDTH))
        self.register_buffer("random_second", torch.zeros(_WIDTH, _OUTPUTS))
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))

    def initialise(self) -> None:
        weights = [layer.weight for layer in self.predictor if isinstance(layer, Linear)]
        for weight in (*weights, self.random_first, self.random_second):
            orthogonal(weight, RELU_GAIN)

    def calibrate(self, observations: Tensor) -> None:
        """From a sample of random play, unless the workers standardise the observations."""
        if len(observations) > 1 and not self._observations.standardised:
            inputs = self._inputs(observations)
            deviations = inputs.std(0)
            self.mean.copy_(inputs.mean(0))
            self.scale.copy_(1 / deviations.clamp(min=max(float(deviations.mean()), 1e-6)))

    def forward(self, observations: Tensor) -> Tensor:
        """The mean squared error of the prediction, for each of N observations."""
        x = ((self._inputs(observations) - self.mean) * self.scale).clamp(-_CLIP, _CLIP)
        target = (x @ self.random_first).relu() @ self.random_second
        return F.mse_loss(self.predictor(x), target, reduction="none").mean(1)

    def _inputs(self, observations: Tensor) -> Tensor:
        if not self._observations.atari:
            return observations
        newest_frame = observations[:, :2][:, -1:].float()
        return F.avg_pool2d(newest_frame, 2).flatten(1)
