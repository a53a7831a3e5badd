"""Playing whole games with frozen weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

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
    previous_action: int = 0
    start: bool = True
    last_reward_at: int = 0


def seeded(env: Env, rng: np.random.Generator) -> Env:
    env.reset(seed=int(rng.integers(2**31)))
    return env


def play(
    policy: ModelPolicy,
    envs: Sequence[Env],
    games: int,
    patience: int | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[Game]:
    """Play `games` games, side by side. Every game that is begun is finished: stopping at the
    first so many to end would favour short ones. `patience` steps with no reward cut one off."""
    tables = [_Table(env, env.reset()[0], Game()) for env in envs[:games]]
    unbegun = games - len(tables)
    state = policy.initial_state(len(tables))
    while tables:
        actions, _, state = policy.act(
            np.stack([table.observation for table in tables]),
            np.array([table.previous_action for table in tables], np.int64),
            np.array([table.start for table in tables]),
            state,
        )
        staying = []
        for index, action in enumerate(actions.tolist()):
            table = tables[index]
            if _step(table, action, patience):
                yield table.game
                if not unbegun:
                    continue
                unbegun -= 1
                tables[index] = _Table(table.env, table.env.reset()[0], Game())
            staying.append(index)
        if len(staying) < len(tables):
            tables = [tables[index] for index in staying]
            state = tuple(part[staying] for part in state)
        on_step()


def _step(table: _Table, action: int, patience: int | None) -> bool:
    """True if that ended the game."""
    table.observation, reward, over, cut, info = table.env.step(action)
    table.start = bool(info.get("life_lost"))  # memory starts afresh, as in training
    table.previous_action = 0 if table.start else action
    game = table.game
    game.score += float(reward)
    game.length += 1
    if reward:
        table.last_reward_at = game.length
    stuck = patience is not None and game.length - table.last_reward_at >= patience
    game.truncated = bool((cut or stuck) and not over)
    return bool(over or game.truncated)
