"""A T-maze (Bakker, 2002): a sign at the start of a corridor says which way to turn at its end.

The sign is out of sight after the first step, so the agent has to remember it. The best score is
1, and an agent with no memory (--core feedforward) averages 0.

    python main.py --env envs.tmaze:TMaze-v0 --target-score 1
"""

from typing import Any

import gymnasium as gym
import numpy as np

FORWARD, LEFT, RIGHT = range(3)
NO_SIGN = 0  # the sign shows that, or LEFT or RIGHT
Observation = dict[str, Any]


class TMaze(gym.Env[Observation, np.int64]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, length: int = 10, render_mode: str | None = None) -> None:
        self.length, self.render_mode = length, render_mode
        self.observation_space = gym.spaces.Dict(
            sign=gym.spaces.Discrete(3), position=gym.spaces.Box(0, length, (1,), np.float32)
        )
        self.action_space = gym.spaces.Discrete(3)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)  # seeds self.np_random
        self.position, self.goal = 0, int(self.np_random.choice([LEFT, RIGHT]))
        return self.observe(), {}

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        at_junction, turning = self.position == self.length, bool(action != FORWARD)
        terminated = at_junction and turning
        if terminated:
            reward = 1.0 if action == self.goal else -1.0
        elif at_junction or turning:
            reward = -0.1  # it bumps into a wall
        else:
            reward, self.position = 0.0, self.position + 1
        return self.observe(), reward, terminated, False, {}

    def observe(self) -> Observation:
        sign = self.goal if self.position == 0 else NO_SIGN
        return {"sign": sign, "position": np.array([self.position], np.float32)}

    def render(self) -> Any:
        """From above, with the goal in green and the agent in yellow."""
        cells = np.zeros((3, self.length + 1, 3), np.uint8)
        cells[1, :] = cells[:, -1] = 90
        cells[0 if self.goal == LEFT else 2, -1] = 60, 200, 90
        cells[1, self.position] = 255, 210, 60
        return cells


# The time limit ends the games of an agent that dawdles.
gym.register("TMaze-v0", entry_point=TMaze, max_episode_steps=200)  # type: ignore[arg-type]
