"""The four convolutions of rl_a3c_pytorch, for one standardised 80x80 frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.encoders.base import Encoder
from a3c.models.layers import RELU_GAIN
from a3c.models.spec import ModelSpec


class ClassicEncoder(Encoder):
    features_dim = 1024

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.require(spec.observations.shape == (1, 80, 80), spec)
        self.conv1 = nn.Conv2d(1, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=1)
        self.conv3 = nn.Conv2d(32, 64, 4, padding=1)
        self.conv4 = nn.Conv2d(64, 64, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def initialise(self) -> None:
        for conv in (self.conv1, self.conv2, self.conv3, self.conv4):
            assert conv.bias is not None
            conv.weight.mul_(RELU_GAIN)
            conv.bias.zero_()

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        x = observations
        for conv in (self.conv1, self.conv2, self.conv3, self.conv4):
            assert conv.bias is not None
            # Neither a bias nor a ReLU changes which value is largest, so both follow the pooling.
            pooled = F.max_pool2d(F.conv2d(x, conv.weight, padding=conv.padding), 2)
            x = pooled.add_(conv.bias[:, None, None]).relu_()
        return x.flatten(1)
