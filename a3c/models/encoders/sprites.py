"""A view of the small objects around the player, in colours that are learned.

Brightness alone hides what matters: in MsPacman an edible ghost has grey level 109, the red one
has 110, and the others are about as bright as the walls. So each level gets an embedding.
"""

import torch
from torch import Tensor, nn

from a3c.models.encoders.cells import Cells
from a3c.models.layers import CENTRING, RELU_GAIN, Linear, orthogonal

_LEVELS, _CHANNELS, _SIDE = 256, 4, 40
_CELL_WIDTHS = (1, 1, 1, 1, 2, 3, 5, 10)
_LARGEST_SHARE = 0.03  # of the screen. A level that covers more is background, and is left out
_GAIN = 16.0  # so that a few sprites weigh about as much as the grey view does


class SpriteView(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.palette = nn.Parameter(torch.empty(_CHANNELS, _LEVELS))
        self.cells = Cells(_CELL_WIDTHS, _SIDE)
        self.dense = Linear(_CHANNELS * self.cells.count, outputs, bias=False, centring=CENTRING)

    def initialise(self) -> None:
        self.palette.normal_(std=0.25)
        self.palette[0] = 0.4  # the same for all levels, so that what one teaches carries over
        orthogonal(self.dense.weight, RELU_GAIN)

    def forward(self, screens: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """From grey levels [N, 80, 80] and N centres. Only every second row and column is used."""
        # The 255 that marks the player may or may not be among these, and is a sprite if it is.
        levels = screens[:, 1::2, ::2].flatten(1).long()
        areas = self.palette.new_zeros(levels.shape[0], _LEVELS)
        areas = areas.scatter_add(1, levels, self.palette.new_ones(()).expand_as(levels))
        is_sprite = (areas < _LARGEST_SHARE * _SIDE**2).float()
        palettes = is_sprite[:, None] * (_GAIN * self.palette)  # [N, channel, level]
        images = palettes.gather(2, levels[:, None].expand(-1, _CHANNELS, -1))
        view = self.cells(images.unflatten(2, (_SIDE, _SIDE)), rows // 2, columns // 2)
        features: Tensor = self.dense(view)
        return features
