"""Tiny environments with known answers. Use them as toy_envs:Cue-v0 and so on."""

import json
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Toy(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.coin = int(self.np_random.integers(2))
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        reward, over, info = self.outcome(action)
        return self.observe(), reward, over, False, info

    def observe(self):
        return np.array([self.coin, self.t], np.float32)


class Match(Toy):
    """Pays for the action that matches the coin on show. The best score is 10 times `pay`."""

    def __init__(self, pay=1.0, offset=0.0):
        self.pay, self.offset = pay, offset

    def outcome(self, action):
        reward = self.pay * (action == self.coin) + self.offset
        self.coin = int(self.np_random.integers(2))
        return reward, self.t == 10, {}


class Cue(Toy):
    """Shows a coin at the first step only, and pays for naming it `delay` steps later."""

    def __init__(self, delay=4):
        self.end = delay + 1

    def observe(self):
        return np.array([2 * self.coin - 1 if self.t == 0 else 0, self.t], np.float32)

    def outcome(self, action):
        return float(self.t == self.end and action == self.coin), self.t == self.end, {}


class Endless(Toy):
    """Pays 1 a step for ever, or until it ends by itself."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, ends_at=None, render_mode=None):
        self.ends_at, self.render_mode = ends_at, render_mode

    def render(self):
        return np.full((96, 96, 3), self.t % 256, np.uint8)

    def observe(self):
        return self.np_random.random(2, np.float32)

    def outcome(self, action):
        return 1.0, self.t == self.ends_at, {}


class Lives(Toy):
    """Three lives, each of five steps and 10 points. Its info has the key that Atari's has."""

    def outcome(self, action):
        return 2.0, self.t == 15, {"life_lost": self.t in (5, 10)}


class Priced(Toy):
    """One step, which pays the price of the action."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, prices):
        self.prices = prices

    def outcome(self, action):
        return self.prices[action], True, {}


class Reporting(Match):
    """Succeeds when the coin is 1, and says so only then. Its last info has a number and a text."""

    def outcome(self, action):
        info = {"coin": np.float32([self.coin]), "note": '=1+1, "a"\nb', "return": 7}
        return 1.0, self.t == 2, info | ({"is_success": np.True_} if self.coin else {})


class Counting(Toy):
    """Shows its game's random name and a count, and writes down the action that each one got."""

    action_space = gym.spaces.Discrete(50)

    def observe(self):
        if self.t == 0:
            self.name = float(np.float32(self.np_random.normal(0, 3)))
        return np.array([self.name, self.t], np.float32)

    def outcome(self, action):
        with open(f"steps-{os.getpid()}.txt", "a") as file:
            file.write(json.dumps([self.name, self.t - 1, int(action)]) + "\n")
        return 1.0, self.t == 12, {}


class Motors(Toy):
    """Its action is so many numbers."""

    def __init__(self, count=3):
        super().__init__()
        self.action_space = gym.spaces.Box(-1, 1, (count,))

    def outcome(self, action):
        return float(action.sum()), self.t == 10, {}


class Steered(Match):
    """Match, doing whatever the file orders.json in the working directory says."""

    def __init__(self):
        super().__init__()
        if self.orders().get("raise_at_start"):
            raise ValueError("no such level")

    def orders(self):
        try:
            orders = json.loads(Path("orders.json").read_text())
        except (OSError, ValueError):
            return {}
        return {} if orders.get("spare") == os.getpid() else orders

    def reset(self, *, seed=None, options=None):
        self.now = self.orders()
        if seed is not None:
            import cv2
            import torch

            threads = [torch.get_num_threads(), cv2.getNumThreads(), os.getenv("OMP_NUM_THREADS")]
            Path(f"seen-{os.getpid()}.json").write_text(json.dumps([seed, threads]))
        return super().reset(seed=seed)

    def observe(self):
        return np.full(2, self.now["see"], np.float32) if "see" in self.now else super().observe()

    def outcome(self, action):
        if self.now.get("hang") in (os.getpid(), "all"):
            Path("hanging").touch()
            stuck_in_the_simulator()
        if self.now.get("raise"):
            raise ValueError("the simulator broke")
        reward, over, info = super().outcome(action)
        return self.now.get("pay", reward), over, info


def stuck_in_the_simulator():
    time.sleep(600)


class Glitchy(Match):
    """Now and then, one observation or reward is the given value."""

    def __init__(self, spoil, value):
        super().__init__()
        self.spoil, self.value = spoil, float(value)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.np_random.random() < 0.002:
            if self.spoil == "reward":
                reward = self.value
            else:
                observation[0] = self.value
        return observation, reward, *rest


class Unseeded(Match):
    def observe(self):
        return np.random.default_rng().random(2, np.float32)


class Half(Toy):
    """Name what the sign stands for. Of the eight signs, each rank of a cluster sees only four."""

    observation_space, action_space = gym.spaces.Discrete(8), gym.spaces.Discrete(8)

    def reset(self, *, seed=None, options=None):
        if seed is not None and "TORCHELASTIC_RUN_ID" in os.environ:
            Path(f"seed-{seed}").touch()
        return super().reset(seed=seed)

    def observe(self):
        self.sign = 4 * int(os.environ.get("RANK", 0)) + int(self.np_random.integers(4))
        return self.sign

    def outcome(self, action):
        return float(action == 7 - self.sign), self.t == 10, {}


class Chain(gym.Env):
    """Four states in a row. Action 1 moves on, and pays 1 at the far end; 0 stops for 0.2."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(4))
        return self.place, {}

    def step(self, action):
        if action == 0 or self.place == 3:
            return self.place, 1.0 if action else 0.2, True, False, {}
        self.place += 1
        return self.place, 0.0, False, False, {}


class Lock(gym.Env):
    """Pays only for the right one of three actions at each of its steps. A wrong one ends it."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self, length=12):
        self.code = np.random.default_rng(0).integers(3, size=length)
        self.observation_space = gym.spaces.Discrete(length + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        right = bool(action == self.code[self.place])
        self.place += right
        is_open = self.place == len(self.code)
        return self.place, float(is_open), is_open or not right, False, {}


for toy in (
    Chain,
    Lock,
    Half,
    Match,
    Cue,
    Endless,
    Lives,
    Priced,
    Reporting,
    Counting,
    Motors,
    Steered,
    Glitchy,
    Unseeded,
):
    gym.register(f"{toy.__name__}-v0", toy)
