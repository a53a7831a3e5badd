"""The three value-based methods: their targets, their exploration and what they refuse."""

import numpy as np
import pytest
import torch
from helpers import collector_for, fake_link, settings_for, untrained

import a3c
from a3c.api.plan import new_run
from a3c.envs.actions import ActionSpec
from a3c.learning.learner import Learner
from a3c.learning.objectives import OBJECTIVES
from a3c.learning.objectives.q_learning import q_values
from a3c.modes.updater import Updater
from a3c.runtime.shared import Shared

METHODS = ["n-step-q", "one-step-q", "sarsa"]
STEPS, ENVS, ACTIONS = 7, 30, 4


def slow_target(algorithm, batch, online, target, gamma, t, b):
    reward = batch["reward"][t, b]
    if batch["terminated"][t, b]:
        return reward
    truncated = batch["truncated"][t, b]
    mask = batch["final_action_mask"][t, b] if truncated else batch["action_mask"][t + 1, b]
    allowed = [a for a in range(ACTIONS) if mask[a]]
    goes_on = t + 1 < STEPS and not truncated
    if algorithm == "n-step-q" and goes_on:
        return reward + gamma * slow_target(algorithm, batch, online, target, gamma, t + 1, b)
    if algorithm != "sarsa":
        return reward + gamma * max(target[t, b, a] for a in allowed)
    if goes_on:
        return reward + gamma * target[t, b, batch["action"][t + 1, b]]
    epsilon, greedy = batch["epsilon"][t + 1, b], max(allowed, key=lambda a: online[t, b, a])
    at_random = sum(target[t, b, a] for a in allowed) / len(allowed)
    return reward + gamma * ((1 - epsilon) * target[t, b, greedy] + epsilon * at_random)


@pytest.mark.parametrize("algorithm", METHODS)
def test_the_targets_equal_a_slow_reference(algorithm):
    torch.manual_seed(0)
    ending, masks = torch.rand(STEPS, ENVS), torch.rand(2, STEPS + 1, ENVS, ACTIONS)
    masks = (masks > 0.6) | (masks == masks.amax(3, keepdim=True))
    batch = {
        "reward": torch.randn(STEPS, ENVS),
        "action": torch.randint(ACTIONS, (STEPS, ENVS)),
        "terminated": ending < 0.15,
        "truncated": ending > 0.85,
        "epsilon": torch.rand(ENVS).expand(STEPS + 1, -1),
        "action_mask": masks[0],
        "final_action_mask": masks[1, 1:],
    }
    ends = batch["terminated"] | batch["truncated"]
    batch["episode_start"] = torch.cat([ends[:1], ends])
    heads = {
        prefix + name: torch.randn(STEPS, ENVS, size)
        for prefix in ("", "target_")
        for name, size in [("value", 1), ("advantage", ACTIONS)]
    }
    objective = OBJECTIVES[algorithm](ActionSpec.discrete(ACTIONS))
    arguments = (algorithm, batch, q_values(heads), q_values(heads, "target_"), 0.9)
    expected = [[slow_target(*arguments, t, b) for b in range(ENVS)] for t in range(STEPS)]
    found = objective.targets(batch, heads, settings_for(gamma=0.9))
    torch.testing.assert_close(found, torch.tensor(expected))


def test_epsilon_falls_from_1_to_the_papers_three_final_values():
    objective, settings = (
        OBJECTIVES["sarsa"](ActionSpec.discrete(2)),
        settings_for(epsilon_steps=10),
    )
    first, middle, final, later = (
        objective.exploration(settings, steps, np.arange(20))["epsilon"] for steps in (0, 5, 10, 99)
    )
    assert (first == 1).all() and (final == later).all()
    np.testing.assert_allclose(middle, (1 + final) / 2)
    assert [(final == each).sum() for each in (0.1, 0.01, 0.5)] == [8, 6, 6]


def test_each_environment_explores_by_its_own_epsilon():
    settings = settings_for(algorithm="sarsa", envs_per_worker=3, num_steps=400, core="feedforward")
    model = untrained(settings).network()
    model.advantage.bias.data[1] = 10
    actions = collector_for(settings, model).collect(epsilon=np.array([0, 0.4, 1]))["action"]
    np.testing.assert_allclose(actions.mean(0), [1, 0.8, 0.5], atol=0.06)


def test_the_target_network_follows_at_intervals_and_is_kept_for_resume():
    settings = settings_for(algorithm="one-step-q", target_update=300, lr=0.1)
    shared = Shared(settings, start := untrained(settings))
    updater = Updater(shared, 0, model := shared.local_model(), fake_link())
    rollout, copied_at = collector_for(settings, model).collect(epsilon=1), []
    for _ in range(6):
        shared.counters.add(0, {"steps": 128})
        updater.pull()
        updater.compute_gradient(rollout)
        updater.step()
        copied_at += [shared.counters.steps] * shared.target_weights.equal(shared.weights)
    assert copied_at == [384, 640]
    resumed = Shared(settings, shared.full_snapshot(model, start.env))
    resumed.refresh_target()
    assert resumed.target_weights.equal(shared.target_weights)
    assert resumed.weights.equal(shared.weights) and resumed.counters.steps == 768


def test_the_targets_come_from_the_target_network():
    settings = settings_for(algorithm="one-step-q", gamma=0.5, num_steps=4)
    online, target = (untrained(settings).network() for _ in range(2))
    rollout = collector_for(settings, online).collect(epsilon=1)
    target.value.bias.data += 1000
    loss = Learner(online, settings, target).compute_gradient(rollout, 0)["value_loss"]
    going_on = 1 - rollout["terminated"].mean()
    assert going_on > 0 and loss == pytest.approx(going_on * 500**2 / 2, rel=0.02)


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"env": "Pendulum-v1"}, "need Discrete ones, and these are Box"),
        ({"env": "CartPole-v1", "curiosity": 1}, "has no actor"),
    ],
)
def test_what_it_cannot_do_is_refused(flags, told):
    with pytest.raises(a3c.InputError, match=told):
        new_run({"algorithm": "n-step-q", **flags})


def test_flags_of_another_algorithm_are_said_to_have_no_effect():
    flags = {"env": "CartPole-v1", "entropy_coef": 0.1, "target_update": 5, "memory_length": 5}
    for algorithm, unused in [("sarsa", "entropy_coef"), ("a3c", "target_update")]:
        found = new_run({"algorithm": algorithm, "workers": 1, **flags}).warnings
        assert found.keys() == {f"{unused}_unused", "memory_length_unused"}
