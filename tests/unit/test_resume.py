import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES, MATCH, settings_for

from a3c.api.plan import resumed_run
from a3c.runs.folder import RunFolder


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


def test_one_command_starts_and_then_continues(cli):
    command = ["--env", MATCH, "-w", 1, "--resume", "--run-name", "job", "--max-steps"]
    assert "Resuming" not in cli(*command, 500)[1]
    assert "Resuming from step 512" in cli(*command, 1000)[1]
