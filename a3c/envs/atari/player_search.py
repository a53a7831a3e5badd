"""Finding which object is the player, from the pixels and actions of random play alone."""

import functools

import numpy as np

from a3c.arrays import Array
from a3c.envs.atari.crops import Crop
from a3c.envs.atari.env import AtariConfig, AtariEnv
from a3c.envs.atari.player import Player

_STEPS = 2000
_LARGEST_SHARE = 0.1  # of the background. A level that covers more is not the player's


@functools.cache
def search_for_player(config: AtariConfig, crop: Crop | None) -> Player | None:
    """The seed is fixed, so that every run of a game finds the same player."""
    env = AtariEnv(config, crop, render=False)
    env.reset(seed=0)
    # Each action is held for two steps, because some games respond slowly.
    actions = env.np_random.integers(env.action_space.n, size=_STEPS // 2).repeat(2)
    screens = np.empty((_STEPS, *env.frames.pooled.shape), np.uint8)
    for screen, action in zip(screens, actions, strict=True):
        if env.step(action)[2]:
            env.reset()
        screen[:] = env.frames.pooled
    return player_in(screens, actions, env.frames.rows)


def player_in(screens: Array, actions: Array, rows: slice) -> Player | None:
    """The grey level whose direction of movement depends most on the action; None if none moves.

    `screens` is [T, height, width], each after the action of the same index. Only `rows` count.
    """
    sample = np.sort(screens[::20], axis=0)
    background = sample[len(sample) // 2]  # each pixel's median
    centres = np.stack([_centres(screen[rows], background[rows]) for screen in screens])
    directions = np.nan_to_num(np.sign(np.diff(centres, axis=0).round()))  # [T - 1, 256, 2]
    explained = np.empty_like(directions)
    for action in np.unique(actions[1:]):
        explained[actions[1:] == action] = directions[actions[1:] == action].mean(0)
    variances = explained.var(0).sum(1)
    # The ground reappears wherever the player has been, and so also follows the actions.
    areas = np.bincount(background[rows].ravel(), minlength=256)
    variances[areas > _LARGEST_SHARE * areas.sum()] = 0
    if not variances.any():
        return None
    grey = int(variances.argmax())
    return Player(grey, tuple(np.flatnonzero(background == grey).tolist()))


def _centres(screen: Array, background: Array) -> Array:
    """Each grey level's mean row and column outside the background: [256, 2], NaN if absent."""
    pixels = np.flatnonzero(screen != background)
    greys = screen.ravel()[pixels]
    sums = [np.bincount(greys, axis, 256) for axis in np.divmod(pixels, screen.shape[1])]
    counts = np.bincount(greys, minlength=256)
    return np.asarray(sums / np.where(counts, counts, np.nan)).T
