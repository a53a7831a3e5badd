"""Atari as rl_a3c_pytorch played it, for its old files and for the `classic` preset."""

from dataclasses import dataclass

import cv2
import numpy as np
from ale_py import Action, ALEInterface
from gymnasium.spaces import Box, Discrete

from a3c.arrays import Array
from a3c.envs.atari.crops import Crop
from a3c.envs.atari.env import AtariConfig, AtariEnv
from a3c.envs.atari.frames import SIZE, FramePair

# It took the maximum of 2 screens until November 2018, and of 3 since. It changed its grey and its
# resizing in April 2023.
YEARS = ("2017", "2018", "2023")
UNLISTED_CROP = Crop(34, 34)
_LUMINANCE = np.array([0.2989, 0.587, 0.114], np.float32)


@dataclass
class FrameStats:
    """Running averages of each frame's mean and standard deviation."""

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


class ClassicFrames(FramePair):
    """One standardised grey 80x80 frame."""

    space = Box(-np.inf, np.inf, (1, *SIZE), np.float32)

    def __init__(
        self, ale: ALEInterface, crop: Crop, stats: FrameStats, year: str, *, pooled: bool
    ) -> None:
        self._ale, self._crop, self._stats, self._year = ale, crop, stats, year
        self.depth = (2 if year == "2017" else 3) if pooled else 1
        self._colour_screens = np.zeros((self.depth, *ale.getScreenDims(), 3), np.uint8)
        self._grabs = 0

    def grab(self) -> None:
        self._grabs += 1
        self._ale.getScreenRGB(self._colour_screens[self._grabs % self.depth])

    def observe(self, first: bool) -> Array:
        colour = self._colour_screens[:, self._crop.rows].max(axis=0)
        if self._year == "2023":
            grey = cv2.resize(colour, SIZE, interpolation=cv2.INTER_AREA) @ _LUMINANCE
        else:
            grey = colour.mean(axis=2, dtype=np.float32)
            grey = cv2.resize(cv2.resize(grey, (SIZE[0], self._crop.dimension2)), SIZE)
        return self._stats.standardise(grey)[None]


class ClassicAtariEnv(AtariEnv):
    def __init__(
        self, config: AtariConfig, crop: Crop, render: bool, stats: FrameStats, year: str, six: bool
    ) -> None:
        super().__init__(config, crop, render)
        self.frames = ClassicFrames(self.ale, crop, stats, year, pooled=not config.own_skip)
        self._starts_with_noops = not config.own_skip
        self._serve_actions = self._serve_actions and self.actions[1:3]
        if six:  # Breakout had six actions until May 2017
            self.actions += [Action.RIGHTFIRE, Action.LEFTFIRE]
        self.observation_space, self.action_space = self.frames.space, Discrete(len(self.actions))

    def _press_frames(self) -> int:
        return self._skip()
