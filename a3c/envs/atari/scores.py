"""Random and human scores on 57 Atari games, as published by DeepMind in dqn_zoo."""

import csv
from typing import Any, NamedTuple

from a3c.envs.ids import atari_id
from a3c.settings.shipped import shipped


class Reference(NamedTuple):
    random: float
    human: float

    def normalise(self, score: float) -> float:
        """0 for random play, 1 for the human's."""
        return (score - self.random) / (self.human - self.random)


def reference_scores(env_id: str, kwargs: dict[str, Any] | None = None) -> Reference | None:
    if {"mode", "difficulty"} & set(kwargs or ()):
        return None  # they make it another game
    atari = atari_id(env_id)
    for row in csv.DictReader(shipped("atari_scores.csv").read_text("utf-8").splitlines()):
        if atari and row["game"] == atari.rom:
            return Reference(float(row["random"]), float(row["human"]))
    return None
