"""Sending the pictures of the games of `eval` to wherever they were asked for."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from a3c.arrays import Array
from a3c.envs.other import cannot_draw
from a3c.envs.task import Env
from a3c.errors import InputError
from a3c.media.video import Video
from a3c.media.window import Window

_USUAL_RATE = 30  # pictures a second, for an environment that does not say


class Watched(gym.Wrapper[Any, Any, Any, Any]):
    """Shows the first game and each `every`th after it: a picture at its start and after each step.

    They go to a `window`, to one `video`, and to a video for each game in a `folder`. Closing
    this finishes those, and leaves the environment open.
    """

    def __init__(
        self, env: Env, name: str, every: int, window: bool, video: Path | None, folder: Path | None
    ) -> None:
        super().__init__(env)
        self._name, self._every, self._folder = name, every, folder
        self._games = 0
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
        self._finish_game()
        self._games += 1
        if self._folder and self._shown:
            self._own_video = Video(self._folder / f"game-{self._games:04d}.mp4", "--new-gym-eval")
        self._show()
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._show()
        return result

    def close(self) -> None:
        with self._open:
            self._finish_game()

    def __exit__(self, *failure: Any) -> bool:
        if self._video and isinstance(failure[1], Exception):  # which Ctrl-C is not
            self._video.abandon()
        return super().__exit__(*failure)

    @property
    def _shown(self) -> bool:
        return (self._games - 1) % self._every == 0

    def _finish_game(self) -> None:
        if self._own_video:
            self._own_video.close()

    def _show(self) -> None:
        if not self._shown:
            if self._window:
                self._window.listen()
            return
        picture, rate = self._picture(), self.env.metadata.get("render_fps") or _USUAL_RATE
        for screen in (self._video, self._own_video, self._window):
            if screen:
                screen.show(picture, rate)

    def _picture(self) -> Array:
        picture: Any = self.env.render()
        if not isinstance(picture, np.ndarray):
            raise cannot_draw(self._name)
        if picture.ndim == 2 or picture.shape[2:] == (1,):  # grey
            picture = np.atleast_3d(picture).repeat(3, axis=2)
        elif picture.shape[2:] == (4,):  # with an alpha channel, as from a matplotlib canvas
            picture = picture[..., :3]
        self._shape = self._shape or (*picture.shape[:2], 3)
        if picture.shape != self._shape or picture.dtype != np.uint8:
            raise InputError(
                f"The render() of {self._name} must always return uint8 of one shape (height, "
                f"width, 3), and it returned {picture.dtype} of shape {picture.shape}."
            )
        return np.asarray(picture)
