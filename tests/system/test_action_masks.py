"""A forbidden action is never taken. The environment here ends the process if one is."""

import pytest
from helpers import QUICK, learn, mean_return, records_of, train

import a3c

ENV = "my_code:Forbidding-v0"


@pytest.mark.parametrize(("by", "choices"), [("info", 0), ("method", 2)])
def test_the_best_allowed_action_is_learned_and_played(by, choices):
    learned = learn(ENV, env_kwargs={"by": by, "choices": choices}, max_steps=4000, **QUICK)
    assert mean_return(learned) == 10 and mean_return(learned, sample=True) > 6
    agent = a3c.load("scored.dat")
    observation, info = (env := agent.make_env()).reset(seed=0)
    for _ in range(9):
        observation, reward, _, _, info = env.step(
            agent.act(observation, action_mask=info["action_mask"])
        )
        assert reward == 1
    with pytest.warns(match="trained with action masks"):
        agent.act(observation)


def test_masks_reach_ga3cs_predictor_and_the_evaluator():
    result = train(ENV, mode="ga3c", min_batch=64, max_steps=4000, **QUICK)
    assert result.best_score > 9 and not records_of(result.run_dir, event="worker_died")
    assert "action masks" in (result.run_dir / "log.txt").read_text()
