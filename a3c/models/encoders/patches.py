"""An encoder of the whole Atari screen, from two grey 80x80 frames of uint8."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.encoders.base import FrameEncoder
from a3c.models.layers import CENTRING, RELU_GAIN, Convolution, Linear, orthogonal
from a3c.models.spec import ModelSpec

_USES_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY limits it
FAST_BFLOAT16 = _USES_AVX512 and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
RELU_MEAN = 0.4  # of a standard normal after a ReLU


class PatchEncoder(FrameEncoder):
    features_dim = 128
    channels = 2
    mean: Tensor
    scale: Tensor
    coordinates: Tensor
    waves: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.require(spec.observations.shape == (self.channels, 80, 80), spec)
        width = self.features_dim
        self.patches = Linear(32, 16)
        self.grid = Convolution(16, 32, size=4, stride=2)
        self.scenes = Convolution(32, 64, size=3, stride=1)
        self.from_grid = Linear(9 * 32, width, bias=False, centring=CENTRING)
        self.from_scenes = Linear(64, width, bias=False, centring=CENTRING)
        self.from_positions = Linear(2 * 16, width, bias=False, centring=CENTRING)
        self.from_action = nn.Parameter(torch.empty(spec.actions.outputs, width))
        self.norm = nn.LayerNorm(width)
        self.mix = Linear(width, width, centring=CENTRING)
        self.register_buffer("mean", torch.zeros(400, 32))
        self.register_buffer("scale", torch.ones(()))
        axis = [index / 9.5 - 1 for index in range(20)]
        rows = [axis * 20, sorted(axis * 20), [1.0] * 400]  # x, y and 1 for each patch
        self.register_buffer("coordinates", torch.tensor(rows), persistent=False)
        # The 3 x 3 slowest cosine waves over the 9 x 9 grid. The device is named, because a model
        # is sized on the meta device, where arithmetic takes seconds to import torch's compiler.
        cosines = [[math.cos((i + 0.5) * k * math.pi / 9) for i in range(9)] for k in range(3)]
        along = torch.tensor(cosines, device="cpu")
        self.register_buffer("waves", F.normalize(torch.kron(along, along)), persistent=False)

    def initialise(self) -> None:
        for layer in (self.patches, self.grid, self.scenes, self.from_grid):
            orthogonal(layer.weight, RELU_GAIN)
        orthogonal(self.from_scenes.weight, 1)
        orthogonal(self.mix.weight, 1)
        orthogonal(self.from_positions.weight, 4)
        orthogonal(self.from_action, 4)

    def calibrate(self, observations: Tensor) -> None:
        # The mean is per pixel, so subtracting it removes the background.
        patches = _split_into_patches(observations).float()
        self.mean.copy_(patches.mean(0))
        self.scale.copy_(1 / patches.sub_(self.mean).std().clamp(min=1.0))

    def second_stage(self, frame_features: Tensor, previous_actions: Tensor) -> Tensor:
        features = frame_features.add(F.embedding(previous_actions, self.from_action), alpha=0.5)
        features = self.norm(features).relu_()
        return F.relu(self.mix(features)).add(features)

    def from_frames(self, observations: Tensor) -> Tensor:
        """The sum of the branches."""
        # Only learning uses bfloat16, so that a saved model plays the same on every machine.
        with torch.autocast("cpu", enabled=FAST_BFLOAT16 and torch.is_grad_enabled()):
            patches = self._patches(observations)
            grid = F.layer_norm(self.grid(patches.view(-1, 20, 20, 16)), [9, 9, 32]).relu_()
            # Each channel's strongest response anywhere, so that "the ball is just above the
            # paddle" is learned once, and not at every place on the screen.
            scenes = F.max_pool2d(self.scenes(grid).permute(0, 3, 1, 2), 7).flatten(1)
            # A blurred map of each channel. A sharp one overfits to positions.
            layout = self.waves.expand(grid.shape[0], -1, -1).bmm(grid.flatten(1, 2) - RELU_MEAN)
            sums = self._energy_sums(patches)

        # Each channel's centre of mass: where the ball is, as two numbers.
        positions = (sums[:, :2] / (sums[:, 2:] + 1)).flatten(1)
        features = self.from_grid(F.layer_norm(layout.float().flatten(1), [9 * 32]))
        features = features + self.from_scenes(F.layer_norm(scenes.float(), [64]))
        return torch.add(features, self.from_positions(positions), alpha=2)

    def _patches(self, observations: Tensor) -> Tensor:
        """A 4x4 convolution of stride 4, as one matrix product: [N, 400, 16]."""
        weight, bias = self.patches.weight * self.scale, self.patches.bias
        assert bias is not None
        pixels = _split_into_patches(observations).float().sub_(self.mean)
        # The view comes last: changing a view in place costs autograd three copies.
        return torch.addmm(bias, pixels.view(-1, 32), weight).relu_().view(-1, 400, 16)

    def _energy_sums(self, patches: Tensor) -> Tensor:
        """The sums of x e, y e and e over the patches, where e is the squared activation."""
        sums = (
            self.coordinates.expand(patches.shape[0], -1, -1)
            .bmm(patches * patches.detach())
            .float()
        )
        # A square's gradient is twice that product's, and it is cheaper to double it here.
        return 2 * sums - sums.detach() if sums.requires_grad else sums


def _split_into_patches(frames: Tensor) -> Tensor:
    """[N, 2, 80, 80] to [N, 400, 32]. Seen as int32, the 4 pixels of a patch's row move as one."""
    if frames.is_floating_point():  # for agent.module, and for ONNX, which has no such view
        return frames.reshape(-1, 2, 20, 4, 20, 4).permute(0, 2, 4, 1, 3, 5).reshape(-1, 400, 32)
    words = frames.contiguous().view(torch.int32).view(-1, 2, 20, 4, 20)
    bands = words.transpose(1, 2).reshape(-1, 8, 20)  # two copies are faster than one here
    return bands.transpose(1, 2).contiguous().view(torch.uint8).view(-1, 400, 32)
