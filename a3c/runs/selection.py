"""Choosing between models, and scoring them, from noisy returns. It plays nothing itself.

The returns that select a model are biased upwards by that selection. So they are never its
score: that comes from further episodes, which decide nothing.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

FEWEST_EPISODES, MOST_EPISODES = 5, 320
_FEWEST_TO_CONFIRM = 15
_FALSE_STOPS = 0.05  # the chance that a run confirms a target which it has not reached
_CLEAR_LEAD = 2.5  # in standard errors
# Student's t at 97.5% for 1 to 4 degrees of freedom; a series serves beyond.
_T_95 = (12.706, 4.303, 3.182, 2.776)

Play = Callable[[int], list[float]]  # the returns of so many fresh episodes
HasTime = Callable[[], bool]  # whether episodes beyond the fewest can be afforded


@dataclass(eq=False)
class Candidate:
    play: Play
    returns: list[float] = field(default_factory=list)  # those that count in comparisons

    def play_more(self) -> None:
        self.returns += self.play(_next_round(len(self.returns)))


class Estimate(NamedTuple):
    mean: float
    low: float  # of the 95% interval
    high: float


def best_of(
    candidates: Sequence[Candidate], has_time: HasTime, lowest_return: float = math.inf
) -> Candidate:
    """The first candidate is the incumbent. Those that could still be the best play on, until
    there is one left or no time.

    A tie goes to the last. But a few perfect episodes do not show that a model is perfect, so the
    incumbent keeps a tie that there is no time to settle, if it is above the run's `lowest_return`.
    """
    for candidate in candidates:
        if not candidate.returns:
            candidate.play_more()
    incumbent_has_played = False
    while True:
        # Less a standard error, so that a few lucky episodes do not beat many sound ones.
        deviation = math.sqrt(_pooled_variance([each.returns for each in candidates]))
        bounds = [mean(c.returns) - deviation / math.sqrt(len(c.returns)) for c in candidates]
        leader = candidates[max(reversed(range(len(bounds))), key=bounds.__getitem__)]
        close = [each for each in candidates if not clearly_better(leader.returns, each.returns)]
        unfinished = [each for each in close if len(each.returns) < MOST_EPISODES]
        if len(close) == 1 or not unfinished:
            return leader
        if has_time():
            min(unfinished, key=lambda each: len(each.returns)).play_more()
        elif leader is candidates[0] and leader in unfinished and not incumbent_has_played:
            # A narrow lead may be luck, which must not last however costly the episodes are.
            leader.returns += leader.play(FEWEST_EPISODES)
            incumbent_has_played = True
        elif bounds[0] == max(bounds) and mean(leader.returns) > lowest_return:
            return candidates[0]
        else:
            return leader


def clearly_better(returns: Sequence[float], others: Sequence[float]) -> bool:
    """A t-test with pooled variance: five wins in a row have none of their own."""
    freedom = len(returns) + len(others) - 2
    variance = _pooled_variance([returns, others]) * (1 / len(returns) + 1 / len(others))
    gap = mean(returns) - mean(others)
    return gap > 0 and _z(gap, variance, freedom) > _CLEAR_LEAD


def fresh_returns(play: Play, has_time: HasTime, earlier: Sequence[float] = ()) -> list[float]:
    """For a score. How many there are never depends on what they are."""
    returns = [*earlier, *play(FEWEST_EPISODES)]
    while len(returns) < MOST_EPISODES and has_time():
        returns += play(_next_round(len(returns)))
    return returns


def estimate(
    returns: Sequence[float], own: Sequence[float], all_returns: Iterable[float]
) -> Estimate:
    """The mean of `returns`, with an interval that holds for few and skewed ones.

    A small sample often misses the rare outcomes, and Student's interval is then too narrow. So
    each end is Student's for the sample and one more episode, with the lowest or the highest
    return that the model has ever had. `own` are its other returns. If it has only had one value,
    the nearest other value among `all_returns` of the run is used.
    """
    known = [*returns, *own]
    if min(known) == max(known) and (others := set(all_returns) - {known[0]}):
        known += [min(others, key=lambda other: abs(other - known[0]))]
    lowest, highest = min(known), max(known)
    low = mean(worse := [*returns, lowest]) - (half_interval(worse) or 0)
    high = mean(better := [*returns, highest]) + (half_interval(better) or 0)
    # An extreme that comes again and again is the least, or the most, that an episode can earn.
    low = max(low, lowest) if known.count(lowest) > 2 else low
    high = min(high, highest) if known.count(highest) > 2 else high
    return Estimate(centre := mean(returns), min(low, centre), max(high, centre))


def confirms(candidate: Candidate, target: float, attempt: int, has_time: HasTime) -> bool:
    """Whether fresh episodes show that the candidate's mean is at least the target.

    Given enough attempts, luck would pass any one test. So attempt k, counted from 1, gets the
    share 1 / (k (k + 1)) of the chance of a false stop, and those shares add up to 1. Equal returns
    pass any t-test, so later attempts need more of them.
    """
    fewest = _FEWEST_TO_CONFIRM + FEWEST_EPISODES * int(math.log2(attempt))
    returns: list[float] = []
    while len(returns) < fewest or (len(returns) < MOST_EPISODES and has_time()):
        returns += candidate.play(_next_round(len(returns), 0 if len(returns) < fewest else 0.5))
        if mean(returns) + (half_interval(returns) or 0) * (1 if has_time() else 0.5) < target:
            break
    candidate.returns += returns[: max(0, MOST_EPISODES - len(candidate.returns))]
    gap, variance = mean(returns) - target, _pooled_variance([returns]) / len(returns)
    needed = NormalDist().inv_cdf(1 - _FALSE_STOPS / (attempt * (attempt + 1)))
    return gap >= 0 and _z(gap, variance, len(returns) - 1) >= needed


def is_outdated(
    best: Estimate, evaluated_step: int, step: int, training: tuple[float, float] | None
) -> bool:
    """Whether weights that were never evaluated are likely to beat the best evaluated ones.

    `evaluated_step` is that of the latest evaluation. `training` is the recent training return and
    its standard error, if enough episodes have ended.
    """
    if evaluated_step < step / 2:
        return training is None or training[0] > best.mean
    return (
        evaluated_step < step
        and training is not None
        and (training[0] - 2 * training[1] > best.high)
    )


def mean(returns: Sequence[float]) -> float:
    """Exact where they are all equal, so that such models tie."""
    return float(returns[0] + np.subtract(returns, returns[0]).mean())


def half_interval(returns: Sequence[float]) -> float | None:
    """Half the width of Student's 95% interval for the mean; None for a single return."""
    if not (freedom := len(returns) - 1):
        return None
    series = 1.96 + 2.372 / freedom + 2.822 / freedom**2 + 2.556 / freedom**3
    t = _T_95[freedom - 1] if freedom <= len(_T_95) else series
    return t * math.sqrt(_pooled_variance([returns]) / len(returns))


def _next_round(played: int, growth: float = 0.5) -> int:
    """Episodes, in whole groups of the fewest, which the evaluator plays side by side."""
    wanted = min(growth * played, MOST_EPISODES - played)
    return FEWEST_EPISODES * max(1, int(wanted / FEWEST_EPISODES))


def _pooled_variance(samples: Sequence[Sequence[float]]) -> float:
    squares = sum(np.square(np.subtract(each, mean(each))).sum() for each in samples)
    return float(squares / max(1, sum(len(each) - 1 for each in samples)))


def _z(gap: float, variance: float, freedom: int) -> float:
    """The normal deviate that is about as unlikely as Student's t = gap / sqrt(variance)."""
    if not variance:
        return math.inf
    return math.sqrt((freedom - 0.5) * math.log1p(gap * gap / variance / freedom))
