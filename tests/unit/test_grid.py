"""Which runs a sweep has."""

import pytest

import a3c
from a3c.api.grid import grid, share
from a3c.settings.stored import Stored


def cells(envs=("CartPole-v1",), seeds=(1,), vary=(), **typed):
    return grid("s", envs, seeds, vary, {"max_steps": 10, **typed}, Stored({}))


def test_every_combination_has_its_own_folder_and_each_seed_is_done_before_the_next():
    found = cells(seeds=(1, 2), vary=["lr=1e-3,3e-4", 'env-kwargs={"a": [1, 2], "b": ","},{}'])
    assert len({cell.folder.path for cell in found}) == 8
    assert [cell.settings.seed for cell in found] == [1] * 4 + [2] * 4
    assert found[0].settings.env_kwargs == {"a": [1, 2], "b": ","}
    assert found[-1].folder.path.name.startswith("s-lr=0.0003-env_kwargs=_-")


@pytest.mark.parametrize(("name", "count"), [("atari5", 5), ("atari57", 57)])
def test_the_sets_of_games(name, count):
    envs = [cell.settings.env for cell in cells([name])]
    assert len(envs) == count and "ALE/NameThisGame-v5" in envs


@pytest.mark.parametrize("first", [0, 1])
def test_shards_counted_from_0_or_1_cover_the_sweep_once(first):
    every = cells(seeds=range(7))
    shares = [share(every, f"{k}/3") for k in range(first, first + 3)]
    assert sorted(cell.settings.seed for each in shares for cell in each) == list(range(7))


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ({"vary": ["lr"]}, "as in lr="),
        ({"vary": ["seed=1,2"]}, "--seeds"),
        ({"vary": ["lr=1e-3,7"]}, "--lr must be"),
        ({"vary": ["gama=1"]}, "Did you mean gamma"),
        ({"vary": ["lr=1"], "lr": 0.5}, "each setting once"),
        ({"envs": ["CartPole-v1", "Nope-v0"]}, "no playable environment"),
        ({"vary": ["eval_every=1k,2k"]}, "cannot vary"),
        ({"max_steps": None}, "needs --max-steps"),
    ],
)
def test_a_mistake_in_any_run_is_raised_before_the_first(flags, told):
    with pytest.raises(a3c.InputError, match=told):
        cells(**flags)
