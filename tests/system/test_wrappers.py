"""--wrapper, and observations that are left out."""

import my_code
import pytest
from helpers import MATCH, records_of, train

import a3c

CONSTANT = {"pay": 0, "offset": 1}  # every episode earns 10


def test_wrappers_apply_in_order_are_saved_and_resume(cli):
    flags = ["--wrapper", "my_code:add_one", "--wrapper", "my_code:Scale( by = 3 )"]
    flags += ["--env", MATCH, "--env-kwargs", '{"pay": 0, "offset": 1}', "-w", 1, "--run-name", "a"]
    out = cli(*flags, "--max-steps", 1)[1]
    assert "Best score 60.0 " in out and "wrapper my_code:Scale(by=3)" in out
    assert "Best score 60.0 " in cli("--resume", "logs/toy_envs_Match-v0/a", "--max-steps", 300)[1]
    assert "cannot change" in cli(*flags, "--resume", "--wrapper", "ClipReward(0, 1)")[2]


def test_from_python_they_may_be_classes_and_functions():
    result = train(env_kwargs=CONSTANT, wrapper=[my_code.Scale, my_code.add_one], max_steps=1)
    assert result.best_score == 30
    assert records_of(train(env_kwargs=CONSTANT, max_steps=1).run_dir, code="model_kept")
    with pytest.raises(a3c.InputError, match="no name to save"):
        train(wrapper=lambda env: env)
