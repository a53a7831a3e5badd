"""A tiny task for each kind of space: name the coin on show. Use space_envs:Guess-v0."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


def image(shape, dtype, bright, rows):
    """Noise, with or without a bright band at the top."""

    def show(coin, rng):
        pixels = rng.random(shape) * bright / 8
        np.moveaxis(pixels, rows, 0)[: shape[rows] // 4] += 0 if coin else bright / 2
        return pixels.astype(dtype)

    return Box(0, bright, shape, dtype), show


def numbers(centre, size):
    def show(coin, rng):
        return np.array([centre + size * coin, 1e6 * rng.normal(), 7])

    return Box(-np.inf, np.inf, (3,), np.float64), show


GREY, show_grey = image((9, 12), np.uint8, 255, 0)
SEEN = {
    "tiny numbers": numbers(0, 1e-9),
    "huge numbers": numbers(1e9, 1e7),
    "a scalar": (Box(0, 1, ()), lambda coin, rng: np.float32(coin)),
    "a table": (
        Box(-np.inf, np.inf, (4, 4), np.float64),
        lambda coin, rng: np.array([[1000 * rng.random(), coin, 0, 0] for _ in range(4)]),
    ),
    "Discrete": (Discrete(4, start=-2), lambda coin, rng: -2 + coin + 2 * rng.integers(2)),
    "MultiDiscrete": (MultiDiscrete([3, 2]), lambda coin, rng: np.array([rng.integers(3), coin])),
    "MultiBinary": (MultiBinary(2), lambda coin, rng: np.array([coin, rng.integers(2)], np.int8)),
    "grey": (GREY, show_grey),
    "channels first": image((3, 10, 10), np.float32, 1, 1),
    "large, channels last": image((150, 9, 3), np.uint8, 255, 0),
    # Neither part is enough by itself.
    "Dict": (
        Dict(camera=GREY, more=Tuple([Discrete(2), Box(0, 1, (2,))])),
        lambda coin, rng: {
            "camera": show_grey(flip := int(rng.integers(2)), rng),
            "more": (coin ^ flip, rng.random(2, np.float32)),
        },
    ),
    "Text": (Text(5), None),
    "stacked": (Box(0, 255, (4, 84, 84, 3), np.uint8), None),
    "misdeclared": (Box(0, 1, (3,)), lambda coin, rng: np.zeros(2)),
    "out of range": (Discrete(2), lambda coin, rng: 2),
    "missing key": (Dict(a=Discrete(2)), lambda coin, rng: {"b": 0}),
}
# A space, and the right action for each side of the coin.
DONE = {
    "Discrete": (Discrete(3, start=5), [7, 5]),
    "MultiDiscrete": (MultiDiscrete([[3], [2]], start=[[-1], [4]]), [[[1], [4]], [[-1], [5]]]),
    "MultiBinary": (MultiBinary(3), [[0, 1, 1], [1, 1, 0]]),
    "Box": (Box(np.float32([100, -0.01]), np.float32([300, 0])), [[150, 0], [260, -0.007]]),
    "unbounded Box": (Box(np.float32([-np.inf, 0]), np.float32([np.inf] * 2)), [[-1, 2], [1, 0]]),
    "whole Box": (Box(0, 5, (2,), int), None),
    "Dict": (Dict(a=Discrete(2)), None),
}


class Guess(gym.Env):
    """Ten steps. Each pays up to `pay`, less for each entry of the action that is wrong."""

    def __init__(self, seen="a scalar", done="Discrete", pay=1):
        (self.observation_space, self.show), self.pay = SEEN[seen], pay
        self.action_space, self.right = DONE[done]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.toss(), {}

    def toss(self):
        self.coin = int(self.np_random.integers(2))
        return self.show(self.coin, self.np_random)

    def step(self, action):
        space = self.action_space
        assert space.contains(action), action
        error = np.abs(action - np.array(self.right[self.coin]))
        if isinstance(space, Box):
            error = error / np.minimum(np.nan_to_num(space.high - space.low, posinf=2), 1e9)
        self.t += 1
        return self.toss(), self.pay * (1 - np.minimum(error, 1).mean()), self.t == 10, False, {}


class OldStep(Guess):
    def step(self, action):
        return self.toss(), 0.0, False, {}


class NoReturn(Guess):
    def step(self, action):
        pass


class OldReset(Guess):
    def reset(self):
        return self.toss()


class NoInfo(Guess):
    def reset(self, seed=None, options=None):
        return np.zeros(2)


class NotAnEnv:
    observation_space = action_space = Discrete(2)


for each in (Guess, OldStep, NoReturn, OldReset, NoInfo, NotAnEnv):
    gym.register(f"{each.__name__}-v0", each)
