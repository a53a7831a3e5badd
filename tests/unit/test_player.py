"""Finding the player, following it, and the view around it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import PONG, settings_for, untrained

from a3c import InputError
from a3c.api.plan import resolve_settings
from a3c.envs.atari.player import Player, Tracker
from a3c.envs.atari.player_search import player_in
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory
from a3c.runs import dat
from a3c.settings.stored import read_settings


# The console's memory has the truth, and only this test reads it.
@pytest.mark.parametrize(
    ("game", "grey", "addresses"),
    [("MsPacman-v0", 167, {0: 16, 1: 10}), (PONG, 147, {0: 51}), ("ALE/Breakout-v5", 110, {1: 72})],
)
def test_the_mark_follows_the_player(game, grey, addresses):
    config = EnvConfig.of(settings_for(game)).with_player()
    env, marks, memory = EnvFactory(config)(), [], []
    env.reset(seed=5)
    for action in np.random.default_rng(5).integers(env.action_space.n, size=100).repeat(4):
        frames, _, over, _, _ = env.step(action)
        (mark,) = np.argwhere(frames[2] == 255)
        marks.append(mark), memory.append(env.unwrapped.ale.getRAM())
        if over:
            break
    assert config.player.grey == grey
    for axis, address in addresses.items():
        assert np.corrcoef(np.array(marks)[:, axis], np.array(memory)[:, address])[0, 1] > 0.9


def test_the_player_is_what_the_actions_move_and_not_what_moves_most():
    rng, screens = np.random.default_rng(0), np.zeros((400, 8, 200), np.uint8)
    actions = rng.integers(2, size=400)
    screens[:, 0, :3] = 50
    for screen, column in zip(screens, 100 + np.cumsum(2 * actions - 1), strict=True):
        screen[2, column], screen[4:, rng.integers(200)] = 50, 200
    assert player_in(screens, actions, slice(None)) == Player(50, (0, 1, 2))
    assert player_in(screens, actions, slice(0, 2)) is None


def test_the_snow_is_not_taken_for_the_skier():
    assert EnvConfig.of(settings_for("ALE/Skiing-v5")).with_player().player.grey == 128


def test_scenery_and_bullets_do_not_move_the_position_and_a_hidden_player_stays():
    tracker, screen = (
        Tracker(Player(9, tuple(range(30))), (10, 10), slice(None)),
        np.zeros((10, 10)),
    )
    screen[:3] = 9
    assert tracker.locate(screen) == (0.5, 0.5)
    screen[7:10, 1:4] = screen[4, 9] = 9
    assert tracker.locate(screen) == tracker.locate(0 * screen) == (0.85, 0.25)
    tracker.reset()
    assert tracker.locate(0 * screen) == (0.5, 0.5)
    assert Tracker(None, (10, 10), slice(None)).locate(screen) == (0.5, 0.5)


def test_the_view_is_the_same_wherever_the_player_is():
    encoder = untrained(settings_for(PONG)).network().encoder
    observations = torch.zeros(2, 3, 80, 80, dtype=torch.uint8)
    for frames, (row, column) in zip(observations, [(10, 60), (70, 5)], strict=True):
        frames[2, row, column], frames[1, row - 1, column], frames[0, row, column + 4] = 255, 7, 8
    seen = []
    encoder.view.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    encoder(observations, torch.zeros(2, dtype=torch.long))
    expected = torch.zeros(25, 2, 25)  # column, frame, row
    expected[12, 1, 11], expected[15, 0, 12] = 7, 8 / 2**0.5  # the third cell out is 2 pixels wide
    torch.testing.assert_close(seen[0], expected.flatten().expand(2, -1))


def sprite_view(screen, row=41, column=40):
    """What the dense layer gets, as [column, channel, row]; and the palette."""
    sprites, seen = untrained(settings_for(PONG)).network().encoder.sprites, []
    sprites.dense.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    sprites(screen[None], torch.tensor([row]), torch.tensor([column]))
    return seen[0].view(17, 4, 17), sprites.palette


def test_the_sprite_view_has_each_small_objects_own_embedding_and_no_background():
    screen = torch.full((80, 80), 32)
    screen[:10], screen[41, 36], screen[45, 40] = 146, 109, 110
    view, palette = sprite_view(screen)
    expected = torch.zeros(17, 4, 17)
    expected[6, :, 8], expected[8, :, 10] = 16 * palette[:, 109], 16 * palette[:, 110]
    torch.testing.assert_close(view, expected)
    assert (palette[:, 109] - palette[:, 110]).norm() > 0.1
    torch.testing.assert_close(sprite_view(screen.roll((20, -10), (0, 1)), 61, 30)[0], view)

    (gradient,) = torch.autograd.grad(view.sum(), palette)
    assert gradient.any(0).nonzero().flatten().tolist() == [109, 110]


def test_the_third_frame_has_only_grey_levels_of_the_screen():
    env = EnvFactory(EnvConfig.of(settings_for("MsPacman-v0")).with_player())()
    frames, _ = env.reset(seed=0)
    levels = set(np.unique(env.unwrapped.frames.pooled))
    assert {32, 146, 255} <= set(np.unique(frames[2])) <= levels | {255}
    assert not set(np.unique(frames[1])) <= levels


def test_a_model_keeps_its_player():
    start = untrained(settings_for(PONG))
    start = replace(start, env=start.env.with_player())
    dat.save(start, Path("model.dat"))
    assert dat.load(Path("model.dat")).env.player == start.env.player is not None
    for damaged in (Player(999, ()), Player("x", ()), Player(1, 5), Player(1, ("a",))):
        dat.save(replace(start, env=replace(start.env, player=damaged)), Path("model.dat"))
        with pytest.raises(InputError, match="is damaged"):
            dat.load(Path("model.dat"))


def test_atari_settings_of_format_1_keep_their_recipe():
    Path("old.json").write_text(json.dumps({"format_version": 1, "env": PONG, "tau": 0.9}))
    found = resolve_settings({}, read_settings(Path("old.json")))
    assert (found.encoder, found.preprocessing, found.critic_tau) == ("patches", "pair", None)
    assert (found.gamma, found.rewards, found.entropy_schedule) == (0.99, "root", "constant")
    assert (
        resolve_settings({"env": "CartPole-v1"}, read_settings(Path("old.json"))).encoder == "mixed"
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ("player", 0.6, 0.9, 0.04)),
        ({"tau": 0.92}, ("player", 0.92, 0.9, 0.04)),
        ({"encoder": "patches", "critic_tau": 1}, ("pair", 0.95, 1, 0.01)),
        ({"encoder": "patches"}, ("pair", 0.95, None, 0.01)),
        ({"env": "CartPole-v1"}, ("pair", 0.8, 0.95, 0.03)),
        ({"env": "Pendulum-v1", "state_independent_std": True}, ("pair", 0.95, None, 0)),
        ({"env": "Pendulum-v1", "state_independent_std": False}, ("pair", 0.95, None, 0.01)),
        ({"preset": "classic", "tau": 0.92}, ("2023", 0.92, 1, 0.01)),
    ],
)
def test_the_lambdas_and_entropy_weight_follow_the_encoder_and_the_actions(flags, expected):
    found = settings_for(**{"env": PONG} | flags)
    assert (found.preprocessing, found.tau, found.critic_tau, found.entropy_coef) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, ("raw", "decay")),
        ({"encoder": "patches"}, ("root", "constant")),
        ({"algorithm": "sarsa"}, ("root", "decay")),
        ({"env": "CartPole-v1"}, ("raw", "constant")),
        ({"env": "CartPole-v1", "algorithm": "sarsa"}, ("raw", "constant")),
        ({"preset": "classic"}, ("clip", "constant")),
    ],
)
def test_the_discount_the_rewards_and_the_entropy_schedule_follow_the_recipe(flags, expected):
    found = settings_for(**{"env": PONG} | flags)
    assert (found.gamma, found.rewards, found.entropy_schedule) == (0.99, *expected)
