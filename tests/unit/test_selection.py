"""Model selection, on simulated runs in which every model's true mean is known."""

import itertools
import math

import numpy as np
import pytest

from a3c.runs import selection
from a3c.runs.selection import Candidate, Estimate

RUNS = 1000


def win_or_lose(quality):
    chance = 0.05 + 0.9 * quality
    return chance, math.sqrt(chance * (1 - chance)), lambda rng, n: 1.0 * (rng.random(n) < chance)


def heavy_tailed(quality):
    """Log-normal, with a skewness of 6."""
    mean = 1 + 2 * quality
    return mean, mean * math.sqrt(math.e - 1), lambda rng, n: mean * rng.lognormal(-0.5, 1, n)


def constant(quality):
    return 0.1 + quality, 0.0, lambda rng, n: np.full(n, 0.1 + quality)


KINDS = pytest.mark.parametrize("kind", [win_or_lose, heavy_tailed, constant])
# How many further rounds of episodes each decision can afford.
COSTS = pytest.mark.parametrize("rounds", [0, 4], ids=["costly", "cheap"])


def time_for(rounds):
    asked = itertools.count()
    return lambda: next(asked) < rounds


def candidate(kind, quality, rng):
    return Candidate(lambda episodes: kind(quality)[2](rng, episodes).tolist())


def simulate(kind, qualities, rounds, rng):
    """The kept model's quality, its reported score, and the highest mean of five episodes."""
    incumbents, seen, luckiest = [], [], -math.inf
    for quality in qualities:
        challenger = candidate(kind, quality, rng)
        if selection.best_of([*incumbents, challenger], time_for(rounds)) is challenger:
            incumbents, kept = [challenger], quality
            fresh = selection.fresh_returns(challenger.play, time_for(rounds))
            score = selection.estimate(fresh, challenger.returns, seen)
        seen += challenger.returns
        luckiest = max(luckiest, np.mean(challenger.returns[:5]))
    return kept, score, luckiest


@KINDS
@COSTS
def test_the_reported_score_is_unbiased_and_its_interval_covers_the_true_mean(kind, rounds):
    rng, covered, errors, old_errors = np.random.default_rng(0), 0, [], []
    for _ in range(RUNS):
        qualities = np.minimum(np.arange(1, 7) / 3, 1) * rng.uniform(0.3, 1)
        kept, score, luckiest = simulate(kind, qualities, rounds, rng)
        truth = kind(kept)[0]
        covered += score.low <= truth <= score.high
        errors.append(score.mean - truth)
        old_errors.append(luckiest - truth)
    print(f"covered {covered}")
    assert covered >= 0.9 * RUNS
    assert abs(np.mean(errors)) <= 3 * np.std(errors) / math.sqrt(RUNS)
    assert kind is constant or np.mean(old_errors) > 5 * abs(np.mean(errors))  # the control


@KINDS
@COSTS
def test_a_target_that_is_out_of_reach_seldom_stops_a_run(kind, rounds):
    rng, stops = np.random.default_rng(1), 0
    for _ in range(RUNS):
        quality = rng.uniform(0, 0.74)  # beyond that, win-or-lose's target would be over 1
        truth, deviation, draw = kind(quality)
        target = truth + (2 * deviation / math.sqrt(10) or 1e-9)
        # Of 200 evaluations, each whose five episodes meet the target is an attempt.
        attempts = np.count_nonzero(draw(rng, 1000).reshape(200, 5).mean(1) >= target)
        stops += any(
            selection.confirms(candidate(kind, quality, rng), target, k + 1, time_for(rounds))
            for k in range(attempts)
        )
    print(f"stops {stops}")
    assert stops < 0.05 * RUNS


@KINDS
def test_a_target_that_is_met_is_confirmed(kind):
    rng, (truth, deviation, _) = np.random.default_rng(2), kind(0.7)
    target = truth - deviation / 4
    confirmed = [
        selection.confirms(candidate(kind, 0.7, rng), target, 1, lambda: True) for _ in range(50)
    ]
    assert np.mean(confirmed) > 0.8


@COSTS
def test_a_incumbents_five_lucky_wins_do_not_last(rounds):
    rng, replaced = np.random.default_rng(3), 0
    for _ in range(100):
        incumbent = candidate(win_or_lose, 0.5, rng)
        incumbent.returns = [1.0] * 5
        challengers = (candidate(win_or_lose, 0.8, rng) for _ in range(6))
        replaced += any(
            selection.best_of([incumbent, c], time_for(rounds)) is c for c in challengers
        )
    assert replaced >= 95


def test_episodes_follow_the_variance_and_the_cost():
    def episodes(kind, qualities, has_time):
        rng = np.random.default_rng(4)
        pair = [candidate(kind, quality, rng) for quality in qualities]
        return pair.index(selection.best_of(pair, has_time)), sum(len(c.returns) for c in pair)

    assert episodes(constant, (0.6, 0.5), lambda: True) == (0, 10)
    winner, played = episodes(win_or_lose, (0.6, 0.45), lambda: True)
    assert winner == 0 and played > 50
    assert episodes(win_or_lose, (0.6, 0.45), lambda: False)[1] <= 15
    assert episodes(constant, (0.5, 0.5), lambda: False)[0] == 1  # a tie goes to the newer model


@pytest.mark.parametrize(
    ("value", "has_time", "winner"), [(1, False, 0), (1, True, 1), (0, False, 1)]
)
def test_a_good_model_keeps_a_tie_that_cannot_be_played_out(value, has_time, winner):
    pair = [selection.Candidate(lambda count: [value] * count) for _ in range(2)]
    assert pair.index(selection.best_of(pair, lambda: has_time, lowest_return=0)) == winner


def test_five_wins_in_a_row_are_not_taken_for_certainty():
    score = selection.estimate([1.0] * 5, [1.0] * 5, all_returns=[0.0, 1.0])
    assert score.mean == score.high == 1 and score.low < 0.6


@pytest.mark.parametrize(
    ("evaluated_step", "training", "outdated"),
    [
        (10, (60, 5), True),
        (10, None, True),
        (10, (40, 5), False),
        (900, (60, 5), False),
        (900, (90, 5), True),
        (900, None, False),
        (1000, (90, 5), False),
    ],
)
def test_when_unevaluated_weights_are_the_better_bet(evaluated_step, training, outdated):
    assert selection.is_outdated(Estimate(50, 40, 60), evaluated_step, 1000, training) == outdated
