"""--encoder: the user's own nn.Module."""

import json
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import my_code
import pytest
import torch
from helpers import MATCH, PONG, last, learn, mean_return, records_of, train

import a3c
from a3c.api.plan import new_run
from a3c.runs import dat
from a3c.settings import parse

MLP, GUESS = "my_code:Mlp", "space_envs:Guess-v0"
QUICK = {"num_steps": 4, "gamma": 0, "lr": 3e-3, "hidden_size": 16, "max_steps": 6000}


def start_of(env=MATCH, **flags):
    return new_run(parse({"env": env, "workers": 1, **flags})).start.checkpoint


@pytest.mark.parametrize("mode", ["hogwild", "ga3c"])
def test_it_trains_resumes_and_plays_in_each_mode(mode):
    flags = {"encoder": my_code.Mlp, "encoder_kwargs": {"width": 7}, "mode": mode, **QUICK}
    run = train(min_batch=64 if mode == "ga3c" else None, **flags).run_dir
    before = last(run)
    assert before.weights["encoder.module.layers.1.weight"].shape == (7, 2)
    result = a3c.train(resume=run, max_steps=12_000)
    assert last(run).fingerprint != before.fingerprint and not records_of(run, event="worker_died")
    assert a3c.evaluate(result.best_model, num_episodes=20).mean > 9


def test_a_file_alone_never_imports_it_and_the_command_that_is_printed_works():
    dat.save(
        start_of(encoder=MLP, wrapper=["my_code:Scale(by=3)", "ClipReward(0, 1)"]), Path("a b.dat")
    )
    refused = subprocess.run(
        [sys.executable, "-m", "a3c", "eval", "a b.dat"], capture_output=True, text=True
    )
    assert refused.returncode == 2 and "ClipReward" not in refused.stderr
    command = shlex.split(refused.stderr.rpartition("type: ")[2])
    out = subprocess.check_output([sys.executable, "-m", *command, "--json"])
    assert 0 < max(json.loads(out)["scores"]) <= 10


def test_on_atari_it_takes_muon_steps_and_keeps_its_buffers():
    flags = {"encoder": "my_code:Cnn", "envs_per_worker": 2, "num_steps": 4}
    start, after = start_of(PONG, **flags), learn(PONG, max_steps=16, **flags)
    changed = {k for k, v in start.weights.items() if not torch.equal(v, after.weights[k])}
    assert {"encoder.module.convolution.weight", "encoder.module.linear.bias"} <= changed
    assert "encoder.module.offset" not in changed
    matrices = (model := after.network()).hidden_matrices(model.weights)
    assert matrices["encoder.module.convolution"].shape == (4, 32)


def test_standardising_is_the_encoders_choice_and_is_saved():
    task = {"env_kwargs": {"seen": "huge numbers"}, **QUICK}
    assert mean_return(learn(GUESS, encoder="my_code:Standardised", **task)) > 9
    assert not len(start_of(GUESS, encoder=MLP, **task).weights["encoder.mean"])


def test_a_better_model_replaces_one_with_another_encoder_or_an_earlier_version_of_it():
    old = start_of(encoder=MLP)
    old = replace(old, weights=start_of(encoder=MLP, encoder_kwargs={"width": 3}).weights)
    dat.save(replace(old, provisional=True), Path("trained_models/toy_envs_Match-v0.dat"))
    for flags in ({"encoder": MLP, "max_steps": 1}, QUICK):
        best = dat.load(train(**flags).best_model)
        assert (
            dat.load(Path("trained_models/toy_envs_Match-v0.dat")).fingerprint == best.fingerprint
        )
