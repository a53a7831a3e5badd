"""Faults planted in real runs, and what the run and `doctor` say of them."""

import json
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest
from helpers import (
    FIXTURES,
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

from a3c.runs import dat, records
from a3c.runs.diagnosis import History, faults
from a3c.runs.run_report import RunReport
from a3c.runtime import machine, monitor

FIXTURE = FIXTURES[0] / "metrics.jsonl"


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


def test_no_reward_is_named_within_30_seconds():
    assert not faults(history_of({"reward_fraction": 0, "time": 15}))
    assert "wrappers" in faults(history_of({"reward_fraction": 0, "time": 25}))["no_reward"]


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

    train_while(lambda: wait_for(lambda: len(solved()) > 12))
    assert not records_of(RUN, "warning")
    assert "Verdict: healthy, keep waiting. The training return has" in cli("doctor", RUN.parent)[1]


def history_of(changes, start=None, count=12):
    """The fixture's own records, with some fields changed."""
    found, history = list(records.read(FIXTURE)), History()
    history.add(found[0] | (start or {}))
    record = [record for record in found if record["kind"] == "train"][-1]
    for _ in range(count):
        history.add(record | changes)
    return history


def test_what_only_looks_like_a_fault():
    assert not faults(history_of({}))
    assert not faults(history_of({"reward_fraction": 0, "change_fraction": 0}, count=2))
    assert not faults(history_of({"top_action_fraction": 1, "entropy": 0, "grad_norm_actor": 0}))
    ending = history_of({"weight_change": 0, "lr": 1e-9, "step": 990}, {"schedule_ends_at": 1000})
    assert not faults(ending)
    sparse = history_of({"reward_fraction": 0, "time": 25}, {"game": "Venture"})
    assert "That is normal" in faults(sparse)["no_reward"]


@pytest.mark.parametrize("missing", ["top_action_fraction change_fraction", "entropy grad_norm"])
def test_a_window_with_no_rollout_or_no_update_is_passed_over(missing):
    assert not faults(history_of(dict.fromkeys(missing.split()) | {"score": 0}))


def test_a_diagnosis_that_raises_does_not_end_the_run(monkeypatch):
    monkeypatch.setattr("a3c.runs.recorder.faults", lambda history: 1 / 0)
    result = train()
    assert result.stop_reason == "max_steps" and records_of(result.run_dir, code="diagnosis_failed")


def test_a_blind_agent_that_settles_on_one_action_gets_only_the_warning_of_the_cause():
    blind = {"change_fraction": 0, "top_action_fraction": 1, "entropy": 0, "score": 0}
    assert list(faults(history_of(blind))) == ["constant_observations"]


def test_doctor_keeps_no_more_of_a_long_record_than_of_a_short_one():
    start, *rest = FIXTURE.read_text().splitlines(keepends=True)
    peaks = []
    for repeats in (10, 300):
        Path("metrics.jsonl").write_text(start + "".join(rest) * repeats)
        tracemalloc.start()
        RunReport.of(records.read(Path("metrics.jsonl"))).lines()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_more_workers_than_cores_is_obeyed_with_a_warning():
    cores = machine.usable_cores()
    (warning,) = records_of(train(workers=cores + 1).run_dir, "warning")
    assert warning["code"] == "too_many_workers" and f"--workers {cores} " in warning["message"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no affinity")
@pytest.mark.parametrize(
    ("allowed", "group", "files", "cores"),
    [
        (range(8), "", {}, 4),
        ([0, 4, 1], "", {}, 2),
        (range(8), "0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        (range(8), "3:cpu:/", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        (range(8), "3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 4),
    ],
)
def test_usable_cores_on_four_hyper_threaded_ones(monkeypatch, allowed, group, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = group
    for cpu in range(8):
        files[f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu % 4}"
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 8 if logical else 4)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: list(allowed))
    assert machine.usable_cores(Path()) == cores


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


def test_doctor_on_a_record_that_is_short_incomplete_or_foreign(cli):
    first = FIXTURE.read_text().splitlines()[0]
    Path("metrics.jsonl").write_text(first + '\n{"kind": "tra')
    out = cli("doctor", ".")[1]
    assert "too early to tell" in out and "still going, or it was killed" in out
    idle = history_of({}).recent[-1] | {"entropy": None, "time": 500}
    Path("metrics.jsonl").write_text(f"{first}\n{json.dumps(idle)}\n")
    assert "Verdict: stalled" in cli("doctor", ".")[1]
    Path("metrics.jsonl").write_text(f"{first}\n{json.dumps({'loss': 1})}\n")
    status, _, err = cli("doctor", ".")
    assert status == 2 and "line 2" in err
