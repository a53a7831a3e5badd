"""Encoders, wrappers and masked environments, as users write them."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Dict, Discrete, MultiDiscrete, Text
from torch import nn
from toy_envs import Match, Toy


class Mlp(nn.Module):
    def __init__(self, observation_space, width=16):
        super().__init__()
        self.features_dim = width
        inputs = gym.spaces.flatdim(observation_space)
        self.layers = nn.Sequential(nn.Flatten(), nn.Linear(inputs, width), nn.Tanh())

    def forward(self, observations):
        return self.layers(observations)


class Standardised(Mlp):
    standardise_observations = True


class Cnn(nn.Module):
    """It has a lazy layer, a view of a convolution's output, and a random constant."""

    features_dim = 8

    def __init__(self, observation_space):
        super().__init__()
        self.convolution = nn.Conv2d(observation_space.shape[0], 4, 4, stride=4)
        self.linear = nn.LazyLinear(8)
        self.register_buffer("offset", torch.randn(8))

    def forward(self, images):
        return self.linear(self.convolution(images).relu().view(len(images), -1)) + self.offset


class Spy(nn.Module):
    """Has no parameters, and keeps what it is given."""

    features_dim = 1

    def __init__(self, observation_space):
        super().__init__()
        Spy.space = observation_space

    def forward(self, observations):
        Spy.batch = observations
        while not isinstance(observations, torch.Tensor):
            observations = next(iter(observations.values()))
        return observations.flatten(1)[:, :1]


class Flawed(Mlp):
    def __init__(self, observation_space, flaw):
        super().__init__(observation_space)
        self.flaw, self.unregistered = flaw, [nn.Linear(16, 16)]
        self.register_buffer("calls", torch.zeros(()))
        self.extra = {"batch norm": nn.BatchNorm1d(16), "dropout": nn.Dropout(0.1)}.get(flaw)
        if flaw == "frozen batch norm":
            self.extra = nn.BatchNorm1d(16).eval()
        if flaw == "size":
            self.features_dim = 17
        if flaw == "no size":
            del self.features_dim

    def forward(self, observations):
        x = super().forward(observations)
        self.calls += self.flaw == "counter"
        return {
            "noise": lambda: nn.functional.dropout(x),
            "batch mean": lambda: x - x.mean(0),
            "list": lambda: self.unregistered[0](x),
            "raises": lambda: x @ x,
        }.get(self.flaw, lambda: self.extra(x) if self.extra else x)()


class Scale(gym.RewardWrapper):
    def __init__(self, env, by=2):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return reward * self.by


def add_one(env):
    return gym.wrappers.TransformReward(env, lambda reward: reward + 1)


class Forbidding(Toy):
    """Only the mask says which of each choice's 4 values are allowed. The highest of those pays."""

    def __init__(self, by="info", choices=0, mask=None):
        self.by, self.fixed = by, mask
        self.action_space = MultiDiscrete([4] * choices) if choices else Discrete(4)
        if by == "method":
            self.action_masks = lambda: self.mask.ravel().tolist()

    def observe(self):
        self.mask = np.ones((np.size(self.action_space.sample()), 4), np.int8)
        for row in self.mask:
            row[self.np_random.choice(4, 2, replace=False)] = 0
        return np.zeros(2, np.float32)

    def info(self):
        mask = tuple(self.mask) if self.action_space.shape else self.mask[0]
        return {"action_mask": self.fixed or mask} if self.by == "info" else {}

    def reset(self, **options):
        return super().reset(**options)[0], self.info()

    def step(self, action):
        if not self.mask[np.arange(len(self.mask)), action].all():
            raise SystemExit(f"the action {action} is forbidden")  # which nothing tolerates
        reward = np.mean(action == 3 - self.mask[:, ::-1].argmax(1))
        self.t += 1
        return self.observe(), reward, self.t == 10, False, self.info()


class Lenient(gym.ActionWrapper):
    def action(self, action):
        return self.unwrapped.mask[0].argmax()


class WithMission(Match):
    observation_space = Dict(state=Match.observation_space, mission=Text(20))

    def observe(self):
        return {"state": super().observe(), "mission": "match"}


for each in (Forbidding, WithMission):
    gym.register(f"{each.__name__}-v0", each)
