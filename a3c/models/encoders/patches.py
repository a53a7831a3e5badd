"""The encoder of release 0.1.0. It has no view of the player, and two other branches instead."""

import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.models.encoders.screen import ScreenEncoder, learning_precision
from a3c.models.layers import CENTRING, RELU_GAIN, Convolution, Linear, orthogonal
from a3c.models.spec import ModelSpec


class PatchEncoder(ScreenEncoder):
    coordinates: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.scenes = Convolution(32, 64, size=3, stride=1)
        self.from_scenes = Linear(64, self.features_dim, bias=False, centring=CENTRING)
        self.from_positions = Linear(2 * 16, self.features_dim, bias=False, centring=CENTRING)
        axis = [index / 9.5 - 1 for index in range(20)]
        rows = [axis * 20, sorted(axis * 20), [1.0] * 400]  # x, y and 1 for each patch
        self.register_buffer("coordinates", torch.tensor(rows), persistent=False)

    def initialise(self) -> None:
        super().initialise()
        orthogonal(self.scenes.weight, RELU_GAIN)
        orthogonal(self.from_scenes.weight, 1)
        orthogonal(self.from_positions.weight, 4)

    def from_frames(self, observations: Tensor) -> Tensor:
        patches, grid = self.convolutions(observations)
        with learning_precision():
            # Each channel's strongest response anywhere, so that "the ball is just above the
            # paddle" is learned once, and not at every place on the screen.
            scenes = F.max_pool2d(self.scenes(grid).permute(0, 3, 1, 2), 7).flatten(1)
            sums = self.coordinates.expand(patches.shape[0], -1, -1).bmm(patches * patches).float()
        # Each channel's centre of mass: where the ball is, as two numbers.
        positions = (sums[:, :2] / (sums[:, 2:] + 1)).flatten(1)
        features = self.from_map(grid).add(self.from_scenes(F.layer_norm(scenes.float(), [64])))
        return features.add(self.from_positions(positions), alpha=2)
