"""What `doctor` says of a run in which nothing is broken, for learning curves of known shapes."""

import re

import numpy as np
import pytest
from helpers import FIXTURES

from a3c.envs.config import EnvConfig
from a3c.runs import records
from a3c.runs.run_report import RunReport

FOUND = list(records.read(FIXTURES[0] / "metrics.jsonl"))
TRAIN = [record for record in FOUND if record["kind"] == "train"][-1]


def verdict(scores, *, steps=1_000_000, start=None, evaluation=None, first=(), then=(), **columns):
    """Each column is a number, or has a value for each record."""
    columns = {"score": scores, "score_error": 1.0, "episode_length": 50, "entropy": 0.5} | columns
    columns |= {"step": np.linspace(1, steps, len(scores), dtype=int)}
    columns |= {"games": 100 * np.arange(len(scores))}
    rows = zip(*(np.broadcast_to(x, len(scores)).tolist() for x in columns.values()), strict=True)
    report = RunReport.of(
        [FOUND[0] | {"untrained_score": 0} | (start or {})]
        + list(first)
        + [TRAIN | dict(zip(columns, row, strict=True)) for row in rows]
        + ([next(r for r in FOUND if r["kind"] == "eval") | evaluation] if evaluation else [])
        + list(then)
    )
    return report.lines()[-1]


def levelled_off(count=100):
    return np.minimum(np.linspace(0, 500, count), 100)


@pytest.mark.parametrize("count", [8, 100, 3000])
def test_only_a_return_that_is_still_rising_is_healthy(count):
    assert "healthy, keep waiting" in verdict(np.linspace(0, 100, count))
    assert "a plateau: the training return is 100.0" in verdict(levelled_off(count))


def test_a_run_that_was_just_resumed_is_judged_by_its_whole_record():
    assert "healthy, keep waiting" in verdict(np.linspace(0, 100, 100), then=[FOUND[0]])


def test_noise_on_a_plateau_is_rarely_taken_for_progress():
    rng = np.random.default_rng(0)
    found = [verdict(100 + rng.normal(0, 20, 20), score_error=20) for _ in range(100)]
    assert sum("healthy" in text for text in found) <= 5


def test_a_flat_start_is_neither_healthy_nor_a_plateau_and_atari_gets_longer():
    flat, atari = np.zeros(20), {"game": "Pong", "skip": [4], "sticky": 0}
    assert "too early to tell" in verdict(flat, steps=100_000)
    assert "a plateau" in verdict(flat, steps=300_000)
    assert "too early to tell" in verdict(flat, steps=300_000, start=atari)


def test_a_solved_task_is_healthy():
    best = {"mean": 100, "best": 100}
    assert "is solved" in verdict(levelled_off(), evaluation=best, start={"reward_threshold": 95})
    assert "plateau" in verdict(levelled_off(), evaluation=best, start={"reward_threshold": 105})
    assert "succeeds in 98%" in verdict(
        levelled_off(), evaluation=best | {"best_success_rate": 0.98}
    )


def test_the_threshold_is_gymnasiums_unless_the_task_was_changed():
    assert EnvConfig("CartPole-v1").reward_threshold == 475
    assert EnvConfig("CartPole-v1", max_episode_length=50).reward_threshold is None
    assert EnvConfig("Pendulum-v1").reward_threshold is None


def test_entropy_that_rises_is_named_only_while_the_return_does_not():
    entropy = np.linspace(1, 2, 100)
    assert "Lower --entropy-coef." in verdict(levelled_off(), entropy=entropy)
    start = {"entropy_coef": 0.01}
    assert "--entropy-coef to 0.001." in verdict(levelled_off(), entropy=entropy, start=start)
    assert "healthy" in verdict(np.linspace(0, 100, 100), entropy=entropy)


def test_equal_episodes_at_the_time_limit_are_named_unless_the_task_is_to_survive():
    same = {"score_error": 0.0, "episode_length": 500}
    assert "--max-episode-length 5000" in verdict(np.full(20, -500), **same)
    assert "--curiosity 1" in verdict(np.full(20, -500), **same)
    assert "--curiosity" not in verdict(np.full(20, -500), start={"curiosity": 1}, **same)
    of_sarsa = verdict(np.full(20, -500), start={"algorithm": "sarsa"}, **same)
    assert "--epsilon-steps" in of_sarsa and "--curiosity" not in of_sarsa
    assert "time limit" not in verdict(np.full(20, 500), **same)


