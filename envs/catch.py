"""Catch: move a paddle under a falling ball. The agent sees only pixels.

python main.py --env envs.catch:Catch-v0 --target-score 9.5
"""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]

BALLS = 10  # in a game. A catch pays 1 and a miss -1, so the best score is 10
CELL = 2  # pixels
BALL, PADDLE = (255, 210, 60), (80, 180, 255)


class Catch(gym.Env[Picture, np.int64]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012

    def __init__(self, size: int = 12, render_mode: str | None = None) -> None:
        """Set the arguments with --env-kwargs '{"size": 20}'."""
        self.size, self.render_mode = size, render_mode
        self.observation_space = gym.spaces.Box(0, 255, (size * CELL, size * CELL, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(3, start=-1)  # left, stay, right

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Picture, dict[str, Any]]:
        super().reset(seed=seed)  # seeds self.np_random
        self.paddle, self.balls_left = self.size // 2, BALLS
        self.drop_ball()
        return self.picture(), {}

    def step(self, action: np.int64) -> tuple[Picture, float, bool, bool, dict[str, Any]]:
        self.paddle = min(max(self.paddle + int(action), 1), self.size - 2)
        self.row += 1
        reward = 0.0
        if self.row == self.size - 1:
            reward = 1.0 if abs(self.column - self.paddle) <= 1 else -1.0
            self.balls_left -= 1
            self.drop_ball()
        terminated, truncated = self.balls_left == 0, False
        return self.picture(), reward, terminated, truncated, {}

    def render(self) -> Any:
        """For `eval --video` and `--render`."""
        return self.picture()

    def drop_ball(self) -> None:
        self.row, self.column = 0, int(self.np_random.integers(self.size))

    def picture(self) -> Picture:
        cells = np.zeros((self.size, self.size, 3), np.uint8)
        cells[self.row, self.column] = BALL
        cells[-1, self.paddle - 1 : self.paddle + 2] = PADDLE
        return cells.repeat(CELL, axis=0).repeat(CELL, axis=1)


gym.register("Catch-v0", entry_point=Catch)  # type: ignore[arg-type]
