import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, MATCH, settings_for

from a3c.api.plan import new_run, resumed_run
from a3c.runs.folder import RunFolder
from a3c.settings.stored import read_settings


@pytest.mark.parametrize("change", [{"workers": 16}, {"workers": 16, "mode": "ga3c"}])
@pytest.mark.parametrize("fixture", FIXTURES)
def test_derived_defaults_follow_what_a_resume_changes_and_typed_values_stay(fixture, change):
    shutil.copytree(fixture, "old")
    saved = json.loads(Path("old/settings.json").read_text())
    resumed, fresh = (
        resumed_run(change, RunFolder(Path("old"))),
        settings_for(saved["env"], **change),
    )
    assert (resumed.settings.lr, resumed.settings.envs_per_worker) == (
        fresh.lr,
        fresh.envs_per_worker,
    )
    assert resumed.settings.envs_per_worker != saved["envs_per_worker"]

    Path("old/settings.json").write_text(json.dumps(saved | {"lr": 0.0123}))
    assert resumed_run(change, RunFolder(Path("old"))).settings.lr == 0.0123


@pytest.mark.parametrize("fixture", FIXTURES)
def test_the_statistics_of_returns_are_dropped_only_when_returns_are_redefined(fixture):
    shutil.copytree(fixture, "old")
    gamma = read_settings(fixture / "settings.json").values["gamma"]
    changes = [{}, {"gamma": gamma}, {"gamma": 0.5}, {"rewards": "clip"}]
    starts = [resumed_run(change, RunFolder(Path("old"))).start for change in changes]
    assert [bool(start.checkpoint.return_moments) for start in starts] == [True, True, False, False]


@pytest.mark.parametrize("fixture", FIXTURES)
def test_editing_the_workers_of_a_run_keeps_its_statistics_of_returns(fixture):
    path = Path(shutil.copytree(fixture, "old"), "settings.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"workers": 3}))
    assert resumed_run({}, RunFolder(Path("old"))).start.checkpoint.return_moments


def test_one_command_starts_and_then_continues(cli):
    command = ["--env", MATCH, "-w", 1, "--resume", "--run-name", "job", "--max-steps"]
    assert "Resuming" not in cli(*command, 500)[1]
    assert "Resuming from step 512" in cli(*command, 1000)[1]


@pytest.mark.parametrize("tau", [0.95, 0.5])
def test_a_run_of_format_1_keeps_its_loss_when_it_is_resumed_or_repeated(tau):
    shutil.copytree(FIXTURES[0], "old")
    path = Path("old/settings.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tau": tau}))
    resumed = resumed_run({"workers": 3}, RunFolder(Path("old"))).settings
    for found in (resumed, new_run({}, read_settings(path)).settings):
        assert (found.tau, found.critic_tau, found.entropy_coef) == (tau, None, 0.01)


def test_a_loaded_model_has_the_loss_of_format_1_only_with_its_settings():
    load = {"load": str(FIXTURES[0])}
    kept = new_run(load, read_settings(FIXTURES[0] / "settings.json")).settings
    assert (kept.tau, kept.critic_tau, kept.entropy_coef) == (0.95, None, 0.01)
    new = new_run(load).settings
    assert (new.tau, new.critic_tau, new.entropy_coef) == (0.8, 0.95, 0.03)
