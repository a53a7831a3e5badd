"""A rollout is a dict of named arrays, each [time, B, ...]. One spec says which there are.

The same spec lays out GA3C's shared memory, and so the inputs of the CUDA graphs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from a3c.arrays import Arrays
from a3c.learning.objectives import objective_for
from a3c.models.encoders.base import FrameEncoder
from a3c.models.network import Network


class ArraySpec(NamedTuple):
    shape: tuple[int, ...]  # for one step of one environment
    dtype: str


Specs = dict[str, ArraySpec]
_FLAG, _NUMBER = ArraySpec((), "bool"), ArraySpec((), "float32")


@dataclass(frozen=True)
class RolloutSpec:
    inputs: Specs  # of the policy. A rollout of T steps has T + 1, the last to bootstrap from
    state: Specs  # the recurrent state. A rollout has only that before its first step
    decisions: Specs  # the policy's outputs: T of each
    outcomes: Specs  # the environment's: T of each

    @classmethod
    def of(cls, model: Network) -> "RolloutSpec":
        observations, actions = model.spec.observations, model.spec.actions
        observation = ArraySpec(observations.shape, observations.dtype)
        space, mask = actions.space(), ArraySpec((actions.outputs,), "bool")
        action = ArraySpec(space.shape or (), str(space.dtype))
        staged = isinstance(model.encoder, FrameEncoder)
        features = {"frame_features": ArraySpec((model.encoder.features_dim,), "float32")}
        return cls(
            inputs={
                "observation": observation,  # after an episode's end, the next one's first
                "previous_action": action,  # 0 where an episode starts
                "episode_start": _FLAG,
                **({"action_mask": mask} if actions.masked else {}),
                **dict.fromkeys(objective_for(model.spec).exploration_inputs, _NUMBER),
            },
            state={k: ArraySpec(shape, "float32") for k, shape in model.core.state_shapes.items()},
            decisions={"action": action, "log_prob": _NUMBER, **(features if staged else {})},
            outcomes={
                "reward": _NUMBER,
                "terminated": _FLAG,  # on Atari, also when a life is lost
                "truncated": _FLAG,
                "final_observation": observation,  # written only where truncated
                **({"final_action_mask": mask} if actions.masked else {}),  # likewise
            },
        )

    def new_rollout(self, steps: int, envs: int) -> Arrays:
        version = {"version": ArraySpec((), "int64")}  # the updates that the acting weights had had
        return (
            zeros(self.inputs, steps + 1, envs)
            | zeros(self.decisions | self.outcomes, steps, envs)
            | zeros(self.state | version, 1, envs)
        )


def zeros(specs: Specs, *leading: int) -> Arrays:
    return {name: np.zeros((*leading, *shape), dtype) for name, (shape, dtype) in specs.items()}


def copy_rollout(source: Arrays, target: Arrays, first: int = 0) -> None:
    """Write one rollout's environments into another's, from the `first` on."""
    envs = slice(first, first + source["reward"].shape[1])
    for name, array in source.items():
        used = source["truncated"] if name == "final_observation" else ...  # large, and mostly not
        target[name][:, envs][used] = array[used]


def minibatches(rollout: Arrays, count: int, rng: np.random.Generator) -> Iterator[Arrays]:
    """Each has a random share of the environments, with all their steps, as recurrence needs."""
    if count == 1:
        yield rollout
        return
    for envs in np.array_split(rng.permutation(rollout["reward"].shape[1]), count):
        yield {name: array.take(envs, 1) for name, array in rollout.items()}
