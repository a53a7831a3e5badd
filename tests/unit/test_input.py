"""Input as people really give it."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import MATCH, PONG, settings_for, untrained

from a3c import InputError
from a3c.cli import COMMANDS
from a3c.envs.atari.crops import Crop, config_warnings, crop_for
from a3c.envs.ids import canonical
from a3c.runs import dat
from a3c.runtime import machine
from a3c.settings import parse
from a3c.settings.kinds import Interval
from a3c.settings.stored import read_settings


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("PongNoFrameSkip-v4", PONG),
        ("pongnoframeskip-v4", PONG),
        ("ale/mspacman-v5", "ALE/MsPacman-v5"),
        ("cartpole-v1", "CartPole-v1"),
    ],
)
def test_ids_in_any_case(typed, meant):
    assert canonical(typed) == meant


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("gpu_ids", ["0,1", "0 1", "0, 1", [0, 1]], (0, 1)),
        ("max_steps", ["1e6", "1_000_000", "1M", "1m", "1000k", "1,000,000", 1e6], 10**6),
        ("max_time", ["90s", "1.5m", "90", "0.025h", 90], 90),
        ("optimizer", ["adam", "ADAM"], "Adam"),
        ("amsgrad", ["False", "false", "0", "no", False], False),
        ("log_dir", [Path("a b")], "a b"),
    ],
)
def test_spellings(name, typed, meant):
    assert [parse({name: each})[name] for each in typed] == [meant] * len(typed)


def test_an_interval_tells_minutes_from_millions():
    assert (Interval.of("10m"), Interval.of("10M")) == ((600, True), (10**7, False))


@pytest.mark.parametrize(
    ("args", "told"),
    [
        ("--env Pnog-v4", "Pong-v4"),
        ("--env Pong-v5", "ALE/Pong-v5"),
        ("--env ALE/Combat-v5", "closest ids that work: ALE/"),
        ("--env MiniGrid-Empty-5x5-v0", ":MiniGrid-Empty-5x5-v0"),
        ("--env pytest-Thing-v0", "type --env pytest:pytest-Thing-v0"),
        ("--env MsPacman-ram-v4", 'gym.make("ale_py:ALE/MsPacman-v5", obs_type="ram")'),
        ("--env ALE/Pong-ram-v5", 'gym.make("ale_py:ALE/Pong-v5", obs_type="ram")'),
        ("--learning-rate 1e-3", "Did you mean --lr?"),
        ("--encoder a:B(c=1)", "--encoder-kwargs"),
        ("--frames 2017", "needs --load"),
        ("--greedy --sample", "Choose one"),
        ("--env absent:Thing-v0", "Cannot import absent"),
        ("--lr nan", "from 0 to 1"),
        ("--workers 0", "from 1 to 1,024"),
        ("--workers 100000", "from 1 to 1,024"),
        ("--workers 1.5", "whole number"),
        ("--gamma 1.5", "from 0 to 1"),
        ("--max-time soon", "such as 90s"),
        ("--amsgrad maybe", "True or False"),
        ("--amsgrad -o RMSprop", "form of Adam"),
        ("--lr-schedule linear", "needs --max-steps"),
        ("--run-name ../up", "--run-name must be"),
        ("--env-kwargs [1]", "JSON object"),
        ('--env CartPole-v1 --env-kwargs {"size":1}', "no argument 'size'"),
        ('--env-kwargs {"size":1}', "Atari takes"),
        ("--env-config absent.json", "absent.json"),
        ("--settings absent.json", "absent.json"),
        ("--env Boxing-v4 --load", "no model at"),
        ("--wrokers 2", "--workers"),
        ("Pong-v0", "use --env"),
        ("--env CartPole-v1 --workers 1000 --num-steps 2000", "would fit"),
        ("eval --env Boxing-v4", "The shipped models are BoxingNoFrameskip-v4"),
        ("eval --env MsPacman-v0 --load-model-dir mistyped", "no model at"),
        ("--env MsPacman-v0 --load --load-model-dir mistyped", "no model at"),
        ("eval MsPacman-v0", "use --env"),
        ("eval --render absent.dat", "Cannot read the model absent.dat"),
        ("eval --render runs/absent", "run folder called"),
        ("eval --render maybe", "True or False"),
        ("eval --greedy --sample", "Choose one"),
        ("doctor nowhere", "no run at"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, args, told):
    status, out, err = cli(*args.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and told in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("value", "told"), [(np.ones(2), "tolist"), (len, "give a function")])
def test_an_argument_that_json_cannot_hold_names_a_way_that_works(value, told):
    with pytest.raises(InputError, match=told):
        parse({"env_kwargs": {"weights": value}})


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        ("--gpu-id 0 1", "gpu_ids", (0, 1)),
        ("--worker 4", "workers", 4),
        ("--gam=0.5", "gamma", 0.5),
    ],
)
def test_an_unambiguous_prefix_of_a_flag_is_that_flag(typed, name, value):
    arguments = COMMANDS["train"].make_context("a3c", typed.split()).params
    assert parse({name: arguments[name]}) == {name: value}


def test_too_little_shared_memory(cli, monkeypatch):
    monkeypatch.setattr(machine, "free_shared_memory", lambda: 32_000_000)
    status, _, err = cli("--preset", "classic", "--amsgrad")
    assert status == 2 and "needs 66 MB" in err and "--shm-size" in err


CLEAN = '{\n"Default": {"crop1": 1, "crop2": 2},\n"MsPacman": {"crop1": 34, "crop2": 9}\n}\n'


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("34", '"34"').encode(),
        CLEAN.replace("34", "34.0").encode(),
        CLEAN.upper().encode(),
    ],
)
def test_config_as_editors_save_it(content):
    Path("mine.json").write_bytes(content)
    assert crop_for("MsPacman", "mine.json") == Crop(34, 9)
    assert crop_for("Pacman", "mine.json") == Crop(1, 2)


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (CLEAN.replace("9}", "9},"), r"line [34]: .*trailing comma"),
        (CLEAN.replace('"crop1": 34', '"crop": 34'), "'MsPacman': unknown key 'crop'"),
        (CLEAN.replace("Default", "MsPacman"), "'MsPacman' appears twice"),
        (CLEAN.replace("Default", "mspacman"), "'MsPacman': it appears twice"),
        (CLEAN.replace("9}", "-130}"), "'MsPacman': the crop is empty"),
        ('{"Pong": {}}', "'Pong': the crop has no crop1"),
        (CLEAN.replace("34", "34.5"), "crop1 must be a whole number"),
        (CLEAN + " " * 10**6, "limit of 1 MB"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "one JSON object"),
        ("", "line 1"),
    ],
    ids=range(11),
)
def test_a_bad_config_names_the_file_the_place_and_the_cause(content, told):
    Path("mine.json").write_text(content)
    with pytest.raises(InputError, match=rf"^mine\.json.*{told}"):
        crop_for("Pong", "mine.json")


def test_a_crop_that_is_passed_over_is_mentioned():
    Path("config.json").write_text('{"port": 80}')
    assert not config_warnings("Pong", None)
    Path("config.json").write_text(CLEAN.replace("MsPacman", "MsPacmn"))
    assert "--env-config" in config_warnings("Pong", None)[0]
    assert crop_for("Pong", None) == Crop(34, 34)
    assert "mspacmn" in config_warnings("MsPacman", "config.json")[0]


def test_part_of_a_settings_file():
    path = Path("some.json")
    path.write_text('{"LR": "1e-3", "max-steps": "2M"}', "utf-16")
    assert read_settings(path).values == {"lr": 1e-3, "max_steps": 2_000_000}
    for version in ("1", 2.0):
        path.write_text(json.dumps({"format_version": version, "seed": 3}))
        assert read_settings(path).values == {"seed": 3}
    for content, told in [({"gama": 1}, "Did you mean gamma"), ({"format_version": 99}, "Upgrade")]:
        path.write_text(json.dumps(content))
        with pytest.raises(InputError, match=told):
            read_settings(path)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def edit(change):
    def spoil(path):
        content = torch.load(path)
        change(content)
        torch.save(content, path)

    return spoil


def bomb(path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data/999", bytes(10**7))


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:-500]), "is incomplete"),
        (lambda path: path.write_text("some notes"), "not a model"),
        (lambda path: torch.save({"fc.weight": torch.ones(3)}, path), "not a model of a3c"),
        (lambda path: torch.save(Trap(), path), "Nothing was run"),
        (bomb, "not a model"),
        (edit(lambda c: c.update(version=9, written_by="7.0")), "format 9, from a3c 7.0; this is"),
        (edit(lambda c: c["spec"].update(hidden_size=10**9)), "hidden-size"),
        (edit(lambda c: c["spec"]["actions"].update(high=(10**12,))), "do not fit"),
        (edit(lambda c: c["weights"].update(x=torch.ones(1).expand(10**12))), "without the data"),
        (edit(lambda c: c["weights"]["actor.bias"].fill_(torch.nan)), "not finite"),
        (edit(lambda c: c.pop("env")), "has no 'env'"),
    ],
)
def test_a_bad_model_gets_one_line(cli, spoil, told):
    path = Path("model.dat")
    dat.save(untrained(settings_for(MATCH)), path)
    spoil(path)
    status, _, err = cli("eval", path)
    assert (status, err.count("\n")) == (2, 1) and "model.dat" in err and told in err
    assert not Path("sprung").exists()
