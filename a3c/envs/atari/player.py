"""Following the player on the screen, by its grey level."""

import math
from typing import NamedTuple

import numpy as np

from a3c.arrays import Array


class Player(NamedTuple):
    grey: int  # the grey level that the player is drawn in
    scenery: tuple[int, ...]  # the background's pixels of that level, as row * width + column


class Tracker:
    """The player's row and column within the crop, as fractions of its size."""

    def __init__(self, player: Player | None, shape: tuple[int, int], rows: slice) -> None:
        self._player, self._position = player, (0.5, 0.5)
        pixels = np.arange(math.prod(shape)).reshape(shape)[rows]
        self._foreground = np.isin(pixels, player.scenery if player else (), invert=True)

    def reset(self) -> None:
        self._position = (0.5, 0.5)

    def locate(self, cropped: Array) -> tuple[float, float]:
        """Where the player is not drawn, this is its last position, or else the centre."""
        if self._player:
            pixels = np.flatnonzero((cropped == self._player.grey) & self._foreground)
            if len(pixels):
                # Medians, since a ball or a bullet may have the player's grey level.
                (height, width), middle = cropped.shape, len(pixels) // 2
                row, column = int(pixels[middle]) // width, int(np.sort(pixels % width)[middle])
                self._position = ((row + 0.5) / height, (column + 0.5) / width)
        return self._position
