"""Whether a run's return is still rising, has levelled off or has fallen."""

import itertools
import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from a3c.runs.records import EPISODES_PER_SCORE, Record

_MOST_RECORDS = 128
# A rise counts if it is beyond so many standard errors, and beyond this share of the gain so far.
_STANDARD_ERRORS, _LEAST_SHARE = 2.0, 0.03
_LEAST_FALL = 0.2


class Quarter(NamedTuple):
    """The means of the `train` records in a quarter of the run's steps."""

    first_step: int
    score: float
    error: float  # the standard error of `score`
    deviation: float  # the standard deviation of the episodes' returns
    episode_length: float
    entropy: float  # 0 in Q-learning and Sarsa
    epsilon: float  # 0 in A3C
    best: float | None  # the best model's score at the quarter's end


@dataclass
class Curve:
    """A run's `train` records, thinned evenly so that their number stays small."""

    records: list[Record] = field(default_factory=list)
    _stride: int = 1
    _count: int = 0
    _episodes: int = 0

    def add(self, record: Record, best: float | None) -> None:
        if None in (record["score_error"], record["grad_norm"]):
            return
        while self.records and self.records[-1]["step"] >= record["step"]:
            self.records.pop()  # --resume has gone back to an earlier save
        if self._count % self._stride == 0:
            episodes = max(EPISODES_PER_SCORE, record["games"] - self._episodes)
            deviation = record["score_error"] * math.sqrt(episodes)
            self.records.append(record | {"deviation": deviation, "best": best})
        self._count, self._episodes = self._count + 1, record["games"]
        if len(self.records) > _MOST_RECORDS:
            self.records, self._stride = self.records[::2], 2 * self._stride

    def quarters(self) -> list[Quarter]:
        """Of the steps since the first episodes ended, which can be late in a run."""
        parts: dict[int, list[Record]] = {}
        for record in self.records:
            first, last = self.records[0]["step"], self.records[-1]["step"]
            parts.setdefault(4 * (record["step"] - first) // (last - first + 1), []).append(record)
        return [_quarter(part) for part in parts.values()]

    def highest_learning_rate(self, since_step: int) -> float:
        later = [record for record in self.records if record["step"] >= since_step]
        return float(max(record["lr"] for record in later or self.records[-1:]))


def _quarter(records: list[Record]) -> Quarter:
    # Where episodes are long, neighbouring records share most of theirs.
    episodes = records[-1]["games"] - records[0]["games"]
    independent = min(len(records), 1 + episodes / EPISODES_PER_SCORE)
    score, error, deviation, length, entropy, epsilon = (
        fmean(record.get(name, 0) for record in records)
        for name in ("score", "score_error", "deviation", "episode_length", "entropy", "epsilon")
    )
    first_step, best = records[0]["step"], records[-1]["best"]
    error /= math.sqrt(independent)
    return Quarter(first_step, score, error, deviation, length, entropy, epsilon, best)


def _is_clearly_above(quarter: Quarter, other: Quarter, by: float) -> bool:
    noise = _STANDARD_ERRORS * math.hypot(quarter.error, other.error)
    return quarter.score - other.score > max(noise, by)


def is_rising(quarters: list[Quarter], baseline: float) -> bool:
    """Whether the last quarter is clearly above all the earlier ones."""
    *earlier, last = quarters
    highest = max(earlier, key=lambda quarter: quarter.score)
    return _is_clearly_above(last, highest, by=_LEAST_SHARE * (last.score - baseline))


def plateau_start(quarters: list[Quarter], baseline: float) -> int:
    """For a run that is not rising: the end of the first quarter that is as good as the last."""
    pairs = itertools.pairwise(quarters)
    return next(b.first_step for a, b in pairs if not is_rising([a, quarters[-1]], baseline))


def has_fallen(quarters: list[Quarter], baseline: float) -> bool:
    """Whether the last quarter is clearly below the highest, by a fifth of that one's gain."""
    last, highest = quarters[-1], max(quarters, key=lambda quarter: quarter.score)
    return _is_clearly_above(highest, last, by=_LEAST_FALL * abs(highest.score - baseline))


def only_training_rises(quarters: list[Quarter], evaluation: Record, baseline: float) -> bool:
    """Whether the best model has gained nothing since the first quarter, although it was compared
    with a recent one, and training has yet to catch up with it."""
    early, best, last = quarters[0].best, evaluation.get("best"), quarters[-1]
    if early is None or best is None or evaluation["step"] < last.first_step:
        return False
    return bool(last.score <= best <= early + _LEAST_SHARE * abs(best - baseline))


def is_far_below_best(now: float, evaluation: Record, baseline: float) -> bool:
    """Whether a return of `now` has lost over half of the best model's gain."""
    best_gain = evaluation["best"] - baseline
    halfway = baseline + best_gain / 2
    return best_gain > 0.1 * abs(baseline) and now < min(at_least(evaluation), halfway)


def at_least(evaluation: Record) -> float:
    """The low end of the best model's interval. Format 1 has only its score."""
    return float((evaluation.get("best_interval") or [evaluation["best"]])[0])
