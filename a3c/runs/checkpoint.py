"""A saved model as plain data: its spec and weights, its environment, and its score."""

import functools
import hashlib
from dataclasses import dataclass

import torch

from a3c.arrays import Array
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.errors import InputError
from a3c.models.layers import Tensors
from a3c.models.network import Network
from a3c.models.spec import ModelSpec


@dataclass(frozen=True)
class Evaluation:
    score: float  # the mean of `returns`
    episodes: int
    truncated: int
    # Format 1 has none of the following, and its score is the highest of many noisy means.
    interval: tuple[float, float] | None = None  # 95%
    returns: tuple[float, ...] = ()  # of episodes that played no part in choosing this model
    selection_returns: tuple[float, ...] = ()  # of those that did
    success_rate: float | None = None  # in the episodes of `returns`


@dataclass(frozen=True)
class Progress:
    """What --resume needs beside the weights."""

    updates: int
    episodes: int
    moments: dict[str, Tensors]  # the optimizer's, by kind and then by parameter
    objective_state: dict[str, float]
    target_weights: Tensors  # by parameter; empty if there is no target network


@dataclass(frozen=True)
class Checkpoint:
    spec: ModelSpec
    weights: Tensors  # a state_dict
    env: EnvConfig
    preset: str  # whose defaults --load takes
    step: int = 0
    earlier_steps: int = 0  # that the weights had on this task before the run, through --load
    seconds: float = 0.0
    return_moments: tuple[float, ...] = ()  # see RewardScaler
    observation_moments: Array | None = None  # outside Atari: see models/normalisation.py
    longest_episode: int | None = None  # in training, for StallLimits
    sampled: bool | None = None  # how it was scored, and so plays; None is unknown, and greedy
    evaluation: Evaluation | None = None
    progress: Progress | None = None
    provisional: bool = False  # a run's best model, though the run stopped before evaluating it
    legacy: bool = False  # read from a file of rl_a3c_pytorch

    @functools.cached_property
    def fingerprint(self) -> str:
        """The same for every copy of these weights."""
        parts = (value.reshape(-1).view(torch.uint8).numpy() for value in self.weights.values())
        return hashlib.sha256(b"".join(map(bytes, parts))).hexdigest()

    def network(self, device: str = "cpu") -> Network:
        with torch.random.fork_rng(devices=[]):
            model = Network(self.spec, device)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split()[6:])
            raise InputError(
                f"The saved weights do not fit {self.spec.encoder}. Has its code changed since "
                f"training? {cause:.400}"
            ) from None
        return model

    def env_factory(self, *, render: bool = False) -> EnvFactory:
        describe, masks = self.spec.observations.for_space, self.spec.actions.masked
        return EnvFactory(self.env, describe, masks=masks, render=render)


def weights_of(model: Network) -> Tensors:
    return {name: value.to("cpu", copy=True) for name, value in model.state_dict().items()}
