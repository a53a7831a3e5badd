"""Objectives. Each decides the network's heads, the exploration, the loss and its metrics."""

import functools
from collections.abc import Callable

from a3c.envs.actions import ActionSpec
from a3c.learning.objectives.actor_critic import ActorCritic
from a3c.learning.objectives.base import Objective
from a3c.learning.objectives.curiosity import CuriousActorCritic
from a3c.learning.objectives.q_learning import QLearning
from a3c.models.spec import ModelSpec

# By the values of --algorithm.
OBJECTIVES: dict[str, Callable[[ActionSpec], Objective]] = {
    "a3c": ActorCritic,
    "n-step-q": functools.partial(QLearning, n_step=True),
    "one-step-q": QLearning,
    "sarsa": functools.partial(QLearning, sarsa=True),
}


def objective_for(spec: ModelSpec) -> Objective:
    return (CuriousActorCritic if spec.curiosity else OBJECTIVES[spec.algorithm])(spec.actions)
