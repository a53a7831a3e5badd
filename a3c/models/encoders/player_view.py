"""The default encoder for Atari: that of the whole screen, and views centred on the player.

In such a view, "a ghost is just to my left" is the same input wherever on the screen it happens.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from a3c.models.encoders.cells import Cells
from a3c.models.encoders.patches import RELU_MEAN, PatchEncoder
from a3c.models.encoders.sprites import SpriteView
from a3c.models.layers import CENTRING, RELU_GAIN, Linear, orthogonal
from a3c.models.spec import ModelSpec

_CELL_WIDTHS = (1, 1, 2, 2, 2, 2, 2, 3, 4, 6, 10, 20)
_SIDE = 80
_COLUMN_STRIDE = 37  # about half of the screen, so that successive centres are far apart


class PlayerViewEncoder(PatchEncoder):
    channels = 3  # the last has the screen's exact grey levels, and 255 at the player's position
    background: Tensor
    view_mean: Tensor
    view_scale: Tensor

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.cells = Cells(_CELL_WIDTHS, _SIDE)
        width, inputs = self.features_dim, 2 * self.cells.count
        self.view = Linear(inputs, width, bias=False, centring=CENTRING)
        self.sprites = SpriteView(width)
        self.from_view = Linear(width, width, bias=False, centring=CENTRING)
        self.register_buffer("background", torch.zeros(2, 1, 1))  # the level beyond the screen
        self.register_buffer("view_mean", torch.zeros(inputs))
        self.register_buffer("view_scale", torch.ones(()))

    def initialise(self) -> None:
        super().initialise()
        orthogonal(self.view.weight, RELU_GAIN)
        self.sprites.initialise()
        orthogonal(self.from_view.weight, 2)

    def calibrate(self, observations: Tensor) -> None:
        super().calibrate(frames := observations[:, :2])
        self.background[:, 0, 0] = frames[::10].transpose(0, 1).flatten(1).median(1).values
        # Random play stays near its start, so the centres are spread over the whole screen.
        # The rows repeat every 80 frames and the columns every 79, so no pair comes twice.
        index = torch.arange(len(frames))
        rows, columns = index % _SIDE, _COLUMN_STRIDE * index % (_SIDE - 1)
        views = self.view_from(frames, rows, columns)
        self.view_mean.copy_(views.mean(0))
        self.view_scale.copy_(1 / views.sub_(self.view_mean).std().clamp(min=1.0))

    def from_frames(self, observations: Tensor) -> Tensor:
        frames = observations[:, :2]
        screens = observations[:, 2].float()  # which is quicker to search than uint8
        player = screens.amax(2).argmax(1), screens.amax(1).argmax(1)
        views = self.view_from(frames, *player).sub_(self.view_mean).mul_(self.view_scale)
        hidden = self.view(views) + self.sprites(screens, *player)
        hidden = F.layer_norm(hidden, [self.features_dim]).relu()
        return super().from_frames(frames).add(self.from_view(hidden - RELU_MEAN))

    def view_from(self, frames: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Frames [N, 2, 80, 80], summed over the cells around N centres: [N, 25 * 2 * 25]."""
        pixels = frames.to(torch.float32, copy=True).sub_(self.background)
        views: Tensor = self.cells(pixels, rows, columns)
        return views
