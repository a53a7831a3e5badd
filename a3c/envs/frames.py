"""From the emulator's screen to what the network sees, for each preset."""

from dataclasses import dataclass

import cv2
import numpy as np
from ale_py import ALEInterface
from gymnasium.spaces import Box

from a3c.arrays import Array
from a3c.envs.crops import Crop

SIZE = (80, 80)
# rl_a3c_pytorch's frames, by the year in which it began to make them so.
CLASSIC_STYLES = {"2017": "old", "2018": "old-pooling-3", "2023": "classic"}
_LUMINANCE = np.array([0.2989, 0.587, 0.114], np.float32)


@dataclass
class FrameStats:
    """Running averages of each frame's mean and standard deviation, as `classic` keeps them."""

    mean: float = 0.0
    std: float = 0.0
    count: int = 0

    def standardise(self, frame: Array) -> Array:
        decay = 0.9999
        self.count += 1
        self.mean = decay * self.mean + (1 - decay) * float(frame.mean())
        self.std = decay * self.std + (1 - decay) * float(frame.std())
        weight: float = 1 - decay**self.count
        mean, std = self.mean / weight, self.std / weight
        return np.asarray((frame - mean) / (std + 1e-8))


class FastFrames:
    """Two grey 80x80 frames of uint8: the previous step's, then this step's."""

    space = Box(0, 255, (2, *SIZE), np.uint8)
    # Games draw some objects on alternate frames only, so we take the maximum of the last two.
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


class ClassicFrames:
    """One standardised grey 80x80 frame. rl_a3c_pytorch took the maximum of 2 screens until
    November 2018, and of 3 since. It changed its grey and its resizing in April 2023."""

    space = Box(-np.inf, np.inf, (1, *SIZE), np.float32)

    def __init__(
        self, ale: ALEInterface, crop: Crop, stats: FrameStats, style: str, *, pooled: bool
    ) -> None:
        self._ale, self._crop, self._stats, self._old = ale, crop, stats, style != "classic"
        self.depth = (2 if style == "old" else 3) if pooled else 1
        self._screens = np.zeros((self.depth, *ale.getScreenDims(), 3), np.uint8)
        self._grabs = 0

    def grab(self) -> None:
        self._grabs += 1
        self._ale.getScreenRGB(self._screens[self._grabs % self.depth])

    def observe(self, first: bool) -> Array:
        colour = self._screens[:, self._crop.rows].max(axis=0)
        if self._old:
            grey = colour.mean(axis=2, dtype=np.float32)
            grey = cv2.resize(cv2.resize(grey, (SIZE[0], self._crop.dimension2)), SIZE)
        else:
            grey = cv2.resize(colour, SIZE, interpolation=cv2.INTER_AREA) @ _LUMINANCE
        return self._stats.standardise(grey)[None]
