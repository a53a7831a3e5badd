"""Each flag that users of rl_a3c_pytorch type, in its short form, and its effect."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import MATCH, PONG, STEERED, last, only_run, records_of
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from a3c.runs import dat

SHORT = ["-ev", MATCH, "-w", 1, "--max-steps", 700]
SHORT_PONG = ["-w", 1, "--max-steps", 1, "--envs-per-worker", 1, "-mel", 10]


@pytest.fixture
def run(cli):
    def run(*args, base=SHORT):
        shutil.rmtree("logs", ignore_errors=True)
        status, _, err = cli(*base, *args)
        assert status == 0, err
        return only_run()

    return run


def test_quiet_prints_only_warnings(cli):
    status, out, err = cli(*SHORT, "--quiet", "--min-batch", 5)
    assert (status, out) == (0, "") and "min_batch_unused" in err
    assert "Best score" in (only_run() / "log.txt").read_text()


def test_workers(run):
    started = records_of(run("-w", 3), event="worker_started")
    assert [record["worker"] for record in started] == [0, 1, 2, "evaluator"]
    assert len({record["pid"] for record in started}) == 4


def test_max_episode_length(run):
    folder = run("-mel", 4)
    assert records_of(folder, "train")[-1]["episode_length"] == 4
    assert set(records_of(folder, "eval")[-1]["lengths"]) == {4}


def test_skip_rate_and_env_config(run):
    Path("mine.json").write_text('{"Default": {"crop1": 10, "crop2": 20, "dimension2": 80}}')
    folder = run("--skip-rate", 2, "-evc", "mine.json", base=SHORT_PONG)
    (start,) = records_of(folder, event="run_started")
    assert (start["env"], start["skip"], start["crop"]) == (PONG, [2], [10, 180])
    assert not records_of(folder, "warning")
    assert last(folder).env.crop[:2] == (10, 20)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_gpu_ids_without_a_gpu(cli):
    status, out, err = cli(*SHORT, "-gp", 0, 1, "-1", "-w", 2)
    assert status == 0 and (out + err).count("no usable GPU") == 1
    assert json.loads((only_run() / "settings.json").read_text())["gpu_ids"] == [0, 1, -1]
    status, _, err = cli(*SHORT, "-gp", 0, "--require-gpu")
    assert status == 2 and "no usable GPU" in err


def test_load_and_the_model_folders(run):
    first = run("-smd", "mine", "--preset", "classic", "-hs", 16, "--max-steps", 100)
    assert not Path("trained_models").exists()
    source = dat.load(Path("mine/toy_envs_Match-v0.dat"))
    assert source.step == dat.load(first / "best.dat").step
    second = run("-ld", "-lmd", "mine", "-l", 0, "--max-steps", 20, "-s", 9)
    assert torch.equal(last(second).network().weights, source.network().weights)
    assert last(second).step == 20
    settings = json.loads((second / "settings.json").read_text())
    assert (settings["preset"], settings["hidden_size"], settings["num_steps"]) == (
        "classic",
        16,
        20,
    )


@pytest.mark.parametrize(("save_max", "kept"), [("True", 50), ("False", 10)])
def test_save_max(run, save_max, kept):
    for pay in (5, 1):
        Path("orders.json").write_text(json.dumps({"pay": pay}))
        run("-ev", STEERED, "-sm", save_max, "-s", pay)
    assert dat.load(Path("trained_models/toy_envs_Steered-v0.dat")).evaluation.score == kept


@pytest.mark.parametrize("given", ["~/out", "mes données [bold]/é 1"])
def test_log_dir(cli, given, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path("home").absolute()))
    status, out, _ = cli(*SHORT, "-lg", given)
    folder = Path(given).expanduser()
    assert status == 0 and not Path("logs").exists()
    assert (folder / "toy_envs_Match-v0_log").exists()
    assert str(only_run(folder).absolute()) in out


@pytest.mark.parametrize("args", [[], ["-tl"]])
def test_tensorboard_logger_adds_histograms(run, args):
    tags = EventAccumulator(str(run(*args))).Reload().Tags()
    assert {"train/entropy", "eval/mean"} <= set(tags["scalars"])
    assert ("weights/actor.weight" in tags["histograms"]) == bool(args)


def test_settings_file_and_typed_flags_win(run):
    shutil.copy(run("-l", 0.003, "-g", 0.9, "--run-name", "one") / "settings.json", "saved.json")
    folder = run("--settings", "saved.json", "-g", 0.8, base=[])
    settings = json.loads((folder / "settings.json").read_text())
    assert (settings["env"], settings["lr"], settings["gamma"]) == (MATCH, 0.003, 0.8)
    assert folder.name != "one"


def test_keep_every_and_eval_every(run):
    folder = run("--max-steps", "12k", "--keep-every", "5k", "--eval-every", "1M")
    kept = [dat.load(path).step for path in sorted(folder.glob("snapshots/*.dat"))]
    assert [step // 5000 for step in kept] == [1, 2]
    assert [record["step"] for record in records_of(folder, "eval")] == [last(folder).step]


def test_target_score(run):
    folder = run("--max-steps", "1M", "--target-score", 10)
    assert json.loads((folder / "summary.json").read_text())["stop_reason"] == "target_score"
    assert records_of(folder, "eval")[-1]["best"] == 10
    assert "is confirmed: the best model averaged 10.0 over" in (folder / "log.txt").read_text()
