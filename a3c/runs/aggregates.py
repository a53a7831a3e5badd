"""Scores across Atari games, in percent of the way from random play to a human's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from a3c.arrays import Array
from a3c.envs.atari.scores import ATARI_5, published_scores, references

Scores = Mapping[str, Sequence[float]]  # by ROM, with one for each run
_RESAMPLES = 2000


def aggregates(scores: Scores) -> dict[str, float | None]:
    """The median and the interquartile mean, and Atari-5 if its games are there. Each has a 95%
    interval by the stratified bootstrap (Agarwal et al., 2021), if every game has two runs."""
    found: dict[str, float | None] = {}
    for name, statistic, games in [
        ("median", _median, scores),
        ("iqm", _iqm, scores),
        ("atari5", _atari_5, ATARI_5),
    ]:
        value = low = high = None
        if games and all(game in scores for game in games):
            samples = [
                np.array([100 * references()[g].normalise(x) for x in scores[g]]) for g in games
            ]
            value = float(statistic(*samples, axis=-1))
            if min(map(len, samples)) > 1:
                low, high = _interval(samples, statistic)
        found |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return found


def published_rows(games: Sequence[str], steps: float) -> Iterator[dict[str, Any]]:
    """Each published agent at its budget nearest to `steps`. Its median and interquartile mean are
    of those games, as far as it has them, and its Atari-5 is of that measure's own five."""
    table = published_scores()
    for agent in sorted({key.agent for key in table}):
        key = min((key for key in table if key.agent == agent), key=lambda k: abs(k.steps - steps))
        scores = {game: [score] for game, score in table[key].items() if game in references()}
        shared = {game: scores[game] for game in games if game in scores}
        yield {
            "name": agent,
            "games": len(shared),
            "steps": key.steps,
            "sticky_actions": key.sticky,
            **aggregates(shared),
            "atari5": aggregates(scores)["atari5"],
            "source": key.source,
        }


def _interval(samples: list[Array], statistic: Callable[..., Array]) -> tuple[float, float]:
    options = {"n_resamples": _RESAMPLES, "method": "percentile", "rng": np.random.default_rng(0)}
    low, high = stats.bootstrap(samples, statistic, vectorized=True, **options).confidence_interval
    return float(low), float(high)


def _median(*games: Array, axis: int) -> Array:
    return np.asarray(np.median([game.mean(axis) for game in games], 0))


def _iqm(*games: Array, axis: int) -> Array:
    """The mean of the middle half of all runs of all games."""
    return np.asarray(stats.trim_mean(np.concatenate(games, axis), 0.25, axis))


def _atari_5(*games: Array, axis: int) -> Array:
    logs = [np.log10(1 + np.maximum(0, game.mean(axis))) for game in games]
    return np.asarray(10 ** np.tensordot(list(ATARI_5.values()), logs, 1) - 1)
