"""Whether a run's return is still rising, and what its record suggests if it is not."""

import itertools
import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from a3c.runs.formatting import figure
from a3c.runs.records import EPISODES_PER_SCORE, Record

_MOST_RECORDS = 128
# A rise counts if it is beyond so many standard errors, and beyond this share of the gain so far.
_STANDARD_ERRORS, _LEAST_SHARE = 2.0, 0.03
_ENTROPY_RISE = 0.1  # in nats
_HIGH_EPSILON = 0.3  # the final values have a mean of 0.19


class Quarter(NamedTuple):
    """The means of the `train` records in a quarter of the run's steps."""

    first_step: int
    score: float
    error: float  # the standard error of `score`
    deviation: float  # the standard deviation of the episodes' returns
    episode_length: float
    entropy: float  # 0 in Q-learning and Sarsa
    epsilon: float  # 0 in A3C


@dataclass
class Curve:
    """A run's `train` records, thinned evenly so that their number stays small."""

    records: list[Record] = field(default_factory=list)
    _stride: int = 1
    _count: int = 0
    _episodes: int = 0

    def add(self, record: Record) -> None:
        if None in (record["score_error"], record["grad_norm"]):
            return
        while self.records and self.records[-1]["step"] >= record["step"]:
            self.records.pop()  # --resume has gone back to an earlier save
        if self._count % self._stride == 0:
            episodes = max(EPISODES_PER_SCORE, record["games"] - self._episodes)
            self.records.append(record | {"deviation": record["score_error"] * math.sqrt(episodes)})
        self._count, self._episodes = self._count + 1, record["games"]
        if len(self.records) > _MOST_RECORDS:
            self.records, self._stride = self.records[::2], 2 * self._stride

    def quarters(self) -> list[Quarter]:
        """Without those in which no episode had ended yet."""
        parts: dict[int, list[Record]] = {}
        for record in self.records:
            parts.setdefault((4 * record["step"] - 1) // self.records[-1]["step"], []).append(
                record
            )
        return [_quarter(part) for part in parts.values()]


def _quarter(records: list[Record]) -> Quarter:
    # Where episodes are long, neighbouring records share most of theirs.
    episodes = records[-1]["games"] - records[0]["games"]
    independent = min(len(records), 1 + episodes / EPISODES_PER_SCORE)
    score, error, *others = (
        fmean(record.get(name, 0) for record in records)
        for name in ("score", "score_error", "deviation", "episode_length", "entropy", "epsilon")
    )
    return Quarter(records[0]["step"], score, error / math.sqrt(independent), *others)


def is_rising(quarters: list[Quarter], baseline: float) -> bool:
    """Whether the last quarter is clearly above all the earlier ones."""
    *earlier, last = quarters
    highest = max(earlier, key=lambda quarter: quarter.score)
    noise = _STANDARD_ERRORS * math.hypot(last.error, highest.error)
    return last.score - highest.score > max(noise, _LEAST_SHARE * (last.score - baseline))


def plateau_start(quarters: list[Quarter], baseline: float) -> int:
    """For a run that is not rising: the end of the first quarter that is as good as the last."""
    pairs = itertools.pairwise(quarters)
    return next(b.first_step for a, b in pairs if not is_rising([a, quarters[-1]], baseline))


def fall_from_best(
    quarters: list[Quarter], baseline: float, evaluation: Record | None, learning_rate: float
) -> str | None:
    """If both training and the latest evaluation have lost over half of the best model's gain."""
    if evaluation is None or evaluation["best"] is None:
        return None
    now = max(evaluation["mean"], quarters[-1].score)
    at_least = (evaluation.get("best_interval") or [evaluation["best"]])[0]
    best_gain = evaluation["best"] - baseline
    if best_gain <= 0.1 * abs(baseline) or now >= min(at_least, baseline + best_gain / 2):
        return None
    return (
        f"the best model scores {figure(evaluation['best'])}, far above the current one's "
        f"{figure(now)}. Go on from the best model with --load and --lr {learning_rate / 3:.1e}, "
        "which is a third of the latest learning rate."
    )


def advice_for_a_plateau(quarters: list[Quarter], start: Record) -> str:
    """`start` is the `run_started` event. That of format 1 has fewer settings."""
    last, episode_cap = quarters[-1], start["episode_cap"]
    # A positive return at the time limit is the best result where the task is to survive.
    if last.episode_length >= 0.99 * episode_cap and last.deviation <= -0.02 * last.score:
        return (
            "episodes end at the time limit, all with about the same return, so no action looks "
            "better than another. Give exploration longer, in a new run with "
            f"--max-episode-length {10 * episode_cap}."
        )
    if last.epsilon > _HIGH_EPSILON:
        return (
            f"epsilon is still {figure(last.epsilon)}, so many training actions are random. Judge "
            "by the evaluation, or lower --epsilon-steps."
        )
    if last.epsilon:
        return (
            "some actions stay random in training, so judge by the evaluation. If that is low too, "
            "try --algorithm a3c in a new run."
        )
    lowest = min(quarter.entropy for quarter in quarters)
    if last.entropy > lowest + _ENTROPY_RISE and start.get("entropy_coef", True):
        return (
            f"the entropy has risen from {figure(lowest)} to {figure(last.entropy)}, so the policy "
            "is becoming more random. Lower --entropy-coef."
        )
    late = "rewards come long after the actions that earn them, raise --tau and --num-steps."
    if start.get("passes", 1) >= 4:
        return f"if {late}"
    return f"try --passes 4, which learns more from each step. If {late}"