def test_a_best_model_far_above_the_current_one_is_named_unless_it_may_be_luck():
    fallen = {"mean": 100, "best": 400, "best_interval": [380, 420]}
    fallen |= {"best_episodes": 30, "best_sampled": False, "best_step": 500_000}
    text = verdict(levelled_off(), evaluation=fallen, lr=np.linspace(12e-4, 0, 101)[1:])
    assert "far above the current one's 100.0" in text and "--lr 2.0e-04" in text
    assert "plateau" in verdict(levelled_off(), evaluation=fallen | {"best_interval": [50, 750]})


def test_the_advice_is_not_what_the_run_already_does():
    start, entropy = {"entropy_coef": 0, "passes": 4}, np.linspace(0.2, 1, 100)
    text = verdict(levelled_off(), start=start, entropy=entropy)
    assert "a plateau" in text and "--entropy-coef" not in text and "--passes" not in text
    unrewarded = {"reward_fraction": 0, "time": 100}
    assert "no_reward" in verdict(np.zeros(20), **unrewarded)
    assert "exploring by curiosity" in verdict(np.zeros(20), start={"curiosity": 1}, **unrewarded)


@pytest.mark.parametrize(("rise_ends", "before"), [(0.25, 500_000), (0.5, 750_000)])
def test_a_plateau_is_dated_from_when_the_return_stopped_rising(rise_ends, before):
    text = verdict(np.minimum(np.linspace(0, 100 / rise_ends, 1000), 100))
    step = re.search(r"has not clearly risen since step ([\d,]+)\.", text)[1]
    assert int(step.replace(",", "")) == pytest.approx(before, abs=10_000)


def test_a_rise_that_is_still_below_an_untrained_agent_is_neither_healthy_nor_a_plateau():
    assert "too early to tell: the training return has risen" in verdict(np.linspace(-400, -9, 100))


def best_model(score, step, *, now=None, interval=None):
    found = {"step": 1_000_000, "mean": score if now is None else now, "best": score}
    found |= {"best_step": step, "best_interval": interval or [score, score]}
    return found | {"best_episodes": 30, "best_sampled": False}


def test_a_steady_decline_is_not_called_a_plateau():
    scores = np.interp(np.arange(100), [0, 25, 100], [0, 100, 60])
    assert "has fallen from 93" in verdict(scores)


def test_a_fall_at_the_very_end_is_not_called_healthy():
    scores = np.append(np.linspace(0, 100, 98), [10, 10])
    assert "far above" in verdict(scores, evaluation=best_model(100, 950_000, now=10))


def test_a_rise_towards_an_early_best_model_is_not_called_healthy():
    scores, start = np.linspace(-30, -5, 100), {"untrained_score": -33}
    for early, said in [(-0.03, "--curiosity 1"), (-15, "healthy")]:
        first = [{"kind": "eval", "step": 0, "best": early}]
        assert said in verdict(scores, start=start, first=first, evaluation=best_model(0, 900_000))


def test_a_score_that_may_be_luck_does_not_solve_the_task():
    lucky = best_model(100, 900_000, interval=[40, 160])
    assert "solved" not in verdict(levelled_off(), evaluation=lucky, start={"reward_threshold": 95})


def test_a_run_whose_first_episodes_end_late_is_judged_by_the_steps_since_then():
    late = {"score_error": np.array([None] * 80 + [1.0] * 20)}
    unscored = [None] * 80
    assert "keep waiting" in verdict([*unscored, *np.linspace(0, 100, 20)], **late)
    assert "a plateau: the training return is 100.0" in verdict(
        [*unscored, *levelled_off(20)], **late
    )


def test_a_long_run_in_which_few_episodes_end_gets_advice():
    unfinished = {"score_error": None}
    assert "too early" in verdict(np.zeros(20), steps=100_000, **unfinished)
    assert "smaller --max-episode-length" in verdict(np.zeros(20), **unfinished)
