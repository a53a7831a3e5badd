"""From the emulator's screens to observations."""

from typing import Any

import cv2
import numpy as np
from ale_py import ALEInterface
from gymnasium.spaces import Box

from a3c.arrays import Array
from a3c.envs.atari.crops import Crop
from a3c.envs.atari.player import Player, Tracker

SIZE = (80, 80)


class FramePair:
    """Two grey 80x80 frames of uint8: the previous step's, then this step's."""

    space: Box[Any] = Box(0, 255, (2, *SIZE), np.uint8)
    # How many of a step's last screens are pooled. Games draw some objects on alternate ones only.
    depth = 2

    def __init__(self, ale: ALEInterface, crop: Crop | None) -> None:
        self._ale = ale
        self.rows = crop.rows if crop else slice(None)
        self._screens = [np.zeros(ale.getScreenDims(), np.uint8) for _ in range(self.depth)]
        self.pooled = np.zeros_like(self._screens[0])  # whole, as of the last observation
        self._frames = np.zeros(self.space.shape, np.uint8)

    def grab(self) -> None:
        self._screens.reverse()
        self._ale.getScreenGrayscale(self._screens[0])

    def reset(self) -> None:
        """An episode starts."""
        for _ in range(self.depth):
            self.grab()

    def observe(self, first: bool) -> Array:
        newer, older = self._screens
        np.maximum(newer, older, out=self.pooled)
        self._frames[0] = self._frames[1]
        cv2.resize(self.pooled[self.rows], SIZE, self._frames[1], interpolation=cv2.INTER_AREA)
        if first:
            self._frames[0] = self._frames[1]
        return self._frames.copy()


class PlayerFrames(FramePair):
    """The pair of frames, and a third whose pixels are not averaged, so that each colour keeps its
    exact grey level. It has 255, which no colour has, at the player's position."""

    space = Box(0, 255, (3, *SIZE), np.uint8)

    def __init__(self, ale: ALEInterface, crop: Crop | None, player: Player | None) -> None:
        super().__init__(ale, crop)
        self._tracker = Tracker(player, ale.getScreenDims(), self.rows)

    def reset(self) -> None:
        super().reset()
        self._tracker.reset()

    def observe(self, first: bool) -> Array:
        frames = super().observe(first)
        screen = self.pooled[self.rows]
        cv2.resize(screen, SIZE, frames[2], interpolation=cv2.INTER_NEAREST)
        row, column = self._tracker.locate(screen)
        frames[2, int(row * SIZE[0]), int(column * SIZE[1])] = 255
        return frames
