"""Sending rendered frames to a window and to videos."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.arrays import Array
from a3c.envs.gym_env import Env, cannot_draw
from a3c.errors import InputError
from a3c.media.video import Video
from a3c.media.window import Window

_USUAL_FPS = 30  # frames a second, for an environment that does not say


class Rendering(gym.Wrapper[Any, Any, Any, Any]):
    """Shows the first episode and each `every`th after it: a frame for each reset and step.

    They go to a `window`, to one `video`, and to a video for each episode in a `folder`. Closing
    this finishes those, and leaves the environment open.
    """

    def __init__(
        self, env: Env, name: str, every: int, window: bool, video: Path | None, folder: Path | None
    ) -> None:
        super().__init__(env)
        self._name, self._every, self._folder = name, every, folder
        self._episodes = 0
        self._shape: tuple[int, ...] = ()
        self._own_video: Video | None = None
        with ExitStack() as stack:
            self._video = video and stack.enter_context(closing(Video(video, "--video")))
            self._window = stack.enter_context(closing(Window(name))) if window else None
            self._open = stack.pop_all()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._finish_episode()
        self._episodes += 1
        if self._folder and self._shown:
            self._own_video = Video(
                self._folder / f"game-{self._episodes:04d}.mp4", "--new-gym-eval"
            )
        self._show()
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._show()
        return result

    def close(self) -> None:
        with self._open:
            self._finish_episode()

    def __exit__(self, *failure: Any) -> bool:
        if self._video and isinstance(failure[1], Exception):  # which Ctrl-C is not
            self._video.abandon()
        return super().__exit__(*failure)

    @property
    def _shown(self) -> bool:
        return (self._episodes - 1) % self._every == 0

    def _finish_episode(self) -> None:
        if self._own_video:
            self._own_video.close()

    def _show(self) -> None:
        if not self._shown:
            if self._window:
                self._window.listen()
            return
        frame, fps = self._frame(), self.env.metadata.get("render_fps") or _USUAL_FPS
        for screen in (self._video, self._own_video, self._window):
            if screen:
                screen.show(frame, fps)

    def _frame(self) -> Array:
        frame: Any = self.env.render()
        if not isinstance(frame, np.ndarray):
            raise cannot_draw(self._name)
        if frame.ndim == 2 or frame.shape[2:] == (1,):  # grey
            frame = np.atleast_3d(frame).repeat(3, axis=2)
        elif frame.shape[2:] == (4,):  # with an alpha channel, as from a matplotlib canvas
            frame = frame[..., :3]
        self._shape = self._shape or (*frame.shape[:2], 3)
        if frame.shape != self._shape or frame.dtype != np.uint8:
            raise InputError(
                f"The render() of {self._name} must always return uint8 of one shape (height, "
                f"width, 3), and it returned {frame.dtype} of shape {frame.shape}."
            )
        return np.asarray(frame)
