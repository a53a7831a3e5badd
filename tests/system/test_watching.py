import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import psutil
import pytest
from helpers import MATCH, PONG, saved, wait_for

import a3c
from envs.catch import Catch

CATCH = "envs.catch:Catch-v0"
EVAL = [sys.executable, "-m", "a3c", "eval", "model.dat"]


def decoded(path):
    """The pictures, and the seconds that they last."""
    reader = imageio_ffmpeg.read_frames(
        str(Path(path).absolute()), output_params=["-fps_mode", "passthrough"]
    )
    about = next(reader)
    pictures = [np.frombuffer(each, np.uint8).reshape(*about["size"][::-1], 3) for each in reader]
    return pictures, about["duration"]


@pytest.mark.parametrize("name", ["a b/-é 100%d.mp4", "x:y.GIF"])
def test_a_video_has_every_step_in_colour_and_in_real_time(cli, name):
    saved(PONG)
    status, out, _ = cli("eval", "model.dat", "--video", name, "-mel", 59)
    pictures, seconds = decoded(name)
    assert status == 0 and "over 1 episode" in out and f"Wrote {Path(name)}" in out
    assert len(pictures) == 60 and seconds == pytest.approx(60 * 4 / 60, abs=0.1)
    background = np.median(pictures[-1], axis=(0, 1))
    np.testing.assert_allclose(background, (144, 72, 17), atol=6)


def test_watching_changes_no_score_and_render_freq_picks_the_games():
    saved("CartPole-v1")
    plain = a3c.evaluate("model.dat", num_episodes=5)
    flags = {"video": "all.mp4", "new_gym_eval": True, "render_freq": 3}
    watched = a3c.evaluate("model.dat", num_episodes=5, **flags)
    assert sorted(watched.scores) == sorted(plain.scores)
    (folder,) = Path("logs/CartPole-v1_monitor").iterdir()
    assert json.loads((folder / "scores.json").read_text())["scores"] == watched.scores
    frames = {path.name: len(decoded(path)[0]) for path in folder.glob("*.mp4")}
    assert frames == {f"game-000{k + 1}.mp4": watched.scores[k] + 1 for k in (0, 3)}
    assert len(decoded("all.mp4")[0]) == sum(frames.values())


@pytest.mark.parametrize("name", ["long.mp4", "long.gif"])
def test_a_long_video_takes_no_more_memory_than_a_short_one(monkeypatch, name):
    from a3c.media.video import Video

    monkeypatch.setattr("a3c.media.video._SIDE", {".mp4": 1, ".gif": 1})  # no enlarging, for speed
    saved("toy_envs:Endless-v0", core="feedforward")
    sizes, show = [], Video.show

    def measured(video, *arguments):
        show(video, *arguments)
        family = [psutil.Process(), psutil.Process(video._ffmpeg.pid)]
        due = len(sizes) in (300, 2_300)
        sizes.append(due and sum(process.memory_info().rss for process in family))

    monkeypatch.setattr(Video, "show", measured)
    a3c.evaluate("model.dat", video=name, max_episode_length=2_300)
    assert sizes[2_300] - sizes[300] < 10e6  # those frames come to 55 MB


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_a_video_that_plays():
    saved(PONG)
    command = [*EVAL, "--video", "cut.mp4", "-ne", "100", "-mel", "20"]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE) as child:
        wait_for(Path(f"logs/{PONG}_mon_log").exists)
        os.killpg(child.pid, signal.SIGINT)
        assert b"Wrote cut.mp4" in child.stdout.read()
    assert child.returncode == 0 and len(decoded("cut.mp4")[0]) > 20


@pytest.mark.skipif(not shutil.which("xdotool"), reason="needs xdotool")
def test_render_draws_the_game_in_a_window_until_escape(display):
    def ball_on_screen():
        pixels = np.frombuffer(display.read_bytes()[-800 * 800 * 4 :], np.uint8).reshape(-1, 4)
        return (cv2.inRange(pixels[None, :, :3], (60, 210, 255), (60, 210, 255)) > 0).sum() == 50**2

    saved(CATCH)
    with subprocess.Popen([*EVAL, "--env", CATCH, "-r"], stdout=subprocess.PIPE) as child:
        try:
            wait_for(ball_on_screen)
            subprocess.run(["xdotool", "mousemove", "400", "400", "key", "Escape"], check=True)
            assert b"Interrupted" in child.communicate(timeout=60)[0]
        finally:
            child.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_with_no_display_render_names_video(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    saved(PONG)
    status, out, err = cli("eval", "model.dat", "--render")
    assert status == 2 and "--video" in err and not out


@pytest.mark.parametrize(
    ("env", "name", "cause"),
    [(PONG, "old.avi", ".mp4 or .gif"), (MATCH, "old.mp4", "does not render")],
)
def test_a_video_that_cannot_be_made_leaves_the_old_file(cli, env, name, cause):
    saved(env)
    Path(name).write_text("precious")
    status, _, err = cli("eval", "model.dat", "--video", name)
    assert status == 2 and cause in err and Path(name).read_text() == "precious"


def test_a_game_that_breaks_half_way_leaves_the_old_video():
    def broken(render_mode=None):
        return gym.wrappers.TransformReward(Catch(render_mode=render_mode), lambda reward: 1 / 0)

    saved(CATCH)
    Path("old.mp4").write_text("precious")
    with pytest.raises(a3c.RunError, match="ZeroDivisionError"):
        a3c.evaluate("model.dat", env=broken, video="old.mp4")
    assert Path("old.mp4").read_text() == "precious" and not list(Path().glob(".*"))


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    saved(PONG)
    status, _, err = cli("eval", "model.dat", "--video", "x.mp4")
    assert status == 2 and 'pip install ".[media]"' in err
