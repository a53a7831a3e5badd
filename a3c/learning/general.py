"""The encoder for everything but Atari: numbers, choices and images, in any mixture."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.envs.observations import Observations
from a3c.learning.encoders import CENTRING, RELU_GAIN, Encoder
from a3c.learning.layers import Convolution, Linear, orthogonal

_WIDTH = 128
_LARGEST_MAP = 8  # an image is halved until no side is longer


class GeneralEncoder(Encoder):
    """The vector and each image make features of their own, which are added and then mixed."""

    width = _WIDTH
    mean: Tensor
    scale: Tensor

    def __init__(self, observations: Observations) -> None:
        super().__init__()
        shapes = [part.packed_shape for part in observations.parts if part.kind == "image"]
        self._numbers = observations.size("numbers")
        self._sizes = [self._numbers + observations.size("choices"), *map(math.prod, shapes)]
        self.first = Linear(self._sizes[0], self.width) if self._sizes[0] else None
        self.images = nn.ModuleList(_Image(*shape) for shape in shapes)
        self.second = Linear(self.width, self.width, centring=CENTRING)
        self.register_buffer("mean", torch.zeros(observations.shape))
        self.register_buffer("scale", torch.ones(observations.shape))

    def initialise(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                orthogonal(layer.weight, RELU_GAIN)
        if self.first:
            # Only one of a choice's inputs is on at a time, so each must be heard by itself.
            nn.init.normal_(self.first.weight[self._numbers :], std=0.3)

    def calibrate(self, observations: Tensor) -> None:
        """Each number has its own scale and each image one in all. Choices stay 0 or 1."""
        sample = observations[observations.isfinite().all(1)]
        if len(sample) < 2:
            return
        ends = torch.tensor(self._sizes).cumsum(0).tolist()
        for part in [slice(self._numbers), *map(slice, ends, ends[1:])]:
            if not (values := sample[:, part].double()).numel():
                continue
            self.mean[part] = mean = values.mean(0)
            variance = (values - mean).square().mean(0)
            spread = (variance.mean() if part.start is not None else variance).sqrt()
            # What never varied, or only by rounding, is measured against its own size.
            size = mean.abs().where(mean != 0, 1)
            self.scale[part] = 1 / spread.where(spread > 1e-6 * mean.abs(), size)

    def forward(self, observations: Tensor, previous_actions: Tensor) -> Tensor:
        # A good agent goes far beyond what random play saw. asinh keeps such values apart, and
        # small, where clipping would merge them.
        vector, *images = ((observations - self.mean) * self.scale).split(self._sizes, 1)
        features = [self.first(vector.asinh())] if self.first else []
        features += [layers(image) for layers, image in zip(self.images, images, strict=True)]
        mixed = self.second(F.relu(sum(features[1:], features[0])))
        return F.relu(F.layer_norm(mixed, [self.width]))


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
