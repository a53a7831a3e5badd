import multiprocessing

import pytest
import torch
from helpers import fake_link, settings_for, untrained

from a3c.modes.updater import Updater
from a3c.runtime.launch import start_process
from a3c.runtime.shared import Shared


def push(updater, model, gradient):
    """Through autograd, so that a parameter that has lost its tie to `gradient` shows."""
    model.gradient.zero_()
    pieces = model.unflatten(gradient)
    sum((p * pieces[name]).sum() for name, p in model.named_parameters()).backward()
    updater.step()


def gradient_for(turn, size):
    # Shrinking, so that AMSGrad parts from Adam.
    return torch.randn(size, generator=torch.Generator().manual_seed(turn)) * 0.02**turn


def take_turns(shared, index, pipe):
    model = shared.local_model()
    updater = Updater(shared, index, model, fake_link())
    while (turn := pipe.recv()) is not None:
        push(updater, model, gradient_for(turn, len(model.weights)))
        pipe.send(turn)


@pytest.mark.parametrize(
    ("flags", "stock"),
    [
        ({}, lambda p: torch.optim.Adam(p, 0.5, eps=1e-3)),
        ({"amsgrad": True}, lambda p: torch.optim.Adam(p, 0.5, eps=1e-3, amsgrad=True)),
        ({"optimizer": "RMSprop"}, lambda p: torch.optim.RMSprop(p, 0.5, alpha=0.99, eps=0.1)),
    ],
    ids=["Adam", "AMSGrad", "RMSprop"],
)
def test_two_processes_taking_turns_match_torch(flags, stock):
    settings = settings_for(preset="classic", hidden_size=4, workers=2, lr=0.5, **flags)
    shared = Shared(settings, untrained(settings))
    expected = shared.weights.clone().requires_grad_()
    optimizer = stock([expected])
    pipes = [multiprocessing.Pipe() for _ in range(2)]
    processes = [start_process(take_turns, shared, k, far) for k, (_, far) in enumerate(pipes)]
    for _, far in pipes:
        far.close()
    for turn in range(8):
        pipes[turn % 2][0].send(turn)
        pipes[turn % 2][0].recv()
        expected.grad = gradient_for(turn, len(expected))
        optimizer.step()
    for (pipe, _), process in zip(pipes, processes, strict=True):
        pipe.send(None)
        process.join()
    torch.testing.assert_close(shared.weights, expected.detach(), atol=2e-5, rtol=1e-5)
    assert shared.counters.updates == 8
