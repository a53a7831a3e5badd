"""Published scores on 57 Atari games. data/README.md gives their sources."""

import csv
import functools
from collections.abc import Iterable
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
    return references().get(atari.rom) if atari else None


# The weights of Atari-5 (Aitchison et al., 2022), which estimates the median over all 57 games.
ATARI_5 = {
    "battle_zone": 0.3820,
    "double_dunk": 0.0679,
    "name_this_game": 0.3108,
    "phoenix": 0.1241,
    "qbert": 0.0805,
}


class Published(NamedTuple):
    agent: str
    steps: int
    sticky: bool
    source: str


@functools.cache
def published_scores() -> dict[Published, dict[str, float]]:
    """Other agents' scores, by ROM."""
    found: dict[Published, dict[str, float]] = {}
    for row in _table("published_atari.csv"):
        sticky = row["sticky_actions"] == "yes"
        key = Published(row["agent"], int(row["steps"]), sticky, row["published_in"])
        found.setdefault(key, {})[row["game"]] = float(row["score"])
    return found


@functools.cache
def references() -> dict[str, Reference]:
    """By ROM."""
    rows = _table("atari_scores.csv")
    return {row["game"]: Reference(float(row["random"]), float(row["human"])) for row in rows}


def _table(name: str) -> Iterable[dict[str, str]]:
    return csv.DictReader(shipped(name).read_text("utf-8").splitlines())
