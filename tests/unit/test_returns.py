import numpy as np
import pytest
import torch

from a3c.learning.returns import RewardScaler, gae, transform_rewards


@pytest.mark.parametrize("seed", range(5))
def test_gae_reduces_to_the_td_error_and_to_the_n_step_return(seed):
    rng = np.random.default_rng(seed)
    rewards, values, ends = (
        rng.normal(size=(9, 3)),
        rng.normal(size=(10, 3)),
        rng.random((9, 3)) < 0.3,
    )
    arguments = (*map(torch.tensor, (rewards, values[:-1], values[1:] * ~ends, ends)), 0.9)
    td_errors = rewards + 0.9 * values[1:] * ~ends - values[:-1]
    np.testing.assert_allclose(gae(*arguments, 0), td_errors)
    n_step, returns = values[-1], []
    for t in reversed(range(9)):
        n_step = rewards[t] + 0.9 * n_step * ~ends[t]
        returns.insert(0, n_step)
    np.testing.assert_allclose(gae(*arguments, 1).numpy() + values[:-1], returns)


def test_rewards_are_shrunk_by_the_standard_deviation_over_all_workers():
    moments, ends = np.zeros((2, 5)), np.ones((4, 1), bool)
    first, second = (RewardScaler(moments, 0.99) for _ in range(2))
    assert first.update(0, np.full((4, 1), 10.0), ends) == 1
    assert second.update(1, np.full((4, 1), -10.0), ends) == pytest.approx(2 / 10)


@pytest.mark.parametrize(("reward", "factor"), [(0, 1), (1e-4, 1e4), (1, 1), (3, 1)])
def test_only_rewards_below_one_are_grown(reward, factor):
    rewards, ends = np.array([[0], [0], [0], [reward]]), np.ones((4, 1), bool)
    assert RewardScaler(np.zeros((1, 5)), 0.99).update(0, rewards, ends) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("how", "expected"), [("root", [-3, 0, 0.5]), ("clip", [-1, 0, 0.25]), ("raw", [-9, 0, 0.25])]
)
def test_reward_transforms(how, expected):
    assert transform_rewards(np.array([-9, 0, 0.25]), how).tolist() == expected
