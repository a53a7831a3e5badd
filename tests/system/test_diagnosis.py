"""Faults planted in real runs, and what the run and `doctor` say of them."""

from pathlib import Path

import pytest
from helpers import (
    RUN,
    STEERED,
    records_of,
    settings_for,
    steer,
    train,
    train_while,
    untrained,
    wait_for,
)

from a3c.runs import dat
from a3c.runtime import machine, monitor


@pytest.fixture
def hurried(monkeypatch):
    """The rules count records, so with more of them a second the tests need not wait."""
    monkeypatch.setattr(monitor, "_RECORD_EVERY", 0.3)


def warned(cli, code, script=lambda: None, **flags):
    """The one warning of a run that goes on a little past it, which `doctor` must repeat."""

    def until_warned():
        script()
        (warning,) = wait_for(lambda: records_of(RUN, code=code))
        if monitor._RECORD_EVERY < 1:
            wait_for(lambda: records_of(RUN, "train")[-2]["step"] > warning["step"])

    train_while(until_warned, **flags)
    (warning,) = records_of(RUN, "warning")
    out = cli("doctor", RUN)[1]
    assert warning["message"] in out and f"not learning as it should, because of {code}." in out
    return warning


def test_constant_observations(cli, hurried):
    steer(see=1)
    assert "never change" in warned(cli, "constant_observations")["message"]


def test_a_learning_rate_near_zero(cli, hurried):
    message = warned(cli, "weights_not_moving", lr=1e-9)["message"]
    assert "weights are not moving" in message and "e-" in message


def test_a_part_with_no_gradient_is_named(cli, hurried):
    steer(pay=1)
    assert "in the critic," in warned(cli, "vanishing_gradients", value_coef=0)["message"]


def test_a_collapsed_policy(cli, hurried):
    start = untrained(settings_for(STEERED))
    start.weights["actor.bias"][0] = 7
    dat.save(start, Path("old/toy_envs_Steered-v0.dat"))
    steer(pay=1)
    flags = {"load": True, "load_model_dir": "old", "entropy_coef": 0, "lr": 1e-4}
    message = warned(cli, "policy_collapse", **flags)["message"]
    assert "By step" in message and "--entropy-coef" in message and str(RUN) in message


def test_a_score_that_melts_down(cli, hurried):
    def script():
        wait_for(lambda: any((r["score"] or 0) > 8 for r in records_of(RUN, "train")))
        steer(pay=0.1)

    message = warned(cli, "score_meltdown", script)["message"]
    assert "at step" in message and "--lr" in message and "best.dat" in message


def test_a_healthy_run_gets_no_warning_even_once_it_is_sure_of_itself(cli, hurried):
    def solved():
        return [r for r in records_of(RUN, "train") if (r["score"] or 0) > 9.9]

    train_while(lambda: wait_for(lambda: len(solved()) > 12), gamma=0, warmup_updates=10)
    assert not records_of(RUN, "warning")
    out = cli("doctor", RUN.parent)[1]
    assert "Verdict: " in out and "WARNING" not in out and "not learning" not in out


def test_a_diagnosis_that_raises_does_not_end_the_run(monkeypatch):
    monkeypatch.setattr("a3c.runs.recorder.faults", lambda history: 1 / 0)
    result = train()
    assert result.stop_reason == "max_steps" and records_of(result.run_dir, code="diagnosis_failed")


def test_more_workers_than_cores_is_obeyed_with_a_warning():
    cores = machine.usable_cores()
    (warning,) = records_of(train(workers=cores + 1).run_dir, "warning")
    assert warning["code"] == "too_many_workers" and f"--workers {cores} " in warning["message"]


def test_doctor_checks_an_environment(cli, monkeypatch):
    monkeypatch.setattr("a3c.api.autotune.TIMED_SECONDS", 0.1)
    status, out, _ = cli("doctor", "--env", "MsPacman-v0", "--envs-per-worker", 2)
    assert status == 0 and not list(Path().iterdir())
    for text in ("Cores:", "Memory:", "GPU:", "game MsPacman", "the same episode", "% environment"):
        assert text in out
    assert f"ready to train. Recommended: --workers {machine.usable_cores()}" in out


def test_doctor_finds_what_is_wrong_with_an_environment(cli, monkeypatch):
    monkeypatch.setattr("a3c.api.autotune.TIMED_SECONDS", 0.1)
    steer(pay=0, see=1)
    out = cli("doctor", "--env", STEERED)[1]
    assert "saw no reward" in out and "never change" in out and "not repeat" not in out
    assert "Runs will not repeat" in cli("doctor", "--env", "toy_envs:Unseeded-v0")[1]
