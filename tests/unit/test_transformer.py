import pytest
import torch
from helpers import settings_for, untrained

from a3c.api.capacity import Capacity
from a3c.models.cores.transformer import TransformerCore
from a3c.modes import ga3c
from a3c.runtime.shared import Shared

STEPS, ENVS, LENGTH = 14, 3, 4


@pytest.fixture
def core():
    torch.manual_seed(0)
    core = TransformerCore(6, 8, LENGTH).requires_grad_(False)
    core.initialise()
    for layer in core.layers:
        layer.positions.normal_()
    return core


def run(core, x, starts=None, state=None):
    starts = torch.zeros(x.shape[:2], dtype=torch.bool) if starts is None else starts
    empty = {name: torch.zeros(ENVS, *shape) for name, shape in core.state_shapes.items()}
    return core(x, starts, state or empty)


@pytest.mark.parametrize("piece", [1, 5])
def test_a_rollout_in_pieces_gives_the_same_outputs_and_states(core, piece):
    x, starts = torch.randn(STEPS, ENVS, 6), torch.rand(STEPS, ENVS) < 0.15
    expected, expected_states = run(core, x, starts)
    state = None
    for t in range(0, STEPS, piece):
        found, states = run(core, x[t : t + piece], starts[t : t + piece], state)
        torch.testing.assert_close(found, expected[t : t + piece])
        torch.testing.assert_close(
            states, {k: v[t : t + piece] for k, v in expected_states.items()}
        )
        state = {name: each[-1] for name, each in states.items()}
        assert {name: each.shape[1:] for name, each in state.items()} == core.state_shapes


def test_nothing_crosses_the_end_of_an_episode(core):
    x, starts = torch.randn(STEPS, ENVS, 6), torch.zeros(STEPS, ENVS, dtype=torch.bool)
    starts[6], x[5, 0] = True, torch.nan
    torch.testing.assert_close(run(core, x, starts)[0][6:], run(core, x[6:])[0])


def test_a_step_reaches_the_next_twice_memory_length_steps_and_no_others(core):
    x = torch.randn(STEPS, ENVS, 6)
    changed = x.clone()
    changed[2, 0] += 1
    differs = (run(core, x)[0] != run(core, changed)[0]).any(2)
    assert differs.nonzero().tolist() == [[t, 0] for t in range(2, 3 + 2 * LENGTH)]


def test_the_order_of_the_steps_counts(core):
    x = torch.randn(3, ENVS, 6)
    core.layers = core.layers[:1]  # a second layer could tell from the first's causal mask
    assert not run(core, x)[0][-1].allclose(run(core, x[[1, 0, 2]])[0][-1], atol=1e-4)


def test_the_estimate_of_shared_memory_counts_the_memory_in_ga3cs_slots():
    settings = settings_for(core="transformer", mode="ga3c", workers=8)
    shared = Shared(settings, start := untrained(settings))
    servers = [job.run.args[2] for job in ga3c.jobs(shared, ["cpu"], 2)[:2]]
    used = sum(server.slots.rows.nbytes for server in servers)
    assert used < Capacity(start.network(), ["cpu"]).needs(settings).shared < 2 * used


def test_the_estimate_of_memory_counts_the_attention_between_a_rollouts_steps():
    capacity = Capacity(untrained(settings_for(core="transformer")).network(), ["cpu"])
    short, long = (
        capacity.needs(settings_for(core="transformer", num_steps=steps, envs_per_worker=envs))
        for steps, envs in [(2048, 2), (4096, 1)]
    )
    layers, heads, more_pairs = 2, 4, 4096**2 - 2 * 2048**2
    assert long.largest_process - short.largest_process > 4 * layers * heads * more_pairs
