"""The random numbers of a run, all from its one seed."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    """Who draws random numbers. No two streams overlap, whatever the seeds."""

    START = 0
    WORKER = 1
    EVALUATOR = 2
    FRESH_GAMES = 3
    PREDICTOR = 4

    def rng(self, seed: int, *identity: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self, *identity)))
