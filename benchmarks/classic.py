"""`--preset classic` beside a plain step-by-step implementation of it, on one core.

    python benchmarks/classic.py --rollouts 100

The plain one is the tests' reference: stock layers, one graph built a step at a time, and torch's
Adam. It is given each of our rollouts, and charged the same time for the environment, so the two
take turns, do the same work and must arrive at the same gradient.
"""

import json
import runpy
import time
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import torch

from a3c.api.plan import resolve_settings
from a3c.arrays import Arrays
from a3c.envs.batch import EnvBatch
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.learning.collector import Collector
from a3c.learning.learner import Learner
from a3c.learning.optimizer import Optimizer, new_moments
from a3c.learning.policy import ModelPolicy
from a3c.models.network import Network
from a3c.runs import legacy
from a3c.settings import Settings

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "reference.py"))


class Plain:
    def __init__(self, settings: Settings, actions: int) -> None:
        self.settings = settings
        self.shared, self.local = (REFERENCE["ClassicNet"](actions) for _ in range(2))
        self._adam = torch.optim.Adam(self.shared.parameters(), settings.lr, eps=1e-3)

    def update(self, rollout: Arrays) -> None:
        self.local.load_state_dict(self.shared.state_dict())
        self.local.zero_grad()
        names = ("gamma", "tau", "entropy_coef", "value_coef")
        constants = {name: getattr(self.settings, name) for name in names}
        REFERENCE["classic_loss"](self.local, rollout, **constants).backward()
        for shared, local in zip(self.shared.parameters(), self.local.parameters(), strict=True):
            shared.grad = local.grad
        self._adam.step()


def in_our_layout(model: Network, named: dict[str, Any]) -> torch.Tensor:
    flat, (_, converted) = torch.empty_like(model.weights), legacy.convert(named)
    for name, view in model.unflatten(flat).items():
        view.copy_(converted[name])
    return flat


@click.command(help=__doc__)
@click.option("--rollouts", type=click.IntRange(min=1), default=100, show_default=True)
def main(rollouts: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    cv2.setNumThreads(1)
    settings = resolve_settings({"preset": "classic"})
    plain, rng = Plain(settings, actions=6), np.random.default_rng(1)
    model = Network(legacy.convert(plain.shared.state_dict())[0])
    envs = EnvBatch([EnvFactory(EnvConfig.of(settings))()], rng)
    policy, learner = ModelPolicy(model, rng), Learner(model, settings)
    collector = Collector(envs, [policy], policy.spec, settings.num_steps)
    shared = torch.empty_like(model.weights)
    optimizer = Optimizer(settings, model, shared, new_moments(settings, len(shared)))

    ours = theirs = error = 0.0
    for update in range(rollouts):
        shared.copy_(in_our_layout(model, plain.shared.state_dict()))
        began = time.perf_counter()
        model.weights.copy_(shared)
        rollout = collector.collect()
        learner.compute_gradient(rollout | {"reward": rollout["reward"].clip(-1, 1)}, 0)
        optimizer.step(settings.lr, update)
        between = time.perf_counter()
        plain.update(rollout)
        theirs += time.perf_counter() - between + collector.env_seconds
        ours += between - began
        expected = in_our_layout(model, {n: p.grad for n, p in plain.local.named_parameters()})
        error = max(error, float((model.gradient - expected).norm() / expected.norm()))

    steps = rollouts * settings.num_steps
    result = {"ours": round(steps / ours), "plain": round(steps / theirs)}
    click.echo(json.dumps({**result, "ratio": round(theirs / ours, 2), "gradient_error": error}))


if __name__ == "__main__":
    main()
