"""The best model stays the best, and nothing that is saved is ever spoilt."""

import itertools
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import (
    MATCH,
    STEERED,
    settings_for,
    steer,
    untrained,
)

import a3c
from a3c.runs import dat, models
from a3c.runs.checkpoint import Evaluation


def test_only_a_comparable_score_replaces_a_model():
    steps = itertools.count()

    def offer(score, truncated=0, **flags):
        scored = score and Evaluation(score, 5, truncated)
        candidate = replace(
            untrained(settings_for(**flags)), evaluation=scored, provisional=not score
        )
        candidate = replace(candidate, step=next(steps))
        note = models.offer(candidate, ".", best_only=True)
        held = dat.load(models.model_path(".", MATCH)).evaluation
        return held and held.score, bool(note)

    assert offer(None) == (None, False)
    assert offer(-5) == offer(-7) == offer(None) == (-5, False)
    assert offer(90, env_kwargs={"pay": 9}) == (-5, True)
    assert offer(90, truncated=5, max_episode_length=3) == (-5, True)
    assert offer(8, max_episode_length=50) == (8, False)
    dat.save(untrained(settings_for()), models.model_path(".", MATCH))  # as a last.dat is
    assert offer(9) == (None, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("flag", ["--log-dir", "--save-model-dir"])
def test_a_read_only_folder_is_refused_at_the_start(cli, flag):
    Path("locked").mkdir(mode=0o555)
    folder = "/proc" if os.geteuid() == 0 else "locked"  # root ignores permissions
    status, _, err = cli("--env", MATCH, flag, folder)
    assert status == 2 and folder in err and flag in err


def test_a_model_that_is_not_finite_is_never_written():
    start = untrained(settings_for())
    start.weights["actor.bias"][0] = torch.nan
    with pytest.raises(a3c.RunError, match="not finite"):
        dat.save(start, Path("model.dat"))
    assert not list(Path().iterdir())


def test_an_environment_that_raises_at_start_up(cli):
    steer(raise_at_start=True)
    status, _, err = cli("--env", STEERED)
    assert status == 1 and err.count("Traceback") == 1 and "no such level" in err
    assert not Path("logs").exists()
