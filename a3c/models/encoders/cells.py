"""Summing images over a grid of cells, which are narrow at a given centre and wide far from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


class Cells(nn.Module):
    weights: Tensor

    def __init__(self, widths: Sequence[int], side: int) -> None:
        """`widths` are in pixels, outwards from the cell at the centre, which is one pixel wide.
        The images are `side` pixels square."""
        super().__init__()
        self.count = (2 * len(widths) + 1) ** 2
        outer = np.cumsum([0.5, *widths])
        edges = np.concatenate([-outer[::-1], outer])[:, None]
        offsets = np.arange(side) - np.arange(side)[:, None, None]
        inside = (edges[:-1] < offsets) & (offsets < edges[1:])  # [centre, cell, pixel]
        # A cell's weights have a norm of 1, so that a small object still shows in a wide cell.
        weights = torch.from_numpy(inside / np.sqrt(np.diff(edges, axis=0))).float()
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """From images [N, C, side, side] and N centres to [N, C * count], ordered by the cell's
        column, then the channel, then the cell's row."""
        bands = self.weights.index_select(0, columns).bmm(images.flatten(1, 2).mT)
        bands = torch.unflatten(bands, 2, images.shape[1:3]).flatten(1, 2)
        return bands.bmm(self.weights.index_select(0, rows).mT).flatten(1)
