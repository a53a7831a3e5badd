"""The default encoder for Atari: that of the whole screen, and a view centred on the player.

In the view, "a ghost is just to my left" is the same input wherever on the screen it happens.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from a3c.models.encoders.patches import RELU_MEAN, PatchEncoder
from a3c.models.layers import CENTRING, RELU_GAIN, Linear, orthogonal
from a3c.models.spec import ModelSpec

_CELL_WIDTHS = (1, 1, 2, 2, 2, 2, 2, 3, 4, 6, 10, 20)
_SIDE = 80


class Cells(nn.Module):
    """Sums square images over a grid of cells around a centre. The cell at the centre is one pixel
    wide, and `widths` are those of the others, outwards."""

    weights: Tensor

    def __init__(self, side: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.count = (2 * len(widths) + 1) ** 2
        outer = np.cumsum([0.5, *widths])
        edges = np.concatenate([-outer[::-1], outer])[:, None]
        offsets = np.arange(side) - np.arange(side)[:, None, None]
        inside = (edges[:-1] < offsets) & (offsets < edges[1:])
        # [centre, cell, pixel], along one axis. A cell's weights have a norm of 1, so that a small
        # object still shows in a wide cell.
        weights = torch.from_numpy(inside / np.sqrt(np.diff(edges, axis=0))).float()
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """From [N, channels, side, side] and N centres to [N, count * channels]."""
        bands = (self.weights.index_select(0, rows)[:, None] @ images).flatten(1, 2)
        return self.weights.index_select(0, columns).bmm(bands.mT).flatten(1)


class PlayerViewEncoder(PatchEncoder):
    channels = 3  # the last is brightest at the player's position
    background: Tensor
    view_mean: Tensor
    view_scale: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.cells = Cells(_SIDE, _CELL_WIDTHS)
        width, inputs = self.features_dim, (self.channels - 1) * self.cells.count
        self.view = Linear(inputs, width, bias=False, centring=CENTRING)
        self.from_view = Linear(width, width, bias=False, centring=CENTRING)
        # Each frame's level beyond the screen.
        self.register_buffer("background", torch.zeros(self.channels - 1, 1, 1))
        self.register_buffer("view_mean", torch.zeros(inputs))
        self.register_buffer("view_scale", torch.ones(()))

    def initialise(self) -> None:
        super().initialise()
        orthogonal(self.view.weight, RELU_GAIN)
        orthogonal(self.from_view.weight, 2)

    def calibrate(self, observations: Tensor) -> None:
        super().calibrate(observations[:, :2])
        frames = observations[:, :-1]
        self.background[:, 0, 0] = frames[::10].transpose(0, 1).flatten(1).median(1).values
        # Random play stays near its start, so the centres are spread over the whole screen.
        index = torch.arange(len(frames))
        views = self.cells(frames - self.background, index % _SIDE, 37 * index % (_SIDE - 1))
        self.view_mean.copy_(views.mean(0))
        self.view_scale.copy_(1 / views.sub_(self.view_mean).std().clamp(min=1.0))

    def from_frames(self, observations: Tensor) -> Tensor:
        frames = observations[:, :-1].to(torch.float32, copy=True).sub_(self.background)
        views = self.cells(frames, *player_position(observations))
        hidden = self.view(views.sub_(self.view_mean).mul_(self.view_scale))
        hidden = F.layer_norm(hidden, [self.features_dim]).relu()
        return super().from_frames(observations[:, :2]).add(self.from_view(hidden - RELU_MEAN))


def player_position(observations: Tensor) -> tuple[Tensor, Tensor]:
    """The rows and the columns."""
    mark = observations[:, -1].float()  # which is quicker to search than uint8
    return mark.amax(2).argmax(1), mark.amax(1).argmax(1)
