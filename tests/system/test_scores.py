"""In real runs, the reported score is true and the saved model is the right one."""

import json
import os
import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import (
    MATCH,
    PONG,
    RUN,
    STEERED,
    last,
    only_run,
    pids,
    records_of,
    saved,
    settings_for,
    steer,
    train,
    train_while,
    untrained,
    wait_for,
)

import a3c
from a3c.runs import dat, formatting, models
from a3c.runs.checkpoint import Evaluation
from a3c.runtime.evaluator import LEAST_BUDGET

LOTTERY = "awkward_envs:Lottery-v0"


@pytest.fixture
def usual_evaluations(monkeypatch):
    monkeypatch.setattr("a3c.runtime.evaluator.LEAST_BUDGET", LEAST_BUDGET)


def test_a_half_trained_model_that_won_five_in_a_row_is_not_kept(usual_evaluations):
    result = train("awkward_envs:Exam-v0", max_steps=25_000, eval_every=1)
    kept, final = (
        a3c.evaluate(result.run_dir / name, num_episodes=500).mean
        for name in ("best.dat", "last.dat")
    )
    assert final > 0.98 and kept > 0.95


@pytest.mark.parametrize("chance", [0.5, 0.2], ids=["win or lose", "a rare prize"])
def test_luck_is_not_reported_as_the_score_and_meets_no_target(usual_evaluations, chance):
    def many_evaluations():
        def seen():
            return len(records_of(only_run(), "eval")) >= 6

        wait_for(lambda: seen() or records_of(only_run(), event="run_ended"))

    flags = {"env_kwargs": {"chance": chance}, "eval_every": 1, "target_score": 0.7}
    result = train_while(many_evaluations, LOTTERY, **flags)
    assert result.stop_reason == "SIGINT"
    low, high = result.best_interval
    assert low < result.best_score < high and result.best_episodes >= 30
    assert abs(result.best_score - 0.5) < high - low  # twice the interval: four standard errors

    summary = json.loads((result.run_dir / "summary.json").read_text())
    assert (summary["best_score"], summary["best_interval"]) == (result.best_score, [low, high])
    published = dat.load(models.model_path("trained_models", LOTTERY)).evaluation
    assert (published.score, published.interval) == (result.best_score, (low, high))
    said = f"{formatting.figure(low)} to {formatting.figure(high)}, {result.best_episodes} fresh"
    assert said in (result.run_dir / "log.txt").read_text()


@pytest.mark.parametrize("stop", ["ctrl-c", "max_time"])
def test_trained_weights_replace_an_old_evaluation(stop, monkeypatch):
    def script():
        steer(hang=wait_for(lambda: pids("evaluator")[1:])[0])
        wait_for(lambda: any((r["score"] or 0) > 9 for r in records_of(RUN, "train")))
        if stop == "max_time":
            monkeypatch.setattr("a3c.runtime.monitor._FINISH", 1)
            monkeypatch.setattr("a3c.runtime.monitor.Monitor._stop_reason", lambda *_: stop)
            wait_for(lambda: records_of(RUN, event="run_ended"))

    monkeypatch.setattr("a3c.runtime.monitor._RECORD_EVERY", 0.3)
    monkeypatch.setattr("a3c.runtime.supervisor._GRACE", 0.5)
    steer(pay=0.5)
    first = train(STEERED, max_steps=1, run_name="run")
    steer()
    result = train_while(script, resume=True, eval_every="1h", max_steps="1G")

    assert first.best_score == 5 and result.best_score is None
    for path in (result.best_model, models.model_path("trained_models", STEERED)):
        assert dat.load(path).step == result.steps
    assert dat.load(RUN / "evaluated.dat").evaluation.score == 5
    (warning,) = records_of(RUN, code="not_evaluated")
    assert re.search(r"which are sampled, averaged .* scored 5.00 \(95%", warning["message"])


@pytest.mark.parametrize("stop", ["ctrl-c", "no update"])
def test_an_untrained_model_never_reaches_trained_models(stop):
    if stop == "ctrl-c":
        steer(hang="all", spare=os.getpid())
        result = train_while(lambda: None)
    else:
        result = train(mode="ga3c", min_batch="10k", max_steps=300)
    assert last(result.run_dir).progress.updates == 0 and result.best_model.exists()
    assert not list(Path("trained_models").glob("*.dat"))


@pytest.mark.parametrize(("env", "least"), [("Doors", 5), ("Bluff", 8)])
def test_a_model_that_is_better_sampled_is_scored_and_played_that_way(
    usual_evaluations, env, least
):
    result = train(f"awkward_envs:{env}-v0")
    assert result.best_sampled and result.best_score >= least
    played = a3c.evaluate(result.best_model, num_episodes=20)
    assert played.sampled and played.mean >= least
    agent = a3c.load(result.best_model)
    assert len({agent.act([1, 0]) for _ in range(30)}) > 2
    with pytest.warns(match="stalled") if env == "Doors" else nullcontext():
        greedy = a3c.evaluate(result.best_model, num_episodes=4, greedy=True)
    assert not greedy.sampled and greedy.mean < least


@pytest.mark.parametrize("sample", [True, False])
def test_a_model_records_how_it_was_scored_and_unlike_scores_do_not_compete(sample):
    first = train(sample=sample, run_name="run")
    assert a3c.evaluate(first.best_model, num_episodes=1).sampled == sample
    assert train(run_name="run", resume=True, max_steps=1300).best_sampled == sample

    before = (path := models.model_path("trained_models", MATCH)).read_bytes()
    other = train(sample=not sample, max_steps=3000)
    (note,) = records_of(other.run_dir, code="model_kept")
    assert f"was scored with {'sampled' if sample else 'greedy'}" in note["message"]
    assert path.read_bytes() == before


@pytest.mark.parametrize("change", [{"seen": "MultiBinary"}, {"done": "MultiBinary"}])
def test_a_model_for_other_spaces_under_the_same_id_is_left_alone(change):
    env, scored = "space_envs:Guess-v0", Evaluation(1, 5, 0)
    old = replace(untrained(settings_for(env)), evaluation=scored)
    new = untrained(settings_for(env, env_kwargs=change))
    new = replace(new, env=old.env, evaluation=Evaluation(99, 5, 0))
    assert models.offer(old, ".", best_only=True) is None
    assert "other spaces" in models.offer(new, ".", best_only=True)
    assert dat.load(models.model_path(".", env)).evaluation == scored


@pytest.mark.parametrize(("pay", "shown"), [(1e-4, "0.00100"), (0.0964, "0.964")])
def test_scores_are_shown_to_three_digits(cli, pay, shown):
    flags = ["--env", MATCH, "--env-kwargs", json.dumps({"pay": 0, "offset": pay})]
    out = cli(*flags, "-w", 1, "--max-steps", 300)[1]
    assert f"evaluation {shown} " in out and f"Best score {shown} " in out
    assert f"Mean {shown} " in cli("eval", "--env", MATCH, "-ne", 2)[1]
    assert f"training return {shown} " in cli("doctor", only_run())[1]


@pytest.mark.parametrize("kwargs", [{"mode": 1}, {"difficulty": 1}])
def test_another_mode_or_difficulty_has_no_human_score(kwargs):
    saved(PONG)
    flags = {"num_episodes": 1, "max_episode_length": 2}
    assert a3c.evaluate("model.dat", env_kwargs=kwargs, **flags).human_normalized is None
    assert a3c.evaluate("model.dat", env_kwargs={"frameskip": 4}, **flags).human_normalized
