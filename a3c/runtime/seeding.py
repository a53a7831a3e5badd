"""The random numbers of a run, all from its one seed."""

import enum
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


class SeedStream(enum.IntEnum):
    """Who draws random numbers. No two streams overlap, whatever the seeds."""

    START = 0
    WORKER = 1
    EVALUATOR = 2
    EVAL_COMMAND = 3
    PREDICTOR = 4
    GLOBAL_GENERATORS = 5
    MINIBATCHES = 6

    def rng(self, seed: int, *identity: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, *identity)))


def seed_global_generators(rng: np.random.Generator) -> None:
    """Those of numpy, `random` and torch, which many environments draw from."""
    first, second, third = rng.integers(2**32, size=3).tolist()
    np.random.seed(first)
    random.seed(second)
    torch.default_generator.manual_seed(third)


@contextmanager
def global_generators(seed: int) -> Iterator[None]:
    """Seed them in the caller's own process, and then put them back as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[]):
            seed_global_generators(SeedStream.GLOBAL_GENERATORS.rng(seed))
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
