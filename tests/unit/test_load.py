"""--load PATH."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import FIXTURES, MATCH, PONG, learn, saved

from a3c.api.plan import new_run
from a3c.runs import dat
from a3c.runtime.shared import Shared
from a3c.settings import parse
from a3c.settings.stored import Stored


def plan(**flags):
    return new_run(parse(flags))


@pytest.mark.parametrize("path", [FIXTURES[0], FIXTURES[-1] / "last.dat"])
def test_a_run_folder_or_a_file_brings_its_environment_and_network(path):
    found = plan(load=path)
    assert (found.settings.env, found.settings.hidden_size) == ("CartPole-v1", 4)
    assert found.start.checkpoint.fingerprint == dat.load(found.start.loaded).fingerprint
    assert found.start.checkpoint.step == 0 and found.start.loaded.parent in FIXTURES


def test_another_atari_game_has_its_own_crop_and_mean_screen():
    source = saved(PONG)
    start = plan(load="model.dat", env="QbertNoFrameskip-v4").start.checkpoint
    assert torch.equal(start.network().weights, source.network().weights)
    assert start.env.crop != source.env.crop and start.weights["encoder.mean"].any()


def test_the_schedules_go_on_from_the_models_steps_only_on_its_own_task():
    dat.save(replace(saved(PONG), step=6_000_000), Path("model.dat"))
    for env, factor in [(PONG, 0.25), ("QbertNoFrameskip-v4", 1)]:
        found = plan(load="model.dat", env=env, warmup_updates=0)
        shared = Shared(found.settings, found.start.checkpoint)
        assert shared.learning_rate() == pytest.approx(factor * found.settings.lr)

    found = plan(load="model.dat", warmup_updates=0, lr_schedule="linear", max_steps=1000)
    assert Shared(found.settings, found.start.checkpoint).learning_rate() == found.settings.lr


def test_a_model_counts_the_steps_of_every_run_that_it_was_loaded_from():
    dat.save(replace(saved(MATCH), step=5000, earlier_steps=20_000), Path("model.dat"))
    dat.save(second := learn(load="model.dat"), Path("second.dat"))
    assert second.earlier_steps == 25_000 and 0 < second.step < 5000
    assert plan(load="second.dat").start.checkpoint.earlier_steps == 25_000 + second.step


def test_the_mean_screen_is_measured_again_only_for_another_crop():
    mean = saved(PONG).weights["encoder.mean"]
    for crop1, kept in [(34, True), (0, False)]:
        Path("crops.json").write_text(json.dumps({"Pong": {"crop1": crop1, "crop2": 34}}))
        start = plan(load="model.dat", env_config="crops.json").start.checkpoint
        assert torch.equal(start.weights["encoder.mean"], mean) == kept


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ({"lr": 1e-4, "life_penalty": 0}, True),
        ({"gamma": 0.5}, False),
        ({"rewards": "clip"}, False),
    ],
)
def test_the_statistics_of_returns_are_dropped_when_returns_are_redefined(flags, kept):
    assert bool(plan(load=FIXTURES[-1], **flags).start.checkpoint.return_moments) == kept
    from_file = new_run(parse({"load": FIXTURES[-1]}), Stored(parse(flags)))
    assert bool(from_file.start.checkpoint.return_moments) == kept


@pytest.mark.parametrize(
    ("typed", "meant"), [("True", True), ("no", False), ("a/b.dat", "a/b.dat")]
)
def test_true_and_false_are_not_paths(typed, meant):
    assert parse({"load": typed}) == {"load": meant}
