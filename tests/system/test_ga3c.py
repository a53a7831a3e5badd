"""--mode ga3c, on the CPU."""

import json
import os
import shlex
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import (
    MATCH,
    PONG,
    heads_for,
    last,
    pids,
    records_of,
    settings_for,
    train,
    train_while,
    untrained,
    wait_for,
)

from a3c.runs import dat

COUNTING = "toy_envs:Counting-v0"


def model_that_acts_from_memory():
    """Its policy is as good as greedy, and rests on the LSTM alone."""
    start = untrained(settings_for(COUNTING))
    weights = start.weights["actor.weight"]
    weights[:128], weights[128:] = 0, 1e5 * torch.randn_like(weights[128:])
    start.weights["core.from_hidden.weight"] *= 8  # so that an error in the state never fades
    Path("trained_models").mkdir()
    # As if after endless training, so that the standardisation stays that of these weights.
    start = replace(start, observation_moments=np.array([1e18, 0, 0, 1, 1]))
    dat.save(start, Path("trained_models/toy_envs_Counting-v0.dat"))
    return start.network()


def episodes_of(pid):
    """Each episode's steps as [name, count, action]. A kill may have torn the last line."""
    path, episodes = Path(f"steps-{pid}.txt"), {}
    for line in path.read_text().split("\n")[:-1] if path.exists() else []:
        step = json.loads(line)
        episodes.setdefault(step[0], []).append(step)
    return list(episodes.values())


def is_what_the_model_plays(model, steps):
    rows = torch.tensor(steps)[:, None]
    logits = heads_for(model, rows[..., :2])["actor"]
    taken = logits.gather(2, rows[..., 2:].long())
    return bool((taken > logits.amax(2, keepdim=True) - 0.01 * logits.std()).all())


@pytest.mark.processes
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_each_environment_gets_its_own_actions_and_state_whoever_is_killed():
    model, victims = model_that_acts_from_memory(), ["predictor", 0, "learner", "predictor"]

    def play_on():
        for worker in (0, 1):
            enough = len(episodes_of(pid := wait_for(lambda w=worker: pids(w))[-1])) + 12
            wait_for(lambda pid=pid, enough=enough: len(episodes_of(pid)) >= enough)

    def script():
        for job in victims:
            play_on()
            os.kill((before := pids(job))[-1], signal.SIGKILL)
            wait_for(lambda job=job, before=before: pids(job) != before)
        play_on()

    flags = {"workers": 2, "envs_per_worker": 4, "num_steps": 5, "min_batch": 40, "lr": 0}
    result = train_while(script, COUNTING, mode="ga3c", load=True, **flags)
    deaths = [record["worker"] for record in records_of(result.run_dir, event="worker_died")]
    assert deaths == victims and result.stop_reason == "SIGINT"
    episodes = [episode for pid in pids(0) + pids(1) for episode in episodes_of(pid)]
    assert all(
        [count for _, count, _ in episode] == list(range(len(episode))) for episode in episodes
    )
    assert len(episodes) > 60 and all(
        is_what_the_model_plays(model, episode) for episode in episodes
    )
    # The control: one step seen twice by the memory, as after a careless restart, would show.
    stutters = [episode[:3] + episode[2:] for episode in episodes if len(episode) == 12]
    assert np.mean([is_what_the_model_plays(model, episode) for episode in stutters]) < 0.4
    assert not any(map(psutil.pid_exists, pids("predictor") + pids("learner") + pids(0)))


def test_a_run_goes_on_in_the_other_mode_and_ga3c_logs_its_queues():
    flags = {"run_name": "run", "resume": True, "workers": 2, "envs_per_worker": 3}
    updates = [0]
    for steps, mode in [(1000, "hogwild"), (6000, "ga3c"), (7000, "hogwild")]:
        run = train(mode=mode, max_steps=steps, **flags).run_dir
        updates.append(last(run).progress.updates)
        assert last(run).step >= steps and updates[-1] > updates[-2]
    starts = records_of(run, event="run_started")
    assert [start["mode"] for start in starts] == ["hogwild", "ga3c", "hogwild"]
    assert starts[1]["step"] >= 1000 and starts[2]["step"] >= 6000
    record = [each for each in records_of(run, "train") if each.get("learner_wait")][-1]
    assert record["batch_steps"] == pytest.approx(288, rel=0.2)  # 256, in rollouts of 3 x 16
    assert 3 <= record["prediction_batch"] <= 6 and record["staleness"] == 0
    assert 0 < record["policy_lag"] < 3 and record["prediction_wait"] > 0 < record["slot_wait"]


@pytest.mark.parametrize("preset", ["fast", "classic"])
def test_atari_frames_pass_through_the_slots(preset):
    flags = {"envs_per_worker": 2, "num_steps": 5, "min_batch": 20, "max_episode_length": 12}
    run = train(PONG, mode="ga3c", preset=preset, max_steps=100, **flags).run_dir
    record = [each for each in records_of(run, "train") if each["kl"] is not None][-1]
    assert record["grad_norm_encoder"] > 0 and abs(record["kl"]) < 1e-2


def test_doctor_prints_the_fastest_command_and_it_runs(cli, monkeypatch):
    monkeypatch.setattr("a3c.api.autotune.TIMED_SECONDS", 0.3)
    flags = ("--env", MATCH, "--env-kwargs", '{"pay": 2}', "--gpu-ids", -1, "--workers", 1)
    status, out, _ = cli("doctor", *flags)
    rows = [line.strip().split(": ") for line in out.splitlines() if line.startswith("  --mode")]
    speeds = {tried.split()[1]: int(speed.split()[0].replace(",", "")) for tried, speed in rows}
    words = shlex.split(out.splitlines()[-1])[2:]
    assert status == 0 and set(speeds) == {"hogwild", "ga3c"}
    assert words[words.index("--mode") + 1] == max(speeds, key=speeds.get)
    assert cli(*words, "--max-steps", 300)[0] == 0 and '{"pay": 2}' in words


def test_a_spoiled_rollout_is_dropped_and_the_rest_of_its_batch_is_kept():
    kwargs = {"spoil": "reward", "value": "nan"}  # four rollouts in ten
    flags = {"env_kwargs": kwargs, "mode": "ga3c", "min_batch": 2560, "max_steps": 12_000}
    run = train("toy_envs:Glitchy-v0", **flags).run_dir
    assert last(run).progress.updates >= 1 and records_of(run, code="non_finite")
