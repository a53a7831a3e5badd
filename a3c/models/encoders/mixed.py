"""The encoder for everything but Atari: vectors, discrete values and images, in any mixture."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.arrays import Array
from a3c.models.encoders.base import Encoder
from a3c.models.layers import CENTRING, RELU_GAIN, Convolution, Linear, orthogonal
from a3c.models.normalisation import standardisation
from a3c.models.spec import ModelSpec

_WIDTH = 128
_LARGEST_MAP = 8  # an image is halved until no side is longer


class MixedEncoder(Encoder):
    """The vector and each image make features of their own, which are added and then mixed."""

    features_dim = _WIDTH
    mean: Tensor
    scale: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.require(not (observations := spec.observations).atari, spec)
        shapes = [part.packed_shape for part in observations.parts if part.kind == "image"]
        self._observations, self._numbers = observations, observations.size("numbers")
        self._sizes = [self._numbers + observations.size("choices"), *map(math.prod, shapes)]
        self.first = Linear(self._sizes[0], _WIDTH) if self._sizes[0] else None
        self.images = nn.ModuleList(_Image(*shape) for shape in shapes)
        self.second = Linear(_WIDTH, _WIDTH, centring=CENTRING)
        self.register_buffer("mean", torch.zeros(observations.shape))
        self.register_buffer("scale", torch.ones(observations.shape))

    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                orthogonal(layer.weight, RELU_GAIN)
        if self.first:
            # A one-hot input has a single 1, so its weights start larger.
            nn.init.normal_(self.first.weight[self._numbers :], std=0.3)

    def standardise_by(self, moments: Array) -> None:
        mean, scale, _ = standardisation(moments, self._observations)
        self.mean.copy_(torch.from_numpy(mean))
        self.scale.copy_(torch.from_numpy(scale))

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        # asinh keeps values that are far from the mean small, and distinct, unlike clipping.
        vector, *images = ((observations - self.mean) * self.scale).split(self._sizes, 1)
        features = [self.first(vector.asinh())] if self.first else []
        features += [layers(image) for layers, image in zip(self.images, images, strict=True)]
        mixed = self.second(F.relu(sum(features[1:], features[0])))
        return F.relu(F.layer_norm(mixed, [_WIDTH]))


class _Image(nn.Module):
    """3x3 convolutions, as many as the image's size calls for, and then a linear layer."""

    def __init__(self, height: int, width: int, channels: int) -> None:
        super().__init__()
        self.shape = height, width, channels
        self.convolutions = nn.ModuleList()
        while not self.convolutions or max(height, width) > _LARGEST_MAP:
            stride = 2 if max(height, width) > _LARGEST_MAP else 1
            outputs = 32 if self.convolutions else 16
            self.convolutions.append(Convolution(channels, outputs, size=3, stride=stride, pad=1))
            height, width, channels = math.ceil(height / stride), math.ceil(width / stride), outputs
        self.linear = Linear(height * width * channels, _WIDTH, centring=CENTRING)

    def forward(self, pixels: Tensor) -> Tensor:
        x = pixels.reshape(-1, *self.shape)
        for convolution in self.convolutions:
            x = convolution(x).relu()
        flat = x.flatten(1)
        features: Tensor = self.linear(F.layer_norm(flat, flat.shape[1:]))
        return features
