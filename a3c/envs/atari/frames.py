"""From the emulator's screens to observations."""

from typing import Any

import cv2
import numpy as np
from ale_py import ALEInterface
from gymnasium.spaces import Box

from a3c.arrays import Array
from a3c.envs.atari.crops import Crop

SIZE = (80, 80)


class FramePair:
    """Two grey 80x80 frames of uint8: the previous step's, then this step's."""

    space: Box[Any] = Box(0, 255, (2, *SIZE), np.uint8)
    # How many of a step's last screens are pooled. Games draw some objects on alternate ones only.
    depth = 2

    def __init__(self, ale: ALEInterface, crop: Crop | None) -> None:
        self._ale = ale
        self._rows = crop.rows if crop else slice(None)
        self._screens = [np.zeros(ale.getScreenDims(), np.uint8) for _ in range(self.depth)]
        self._brightest = np.zeros_like(self._screens[0][self._rows])
        self._pair = np.zeros(self.space.shape, np.uint8)

    def grab(self) -> None:
        self._screens.reverse()
        self._ale.getScreenGrayscale(self._screens[0])

    def observe(self, first: bool) -> Array:
        newer, older = self._screens
        np.maximum(newer[self._rows], older[self._rows], out=self._brightest)
        self._pair[0] = self._pair[1]
        cv2.resize(self._brightest, SIZE, self._pair[1], interpolation=cv2.INTER_AREA)
        if first:
            self._pair[0] = self._pair[1]
        return self._pair.copy()
