"""An encoder of the whole Atari screen, from two grey 80x80 frames of uint8.

It is two convolutions, and then a blurred map of their channels. `player_view` and `patches`
add branches to it.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.encoders.base import FrameEncoder
from a3c.models.layers import CENTRING, RELU_GAIN, Convolution, Linear, orthogonal
from a3c.models.spec import ModelSpec

FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
RELU_MEAN = 0.4  # of a standard normal after a ReLU


class ScreenEncoder(FrameEncoder):
    features_dim = 128
    channels = 2
    mean: Tensor
    scale: Tensor
    waves: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.require(spec.observations.shape == (self.channels, 80, 80), spec)
        width = self.features_dim
        self.patches = Linear(32, 16)
        self.grid = Convolution(16, 32, size=4, stride=2)
        self.from_grid = Linear(9 * 32, width, bias=False, centring=CENTRING)
        self.from_action = nn.Parameter(torch.empty(spec.actions.outputs, width))
        self.norm = nn.LayerNorm(width)
        self.mix = Linear(width, width, centring=CENTRING)
        self.register_buffer("mean", torch.zeros(400, 32))
        self.register_buffer("scale", torch.ones(()))
        # The 3 x 3 slowest cosine waves over the 9 x 9 grid. The device is named, because a model
        # is sized on the meta device, where arithmetic takes seconds to import torch's compiler.
        cosines = [[math.cos((i + 0.5) * k * math.pi / 9) for i in range(9)] for k in range(3)]
        along = torch.tensor(cosines, device="cpu")
        self.register_buffer("waves", F.normalize(torch.kron(along, along)), persistent=False)

    def initialise(self) -> None:
        for layer in (self.patches, self.grid, self.from_grid):
            orthogonal(layer.weight, RELU_GAIN)
        orthogonal(self.mix.weight, 1)
        orthogonal(self.from_action, 4)

    def calibrate(self, observations: Tensor) -> None:
        # The mean is per pixel, so subtracting it removes the background.
        patches = _split_into_patches(observations).float()
        self.mean.copy_(patches.mean(0))
        self.scale.copy_(1 / patches.sub_(self.mean).std().clamp(min=1.0))

    def from_frames(self, observations: Tensor) -> Tensor:
        return self.from_map(self.convolutions(observations)[1])

    def second_stage(self, frame_features: Tensor, previous_actions: Tensor) -> Tensor:
        features = frame_features.add(F.embedding(previous_actions, self.from_action), alpha=0.5)
        features = self.norm(features).relu_()
        return F.relu(self.mix(features)).add(features)

    def convolutions(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Their outputs: [N, 400, 16] and [N, 9, 9, 32]."""
        weight, bias = self.patches.weight * self.scale, self.patches.bias
        assert bias is not None
        pixels = _split_into_patches(observations).float().sub_(self.mean)
        with learning_precision():
            # The first is 4x4 with a stride of 4, which is one matrix product. The view comes
            # last: changing a view in place costs autograd three copies.
            patches = torch.addmm(bias, pixels.view(-1, 32), weight).relu_().view(-1, 400, 16)
            grid = F.layer_norm(self.grid(patches.view(-1, 20, 20, 16)), [9, 9, 32]).relu_()
        return patches, grid

    def from_map(self, grid: Tensor) -> Tensor:
        """The map of each channel is blurred, because a sharp one overfits to positions."""
        layout = self.waves.expand(grid.shape[0], -1, -1).bmm(
            grid.flatten(1, 2).float() - RELU_MEAN
        )
        features: Tensor = self.from_grid(F.layer_norm(layout.flatten(1), [9 * 32]))
        return features


def learning_precision() -> torch.autocast:
    """Only learning uses bfloat16, so that a saved model plays the same on every machine."""
    return torch.autocast("cpu", enabled=FAST_BFLOAT16 and torch.is_grad_enabled())


def _split_into_patches(frames: Tensor) -> Tensor:
    """[N, 2, 80, 80] to [N, 400, 32]. Seen as int32, the 4 pixels of a patch's row move as one."""
    if frames.is_floating_point():  # for agent.module, and for ONNX, which has no such view
        return frames.reshape(-1, 2, 20, 4, 20, 4).permute(0, 2, 4, 1, 3, 5).reshape(-1, 400, 32)
    words = frames.contiguous().view(torch.int32).view(-1, 2, 20, 4, 20)
    bands = words.transpose(1, 2).reshape(-1, 8, 20)  # two copies are faster than one here
    return bands.transpose(1, 2).contiguous().view(torch.uint8).view(-1, 400, 32)
