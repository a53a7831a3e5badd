"""--wrapper, and observations that are left out."""

import pytest
from helpers import MATCH, PONG, learn, make_env, mean_return, saved

import a3c
from a3c.envs import user_code
from a3c.runs.formatting import environment_line
from a3c.settings import parse

CONSTANT = {"pay": 0, "offset": 1}  # every episode earns 10


def test_eval_needs_only_the_users_own_named_again_and_may_change_or_add_one(monkeypatch):
    saved(MATCH, env_kwargs=CONSTANT, wrapper=["my_code:Scale(by=5)", "ClipReward(0, 4)"])
    monkeypatch.setattr(user_code, "named", {})

    def mean(*wrapper):
        return a3c.evaluate("model.dat", num_episodes=1, wrapper=wrapper or None).mean

    with pytest.warns(match="Wrap your environment likewise"):
        assert a3c.load("model.dat").act([0, 0]) in (0, 1)
    assert mean("none") == 10 and mean("none", "ClipReward(2, 3)") == 20
    with pytest.raises(a3c.InputError, match=r"--wrapper 'my_code:Scale\(by=5\)'"):
        mean()
    assert mean("my_code:Scale") == 40
    assert mean("my_code:Scale(by=3)") == 30
    assert mean("my_code:add_one") == 50


def test_a_wrapper_may_change_the_spaces_and_sees_the_time_limit():
    env = make_env("CartPole-v1", wrapper="gymnasium.wrappers:TimeAwareObservation")
    assert env.reset()[0].shape == (5,)


def test_on_atari_a_wrapper_keeps_the_frames_and_lost_lives_and_has_no_human_score():
    env = make_env("Breakout-v4", wrapper="my_code:add_one")
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(80)]
    assert steps[0][1] == 1 and any(step[4]["life_lost"] for step in steps)
    saved(PONG, wrapper="ClipReward(0, 1)", max_episode_length=2)
    assert a3c.evaluate("model.dat", num_episodes=1).human_normalized is None
    with pytest.raises(a3c.InputError, match="cannot change their space"):
        make_env(PONG, wrapper="FlattenObservation")


@pytest.mark.parametrize(
    ("wrapper", "told"),
    [
        ("my_code:Scale(by=open('sprung', 'w'))", "with literals"),
        ("my_code:Scale(1)(2)", "with literals"),
        ("my_code:Scale(times=2)", "raised TypeError"),
        ("builtins:id", "must return an environment"),
        ("NoSuchWrapper", "has no 'NoSuchWrapper'"),
        ("NormalizeObservation", "Remove the NormalizeObservation"),
    ],
)
def test_mistakes_are_named(wrapper, told, tmp_path):
    with pytest.raises(a3c.InputError, match=told):
        learn(wrapper=wrapper)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["a:B(1e999, x=[-1e999, 'inf'], y={'k': (1, None)})", "a.b:C.D"])
def test_a_wrappers_text_reads_back_the_same(text):
    assert parse({"wrapper": text}) == {"wrapper": (text,)}


@pytest.mark.parametrize("encoder", [None, "my_code:Spy"])
def test_a_part_that_no_network_takes_is_left_out(encoder):
    learned = learn(
        "my_code:WithMission-v0", encoder=encoder, num_steps=4, lr=3e-3, gamma=0, max_steps=5000
    )
    facts = learned.env.facts(learned.spec.observations, learned.spec.actions)
    assert (
        "Left out of the observations, since no network takes them: ['mission'] Text"
        in environment_line(facts)
    )
    assert mean_return(learned) > 9
