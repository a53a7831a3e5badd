"""Playing whole games with frozen weights."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from a3c.envs.task import Env
from a3c.learning.policy import ModelPolicy


@dataclass
class Game:
    score: float = 0.0
    length: int = 0
    truncated: bool = False


@dataclass
class _Table:
    """One environment with a game in progress."""

    env: Env
    observation: np.ndarray
    game: Game
    start: bool = True
    last_reward_at: int = 0


def new_seeds(rng: np.random.Generator, games: int) -> list[int]:
    return list(rng.integers(2**31, size=games).tolist())


def play(
    policy: ModelPolicy,
    envs: Sequence[Env],
    seeds: Sequence[int],
    patience: int | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[Game]:
    """Play a game for each seed, side by side. Every game that is begun is finished: stopping at
    the first so many to end would favour short ones. `patience` steps with no reward end one."""
    unbegun = deque(seeds)

    def begin(env: Env) -> _Table:
        return _Table(env, env.reset(seed=unbegun.popleft())[0], Game())

    tables = [begin(env) for env in envs[: len(seeds)]]
    state = policy.initial_state(len(tables))
    actions = policy.model.architecture.actions.blank(len(tables))
    while tables:
        starts = np.array([table.start for table in tables])
        actions[starts] = 0
        observations = np.stack([table.observation for table in tables])
        actions, _, state = policy.act(observations, actions, starts, state)
        staying = []
        for index, action in enumerate(actions):
            table = tables[index]
            if _step(table, action, patience):
                yield table.game
                if not unbegun:
                    continue
                tables[index] = begin(table.env)
            staying.append(index)
        if len(staying) < len(tables):
            tables = [tables[index] for index in staying]
            actions, state = actions[staying], tuple(part[staying] for part in state)
        on_step()


def _step(table: _Table, action: Any, patience: int | None) -> bool:
    """True if that ended the game."""
    table.observation, reward, over, cut, info = table.env.step(action)
    table.start = bool(info.get("life_lost"))  # memory starts afresh, as in training
    game = table.game
    game.score += float(reward)
    game.length += 1
    if reward:
        table.last_reward_at = game.length
    stuck = patience is not None and game.length - table.last_reward_at >= patience
    game.truncated = bool((cut or stuck) and not over)
    return bool(over or game.truncated)
