"""Our environment code, on the real emulator."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from ale_py import Action
from helpers import PONG, make_env, settings_for

from a3c import InputError
from a3c.envs.atari.classic import FrameStats
from a3c.envs.atari.crops import crop_for
from a3c.envs.config import EnvConfig
from a3c.envs.factory import EnvFactory


def frames_per_step(env, steps=100):
    env.reset(seed=0)
    ale, counts = env.unwrapped.ale, []
    for _ in range(steps):
        before = ale.getFrameNumber()
        env.step(0)
        counts.append(ale.getFrameNumber() - before)
    return counts


@pytest.mark.parametrize("preset", ["fast", "classic"])
@pytest.mark.parametrize(
    "env",
    [PONG, "PongNoFrameskip-v0", "PongDeterministic-v4", "BoxingDeterministic-v3", "ALE/Pong-v5"],
)
def test_100_steps_move_the_emulator_400_frames(env, preset):
    assert sum(frames_per_step(make_env(env, preset=preset))) == 400


@pytest.mark.parametrize(
    ("env", "flags", "skips"),
    [
        ("Pong-v0", {}, {2, 3, 4}),
        ("Pong-v4", {"skip_rate": 7}, {2, 3, 4}),
        (PONG, {"skip_rate": 7}, {7}),
        (PONG, {"skip_rate": 1}, {1}),
        ("SpaceInvadersDeterministic-v4", {}, {3}),
        ("ALE/Pong-v5", {"env_kwargs": {"frameskip": 2}}, {2}),
    ],
)
def test_other_skips(env, flags, skips):
    assert set(frames_per_step(make_env(env, **flags))) == skips


@pytest.mark.parametrize(("env", "sticky"), [("PongNoFrameskip-v0", 0.25), (PONG, 0)])
def test_sticky_actions_repeat_the_frame_before(env, sticky):
    game = make_env(env, skip_rate=1).unwrapped
    game.reset(seed=0)
    ignored = 0
    for _ in range(1000):
        before = game._pressed
        game.step(2 if before == game.actions[3] else 3)
        ignored += game._pressed == before
    assert ignored / 1000 == pytest.approx(sticky, abs=0.04)


@pytest.mark.parametrize("preset", ["fast", "classic"])
def test_right_moves_the_breakout_paddle_right(preset):
    def paddle_after(action):
        env = make_env("BreakoutNoFrameskip-v4", preset=preset)
        env.reset(seed=0)
        for _ in range(4):
            row = env.step(action)[0][1 if preset == "fast" else 0, 78, 5:75]
        return np.flatnonzero(row > row.min()).mean()

    noop, right, left = map(paddle_after, (0, 2, 3))
    assert left + 5 < noop < right - 5


def test_breakout_is_served_for_an_agent_that_never_fires():
    env = make_env("BreakoutNoFrameskip-v4", max_episode_length=2000)
    env.reset(seed=0)
    assert any(env.step(0)[2] for _ in range(2000))


def screens_and_observation(config):
    """The emulator's last three screens, from a twin that is stepped a frame at a time."""
    env, twin = EnvFactory(config)(), EnvFactory(config)()
    env.reset(seed=3), twin.reset(seed=3)
    ale, screens = twin.unwrapped.ale, []
    for _ in range(30):
        observation = env.step(0)[0]
        for _ in range(4):
            ale.act(0)
            screens.append(
                ale.getScreenGrayscale() if config.frames == "player" else ale.getScreenRGB()
            )
    return np.array(screens)[:, 34:194], observation


def test_fast_frames():
    screens, observation = screens_and_observation(EnvConfig.of(settings_for(PONG)))
    for pair, frame in zip((screens[-6:-4], screens[-2:]), observation[:2], strict=True):
        assert (frame == cv2.resize(pair.max(0), (80, 80), interpolation=cv2.INTER_AREA)).all()
    assert (observation[0] != observation[1]).any()


def test_classic_frames():
    screens, (frame,) = screens_and_observation(EnvConfig.of(settings_for(PONG, preset="classic")))
    small = cv2.resize(screens[-3:].max(0), (80, 80), interpolation=cv2.INTER_AREA)
    grey = small @ np.array([0.2989, 0.587, 0.114])
    assert np.corrcoef(frame.ravel(), grey.ravel())[0, 1] > 1 - 1e-8
    assert frame.dtype == np.float32


def test_frame_statistics_are_bias_corrected_running_averages():
    stats = FrameStats()
    np.testing.assert_allclose(stats.standardise(np.array([0.0, 2.0])), [-1, 1])
    np.testing.assert_allclose(stats.standardise(np.array([0.0, 6.0])), [-1, 2], atol=1e-3)


def test_an_unlisted_game_is_whole_in_fast_and_cropped_as_pong_in_classic():
    assert EnvConfig.of(settings_for("Pacman-v4")).crop is None
    assert EnvConfig.of(settings_for("Pacman-v4", preset="classic")).crop[:2] == (34, 34)
    assert EnvConfig.of(settings_for("MsPacman-v0")).crop[:2] == (2, 10)


def test_modes_and_action_sets():
    env = make_env("ALE/Breakout-v5", env_kwargs={"mode": 4, "full_action_space": True})
    assert env.action_space.n == 18
    with pytest.raises(InputError, match="mode of Breakout is one of"):
        make_env("ALE/Breakout-v5", env_kwargs={"mode": 5})


@pytest.mark.parametrize("game", ["Bowling", "BasicMath", "TicTacToe3D", "Hangman", "Casino"])
def test_fire_is_not_pressed_where_it_is_a_move(game):
    env = make_env(f"{game}NoFrameskip-v4")
    env.reset(seed=0)
    assert env.unwrapped._pressed == Action.NOOP


@pytest.mark.parametrize("env", ["ALE/Breakout-v5", "Breakout-v0"])
def test_sticky_actions_never_swallow_a_serve(env):
    env = make_env(env, max_episode_length=200)
    env.reset(seed=0)
    for _ in range(4):  # 20 serves: a ball that is never served loses no life
        assert any(env.step(0)[2] for _ in range(200))
        env.reset()


@pytest.mark.parametrize("game", ["Assault", "YarsRevenge", "Tennis", "TimePilot"])
def test_a_seed_fixes_the_episode_whatever_was_played_before(game):
    env, actions = make_env(f"ALE/{game}-v5"), np.random.default_rng(0).integers(6, size=150)
    episodes = []
    for _ in range(2):
        env.reset(seed=1)
        episodes.append([env.step(action)[0] for action in actions])
    np.testing.assert_array_equal(*episodes)


def test_the_second_resize_of_old_frames_is_that_of_rl_a3c_pytorch():
    heights = {"MsPacman": 84, "VideoPinball": 89, "Centipede": 90, "Pong": 80}
    heights |= dict.fromkeys(("Asteroids", "Qbert", "SpaceInvaders"), 94)
    assert {game: crop_for(game, None).dimension2 for game in heights} == heights


@pytest.mark.parametrize(("frames", "screens"), [("2017", 2), ("2018", 3)])
def test_old_frames_pool_two_or_three_screens(frames, screens):
    config = replace(EnvConfig.of(settings_for(PONG, preset="classic")), frames=frames)
    colour, (frame,) = screens_and_observation(config)
    grey = cv2.resize(colour[-screens:].max(0).mean(2), (80, 80))
    assert np.corrcoef(frame.ravel(), grey.ravel())[0, 1] > 1 - 1e-8
