"""Objectives. Each decides the network's heads, the exploration, the loss and its metrics."""

from collections.abc import Callable

from a3c.envs.actions import ActionSpec
from a3c.learning.objectives.actor_critic import ActorCritic
from a3c.learning.objectives.base import Objective
from a3c.models.spec import ModelSpec

OBJECTIVES: dict[str, Callable[[ActionSpec], Objective]] = {"actor-critic": ActorCritic}


def objective_for(spec: ModelSpec) -> Objective:
    return OBJECTIVES[spec.objective](spec.actions)
