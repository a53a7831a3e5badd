"""--size sets the width of the Atari network, and a model keeps its size."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import PONG, last, saved, settings_for, train, untrained

import a3c
from a3c.api.plan import new_run
from a3c.runs import dat
from a3c.settings.stored import read_settings


@pytest.mark.parametrize("encoder", ["player_view", "patches"])
def test_every_hidden_layer_of_medium_is_twice_as_wide(encoder):
    small, medium = (
        untrained(settings_for(PONG, encoder=encoder, size=size)).weights
        for size in ("small", "medium")
    )
    layers = [k for k in small if k.startswith(("encoder.", "core.")) and k.endswith(".weight")]
    assert len(layers) > 8
    assert {medium[k].shape[-1] / small[k].shape[-1] for k in layers} == {2}


def test_a_given_hidden_size_comes_before_that_of_the_size():
    spec = untrained(settings_for(PONG, size="medium", hidden_size=32)).spec
    assert (spec.size, spec.hidden_size) == ("medium", 32)


def test_a_run_keeps_its_size_without_being_told_again():
    quick = {"envs_per_worker": 2, "max_episode_length": 20}
    run = train(PONG, size="medium", max_steps=64, **quick).run_dir
    before = last(run)
    assert "size medium" in (run / "log.txt").read_text("utf-8")
    a3c.train(resume=run, max_steps=before.step + 64, workers=2)
    after = last(run)
    assert after.spec == before.spec and after.step > before.step
    assert not after.weights["encoder.grid.weight"].equal(before.weights["encoder.grid.weight"])

    loaded = new_run({"load": str(run / "best.dat")}).settings
    assert (loaded.size, loaded.hidden_size, loaded.encoder_kwargs) == ("medium", 256, {})
    stored = read_settings(run / "settings.json")
    assert new_run({}, stored).start.checkpoint.spec == before.spec
    assert new_run({"size": "small"}, stored).start.checkpoint.spec.hidden_size == 128
    with pytest.raises(a3c.InputError, match=r"--size small, but the run .* has medium"):
        a3c.train(resume=run, size="small")


def test_a_run_that_records_no_size_counts_as_small():
    run = train(PONG, max_steps=32, envs_per_worker=2, max_episode_length=5).run_dir
    path = run / "settings.json"
    before, content = read_settings(path), json.loads(path.read_bytes())
    del content["size"], content["derived_from"]["size"]
    path.write_text(json.dumps(content), "utf-8")
    assert read_settings(path) == before

    path.write_text(json.dumps(content | {"size": "medium"}), "utf-8")
    assert new_run({}, read_settings(path)).settings.hidden_size == 256


def test_a_loaded_model_cannot_change_its_size():
    saved(PONG, encoder="patches")
    with pytest.raises(a3c.InputError, match=r"--size medium, but the model .* has small"):
        train(PONG, load="model.dat", size="medium")


@pytest.mark.parametrize(("env", "flags"), [("CartPole-v1", {}), (PONG, {"preset": "classic"})])
def test_an_encoder_without_sizes_refuses_one(env, flags):
    with pytest.raises(a3c.InputError, match="--size is for the Atari encoders"):
        train(env, size="medium", **flags)
    assert not Path("logs").exists()


def test_a_file_with_an_unknown_size_is_refused():
    model = untrained(settings_for(PONG))
    spec = replace(model.spec, encoder_kwargs={"size": "huge"})
    dat.save(replace(model, spec=spec), Path("model.dat"))
    with pytest.raises(a3c.InputError, match="size must be small or medium"):
        a3c.load("model.dat")
